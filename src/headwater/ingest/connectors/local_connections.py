"""Reads the connections that were made in the Airflow of `headwater up`, whether or not it is running.

Outside a task, Airflow's own lookup does not ask its database. Its command line does, but takes seconds to start.
"""

from configparser import ConfigParser
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from headwater.project.errors import ProjectError
from headwater.project.settings import environment_value
from headwater.state.engines import explained, parse_url

_FIELDS = ("conn_type", "host", "schema", "login", "password", "port", "extra")
_ENCRYPTED_IF = {"password": "is_encrypted", "extra": "is_extra_encrypted"}
_TABLE = sa.table("connection", *map(sa.column, ("conn_id", *_FIELDS, *_ENCRYPTED_IF.values())))


def stored_connection(home: Path, connection_id: str) -> dict[str, Any] | None:
    """Return the connection's fields, or None if the Airflow in this folder has no such connection."""
    config = ConfigParser(interpolation=None)
    if not config.read(home / "airflow.cfg", encoding="utf-8"):
        return None

    def setting(section: str, name: str) -> str:
        given = environment_value(f"AIRFLOW__{section}__{name}".upper())
        return given or str(config.get(section, name, fallback=""))

    url = parse_url(setting("database", "sql_alchemy_conn") or "sqlite://")
    if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():
        return None
    with explained(), sa.create_engine(url, poolclass=sa.NullPool).connect() as database:
        row = database.execute(_TABLE.select().where(_TABLE.c.conn_id == connection_id)).mappings().first()
    if row is None:
        return None
    fields = {name: row[name] for name in _FIELDS}
    for name in (name for name, flag in _ENCRYPTED_IF.items() if row[flag] and row[name]):
        try:
            keys = MultiFernet(map(Fernet, setting("core", "fernet_key").split(",")))
            fields[name] = keys.decrypt(row[name]).decode()
        except (InvalidToken, ValueError):
            raise ProjectError(
                f"The connection '{connection_id}' of `headwater up` cannot be decrypted. "
                "Set AIRFLOW__CORE__FERNET_KEY to the key with which it was saved."
            ) from None
    return fields
