"""Propagates tags downstream along column lineage."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain

import sqlalchemy as sa

from headwater.lake import branches
from headwater.lineage.checkout_tags import of_checkout
from headwater.lineage.columns import Link, Use
from headwater.lineage.derivations import ANY_COLUMN, Derivation, is_own
from headwater.lineage.graph import LineageGraph
from headwater.project.code import digest
from headwater.project.contracts import Contract, contract_files, contract_of
from headwater.project.policies import has_tag
from headwater.project.row_ids import ID_COLUMNS
from headwater.project.settings import Settings
from headwater.project.tables import DAY, PII, QUARANTINE, REASON, UNPARSED, ColumnNote
from headwater.state import declared_tags, releases, schema
from headwater.state.database import Database
from headwater.state.declared_tags import DeclaredTags

TagSet = frozenset[str]
_CACHED = 20_000  # tables
_NONE: TagSet = frozenset()
_HEADWATERS_OWN = (DAY, REASON, *ID_COLUMNS, "_file", "_record")
# Lineage has a snapshot's key as a condition of these, but they tell nothing of it.
_SNAPSHOT_STAMPS = ("dbt_valid_from", "dbt_valid_to", "dbt_updated_at", "dbt_is_deleted")


@dataclass(frozen=True)
class _Flow:
    """One table's declared notes and tag-carrying inputs, by lower-case column. ANY_COLUMN means all columns."""

    notes: dict[str, ColumnNote]
    inputs: dict[str, set[tuple[str, str]]]

    def tagged(self, tag: str) -> "_Flow":
        """Return the same, with a tag on every column."""
        notes = dict.fromkeys((*self.inputs, ANY_COLUMN), ColumnNote()) | self.notes
        return _Flow(
            {name: n.model_copy(update={"tags": (*n.tags, tag)}) for name, n in notes.items()}, self.inputs
        )


class Tags:
    """The tags of tables and columns, both declared and inherited from upstream. Answers are cached.

    It uses the current contracts, and every derivation that a table has ever had. So a new tag covers the
    days that were built before it, and an edit to the code removes no tag. With no `settings`, it ignores
    this checkout's files and uses only the tags that runs have recorded. A branch adds its own tags and
    derivations to production's, and removes none.
    """

    def __init__(self, settings: Settings | None, database: Database) -> None:
        self._settings, self._database, self._graph = settings, database, LineageGraph(database)
        self._flow = lru_cache(_CACHED)(self._find_flow)
        self.builds = lru_cache(_CACHED)(self._builds)
        self.contract = lru_cache(_CACHED)(
            lambda table: contract_of(settings.root, table) if settings else None
        )
        self._solved: dict[str, dict[str, TagSet]] = {}

    def of_columns(self, table: str, columns: Iterable[str]) -> dict[str, TagSet]:
        """Return the tags of each of these columns."""
        found = self._solve(self.subject(table))
        return {name: _of(found, ANY_COLUMN if name == UNPARSED else name.lower()) for name in columns}

    def of_table(self, table: str) -> TagSet:
        """Return a table's own tags, with those of all its columns."""
        table = self.subject(table)
        return _of(self._solve(table), ANY_COLUMN).union(self._declaration(table).tags)

    def subject(self, table: str) -> str:
        """Return the table whose rows a quarantine table holds. Any other table is returned as it is."""
        layer, _, name = table.partition(".")
        cuts = (at for at, letter in enumerate(name) if letter == "_" and layer == QUARANTINE)
        return next((found for at in cuts if self.builds(found := f"{name[:at]}.{name[at + 1 :]}")), table)

    def inputs(self, table: str) -> set[str]:
        """Return the datasets that a table, or the table of a quarantine, has ever been made from."""
        return {
            self._graph.canonical(name)
            for derivation in self.builds(self.subject(table))
            for name in derivation.inputs
        }

    def columns(self, table: str) -> set[str]:
        """Return the names of all the columns that a table has ever been built with, or is declared with."""
        subject = self.subject(table)
        built = {name for derivation in self.builds(subject) for name in derivation.lineage.columns}
        return built.union(contract.columns if (contract := self.contract(subject)) else ()) - {UNPARSED}

    def sources(self, table: str, column: str) -> set[tuple[str, str]]:
        """Return the tables and columns whose values flow straight into a column."""
        inputs = {} if column in _HEADWATERS_OWN else self._flow(self.subject(table)).inputs
        return inputs.get(column.lower(), set()) | inputs.get(ANY_COLUMN, set())

    def _builds(self, table: str) -> list[Derivation]:
        keys = [table] if is_own(table) else self._graph.aliases(table)
        return [derivation for key in keys for derivation in self._graph.attempts(key)]

    @cached_property
    def _declared(self) -> dict[str, DeclaredTags]:
        found = declared_tags.of_all(self._database)
        branch, local = (
            branches.shown_by(self._database),
            of_checkout(self._settings) if self._settings else {},
        )
        for name, own in (*(branch.tags.items() if branch else ()), *local.items()):
            found[name] = declared_tags.tightened(found.get(name, DeclaredTags()), own.tags, own.columns)
        return found

    def _declaration(self, table: str) -> DeclaredTags:
        kept, contract = self._declared.get(table, DeclaredTags()), self.contract(table)
        merge = declared_tags.tightened if self._database.branch else declared_tags.updated
        return merge(kept, contract.tags, _with_aliases(contract)) if contract else kept

    def _solve(self, table: str) -> dict[str, TagSet]:
        """Return the tags of a table's columns, resolving everything upstream of it.

        Tables can read themselves and, over their history, each other. So tags are spread until nothing
        changes.
        """
        flows: dict[str, _Flow] = {}
        pending = [table]
        while pending:
            if (name := pending.pop()) not in flows and name not in self._solved:
                flows[name] = self._flow(name)
                pending += (source for links in flows[name].inputs.values() for source, _ in links)
        found: dict[str, dict[str, TagSet]] = {name: {} for name in flows}
        self._spread(flows, found)
        # Where a table is tagged pii and none of its columns is, any of them may be meant.
        if vague := [name for name, flow in flows.items() if self._is_vague(name, flow, found[name])]:
            for name in vague:
                flows[name] = flows[name].tagged(PII)
            self._spread(flows, found)
        self._solved.update(found)
        return self._solved[table]

    def _spread(self, flows: dict[str, _Flow], found: dict[str, dict[str, TagSet]]) -> None:
        is_settled = False
        while not is_settled:
            is_settled = True
            for name, flow in reversed(flows.items()):
                now = {}
                for column in {*flow.notes, *flow.inputs}:
                    note = flow.notes.get(column, ColumnNote())
                    links = flow.inputs.get(column, set()) | flow.inputs.get(ANY_COLUMN, set())
                    flowing = (_of(found[t] if t in found else self._solved[t], c) for t, c in links)
                    now[column] = _NONE.union(*flowing).difference(note.drop_tags).union(note.tags)
                is_settled &= now == found[name]
                found[name] = now

    def _is_vague(self, table: str, flow: _Flow, found: dict[str, TagSet]) -> bool:
        """Return whether a table is tagged pii without any of its columns having, or dropping, that tag."""
        dropped = (tag for note in flow.notes.values() for tag in note.drop_tags)
        return has_tag(self._declaration(table).tags, PII) and not has_tag(
            _of(found, ANY_COLUMN).union(dropped), PII
        )

    def _find_flow(self, table: str) -> _Flow:
        inputs: dict[str, set[tuple[str, str]]] = {}
        for derivation in self.builds(table):
            if derivation.materialization == "source" or _has_crashed(derivation):
                continue
            # An opaque step may list its inputs only once, for the rows.
            for column, links in (*derivation.lineage.columns.items(), (ANY_COLUMN, derivation.lineage.rows)):
                inputs.setdefault(column.lower(), set()).update(
                    (self._graph.canonical(link.table), link.column.lower())
                    for link in revealed(links, table, column)
                )
        return _Flow(_by_column(self._declaration(table).columns), inputs)


def revealed(links: Sequence[Link], table: str = "", column: str = "") -> list[Link]:
    """Return those of a column's links whose values can be read from it.

    They are its direct inputs and, where it recodes one as `case when sex = 'F' then 1 else 0 end` does, its
    conditions. A condition that picks the rows to be aggregated or looked up is a filter, and reveals nothing.
    """
    uses = {link.use for link in links if (link.table, link.column) != (table, column)}
    recodes = not uses & {Use.IDENTITY, Use.AGGREGATION} and column not in (ANY_COLUMN, *_SNAPSHOT_STAMPS)
    return [link for link in links if link.use.is_direct or (recodes and link.use is Use.CONDITIONAL)]


def tags_stamp(settings: Settings, database: Database) -> str:
    """Return a cache key that changes whenever a `Tags` could give other answers."""
    files = [
        (path, status.st_mtime_ns, status.st_size)
        for path in contract_files(settings.root)
        for status in [path.stat()]
    ]
    latest = database.rows(sa.select(sa.func.max(schema.events.c.id)))
    return digest(
        files, latest, releases.latest_number(database), declared_tags.stamp(database), of_checkout(settings)
    )


def _of(found: dict[str, TagSet], column: str) -> TagSet:
    if column == ANY_COLUMN:
        return _NONE.union(*found.values())
    return _NONE if column in _HEADWATERS_OWN else found.get(column, found.get(ANY_COLUMN, _NONE))


def _has_crashed(derivation: Derivation) -> bool:
    """Return whether one of the project's steps failed. Only a finished step names its inputs' columns."""
    links = chain(derivation.lineage.rows, *derivation.lineage.columns.values())
    return bool(derivation.pipeline) and all(link.column == ANY_COLUMN for link in links)


def _by_column(notes: dict[str, ColumnNote]) -> dict[str, ColumnNote]:
    """Return notes by lower-case column. A struct column also gets the tags that dbt gives to column.field."""
    found = {name.lower(): note for name, note in notes.items()}
    for name, note in notes.items():
        if "." in name:
            whole = found.get(column := name.lower().partition(".")[0], ColumnNote())
            found[column] = ColumnNote(tags=(*whole.tags, *note.tags), drop_tags=whole.drop_tags)
    return found


def _with_aliases(contract: Contract) -> dict[str, ColumnNote]:
    """Return a contract's notes by column and by alias, since a column may have been published under an alias."""
    notes = contract.notes
    return {
        alias: notes[name] for name, column in contract.columns.items() for alias in column.aliases
    } | notes
