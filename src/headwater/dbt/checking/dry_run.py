"""Compiles dbt's nodes and has DuckDB bind them over empty tables, with no effect outside this process."""

import copy
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, chdir, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, NoReturn
from unittest.mock import patch

import duckdb
from dbt.artifacts.resources.types import RunHookType
from dbt.clients.jinja import get_rendered
from dbt.compilation import Compiler
from dbt.context.providers import generate_runtime_model_context
from dbt.hooks import get_hook_dict
from dbt_common.exceptions import CompilationError, DbtBaseException

from headwater._compat.dbt.connections import close_database, new_cursor, wrapping_method, wrapping_queries
from headwater._compat.dbt.runners import set_batch
from headwater.dbt.building.dropped import existing
from headwater.dbt.files_read import files_matching
from headwater.dbt.invocation import Invocation
from headwater.lake import duck
from headwater.lake.store import Lake
from headwater.project.known_columns import Columns

_ANY_DAY = datetime(2000, 1, 1, tzinfo=UTC)
_NULL = '"NULL"'
# The adapter's methods that look only at a relation's columns.
_DESCRIBING = ("get_columns_in_relation", "get_column_schema_from_query", "point_in_time")
_COMMENTS = re.compile(r"--[^\n]*|/\*.*?\*/", re.DOTALL)
# A hook's statements that only give something a name. These are run.
_DEFINES = re.compile(
    r"create\s+(or\s+replace\s+)?(temp(orary)?\s+)?(macro|function|type|schema|sequence|view)\b", re.I
)
# A hook's statements that have no bearing on which names and columns there are.
_NO_BEARING = re.compile(
    r"(select|with|from|insert|update|delete|merge|truncate|copy|export|analyze|vacuum|checkpoint|comment"
    r"|begin|commit|create\s+(unique\s+)?index)\b",
    re.I,
)


class NeedsRows(Exception):
    """Raised when a node's SQL or columns depend on data, so that only a run can check it."""


class DryRun:
    """Compiles and binds nodes in dbt's private database, where templates can see columns but can run no query."""

    def __init__(self, invocation: Invocation, connection: duck.Connection, *, lacks_databases: bool) -> None:
        self._invocation, self._connection = invocation, connection
        self.lacks_databases = lacks_databases  # whether a run would attach databases that are missing here
        self._adapter, self._manifest = invocation.adapter, invocation.manifest
        self._shown: dict[str, tuple[str, str]] = {}  # each relation's kind and query
        self._knows_all_columns = True
        self._is_describing = False

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Raise NeedsRows for any query that a template sends in the block, as through `run_query`."""
        with ExitStack() as stack:
            stack.enter_context(wrapping_queries(self._adapter, self._query))
            stack.enter_context(wrapping_method(self._adapter, "describe_model", _needs_rows))
            for name in _DESCRIBING:
                stack.enter_context(wrapping_method(self._adapter, name, self._describe))
            yield

    def show_only(self, views: Mapping[str, Columns | None], tables: Mapping[str, Columns] = {}) -> None:
        """Make these the only relations, all with no rows. None stands for columns that are not known."""
        queries = {name: _no_rows(columns or {"unknown": _NULL}) for name, columns in views.items()}
        wanted = {name: ("view", query) for name, query in existing(queries).items()}
        wanted |= {name: ("table", _no_rows(columns)) for name, columns in tables.items()}
        for name, (kind, _) in self._shown.items() - wanted.items():
            self._connection.execute(f"drop {kind} if exists {duck.quote_table(name)}")
        for name, (kind, query) in wanted.items() - self._shown.items():
            self._connection.execute(
                f"create schema if not exists {duck.quote(name.partition('.')[0])};"
                f"create or replace {kind} {duck.quote_table(name)} as {query}"
            )
        self._shown, self._knows_all_columns = wanted, None not in views.values()

    def compile(self, node: Any, context: Mapping[str, Any] = {}) -> str:
        """Return a node's SQL. For a microbatch model, it is that of one batch."""
        node = copy.deepcopy(node)
        if getattr(node.config, "incremental_strategy", None) == "microbatch":
            set_batch(node, _ANY_DAY, _ANY_DAY + timedelta(1))
        with self._working_on(node):
            compiled = Compiler(self._invocation.config).compile_node(
                node, self._manifest, dict(context), write=False
            )
        return (compiled.compiled_code or "").rstrip().rstrip(";")

    def columns_of(self, sql: str) -> dict[str, str]:
        """Bind a query, and return its columns. Its lines keep their numbers in DuckDB's errors."""
        self.parse(sql)
        described = self._connection.extract_statements(f"describe select * from ({sql}\n)")
        # DuckDB turns a PIVOT with no list of values into several statements, and the first reads the rows.
        if [statement.type for statement in described] != [duckdb.StatementType.SELECT]:
            raise NeedsRows
        return {name: kind for name, kind, *_ in self._connection.execute(described[0]).fetchall()}

    def parse(self, sql: str) -> None:
        self._connection.extract_statements(sql)

    def finds_files(self, pattern: str) -> bool:
        """Return whether a path or pattern names any file, in the project or along DuckDB's `file_search_path`."""
        if files_matching(Path(self._invocation.config.project_root), pattern):
            return True
        return bool(self._connection.execute("from glob(?) limit 1", [pattern]).fetchall())

    def seed_columns(self, node: Any) -> dict[str, str]:
        """Return the columns that dbt gives a seed, from its file and its `column_types`."""
        with self._working_on(node):
            context = generate_runtime_model_context(node, self._invocation.config, self._manifest)
            rows = context["load_agate_table"]()
        types = {name: self._adapter.convert_type(rows, n) for n, name in enumerate(rows.column_names)}
        return self.columns_of(
            _no_rows({name: node.config.column_types.get(name) or kind for name, kind in types.items()})
        )

    def define_at_start(self) -> bool:
        """Run the statements of on-run-start that only define a name, such as CREATE MACRO.

        Returns False if the hooks do anything else that could affect which names and columns exist.
        """

        def render(hook: Any) -> str:
            return str(get_hook_dict(self.compile(hook)).get("sql") or "")

        done = [self._define(partial(render, hook)) for hook in self._invocation.hooks.at(RunHookType.Start)]
        return all(done)

    def define_for(self, node: Any, hooks: list[str]) -> bool:
        """Do as define_at_start() does, for these hooks of a node."""
        done = [self._define(partial(self.render, node, hook)) for hook in hooks]
        return all(done)

    def render(self, node: Any, hook: str) -> str:
        """Return the SQL of one of a node's hooks."""
        with self._working_on(node):
            context = generate_runtime_model_context(node, self._invocation.config, self._manifest)
            return str(get_rendered(hook, context, node))

    def _define(self, render: Callable[[], str]) -> bool:
        with suppress(NeedsRows, DbtBaseException, duckdb.Error):
            statements = self._connection.extract_statements(render())
            texts = [_COMMENTS.sub("", statement.query).strip() for statement in statements]
            for statement, text in zip(statements, texts, strict=True):
                if _DEFINES.match(text):
                    self._connection.execute(statement)
            return all(_DEFINES.match(text) or _NO_BEARING.match(text) for text in texts)
        return False

    @contextmanager
    def _working_on(self, node: Any) -> Iterator[None]:
        self._adapter.cache.clear()
        try:
            with self._adapter.connection_named(node.unique_id, node):
                yield
        except CompilationError as error:  # dbt wraps in this whatever a template's calls raise
            cause: BaseException | None = error
            while cause and not isinstance(cause, NeedsRows | duckdb.Error | OSError):
                cause = cause.__cause__ or cause.__context__
            raise (NeedsRows() if cause else error) from None

    def _query(self, send: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        if not self._is_describing:
            raise NeedsRows
        return send(*arguments, **options)

    def _describe(self, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        if not self._knows_all_columns:
            raise NeedsRows
        with patch.object(self, "_is_describing", True):
            return method(*arguments, **options)


@contextmanager
def dry_run(invocation: Invocation, lake: Lake) -> Iterator[DryRun]:
    """Open dbt's database without the profile's attached files, since opening those could create or lock them."""
    credentials: Any = invocation.config.credentials
    in_memory = [database for database in credentials.attach or () if database.path == ":memory:"]
    lacks_databases = len(in_memory) < len(credentials.attach or ())
    close_database()  # reading the project may have opened it with them
    with chdir(invocation.config.project_root), patch.object(credentials, "attach", in_memory):
        with invocation.adapter.connection_named("master"):
            invocation.adapter.execute("select 1")
        with new_cursor() as connection:
            lake.adopt(connection)
            with (dry := DryRun(invocation, connection, lacks_databases=lacks_databases)).guarded():
                yield dry


def _needs_rows(*_: Any) -> NoReturn:
    raise NeedsRows


def _no_rows(columns: Columns) -> str:
    values = (
        f"{'null' if kind == _NULL else f'cast(null as {kind})'} as {duck.quote(name)}"
        for name, kind in columns.items()
    )
    return f"select {', '.join(values)} where false"
