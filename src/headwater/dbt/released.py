"""A dbt session over the published tables, in which hooks may write outside dbt's database."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from dbt.artifacts.resources.types import RunHookType
from dbt.artifacts.schemas.results import NodeStatus, TimingInfo
from dbt.artifacts.schemas.run import RunResult
from dbt.context.providers import generate_runtime_model_context
from dbt.materializations.incremental.microbatch import MicrobatchBuilder

from headwater._compat.dbt.connections import commit_if_open
from headwater._compat.dbt.runners import node_runner
from headwater.dbt.building.dropped import existing
from headwater.dbt.building.narrowing import Excluded, as_narrowed, excluded_columns
from headwater.dbt.effects.external import EXTERNAL, writing_published_rows
from headwater.dbt.effects.guard import StatementGuard, refuse_lost
from headwater.dbt.nodes import table_name
from headwater.dbt.outline import PACKAGE_NAME
from headwater.dbt.run_results import THREAD
from headwater.dbt.session import DbtSession
from headwater.lake import duck
from headwater.lake.drafts import Draft, Published
from headwater.lake.query import define
from headwater.state.dbt_results import ON_RUN_START, Effect, NodeResult

_STOCK_PACKAGES = ("dbt", "dbt_duckdb", PACKAGE_NAME)
_UNSUCCESSFUL = (NodeStatus.Error, NodeStatus.Fail, NodeStatus.Skipped)


class ReleasedSession(DbtSession):
    """Runs dbt code after a release. It reads the release that is the latest when it starts."""

    @cached_property
    def _guard(self) -> StatementGuard:
        return StatementGuard(self.invocation, self._settings.dbt_project, self._load_tables)

    @cached_property
    def _published(self) -> Draft:
        return Draft(Published(self._lake))

    def carry_out(self, effect: Effect, hidden: Excluded) -> None:
        """Run a node's code again, except for what builds its table. on-run-start runs first, once.

        `hidden` has the columns of its inputs that its build was not shown.
        """
        self.start()
        if effect.node == ON_RUN_START or self._definition(effect.node) is None:
            return
        if effect.node in self._manifest.unit_tests or self._node(effect.node).resource_type == "test":
            self.run_test(effect.node)
        elif table_name(self._node(effect.node)) in self._published.heads:
            self._run_again(effect, hidden)

    def end_run(self, results: Sequence[NodeResult]) -> None:
        """Run the on-run-end hooks of the project and its packages."""
        self.start()
        known = [self._as_dbts(result) for result in results if self._definition(result.node)]
        built = (each.node for each in known if each.node.is_relational and each.status not in _UNSUCCESSFUL)
        schemas = list(dict.fromkeys((node.database, node.schema) for node in built))
        context = {
            "results": known,
            "database_schemas": schemas,
            "schemas": list(dict.fromkeys(s for _, s in schemas)),
        }
        hooks = self.invocation.hooks
        with self._outside_nodes("dbt_project.yml: on-run-end") as activity:
            for index, hook in enumerate(hooks.at(RunHookType.End), 1):
                sql = hooks.render(self._adapter, self._node(hook.unique_id), index, context)
                if sql.strip():
                    self._adapter.execute(sql)
            refuse_lost(activity.side_tables.lost)

    def _prepare_database(self, connection: duck.Connection) -> None:
        super()._prepare_database(connection)
        heads = [head for head in self._published.heads.values() if head.materialization != "quarantine"]
        shown = existing(self._published.relations(head.name for head in heads))
        self._adapter.stored = frozenset(h.name for h in heads if h.view_sql is None and h.name in shown)
        define(connection, shown)

    def _load_tables(self, connection: duck.Connection) -> None:
        """Turn the views of published tables into real tables, so that a copy of the database holds their rows."""
        for name, query in self._published.relations(self._adapter.stored).items():
            if not duck.has_table(connection, name):
                table = duck.quote_table(name)
                connection.execute(f"drop view {table}; create table {table} as {query}")

    def _run_again(self, effect: Effect, hidden: Excluded) -> None:
        """Run a node's hooks, or its whole materialization if that is `external` or the project's own."""
        node = self._node(effect.node)
        runner = node_runner(self._config, self._adapter, node)
        if effect.batch:
            runner = self._batch_runner(effect.node, effect.batch)
        with self._working_on(runner.node):
            node = runner.node if node.resource_type == "seed" else runner.compile(self._manifest)
            materialized = node.config.materialized
            macro: Any = self._manifest.find_materialization_macro_by_name(
                self._config.project_name, materialized, self._adapter.type()
            )
            if materialized == EXTERNAL:
                if node.language == "sql":
                    shown = {name: hidden[name] for name in hidden if name in self._published.heads}
                    excluded = excluded_columns(self.connection, shown)
                    node.compiled_code = as_narrowed(self._without_catalog(node.compiled_code), excluded)
                with writing_published_rows(node, self.invocation, self._guard, self._lake.scratch):
                    runner.execute(node, self._manifest)
            elif macro.package_name not in _STOCK_PACKAGES:
                runner.execute(node, self._manifest)
            else:
                self._run_hooks(node, is_batch=bool(effect.batch))

    def _run_hooks(self, node: Any, *, is_batch: bool) -> None:
        """Run a node's hooks and header in the order of dbt's own materializations."""
        context = generate_runtime_model_context(node, self._config, self._manifest)
        if is_batch:
            context.update(MicrobatchBuilder.build_jinja_context_for_batch(node, True))
        run_hooks = context["run_hooks"]
        run_hooks(context["pre_hooks"], inside_transaction=False)
        run_hooks(context["pre_hooks"], inside_transaction=True)
        if header := node.config.get("sql_header"):
            self._adapter.execute(header, auto_begin=True)
        run_hooks(context["post_hooks"], inside_transaction=True)
        commit_if_open(self._adapter)
        run_hooks(context["post_hooks"], inside_transaction=False)

    def _exists(self, node: Any) -> bool:
        return table_name(node) in self._published.heads

    def _definition(self, node_id: str) -> Any:
        """Return a node or a unit test, or None if it has been deleted since it was built."""
        return self._manifest.nodes.get(node_id) or self._manifest.unit_tests.get(node_id)

    def _as_dbts(self, result: NodeResult) -> Any:
        """Return a result as the RunResult that on-run-end hooks expect in `results`."""
        timings = [
            TimingInfo(
                each.name, each.started_at.replace(tzinfo=None), each.completed_at.replace(tzinfo=None)
            )
            for each in result.timings
        ]
        return RunResult(
            status=NodeStatus(result.status),  # type: ignore[arg-type]
            timing=timings,
            thread_id=THREAD,
            execution_time=result.seconds,
            adapter_response={},
            message=result.message,
            failures=result.failures,
            node=self._definition(result.node),
        )
