"""The databases that dbt code attaches. A build may read them, but neither creates nor changes them."""

import re
from pathlib import Path

from headwater.dbt.effects.statements import Statement
from headwater.lake import duck
from headwater.lake.tokens import Edit, edited

_HAS_SCHEME = re.compile(r"\w{2,}:")
_DATABASES = "select lower(database_name), path is not null or type <> 'duckdb' from duckdb_databases()"


class Attachments:
    """Tracks attached databases, and makes each ATTACH read-only unless `writable`.

    Relative paths start at `folder`.
    """

    def __init__(self, folder: Path, *, writable: bool) -> None:
        self._folder, self._writable = folder, writable
        self._stand_ins: set[str] = set()
        self._attached_by: dict[str, str] = {}

    def databases(self, connection: duck.Connection) -> dict[str, bool]:
        """Return each database's name, and whether it outlives the process."""
        found = connection.execute(_DATABASES).fetchall()
        return {name: is_stored or name in self._stand_ins for name, is_stored in found}

    def stand_in(self, name: str) -> None:
        """Record that the in-memory database of this name stands in for a stored one."""
        self._stand_ins.add(name.lower())

    def attach(self, connection: duck.Connection, statement: Statement) -> str | None:
        """Return the SQL to run for an ATTACH, or None if an earlier day's build has run it."""
        tokens, texts = statement.tokens, [token.text for token in statement.tokens]
        literal = next((token for token in tokens if token.text.startswith("'")), None)
        if literal is None:
            return statement.sql
        path = statement.text_of(literal)[1:-1].replace("''", "'")
        name = statement.attached_name
        if self._attached_by.get(name) == path and name in self.databases(connection):
            return None
        self._attached_by[name] = path
        self._stand_ins.discard(name)
        if self._writable or not path or path.startswith(":memory:"):
            return statement.sql
        engine = texts[texts.index("type") + 1].strip("'") if "type" in texts else "duckdb"
        edits: list[Edit] = []
        if engine in ("duckdb", "sqlite") and not _HAS_SCHEME.match(path):
            file = self._folder / Path(path).expanduser()
            if not file.exists() and "read_only" not in texts:
                self.stand_in(name)
                return f"attach ':memory:' as {duck.quote(name)}"
            edits.append((literal, literal, duck.literal(file)))
        if "read_only" in texts:
            return edited(statement.sql, edits)
        if "read_write" in texts or "(" in texts:
            option = tokens[texts.index("read_write" if "read_write" in texts else "(")]
            return edited(
                statement.sql,
                [*edits, (option, option, "(read_only, " if option.text == "(" else "read_only")],
            )
        return edited(statement.sql, edits).rstrip().removesuffix(";") + "\n(read_only)"
