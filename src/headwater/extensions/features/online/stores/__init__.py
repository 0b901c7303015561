"""The online store's backends: SQLite by default, or Redis."""

from headwater.extensions.features.online.stores.base import OnlineStore
from headwater.project.errors import UsageError
from headwater.project.settings import Settings
from headwater.state import releases
from headwater.state.database import Database


def open_store(settings: Settings, database: Database) -> OnlineStore:
    first = releases.numbered(database, [1]).get(1)
    if first is None:
        raise UsageError(releases.NOTHING_PUBLISHED)
    # Named after the lake, since a test lake and a real one may share a project's folder or a server.
    lake = first.run_id[:13]
    if settings.online:
        from headwater.extensions.features.online.stores.redis import RedisStore

        return RedisStore(settings.online, f"headwater:{settings.name}:{lake}", database.locks)
    from headwater.extensions.features.online.stores.sqlite import SqliteStore

    return SqliteStore.open(settings.online_folder / f"{lake}.db")
