"""Ties a lake to its database, so that neither is used with another.

Before its first file, a lake gets a marker named after the database and a token. The database keeps
the first token that it is offered. So workers that start at once agree, with no lock on the lake.
"""

from dataclasses import dataclass
from uuid import uuid4

from headwater.lake.storage import Storage
from headwater.project.errors import ProjectError
from headwater.state.database import Database
from headwater.state.documents import recall, remembered

_MARKERS = "catalog"
_DATABASE_KEY, _LAKE_KEY = "this database", "its lake"
_FIX = "Set HEADWATER_DATABASE and HEADWATER_LAKE together, and alike on every worker."


@dataclass(frozen=True)
class _Pairing:
    marker: str
    url: str  # only to be shown, since a lake may move


def is_paired(database: Database, storage: Storage) -> bool:
    """Return whether the lake and the database are paired, or False if both are still unused.

    Raises ProjectError if either belongs to another.
    """
    if pairing := recall(database, _Pairing, _LAKE_KEY):
        if not storage.exists(pairing.marker):
            raise ProjectError(
                f"The lake at {storage.url} is not this database's, which was made at {pairing.url}. {_FIX}"
            )
        return True
    owners = {name.partition("-")[0] for name in storage.names(_MARKERS) if not name.startswith(".")}
    if owners and owners != {recall(database, str, _DATABASE_KEY)}:
        raise ProjectError(f"The lake at {storage.url} belongs to another database. {_FIX}")
    return False


def pair(database: Database, storage: Storage) -> None:
    """Tie an unused lake to its database. Several processes may do so at once."""

    def mark() -> _Pairing:
        owner = remembered(database, str, _DATABASE_KEY, lambda: uuid4().hex)
        marker = f"{_MARKERS}/{owner}-{uuid4().hex}"
        with storage.workspace() as folder:
            (folder / "marker").touch()
            storage.put(folder / "marker", marker)
        storage.make_durable([marker])
        return _Pairing(marker, storage.url)

    while not is_paired(database, storage):
        remembered(database, _Pairing, _LAKE_KEY, mark)
