"""Widens a column of an incremental model or a snapshot whose type would change a value on its way in."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

import duckdb
from dbt.adapters.base.meta import available
from dbt.adapters.duckdb import impl
from dbt_common.exceptions import DbtRuntimeError

from headwater._compat.dbt.connections import thread_cursor
from headwater.lake import duck
from headwater.project.errors import StepError

_on_schema_change: ContextVar[str | None] = ContextVar("on_schema_change", default=None)


class Widening(impl.DuckDBAdapter):
    """The part of the adapter that widens columns. dbt asks for this before each merge, and dbt-duckdb does nothing."""

    def pre_model_hook(self, config: Any) -> Any:
        is_incremental = config.get("materialized") == "incremental"
        _on_schema_change.set(config.get("on_schema_change") if is_incremental else None)
        return super().pre_model_hook(config)

    @available.parse_none
    def expand_target_column_types(self, from_relation: Any, to_relation: Any) -> None:
        mode = _on_schema_change.get()
        if mode == "fail":  # dbt is about to refuse any change of type
            return
        connection = thread_cursor(self)
        try:
            widen(connection, from_relation.render(), to_relation.render(), syncs=mode == "sync_all_columns")
        except (StepError, duckdb.Error) as error:
            raise DbtRuntimeError(str(error)) from error


def widen(connection: duck.Connection, new: str, stored: str, *, syncs: bool) -> None:
    """Retype columns so that the rows of the table `new` can join those of `stored` with no value changed.

    A column keeps the type that dbt would give it if that loses nothing: the stored type or, if dbt `syncs`
    columns, the new one.
    """
    new_types = {name.lower(): kind for name, kind in duck.columns_of(connection, f"from {new}").items()}
    for name, stored_type in duck.columns_of(connection, f"from {stored}").items():
        new_type = new_types.get(name.lower(), stored_type)
        if new_type == stored_type:
            continue
        column, types = duck.quote(name), {new: new_type, stored: stored_type}
        usual, other = (new_type, stored_type) if syncs else (stored_type, new_type)
        if _holds(connection, usual, column, types):
            continue
        candidates = (other, *_common_type(connection, stored_type, new_type))
        wider = next((kind for kind in candidates if _holds(connection, kind, column, types)), None)
        if wider is None:
            raise StepError(
                f"{name} is stored as {stored_type} and now comes as {new_type}, and no type holds the values of "
                "both. Cast it, or run again from the table's first day"
            )
        for table in types if syncs else [stored]:
            connection.execute(f"alter table {table} alter {column} type {wider}")


def _holds(connection: duck.Connection, kind: str, column: str, types: Mapping[str, str]) -> bool:
    """Return whether every value of a column survives a cast to `kind`. `types` has its type in each table."""
    changed = (
        f"select 1 from {table} where try_cast(try_cast({column} as {kind}) as {own}) is distinct from {column} limit 1"
        for table, own in types.items()
        if own != kind
    )
    try:
        return not any(connection.execute(query).fetchall() for query in changed)
    except duckdb.BinderException:  # there is no such cast
        return False


def _common_type(connection: duck.Connection, one: str, other: str) -> list[str]:
    try:
        return list(
            duck.columns_of(connection, f"select null::{one} union all select null::{other}").values()
        )
    except duckdb.BinderException:
        return []
