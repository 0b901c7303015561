"""The database in which models are built and tested, and the running of plain nodes in it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, chdir, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property

import duckdb

from headwater.dbt.building.batches import Batch
from headwater.dbt.building.narrowing import Excluded, narrow
from headwater.dbt.plain.compiled import CompiledNode, without_database
from headwater.lake import duck
from headwater.lake.encodings import is_stored_exactly
from headwater.lake.loaded_inputs import LoadedInputs
from headwater.lake.store import Lake
from headwater.project.errors import StepError, TransientError
from headwater.project.settings import Settings
from headwater.state.dbt_results import Effect, NodeResult, Timing

IN_MEMORY = "memory"  # DuckDB's name for a database that has no file


class PlainSession:
    """Runs plain nodes in a private, in-memory database that has the name of dbt's. Close it when done.

    It does not load dbt. `DbtSession` extends it to every other node.
    """

    def __init__(self, settings: Settings, lake: Lake, database: str) -> None:
        self._settings, self._lake, self._database = settings, lake, database
        self._connection: duck.Connection | None = None
        self._views: dict[str, str | None] = {}  # the query of each, if that is known
        self._start_effects: tuple[Effect, ...] = ()
        self.traces: dict[str, NodeResult] = {}  # by node id: its last result, without a status

    @property
    def connection(self) -> duck.Connection:
        """A connection to the database. The first use starts the session."""
        return self._connection or self.start()

    @property
    def open_connection(self) -> duck.Connection | None:
        """The connection, or None if the session has not started."""
        return self._connection

    def start(self) -> duck.Connection:
        """Open the database, once, and return a connection to it."""
        if self._connection is None:
            self._connection = connection = self._lake.connect()
            duck.limit_memory(connection, self._settings.memory)
            if self._database != IN_MEMORY:
                connection.execute(f"attach ':memory:' as {duck.quote(self._database)}")
                connection.execute(f"set search_path = {duck.literal(search_path(self._database))}")
        return self._connection

    def show_only(self, relations: duck.Relations, hidden: Excluded, building: str | None = None) -> Excluded:
        """Make these relations the only views, without their `hidden` columns, and return the columns left out.

        It clears the way for the table `building`. A table that a node names without ref() or source() must be
        missing, and not left over from an earlier node.
        """
        connection, changed = self.connection, list[str]()
        relations = self._inputs.swap(relations)
        for name in [name for name in self._views if name not in relations or name == building]:
            connection.execute(f"drop view if exists {duck.quote_table(name)}")
            del self._views[name]
            changed.append(name)
        if building:
            connection.execute(f"create schema if not exists {duck.quote(building.partition('.')[0])}")
            self._views[building] = None
        for name, query in relations.items():
            # A view notes its columns when it is made, so it is made again if it may read one that has changed.
            if self._views.get(name) != query or any(_may_read(query, table) for table in changed):
                self._views[name] = None
                changed.append(name)
                duck.bind(connection, {name: query})
                self._views[name] = query
        if not hidden.keys().isdisjoint(relations):
            self._forget_views()
        return narrow(connection, relations, hidden)

    def sql_of(self, node_id: str, node: CompiledNode, batch: Batch | None = None) -> str:
        """Return a plain node's SQL, and record it in `traces`."""
        now, code = datetime.now(UTC), node.code_for(batch)
        self.traces[node_id] = NodeResult(
            node_id,
            "",
            timings=(Timing("compile", now, now),),
            compiled_code=code,
            relation_name=node.relation_name,
            effects=self._start_effects,
        )
        return self._without_catalog(code)

    @contextmanager
    def created(
        self, node_id: str, node: CompiledNode, file: str, batch: Batch | None, *, streamed: bool = False
    ) -> Iterator[str]:
        """Create a plain model's table or view for the block, and yield its SQL. `file` is named in errors.

        If `streamed`, a view takes the table's place unless the rows must be read twice.
        """
        sql = self.sql_of(node_id, node, batch)
        view, code = replace(node, materialized="view"), node.code_for(batch)
        if streamed and node.kind == "table" and self._try_view(view, code):
            node = view
        else:
            self._create(node_id, file, node.statement(code))
        try:
            yield sql
        finally:
            self.connection.execute(f"drop {node.kind} {node.relation}")

    def in_project(self) -> AbstractContextManager[None]:
        """Change to the project's folder for the block, so that relative paths mean what they do for plain dbt."""
        return chdir(self._settings.dbt_project)

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    @cached_property
    def _inputs(self) -> LoadedInputs:
        return LoadedInputs(self.connection, self._lake.recent)

    def _try_view(self, view: CompiledNode, code: str) -> bool:
        """Create a model as a view, unless an encoding must be chosen from its values. Returns whether it did."""
        try:
            with self.in_project():
                self.connection.execute(view.statement(code))
                types = duck.columns_of(self.connection, f"from {view.relation}").values()
        except (
            duckdb.Error
        ):  # only a table can hold a PIVOT on its rows' values, and creating one reports other errors
            types = None
        if types is not None and all(map(is_stored_exactly, types)):
            return True
        self.connection.execute(f"drop view if exists {view.relation}")
        return False

    def _create(self, node_id: str, file: str, statement: str) -> None:
        try:
            with self.in_project():
                self.connection.execute(statement)
        except duckdb.Error as error:
            raise explain(error, file) from error

    def _forget_views(self) -> None:
        """Have the next `show_only` make every view again."""
        self._views = dict.fromkeys(self._views)

    def _without_catalog(self, sql: str) -> str:
        """Return SQL without the database's name, since stored SQL is also run in databases of other names."""
        return without_database(sql, self._database)


def search_path(database: str) -> str:
    """Return where DuckDB looks for names. Plugins create their macros before `database` is attached."""
    return f"{duck.quote(database)}.main,{IN_MEMORY}.main"


def explain(error: duckdb.Error, file: str) -> StepError | TransientError:
    """Translate the error of a node's statement."""
    if isinstance(error, duckdb.CatalogException) and "Table with name" in str(error):
        missing = str(error).splitlines()[0]
        return StepError(f"{file}: {missing} Read tables through ref() or source()", structural=True)
    return duck.explain(error, f"{file}: ")


def _may_read(query: str, table: str) -> bool:
    name = table.partition(".")[2]
    return name in query.lower() or not name.isidentifier()
