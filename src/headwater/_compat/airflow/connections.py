"""Reads a connection straight from Airflow's database: its `connection` table, and the encryption of its fields.

Outside a task, Airflow's own lookup does not ask its database. Its command line does, but takes seconds to start.
"""

from typing import Any

import sqlalchemy as sa
from cryptography.fernet import Fernet, InvalidToken, MultiFernet

_FIELDS = ("conn_type", "host", "schema", "login", "password", "port", "extra")
_ENCRYPTED_IF = {"password": "is_encrypted", "extra": "is_extra_encrypted"}
_TABLE = sa.table("connection", *map(sa.column, ("conn_id", *_FIELDS, *_ENCRYPTED_IF.values())))


class WrongFernetKey(Exception):
    """The key is malformed, or is not the one with which the connection was saved."""


def read_connection(database: sa.Connection, connection_id: str, fernet_key: str) -> dict[str, Any] | None:
    """Return a connection's decrypted fields, or None if there is no such connection."""
    row = database.execute(_TABLE.select().where(_TABLE.c.conn_id == connection_id)).mappings().first()
    if row is None:
        return None
    fields = {name: row[name] for name in _FIELDS}
    for name in (name for name, flag in _ENCRYPTED_IF.items() if row[flag] and row[name]):
        try:
            fields[name] = MultiFernet(map(Fernet, fernet_key.split(","))).decrypt(row[name]).decode()
        except (InvalidToken, ValueError):
            raise WrongFernetKey from None
    return fields
