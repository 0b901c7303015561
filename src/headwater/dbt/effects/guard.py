"""Reviews each statement that dbt sends to DuckDB, so that a build changes nothing outside dbt's database.

In a build, a statement that writes outside is withheld, and its node is run again after the release. In that second
run, the node's writes to its own table are left out instead. A write that can neither wait for the release nor be
published is refused.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from headwater._compat.dbt.connections import rewriting_sql
from headwater.dbt.effects.attachments import Attachments
from headwater.dbt.effects.side_tables import SideTables
from headwater.dbt.effects.statements import Statement, split
from headwater.dbt.effects.targets import TEMP, WriteTarget, resolve
from headwater.dbt.effects.withheld import Withheld
from headwater.dbt.invocation import Invocation
from headwater.dbt.nodes import Nodes, table_name
from headwater.lake import duck
from headwater.lake.tokens import edited
from headwater.project.code import digest
from headwater.project.errors import StepError

_NOTHING = "select 0::bigint as Count"  # what a statement that is left out answers


class Refusal(StepError):
    """Raised when dbt code makes a write that can neither wait for the release nor be published."""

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
    copies: set[str] = field(default_factory=set)  # scratch tables that were filled from its own
    outdated: set[str] = field(default_factory=set)  # the copies that its own table has changed since


class StatementGuard:
    """Decides for each statement whether it runs, waits for the release, or is refused.

    `load_tables` is given only after the release. It turns the views of published tables into real tables.
    """

    def __init__(
        self,
        invocation: Invocation,
        folder: Path,
        load_tables: Callable[[duck.Connection], None] | None = None,
    ) -> None:
        manifest, self._adapter = invocation.manifest, invocation.adapter
        self._database = invocation.config.credentials.database.lower()
        self._tables = set(map(table_name, [*Nodes(manifest).built(), *manifest.sources.values()]))
        self._load_tables, self._is_released = load_tables, load_tables is not None
        self.attachments = Attachments(folder, writable=self._is_released)
        self._activity: Activity | None = None
        self._scratch: str | None = None
        self._withheld = Withheld(folder)
        self._before_export: Callable[[duck.Connection, str], None] | None = None

    @contextmanager
    def watching(self, own: str | None) -> Iterator[Activity]:
        """Review the statements that dbt runs in the block. `own` is the table that they build, if any."""
        outer = self._activity
        self._activity = Activity(own)
        try:
            with rewriting_sql(self._all_but_last):
                yield self._activity
        finally:
            self._activity = outer

    @contextmanager
    def diverting(self, location: str, folder: Path) -> Iterator[None]:
        """Allow writes to a scratch folder during the block, in place of `location`, which waits for the release."""
        self._scratch = f"{folder}/".lower()
        try:
            yield
        finally:
            self._scratch = None
        self._withheld.add_file(location)

    @contextmanager
    def before_exporting(self, prepare: Callable[[duck.Connection, str], None]) -> Iterator[None]:
        """Call `prepare` with the name of dbt's intermediate table, just before that table is copied to a file."""
        self._before_export = prepare
        try:
            yield
        finally:
            self._before_export = None

    def _all_but_last(self, connection: duck.Connection, sql: str) -> str:
        """Run all the statements but the last, and return the SQL to run for that one.

        Each is reviewed only once those before it have run, since they may attach its database.
        """
        statements = split(connection, sql) if isinstance(sql, str) else []
        for statement in statements[:-1]:
            connection.execute(self.review(connection, statement) or _NOTHING)
        return self.review(connection, statements[-1]) or _NOTHING if statements else sql

    def review(self, connection: duck.Connection, statement: Statement) -> str | None:
        """Return the SQL to run in a statement's place, or None to leave it out. Raises Refusal."""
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
            return self.attachments.attach(connection, statement)
        if statement.object_type == "secret":
            return self._secret(statement, activity)
        database, name = target = resolve(connection, statement, self.attachments)
        if self._writes_outside(connection, statement, database):
            return self._outside(connection, statement, activity, target)
        if stale := self._withheld.read_by(statement):
            raise Refusal(
                f"it reads {stale}, which dbt code writes only after the release. "
                "Read the model through ref(), or use a temporary table"
            )
        if database == self._database and self._is_own(name, activity.own, statement):
            return self._own(statement, activity, name)
        if activity.own and f"{activity.own.partition('.')[2]}__dbt_" in name:
            return statement.sql  # dbt's own temporary table
        if (
            activity.own
            and database
            and (_mentions(statement, activity.own) or activity.copies & statement.names_read)
        ):
            activity.copies.add(name.partition(".")[2])
        if database or statement.kind == "SET":
            activity.writes = digest(activity.writes, statement.sql)
        return self._other_object(statement, activity, name) if database == self._database else statement.sql

    def _writes_outside(self, connection: duck.Connection, statement: Statement, database: str) -> bool:
        if path := statement.written_path:
            return not (self._scratch and path.startswith(self._scratch))
        if statement.copies_database or statement.writes_remotely:
            return True
        if "checkpoint" in statement.words[:2]:
            database = statement.words[-1].strip('"')
        is_other = database not in ("", TEMP, self._database)
        return is_other and self.attachments.databases(connection).get(database, False)

    def _outside(
        self, connection: duck.Connection, statement: Statement, activity: Activity, target: WriteTarget
    ) -> str | None:
        """Review a write outside dbt's database: it is withheld in a build, and runs after the release."""
        if self._load_tables:
            if statement.copies_database:
                self._load_tables(connection)
            if self._before_export and "".join(statement.exported).endswith("__dbt_tmp"):
                self._before_export(connection, ".".join(map(duck.quote, statement.exported)))
            return statement.sql
        if self._adapter.runs_python:
            raise Refusal(
                f"a Python model's {statement.verb.upper()} cannot wait for the release. Move it to a post_hook"
            )
        activity.has_effects, activity.writes = True, digest(activity.writes, statement.sql)
        if path := statement.written_path:
            self._withheld.add_file(path)
        elif target.database and statement.object_type != "schema" and not statement.is_upkeep:
            self._withheld.add_table(target)
        if activity.outdated & statement.names_read:
            raise _exported_too_early(statement.verb, activity)
        if activity.own and (_mentions(statement, activity.own) or activity.copies & statement.names_read):
            activity.exported_by = statement.verb
        return None

    def _secret(self, statement: Statement, activity: Activity) -> str | None:
        """Make a persistent secret temporary in a build, which may need it to read but must not store it."""
        if self._is_released or "persistent" not in statement.modifiers:
            return statement.sql
        activity.has_effects = True
        word = next(token for token in statement.tokens if token.text == "persistent")
        return edited(statement.sql, [(word, word, "temporary")]) if statement.verb == "create" else None

    def _is_own(self, name: str, own: str | None, statement: Statement) -> bool:
        if own is None or statement.object_type not in ("", "table", "view", "index", "column"):
            return False
        return _written_name(name, own, statement) == own or name.startswith(f"{own}__dbt_")

    def _own(self, statement: Statement, activity: Activity, name: str) -> str | None:
        """Review a write to the node's own table: it runs in a build, and is left out after the release."""
        if statement.new_name:
            activity.side_tables.note_write(name, Statement("drop", "DROP"))
        if _written_name(name, activity.own, statement) != activity.own:
            return statement.sql
        if not statement.is_upkeep:
            if activity.exported_by:
                raise _exported_too_early(activity.exported_by, activity)
            activity.outdated |= activity.copies
        return None if self._is_released else statement.sql

    def _other_object(self, statement: Statement, activity: Activity, name: str) -> str | None:
        """Review a write to anything in dbt's database other than the node's own table."""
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
    """Raise Refusal if there are any such tables, whose rows would be thrown away with dbt's database."""
    if tables:
        raise Refusal(describe_lost(tables))


def describe_lost(tables: Collection[str]) -> str:
    return (
        f"it writes to {', '.join(sorted(tables))}, whose rows would be lost, since dbt's database is not kept. "
        "Make it a model, or keep it in a database file that the hook attaches. "
        "If it is scratch, make it temporary or drop it"
    )


def _exported_too_early(verb: str, activity: Activity) -> Refusal:
    return Refusal(
        f"its {verb.upper()} reads {activity.own} before the build has finished with it, "
        "so it cannot wait for the release. Make it the last post_hook"
    )


def _written_name(name: str, own: str | None, statement: Statement) -> str:
    """Return the table that a statement writes to. Renaming a table to the node's name writes to the node's table."""
    return own if own and own == f"{name.partition('.')[0]}.{statement.new_name}" else name


def _mentions(statement: Statement, table: str) -> bool:
    """Return whether a statement names a table other than as its target."""
    names = [token.name for token in statement.tokens]
    triples = zip(names, names[1:], names[2:], [*names[3:], ""], strict=False)
    mentioned = sum("".join(triple[:3]) == table and triple[3] != "." for triple in triples)
    return mentioned > (".".join(statement.target[-2:]) == table)
