"""An open dbt invocation, in which nodes are run one at a time.

`dbtRunner` reloads the project for every command, which costs more than most models do. A run must stop after each
model to check it, so a session keeps dbt's state open and calls dbt's node runners itself.
"""

import copy
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import cached_property
from typing import Any, Self

import duckdb
from dbt.artifacts.resources.types import RunHookType
from dbt.compilation import Compiler
from dbt_common.exceptions import CompilationError, DbtBaseException

from headwater._compat.dbt.connections import commit_if_open, new_cursor
from headwater._compat.dbt.process_state import template_clock
from headwater._compat.dbt.runners import batch_runner, node_runner
from headwater.dbt.artifacts import target_path
from headwater.dbt.building import microbatch
from headwater.dbt.building.batches import Batch, daily_batch
from headwater.dbt.building.clock import clock_after, stopped_at
from headwater.dbt.building.materializations import Materializations
from headwater.dbt.building.snapshots import clock_delay, set_stamp
from headwater.dbt.effects.external import EXTERNAL, redirected
from headwater.dbt.effects.guard import Activity, Refusal, StatementGuard, describe_lost, refuse_lost
from headwater.dbt.effects.side_tables import unnamed_by_models
from headwater.dbt.invocation import Invocation, invoked
from headwater.dbt.manifest import outline_of
from headwater.dbt.nodes import Nodes, table_name
from headwater.dbt.outline import Outline
from headwater.dbt.parsing.profile import plain_database
from headwater.dbt.plain.compiled import Thresholds
from headwater.dbt.plain.session import PlainSession, explain
from headwater.dbt.reading.plain_nodes import PlainCompiler, compiled_model, thresholds_of
from headwater.dbt.testing.constraints import drop_foreign_keys
from headwater.dbt.testing.data_tests import warnings_are_errors
from headwater.lake import duck
from headwater.lake.store import Lake
from headwater.project.errors import ProjectError, StepError
from headwater.project.settings import Settings
from headwater.state.dbt_results import ON_RUN_START, Effect, NodeResult, Timing, distinct


def _persisted_docs(node: Any) -> tuple[tuple[str, str], ...]:
    """Return the comments that `persist_docs` asks for, by column. The relation's own has an empty name."""
    wanted = getattr(node.config, "persist_docs", {})
    own = [("", node.description)] if wanted.get("relation") else []
    columns = node.columns.values() if wanted.get("columns") else ()
    return tuple(pair for pair in (*own, *((c.name, c.description) for c in columns)) if pair[1])


class DbtSession(PlainSession):
    """Runs the nodes of a parsed project in dbt's private, in-memory database. Close it when done."""

    def __init__(self, settings: Settings, lake: Lake, invocation: Invocation, stack: ExitStack) -> None:
        super().__init__(settings, lake, invocation.config.credentials.database)
        self.invocation, self._stack = invocation, stack
        self._config, self._manifest = invocation.config, invocation.manifest
        self._adapter = invocation.adapter
        self._materializations = Materializations(self._config, self._manifest)
        self._epilogue = ""

    @classmethod
    def open(cls, settings: Settings, lake: Lake) -> Self:
        """Start dbt and parse the project. It waits until this process's other session, if any, is closed."""
        with ExitStack() as stack:
            invocation = stack.enter_context(invoked(settings))
            return cls(settings, lake, invocation, stack.pop_all())

    @cached_property
    def _guard(self) -> StatementGuard:
        return StatementGuard(self.invocation, self._settings.dbt_project)

    def outline(self) -> Outline:
        outline = outline_of(self._settings, self.invocation, self.compile)
        tags = {tag for node in self._manifest.nodes.values() for tag in node.tags}
        node_ids = dict.fromkeys([*outline.node_ids.values(), *(t.id for t in outline.tests if not t.lacks)])
        compiler = PlainCompiler(self.invocation, outline.environment)
        needs_dbt = RunHookType.Start in tags or compiler.has_secret(self._database)
        return replace(
            outline,
            target_path=target_path(self.invocation),
            has_on_run_start=RunHookType.Start in tags,
            has_on_run_end=RunHookType.End in tags,
            warnings_are_errors=warnings_are_errors(),
            compiled=compiler.compile(node_ids),
            plain_database="" if needs_dbt else plain_database(self._config.credentials),
        )

    def start(self) -> duck.Connection:
        """Open dbt's database and run the on-run-start hooks, once. Returns a connection to the database."""
        if self._connection is None:
            with self.in_project(), self._errors("profiles.yml"), self._adapter.connection_named("master"):
                self._adapter.execute("select 1")
                connection = self._stack.enter_context(new_cursor())
                self._prepare_database(connection)
            with self._outside_nodes("dbt_project.yml: on-run-start") as activity:
                if failure := self.invocation.hooks.run_at_start(self._adapter):
                    raise ProjectError(f"dbt_project: {failure}")
                if lost := unnamed_by_models(activity.side_tables.added_to, self._manifest):
                    raise ProjectError(f"dbt_project/dbt_project.yml: on-run-start: {describe_lost(lost)}.")
            self._start_effects = (Effect(ON_RUN_START),) if activity.has_effects else ()
            self._connection = connection
        return self._connection

    @contextmanager
    def appending(self, code: str) -> Iterator[None]:
        """Append `code` to the compiled code of each model that is run in the block."""
        self._epilogue = code
        try:
            yield
        finally:
            self._epilogue = ""

    def enforced_columns(self, node_id: str) -> str | None:
        """Return a model's columns and constraints as CREATE TABLE takes them, or None if no contract is enforced."""
        node: Any = self._manifest.nodes[node_id]
        if not node.config.contract.enforced:
            return None
        declared = self._node(node_id).to_dict(omit_none=True)
        columns = self._adapter.render_raw_columns_constraints(declared["columns"])
        return ", ".join(
            [*columns, *self._adapter.render_raw_model_constraints(declared.get("constraints", []))]
        )

    def run(self, node_id: str, day: date) -> str:
        """Run a model, seed or snapshot as plain dbt would at the end of `day`. Returns its compiled code."""
        node = self._node(node_id)
        if microbatch.is_microbatch(node):
            return self._run_batches(node, day)
        set_stamp(self.connection, node, day)
        return self._execute(node_runner(self._config, self._adapter, node))

    @contextmanager
    def clock_after(self, node_id: str, day: date) -> Iterator[None]:
        """Show a node the clock as it stood after `day`: in SQL, `run_started_at` and `modules.datetime`."""
        zone = self._settings.timezone
        delay = clock_delay(self.connection, self._manifest.nodes[node_id], day, zone)
        with (
            clock_after(self.connection, day, zone, delay) as local,
            template_clock(local.astimezone(UTC), stopped_at(local)) if local else nullcontext(),
        ):
            yield

    def run_days(self, node_id: str, first: date, last: date) -> str:
        """Run a daily model as one batch over these days."""
        return self._run_batch(node_id, daily_batch(first, last, self._settings.timezone))

    def run_test(self, test_id: str) -> Any:
        """Run a unit test or a data test with dbt's own runner, storing no failures. Returns dbt's result."""
        is_unit = test_id in self._manifest.unit_tests
        test: Any = copy.deepcopy(self._manifest.unit_tests[test_id]) if is_unit else self._node(test_id)
        runner = node_runner(self._config, self._adapter, test)
        with self._working_on(test) as activity, self._tracing(test, activity) as compiled:
            if not is_unit:
                test.config.store_failures = False
                test = compiled(runner.compile(self._manifest))
            return runner.execute(test, self._manifest)

    def compile(self, node_id: str) -> str:
        """Return a node's compiled SQL."""
        node = self._node(node_id)
        with self._working_on(node) as activity, self._tracing(node, activity) as note:
            compiled = note(Compiler(self._config).compile_node(node, self._manifest, {}, write=False))
        return self._without_catalog(compiled.compiled_code or "")

    def thresholds(self, test_id: str) -> Thresholds:
        return thresholds_of(self._manifest.nodes[test_id].config)

    def compile_day(self, node_id: str, day: date) -> str:
        """Return a daily model's compiled SQL for one day."""
        return self._compile_batch(node_id, daily_batch(day, day, self._settings.timezone))

    def close(self) -> None:
        self._stack.close()

    def _prepare_database(self, connection: duck.Connection) -> None:
        self._lake.adopt(connection)
        if "memory_limit" not in (getattr(self._config.credentials, "settings", None) or {}):
            duck.limit_memory(connection, self._settings.memory)

    def _node(self, node_id: str) -> Any:
        """Return a copy of a node that is ready to be compiled and built."""
        node: Any = copy.deepcopy(self._manifest.nodes[node_id])  # compiling changes a node
        if node.resource_type == "model":
            drop_foreign_keys(node)
        return node

    def _exists(self, node: Any) -> bool:
        return duck.has_table(self.connection, f"{node.schema}.{node.alias}")

    def _run_batches(self, node: Any, day: date) -> str:
        """Run a microbatch model that is not daily, and return the SQL of its last batch.

        As in dbt, pre-hooks run only before the first batch, and post-hooks only after the last.
        """
        nodes, node_id = Nodes(self._manifest), node.unique_id
        first, *rest = microbatch.batches_of_day(
            node, day, self._settings.timezone, exists=self._exists(node)
        )

        def run(batch: Batch) -> str:
            runner = self._batch_runner(node_id, batch)
            if batch != first:
                runner.node.config.pre_hook = []
            if rest and batch[1] != rest[-1][1]:
                runner.node.config.post_hook = []
            return self._execute(runner, batch)

        def sql_of(model: Any) -> str:
            return self._compile_batch(node_id, first) if model is node else self.compile(model.unique_id)

        with microbatch.with_late_rows(nodes, node):
            sql = run(first)
            for batch in microbatch.joined(self.connection, nodes, node, rest, sql_of):
                sql = run(batch)
        return sql

    def _compile_batch(self, node_id: str, batch: Batch) -> str:
        runner = self._batch_runner(node_id, batch)
        with self._working_on(runner.node):
            return self._without_catalog(runner.compile(self._manifest).compiled_code or "")

    def _run_batch(self, node_id: str, batch: Batch) -> str:
        return self._execute(self._batch_runner(node_id, batch), batch)

    def _batch_runner(self, node_id: str, batch: Batch) -> Any:
        node = self._node(node_id)
        return batch_runner(self._config, self._adapter, node, batch, exists=self._exists(node))

    @contextmanager
    def _working_on(self, node: Any) -> Iterator[Activity]:
        """Run the block on a node's own connection, with its statements reviewed by the guard."""
        self._adapter.cache.clear()  # relations are created and dropped without dbt knowing
        self._forget_views()
        with (
            self.in_project(),
            self._errors(node.original_file_path),
            self._adapter.connection_named(node.unique_id, node),
            self._guard.watching(table_name(node) if hasattr(node, "identifier") else None) as activity,
        ):
            yield activity
            refuse_lost(activity.side_tables.lost)

    @contextmanager
    def _outside_nodes(self, where: str) -> Iterator[Activity]:
        """Run the block as dbt runs on-run-start and on-run-end, with its statements reviewed by the guard."""
        with (
            self.in_project(),
            self._errors(where),
            self._adapter.connection_named("master"),
            self._guard.watching(None) as activity,
        ):
            yield activity

    @contextmanager
    def _tracing(
        self, node: Any, activity: Activity, batch: Batch | None = None
    ) -> Iterator[Callable[[Any], Any]]:
        """Record a node's timing, SQL and effects in `traces`. Yields a function to call with the compiled node."""
        started, key = datetime.now(UTC), node.unique_id
        relation = getattr(node, "relation_name", None)
        trace = NodeResult(key, "", relation_name=relation, comments=_persisted_docs(node))

        def note(compiled: Any) -> Any:
            nonlocal trace
            timing = Timing("compile", started, datetime.now(UTC))
            trace = replace(trace, timings=(timing,), compiled_code=getattr(compiled, "compiled_code", None))
            return compiled

        try:
            yield note
        finally:
            earlier = self.traces[key].effects if batch and key in self.traces else ()
            own = [Effect(key, batch, activity.writes if batch else "")] if activity.has_effects else []
            self.traces[key] = replace(trace, effects=distinct([*self._start_effects, *earlier, *own]))

    def _execute(self, runner: Any, batch: Batch | None = None) -> str:
        node = runner.node
        self.connection.execute(f"create schema if not exists {duck.quote(node.schema)}")
        with ExitStack() as stack:
            activity = stack.enter_context(self._working_on(node))
            compiled = stack.enter_context(self._tracing(node, activity, batch))(
                runner.compile(self._manifest)
            )
            code = getattr(compiled, "compiled_code", None) or ""
            if self._epilogue:
                compiled.compiled_code = code + self._epilogue
            if node.config.materialized == EXTERNAL:
                activity.has_effects = True
                stack.enter_context(redirected(compiled, self.invocation, self._guard, self._lake.scratch))
            if self._materializations.only_creates(node) and not self._exists(node):
                self._adapter.execute(
                    compiled_model(self.invocation, node, code).statement(code), auto_begin=True
                )
                commit_if_open(self._adapter)
            else:
                runner.execute(compiled, self._manifest)
        return self._without_catalog(code)

    def _create(self, node_id: str, file: str, statement: str) -> None:
        with self._working_on(self._manifest.nodes[node_id]):
            self._adapter.execute(statement)

    @contextmanager
    def _errors(self, file: str) -> Iterator[None]:
        """Turn dbt's and DuckDB's errors into StepErrors that name the file."""
        try:
            yield
        except SystemExit as error:  # dbt lets it through from a Python model
            raise StepError(f"dbt_project/{file} raised SystemExit", detail=str(error)) from error
        except (DbtBaseException, duckdb.Error, Refusal) as error:
            cause: BaseException | None = error
            while cause is not None and not isinstance(cause, duckdb.Error | StepError):
                cause = cause.__cause__ or cause.__context__
            where = f"dbt_project/{file}"
            if cause is None:
                if isinstance(error, CompilationError):
                    raise StepError(f"{where}: {error.msg}", structural=True) from error
                raise StepError(f"{where} raised {type(error).__name__}", detail=str(error)) from error
            if isinstance(cause, StepError):
                raise StepError(f"{where}: {cause.summary}", structural=cause.structural) from error
            assert isinstance(cause, duckdb.Error)
            raise explain(cause, where) from error
