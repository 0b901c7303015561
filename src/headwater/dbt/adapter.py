"""Gives a dbt project Headwater's macros, and the adapter that they call.

They are installed as dbt's own macros are, so a project holds no copy of them and needs no `dbt deps`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import duckdb
from dbt.adapters.base.meta import available
from dbt.adapters.contracts.relation import RelationType
from dbt_common.exceptions import DbtRuntimeError

from headwater._compat.dbt.adapters import CaseInsensitiveAdapter, install_adapter
from headwater._compat.dbt.connections import thread_cursor
from headwater.dbt.building.widening import Widening
from headwater.dbt.outline import PACKAGE, PACKAGE_NAME
from headwater.lake import duck
from headwater.project.contracts import contract_of
from headwater.project.errors import StepError
from headwater.project.extension_points import registered
from headwater.project.settings import load_settings
from headwater.project.tables import DAY

_RELATIONS = """
select schema_name, name, kind from (
    select database_name, schema_name, table_name as name, 'table' as kind from duckdb_tables()
    union all select database_name, schema_name, view_name, 'view' from duckdb_views() where not internal
) where lower(database_name) = lower(?) and lower(schema_name) = lower(?)
"""


class DuckDBAdapter(CaseInsensitiveAdapter, Widening):
    """dbt-duckdb's adapter, fitted to the lake. It keeps that name because dbt finds an adapter's package by it."""

    runs_python = False  # whether a Python model's own code is running
    stored: frozenset[str] = frozenset()  # views of the lake's files that dbt is to take for tables

    @available.parse_none
    def submit_python_job(self, parsed_model: dict[str, Any], compiled_code: str) -> Any:
        self.runs_python = True
        try:
            return super().submit_python_job(parsed_model, compiled_code)
        finally:
            self.runs_python = False

    @available
    def event_time_of(self, table: str) -> str | None:
        """Return the `event_time` of a raw table: `_day` if it is loaded daily, or else None."""
        contract = contract_of(load_settings(self.config.project_root).root, table)
        return DAY if contract and contract.load == "daily" else None

    def list_relations_without_caching(self, schema_relation: Any) -> list[Any]:
        """List a schema's relations with one query.

        A run asks before each model, and dbt's macro for it takes as long as a small model does.
        """
        database, quoted = schema_relation.database, dict.fromkeys(("database", "schema", "identifier"), True)
        with self._cursor() as connection:
            found = connection.execute(_RELATIONS, [database, schema_relation.schema]).fetchall()
        return [
            self.Relation.create(
                database,
                schema,
                name,
                type=RelationType.Table if f"{schema}.{name}" in self.stored else kind,
                quote_policy=quoted,
            )
            for schema, name, kind in found
        ]

    @contextmanager
    def _cursor(self) -> Iterator[duck.Connection]:
        """Yield a cursor on this thread's connection, and turn its errors into dbt's."""
        try:
            yield thread_cursor(self)
        except (StepError, duckdb.Error) as error:
            raise DbtRuntimeError(str(error)) from error


def install() -> None:
    """Install the macros and the adapter. Call it after dbt loads its profile, which restores the stock adapter."""
    install_adapter(_combined(*registered().adapters(), DuckDBAdapter), PACKAGE_NAME, PACKAGE)


@cache
def _combined(*adapters: type[DuckDBAdapter]) -> Any:
    """Return one adapter class with the methods of all these."""
    return type(DuckDBAdapter.__name__, adapters, {})
