"""Reviews each statement that dbt sends to DuckDB, so that a build changes nothing outside dbt's database.

In a build, a statement that writes outside is withheld, and its node is run again after the release. Then it
is the node's writes to its own table that are left out. What can neither wait nor be kept is refused.
"""

import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from os.path import normpath
from pathlib import Path, PurePath
from typing import Any
from unittest.mock import patch

from dbt.adapters.duckdb.environments.local import DuckDBCursorWrapper

from headwater.dbt.attachments import Attachments
from headwater.dbt.invocation import Invocation
from headwater.dbt.nodes import Nodes, table_name
from headwater.dbt.side_tables import SideTables
from headwater.dbt.statements import Statement, split
from headwater.lake import duck
from headwater.lake.tokens import calls, edited
from headwater.project.code import digest
from headwater.project.errors import StepError

_EXECUTE: Any = DuckDBCursorWrapper.execute
_NOTHING = "select 0::bigint as Count"  # what a statement that is left out answers
_REMOTE_WRITES = {"postgres_execute", "mysql_execute", "odbc_exec"}
_TEMPORARY = "from information_schema.tables where table_catalog = 'temp' and lower(table_name) = ?"
_KEEP_IT = "Make it a model, or keep it in a database file that the hook attaches"


class Refusal(StepError):
    """dbt code does something that can neither wait for the release nor be kept."""

    def __init__(self, summary: str) -> None:
        super().__init__(summary, structural=True)


@dataclass
class Activity:
    """What one node, or the hooks at one end of a run, has done so far."""

    own: str | None  # the node's table
    side_tables: SideTables = field(default_factory=SideTables)
    has_effects: bool = False
    writes: str = ""  # a digest of its writes to anything but its own table
    exported_by: str | None = None  # the verb of a withheld statement that reads its own table


class Guard:
    def __init__(
        self,
        invocation: Invocation,
        folder: Path,
        load_tables: Callable[[duck.Connection], None] | None = None,
    ) -> None:
        """`load_tables` is given after the release. It turns the views of published tables into real tables."""
        manifest, self._adapter = invocation.manifest, invocation.adapter
        self._folder, self._database = folder, invocation.config.credentials.database.lower()
        self._tables = set(map(table_name, [*Nodes(manifest).built(), *manifest.sources.values()]))
        self._load_tables, self._is_released = load_tables, load_tables is not None
        self._attachments = Attachments(folder, writable=self._is_released)
        self._activity: Activity | None = None
        self._scratch: str | None = None
        self._withheld_files: set[str] = set()
        self._withheld_tables: set[tuple[str, str]] = set()

    @contextmanager
    def watching(self, own: str | None) -> Iterator[Activity]:
        """Review the statements that dbt runs meanwhile. `own` is the table that they are there to build."""
        outer = self._activity

        def reviewed(wrapper: Any, sql: str, bindings: Any = None) -> Any:
            return _EXECUTE(wrapper, self._all_but_last(wrapper._cursor, sql), bindings)

        def relation(wrapper: Any, query: str, **options: Any) -> Any:
            call = partial(wrapper._cursor.sql, self._all_but_last(wrapper._cursor, query), **options)
            # DuckDB looks for the DataFrames that a query names among its caller's variables.
            caller = sys._getframe(1)
            return eval("_call()", caller.f_globals, {**caller.f_locals, "_call": call})

        self._activity = Activity(own)
        try:
            with patch.multiple(
                DuckDBCursorWrapper, create=True, execute=reviewed, sql=relation, query=relation
            ):
                yield self._activity
        finally:
            self._activity = outer

    @contextmanager
    def diverting(self, location: str, folder: Path) -> Iterator[None]:
        """Allow writes to a scratch folder meanwhile, which stands in for `location` until the release."""
        self._scratch = self._located(str(folder))
        try:
            yield
        finally:
            self._scratch = None
        self._withheld_files.add(self._located(location))

    def _all_but_last(self, connection: duck.Connection, sql: str) -> str:
        """Run all the statements but the last, and return the SQL to run for that one.

        Each is reviewed only once those before it have run, since they may attach its database.
        """
        statements = split(connection, sql) if isinstance(sql, str) else []
        for statement in statements[:-1]:
            connection.execute(self._review(connection, statement) or _NOTHING)
        return self._review(connection, statements[-1]) or _NOTHING if statements else sql

    def _review(self, connection: duck.Connection, statement: Statement) -> str | None:
        """Return the SQL to run in its place, or None to leave it out."""
        activity = self._activity
        assert activity is not None
        if statement.kind == "TRANSACTION":
            return statement.sql
        if verb := statement.nested_write:
            raise Refusal(
                f"{verb.upper()} inside another statement cannot be reviewed. Make it a statement of its own"
            )
        activity.side_tables.note_reads(statement)
        if statement.kind == "ATTACH":
            return self._attachments.attach(connection, statement)
        if statement.object_type == "secret":
            return self._secret(statement, activity)
        database, name = self._resolve(connection, statement, activity.own)
        if self._writes_outside(connection, statement, database):
            return self._outside(connection, statement, activity, database, name)
        self._refuse_stale_reads(statement)
        if database == self._database and self._is_own(name, activity.own, statement):
            return self._own(statement, activity, name)
        if database or statement.kind == "SET":
            activity.writes = digest(activity.writes, statement.sql)
        return self._beside(statement, activity, name) if database == self._database else statement.sql

    def _resolve(self, connection: duck.Connection, statement: Statement, own: str | None) -> tuple[str, str]:
        """Return the database that a statement writes to, if any, and its target's schema and name."""
        parts = statement.target
        if statement.object_type == "schema":
            parts = (*parts[:-1], "main", parts[-1])
            if len(parts) == 2:
                return self._current(connection)[0], ".".join(parts)
        if not parts:
            return "", ""
        if len(parts) > 2:
            return parts[0], ".".join(parts[-2:])
        if {"temp", "temporary"}.intersection(statement.modifiers):
            return "temp", f"main.{parts[-1]}"
        database, schema = self._current(connection)
        if len(parts) == 2:
            is_database = parts[0] in self._attachments.databases(connection)
            return (parts[0], f"main.{parts[1]}") if is_database else (database, ".".join(parts))
        may_be_temporary = statement.verb != "create" or statement.is_upkeep
        if may_be_temporary and connection.execute(_TEMPORARY, [parts[0]]).fetchall():
            return "temp", f"main.{parts[0]}"
        return database, f"{schema}.{parts[0]}"

    def _current(self, connection: duck.Connection) -> tuple[str, str]:
        ((database, schema),) = connection.execute("select current_database(), current_schema()").fetchall()
        return database.lower(), schema.lower()

    def _writes_outside(self, connection: duck.Connection, statement: Statement, database: str) -> bool:
        if path := statement.written_path:
            return not (self._scratch and _covers(self._located(path), self._scratch))
        if statement.copies_database or calls(statement.tokens) & _REMOTE_WRITES:
            return True
        if "checkpoint" in statement.words[:2]:
            database = statement.words[-1].strip('"')
        is_other = database not in ("", "temp", self._database)
        return is_other and self._attachments.databases(connection).get(database, False)

    def _outside(
        self, connection: duck.Connection, statement: Statement, activity: Activity, database: str, name: str
    ) -> str | None:
        if self._load_tables:
            if statement.copies_database:
                self._load_tables(connection)
            return statement.sql
        if self._adapter.runs_python:
            raise Refusal(
                f"a Python model's {statement.verb.upper()} cannot wait for the release. Move it to a post_hook"
            )
        activity.has_effects, activity.writes = True, digest(activity.writes, statement.sql)
        if path := statement.written_path:
            self._withheld_files.add(self._located(path))
        elif database and statement.object_type != "schema" and not statement.is_upkeep:
            self._withheld_tables.add((database, name.partition(".")[2]))
        if activity.own and _mentions(statement, activity.own):
            activity.exported_by = statement.verb
        return None

    def _secret(self, statement: Statement, activity: Activity) -> str | None:
        """A build may need a secret to read with, but does not store it."""
        if self._is_released or "persistent" not in statement.modifiers:
            return statement.sql
        activity.has_effects = True
        word = next(token for token in statement.tokens if token.text == "persistent")
        return edited(statement.sql, [(word, word, "temporary")]) if statement.verb == "create" else None

    def _refuse_stale_reads(self, statement: Statement) -> None:
        stale = [".".join(table) for table in self._withheld_tables if statement.names_read >= set(table)]
        for pattern in map(self._located, statement.paths_read() if self._withheld_files else ()):
            matches = (file for file in self._withheld_files if _covers(pattern, file))
            stale += (PurePath(file).name for file in matches)
        if stale:
            raise Refusal(
                f"it reads {min(stale)}, which dbt code writes only after the release. "
                "Read the model through ref(), or use a temporary table"
            )

    def _located(self, path: str) -> str:
        return normpath(self._folder / path).lower()

    def _is_own(self, name: str, own: str | None, statement: Statement) -> bool:
        if own is None or statement.object_type not in ("", "table", "view", "index", "column"):
            return False
        return _written_name(name, own, statement) == own or name.startswith(f"{own}__dbt_")

    def _own(self, statement: Statement, activity: Activity, name: str) -> str | None:
        if statement.new_name:
            activity.side_tables.note_write(name, Statement("drop", "DROP"))
        if _written_name(name, activity.own, statement) != activity.own:
            return statement.sql
        if activity.exported_by and not statement.is_upkeep:
            raise Refusal(
                f"its {activity.exported_by.upper()} reads {activity.own} before the build has finished with it, "
                "so it cannot wait for the release. Make it the last post_hook"
            )
        return None if self._is_released else statement.sql

    def _beside(self, statement: Statement, activity: Activity, name: str) -> str | None:
        """Review a write to something else in dbt's database."""
        if statement.object_type == "sequence" and statement.keeps_existing:
            raise Refusal(
                f"the sequence {name} would start again with each run, since dbt's database is not kept. "
                "Use CREATE OR REPLACE if that is meant, or else make the key from the row's values"
            )
        if statement.is_upkeep:
            return None if name in self._tables else statement.sql
        if statement.object_type not in ("", "table", "view"):
            return statement.sql
        if name in self._tables:
            raise Refusal(
                f"its {statement.verb.upper()} changes {name}, and that change would never be published. "
                "Only a model's own SQL and hooks can change its table"
            )
        activity.side_tables.note_write(name, statement)
        return statement.sql


def refuse_lost(tables: Collection[str]) -> None:
    """Refuse to write rows that would go with dbt's database."""
    if tables:
        raise Refusal(
            f"it writes to {', '.join(sorted(tables))}, whose rows would be lost, since dbt's database is not "
            f"kept. {_KEEP_IT}. If it is scratch, make it temporary or drop it"
        )


def _written_name(name: str, own: str | None, statement: Statement) -> str:
    """Renaming a table to the node's own name is a write to the node's table."""
    return own if own and own == f"{name.partition('.')[0]}.{statement.new_name}" else name


def _mentions(statement: Statement, table: str) -> bool:
    names = [token.name for token in statement.tokens]
    triples = zip(names, names[1:], names[2:], [*names[3:], ""], strict=False)
    mentioned = sum("".join(triple[:3]) == table and triple[3] != "." for triple in triples)
    return mentioned > (".".join(statement.target[-2:]) == table)


def _covers(pattern: str, written: str) -> bool:
    """Whether a path or glob reads a file that is written, or something in a folder that is."""
    return fnmatchcase(written, pattern) or pattern.startswith(f"{written}/")
