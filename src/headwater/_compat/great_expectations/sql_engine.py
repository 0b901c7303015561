"""GX's SQL engine, pointed at a DuckDB connection."""

import logging
import operator
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from duckdb import DuckDBPyConnection
from duckdb_sqlalchemy import ConnectionWrapper, Dialect
from great_expectations.execution_engine.sqlalchemy_batch_data import SqlAlchemyBatchData
from great_expectations.execution_engine.sqlalchemy_execution_engine import (
    SqlAlchemyExecutionEngine as GXEngine,
)
from sqlalchemy.dialects import postgresql

# GX logs failed queries and the values in them. Findings report the same failures without.
logging.getLogger("great_expectations").setLevel(logging.CRITICAL)

_TYPES: dict[str, Any] = {
    **dict.fromkeys(("tinyint", "smallint", "utinyint"), sa.SMALLINT),
    **dict.fromkeys(("integer", "usmallint"), sa.INTEGER),
    **dict.fromkeys(("bigint", "uinteger", "hugeint", "ubigint"), sa.BIGINT),
    **dict.fromkeys(("timestamp", "timestamp with time zone", "timestamp_ns"), postgresql.TIMESTAMP),
    **dict.fromkeys(("varchar", "enum"), sa.VARCHAR),
    "float": sa.REAL,
    "double": sa.DOUBLE_PRECISION,
    "decimal": sa.NUMERIC,
    "boolean": sa.BOOLEAN,
    "date": sa.DATE,
    "time": postgresql.TIME,
    "uuid": sa.UUID,
    "blob": postgresql.BYTEA,
}
_ORDERINGS = (operator.lt, operator.le, operator.gt, operator.ge)


class QueryRefused(Exception):
    """Raised when GX needs the rows themselves, while the engine is refusing queries."""


class _Compiler(Dialect.statement_compiler):  # type: ignore[misc, valid-type]
    """Compiles the SQL that GX writes for PostgreSQL so that DuckDB gives it the same meaning."""

    def visit_binary(self, binary: Any, **options: Any) -> str:
        # GX makes every bound a float. Left whole, it spares an integer column a cast, and lets
        # DuckDB settle the comparison from a file's statistics.
        bound = getattr(binary.right, "value", None)
        if (
            binary.operator in _ORDERINGS
            and isinstance(bound, float)
            and bound.is_integer()
            and abs(bound) < 2**53
        ):
            binary = binary.operator(binary.left, sa.literal_column(str(int(bound))))
        return str(super().visit_binary(binary, **options))

    def visit_custom_op_binary(self, element: Any, operator: Any, **options: Any) -> str:
        # GX means PostgreSQL's ~, which searches. DuckDB's must match the whole text.
        if operator.opstring not in ("~", "!~"):
            return str(super().visit_custom_op_binary(element, operator, **options))
        text, pattern = (self.process(side, **options) for side in (element.left, element.right))
        return f"({'not ' * (operator.opstring == '!~')}regexp_matches({text}::varchar, {pattern}))"


# GX finds a metric's provider by the name of the engine's class. Under another name it would cache
# the provider, and go on using a custom one after its module was edited.
class SqlAlchemyExecutionEngine(GXEngine):
    """GX's SQL engine, over a DuckDB connection that it does not own."""

    def __init__(self, connection: DuckDBPyConnection) -> None:
        engine = sa.create_engine(
            "duckdb://",
            creator=lambda: ConnectionWrapper(connection),
            poolclass=sa.StaticPool,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
            query_cache_size=0,  # the compiler writes values into the text
        )
        engine.dialect.statement_compiler = _Compiler
        super().__init__(engine=engine, create_temp_table=False)
        self.dialect_module = postgresql
        self._caching = False
        self._duckdb = connection
        self._refusing = False
        self._open = engine.connect()
        sa.event.listen(engine, "before_cursor_execute", self._guard)
        self.column_types: list[dict[str, Any]] = []

    def load_view(self, view: str, types: Mapping[str, str]) -> None:
        """Make a view the batch. `types` has the id of the DuckDB type of each column that expectations may see."""
        self.column_types = [
            {"name": name, "type": _TYPES.get(kind, sa.types.NullType)()} for name, kind in types.items()
        ]
        self.load_batch_data("batch", SqlAlchemyBatchData(self, table_name=view, create_temp_table=False))

    @contextmanager
    def refusing_queries(self) -> Iterator[None]:
        """Make any query raise QueryRefused.

        What GX works out meanwhile cannot depend on the rows, so it fits every day.
        """
        self._refusing = True
        try:
            yield
        finally:
            self._refusing = False

    @contextmanager
    def get_connection(self) -> Iterator[sa.Connection]:
        yield self._open

    def execute_query(self, query: Any) -> Any:
        # DuckDB drops a pending result at the next statement, and GX may fetch after that.
        result = self._open.execute(query)
        return result.freeze()() if result.returns_rows else result

    def execute_raw(self, query: Any) -> DuckDBPyConnection:
        """Run a query on DuckDB directly, for a result that is too large to pass through Python objects."""
        compiled = query.compile(self.engine, compile_kwargs={"literal_binds": True})
        return self._duckdb.execute(str(compiled))

    def close(self) -> None:
        """Do nothing, since the connection's owner closes it."""

    def _guard(self, *_: object) -> None:
        if self._refusing:
            raise QueryRefused
