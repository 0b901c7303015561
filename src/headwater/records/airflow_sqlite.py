"""How the Airflow of `headwater up` connects to its own SQLite database. All its processes import this.

Airflow makes each run of a backfill under a savepoint, in which it reads and then writes. SQLite refuses that
write at once, without waiting, if another process has written in between. Airflow then deletes the runs that
it has made, and its scheduler dies on finding them gone. Taking the write lock first avoids all of it.
"""

import sqlite3
from typing import Any, Self


class _Cursor(sqlite3.Cursor):
    def execute(self, sql: str, parameters: Any = (), /) -> Self:
        if sql.startswith("SAVEPOINT") and not self.connection.in_transaction:
            super().execute("BEGIN IMMEDIATE")
        return super().execute(sql, parameters)


class _Connection(sqlite3.Connection):
    def cursor(self, factory: Any = _Cursor) -> Any:
        return super().cursor(factory)


CONNECT_ARGS = {"timeout": 60, "factory": _Connection}
