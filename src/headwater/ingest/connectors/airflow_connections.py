"""Looks up Airflow's connections, for ${conn.ID} in a contract."""

from collections.abc import Callable
from pathlib import Path

from headwater.project.errors import ProjectError

_FIELDS = ("host", "port", "login", "password", "schema")
_delegates: list[Callable[..., str | None]] = []


def delegate_to(other: Callable[..., str | None]) -> None:
    """Pass each `look_up` to `other`. A task's connections can be read only in the task's own process."""
    _delegates[:] = [other]


def look_up(home: Path, file: str, connection_id: str, field: str | None = None) -> str | None:
    """Return a connection's URI, or one of its fields. `home` is the folder of `headwater up`'s Airflow."""
    if _delegates:
        return _delegates[0](home, file, connection_id, field)
    try:
        from airflow.sdk import Connection
        from airflow.sdk.exceptions import AirflowNotFoundException
    except ImportError:
        raise ProjectError(f"{file}: ${{conn.{connection_id}}} needs Airflow to be installed.") from None
    try:
        connection = Connection.get(connection_id)
    except AirflowNotFoundException:
        from headwater.ingest.connectors.local_connections import stored_connection

        fields = stored_connection(home, connection_id)
        if fields is None:
            return None
        connection = Connection(conn_id=connection_id, **fields)
    if field is None:
        return str(connection.get_uri())
    value = getattr(connection, field) if field in _FIELDS else connection.extra_dejson.get(field)
    return None if value is None else str(value)
