"""Stores the catalog's working state, by name, in the database."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

import sqlalchemy as sa

from headwater.project.code import digest
from headwater.state import codec, schema
from headwater.state.entries import put_rows, rows_under

T = TypeVar("T")


def read(connection: sa.Connection, kind: type[T], names: Iterable[str]) -> dict[str, T]:
    keys = {_key(name): name for name in names}
    return {keys[row.key]: codec.load(kind, row.body) for row in rows_under(connection, schema.known, keys)}


def write(connection: sa.Connection, notes: Mapping[str, object]) -> None:
    put_rows(
        connection, schema.known, [{"key": _key(n), "body": codec.dump(note)} for n, note in notes.items()]
    )


def _key(name: str) -> str:
    return digest("catalog", name)
