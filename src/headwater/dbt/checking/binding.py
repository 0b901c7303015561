"""Works out each dbt model's columns from those of its inputs, and finds the SQL that a run would fail on.

A failure is reported only if a run would certainly meet it too. Otherwise the model is listed as unchecked.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import duckdb
from dbt_common.exceptions import CompilationError, DbtBaseException

from headwater.dbt.building.narrowing import Excluded, is_hidden
from headwater.dbt.checking.dry_run import DryRun, NeedsRows, dry_run
from headwater.dbt.checking.hook_check import refused_hooks
from headwater.dbt.files_read import paths_in_sql
from headwater.dbt.invocation import Invocation
from headwater.dbt.nodes import Nodes, file_of
from headwater.dbt.outline import DataTest, Outline
from headwater.dbt.parsing.mistakes import locate_in_sql
from headwater.lake.store import Lake
from headwater.project.errors import ProjectError, suggest
from headwater.project.graph import Graph
from headwater.project.known_columns import Columns, KnownColumns
from headwater.project.tables import DAY, REGRESSION, Stage, Table, TableKind

# The materializations whose table has the columns of its query.
_AS_SELECTED = ("table", "view", "incremental", "snapshot")
_FROM_A_QUERY = (*_AS_SELECTED, "external", REGRESSION)
_NO_SUCH_COLUMN = re.compile(r"Referenced column .* not found|does not have a column named")


@dataclass
class Bound:
    """The result of binding a project: its mistakes, and the models that could not be checked."""

    mistakes: list[str] = field(default_factory=list)  # each with its file and line
    unchecked: list[str] = field(default_factory=list)  # the models whose columns only a run can check


def bind_project(
    invocation: Invocation, lake: Lake, outline: Outline, graph: Graph, known: KnownColumns
) -> Bound:
    """Bind every model, snapshot and data test, and add the columns of dbt's tables to `known`."""
    with dry_run(invocation, lake) as dry:
        found = _Binder(dry, invocation, graph, known).bind(outline)
        found.mistakes += refused_hooks(invocation, dry)
        return found


class _Binder:
    """Binds a project's nodes in build order, passing each model's columns on to its readers."""

    def __init__(self, dry: DryRun, invocation: Invocation, graph: Graph, known: KnownColumns) -> None:
        self._dry, self._graph, self._known = dry, graph, known
        self._nodes, self._config = Nodes(invocation.manifest), invocation.config
        self._found, self._broken = Bound(), set[str]()
        self._has_all_definitions = True  # false once a hook that may define something has been left out

    def bind(self, outline: Outline) -> Bound:
        self._has_all_definitions = self._dry.define_at_start()
        for table in self._graph.tables.values():
            # A test's stored failures are bound as that test, below.
            if table.stage is Stage.DBT and not outline.node_ids[table.name].startswith("test."):
                self._bind_table(table, self._nodes[outline.node_ids[table.name]])
        for test in (
            test for test in outline.tests if test.id in self._nodes.manifest.nodes and not test.lacks
        ):
            try:
                self._bind_test(test)
            except NeedsRows:
                continue
            except ProjectError as mistake:
                self._report(mistake)
        return self._found

    def _bind_table(self, table: Table, node: Any) -> None:
        try:
            columns = self._seed(table, node) if table.materialization == "seed" else self._model(table, node)
        except ProjectError as mistake:
            self._report(mistake)
            self._broken.add(table.name)
            return
        except NeedsRows:
            self._found.unchecked.append(table.name)
            columns = None
        is_altered = not self._dry.define_for(node, [hook.sql for hook in node.config.post_hook])
        self._has_all_definitions &= not is_altered
        if not self._broken & self._graph.ancestors[table.name]:
            self._known.note(table.name, None if is_altered else columns)

    def _report(self, mistake: ProjectError) -> None:
        if str(mistake) not in self._found.mistakes:  # each reader of an ephemeral model finds its mistake
            self._found.mistakes.append(str(mistake))

    def _seed(self, table: Table, node: Any) -> Columns:
        if unchanged := self._known.unchanged.get(table.name):
            return unchanged
        try:
            return self._dry.seed_columns(node)
        except (DbtBaseException, duckdb.Error, ValueError):
            raise NeedsRows from None

    def _model(self, table: Table, node: Any) -> Columns | None:
        """Return a model's columns, or None if its table may have other columns than its query."""
        if node.language != "sql" or table.materialization not in _FROM_A_QUERY:
            raise NeedsRows
        inputs = self._visible(source.table for source in table.inputs if source.table != table.name)
        inputs[table.name] = self._known.published.get(table.name) if table.reads_itself else None
        inputs = _narrowed(inputs, table.dbt.hidden_columns)
        published = inputs.pop(table.name) or {}
        # Over a view of its own name, is_incremental() is false, though the model may still read {{ this }}.
        self._dry.show_only(inputs | ({table.name: published} if published else {}))
        before = [node.config.get("sql_header") or "", *(hook.sql for hook in node.config.pre_hook)]
        is_prepared = self._dry.define_for(node, list(filter(None, before)))
        self._has_all_definitions &= is_prepared
        try:
            columns = self._query(node, inputs, self._as_stored(table, node))
            # A table that is written in place keeps the columns that its query no longer has.
            columns |= {name: kind for name, kind in published.items() if name.lower() not in _lower(columns)}
            if table.materialization == "incremental":
                self._dry.show_only(inputs, {table.name: columns})
                self._query(node, inputs)
        except ProjectError:
            if is_prepared:
                raise
            raise NeedsRows from None
        return columns if table.materialization in _AS_SELECTED else None

    def _as_stored(self, table: Table, node: Any) -> Callable[[str, dict[str, str]], dict[str, str]]:
        """Return a function that gives the columns of a model's table, from its SQL and that query's columns."""
        config = node.config

        def stored(sql: str, columns: dict[str, str]) -> dict[str, str]:
            if table.materialization == "snapshot":
                return columns | self._snapshot_columns(node, sql)
            if config.contract.enforced:
                _check_contract(node, columns)
            if table.kind is TableKind.DAILY and config.event_time == DAY:
                if DAY not in columns:
                    raise ProjectError(f"{table.file}: with event_time '{DAY}', it must select that column.")
                return columns | {DAY: "DATE"}
            return columns

        return stored

    def _snapshot_columns(self, node: Any, sql: str) -> dict[str, str]:
        """Bind the expressions in a snapshot's settings, and return the columns that dbt adds."""
        config = node.config
        if config.strategy not in ("check", "timestamp"):
            raise NeedsRows
        named = [config.unique_key, config.check_cols if config.strategy == "check" else None]
        parts = [
            part for one in named if one and one != "all" for part in ([one] if isinstance(one, str) else one)
        ]
        selected = ", ".join([config.updated_at or "null::timestamp", *parts])
        time = next(iter(self._dry.columns_of(f"select {selected} from ({sql}\n)").values()))
        added = {
            "dbt_scd_id": "VARCHAR",
            "dbt_updated_at": time,
            "dbt_valid_from": time,
            "dbt_valid_to": time,
        }
        if config.get("hard_deletes") == "new_record":
            added["dbt_is_deleted"] = "VARCHAR"
        return {config.snapshot_table_column_names[name]: kind for name, kind in added.items()}

    def _bind_test(self, test: DataTest) -> None:
        node = self._nodes[test.id]
        inputs = _narrowed(self._visible(test.tables), test.hidden_columns)
        if None not in inputs.values():
            self._dry.show_only(inputs)
            calculation = node.config.fail_calc
            self._query(
                node,
                inputs,
                lambda sql, _: self._dry.columns_of(f"select {calculation} from ({sql}\n) dbt_internal_test"),
            )

    def _visible(self, tables: Iterable[str]) -> dict[str, Columns | None]:
        """Return the columns of the tables that a run shows a node: those that it names, and their views' inputs."""
        found: dict[str, Columns | None] = {}
        for table in map(self._graph.__getitem__, tables):
            behind = self._visible(source.table for source in table.inputs) if table.is_view else {}
            found |= {name: columns for name, columns in behind.items() if columns}
            found[table.name] = self._known.get(table.name)
        return found

    def _query(
        self,
        node: Any,
        inputs: dict[str, Columns | None],
        then: Callable[[str, dict[str, str]], dict[str, str]] = lambda _, columns: columns,
    ) -> dict[str, str]:
        """Compile and bind a node, and return its columns. If an input's columns are unknown, it is only parsed."""
        sql = ""
        try:
            sql = self._dry.compile(node)
            self._dry.parse(sql)
            self._require_files(node, sql)
            if None in inputs.values():
                raise NeedsRows
            return then(sql, self._dry.columns_of(sql))
        except (DbtBaseException, duckdb.Error) as error:
            if not self._is_certain(error):
                raise NeedsRows from None
            for parent in self._ephemeral_parents(node):
                self._query(parent, inputs)
            names = [name for columns in inputs.values() for name in columns or ()]
            complaint = error.msg if isinstance(error, CompilationError) else str(error)
            raise ProjectError(
                locate_in_sql(self._config.project_root, node, complaint, sql, names)
            ) from None

    def _require_files(self, node: Any, sql: str) -> None:
        for path in paths_in_sql(file_of(node), sql, with_listed=False):
            if not self._dry.finds_files(path):
                raise ProjectError(
                    f"{file_of(node)}: it reads '{path}', and no such file exists. "
                    "A relative path starts at dbt_project/."
                )

    def _ephemeral_parents(self, node: Any) -> Iterator[Any]:
        return (parent for parent in self._nodes.parents(node) if parent.is_ephemeral)

    def _is_certain(self, error: Exception) -> bool:
        """Return whether a run, which may have databases and macros that are missing here, would fail too."""
        if isinstance(error, duckdb.ParserException | CompilationError):
            return True
        if not isinstance(error, duckdb.BinderException | duckdb.CatalogException):
            return False
        if _NO_SUCH_COLUMN.search(str(error)):
            return True
        return self._has_all_definitions and not self._dry.lacks_databases


def _narrowed(tables: Mapping[str, Columns | None], hidden: Excluded) -> dict[str, Columns | None]:
    """Return the tables' columns without those that a run hides from the node."""
    return {
        table: columns and {n: kind for n, kind in columns.items() if not is_hidden(n, hidden.get(table, ()))}
        for table, columns in tables.items()
    }


def _check_contract(node: Any, columns: Columns) -> None:
    declared = [column.name for column in node.columns.values()]
    for name in (name for name in declared if name.lower() not in _lower(columns)):
        raise ProjectError(
            f"{file_of(node)}: its contract has the column '{name}', which it does not select."
            f"{suggest(name, columns)}"
        )


def _lower(names: Iterable[str]) -> set[str]:
    return set(map(str.lower, names))
