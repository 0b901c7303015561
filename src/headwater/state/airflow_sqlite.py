"""How the Airflow of `headwater up` connects to its own SQLite database. All its processes import this.

Airflow makes each run of a backfill under a savepoint, in which it reads and then writes. SQLite refuses that
write at once, without waiting, if another process has written in between. Airflow then deletes the runs that
it has made, and its scheduler dies on finding them gone. Taking the write lock first avoids all of it.
"""

import asyncio
import sqlite3
from typing import Any, Self

_PATIENT_MS, _HASTY_MS = 60_000, 2_000


class _Connection(sqlite3.Connection):
    waits_ms = 0

    def cursor(self, factory: Any = None) -> Any:
        return super().cursor(factory or _Cursor)


class _Cursor(sqlite3.Cursor):
    connection: _Connection

    def execute(self, sql: str, parameters: Any = (), /) -> Self:
        if self.connection.waits_ms != (wait := _patience()):
            super().execute(f"pragma busy_timeout = {wait}")
            self.connection.waits_ms = wait
        if sql.startswith("SAVEPOINT") and not self.connection.in_transaction:
            super().execute("BEGIN IMMEDIATE")
        return super().execute(sql, parameters)


def _patience() -> int:
    """Return how many milliseconds to wait for a lock.

    The wait is short on an event loop: the API server writes its audit log there, and the request that holds the lock
    needs the same loop to finish.
    """
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return _PATIENT_MS
    return _HASTY_MS


CONNECT_ARGS = {"factory": _Connection}
