"""Queries the index of stored events as a lineage graph."""

from collections.abc import Iterable
from datetime import date
from functools import cached_property

import sqlalchemy as sa

from headwater.lake import branches
from headwater.lineage.derivations import Derivation, is_own
from headwater.project.days import OPEN_END
from headwater.project.errors import UsageError, suggest
from headwater.project.intervals import ALWAYS, Interval
from headwater.project.partitioning import Unpartitioned
from headwater.state import schema
from headwater.state.database import Database
from headwater.state.documents import Documents
from headwater.state.partitions import Change

_VERSIONS, _BUILDS = schema.lineage_versions.c, schema.lineage_builds.c


class LineageGraph:
    """The lineage graph as of one release, or the latest. Each question reads only the rows that it needs.

    If the database shows a branch, the graph has that branch's builds over the release.
    """

    def __init__(self, database: Database, release: int | None = None) -> None:
        self._database, self._documents, self._release = database, Documents(database), release
        self._aliases: dict[str, list[str]] = {}
        self._until = float("inf")
        if release is not None:
            query = sa.select(_VERSIONS.time).where(_VERSIONS.release == release).limit(1)
            # A rollback that only removes days has no version of its own.
            logged = sa.select(schema.releases.c.published).where(schema.releases.c.number == release)
            if release < 1 or not (found := database.rows(query) or database.rows(logged)):
                raise UsageError(f"There is no release {release}. `headwater releases` lists them.")
            self._until = found[0][0]

    def find(self, target: str) -> tuple[str, str | None]:
        """Split DATASET[.COLUMN] into a dataset's key and a column. Either may contain dots."""
        cuts = [len(target), *(at for at in range(len(target) - 1, 0, -1) if target[at] == ".")]
        for cut in cuts:
            if found := self._named(target[:cut]) or self._named(target[:cut].lower()):
                if len(found) > 1:
                    raise UsageError(f"'{target[:cut]}' could be {' or '.join(found)}. Give one in full.")
                return found[0], target[cut + 1 :] or None
        names = self._database.rows(sa.select(schema.lineage_names))
        known = [row.name for row in names if self._shows(row.dataset)]
        known += filter(self._shows, self.changes)
        if not known:
            raise UsageError("No lineage is recorded yet. Start with `headwater run PIPELINE --date D`.")
        ending = [name for name in known if name.endswith(f".{target.partition('.')[0]}")]
        hint = f" Did you mean '{ending[0]}'?" if ending else suggest(".".join(target.split(".")[:2]), known)
        raise UsageError(f"No run has read or written '{target}'.{hint}")

    def aliases(self, key: str) -> list[str]:
        """Return all the keys of one dataset, starting with the one to show."""
        if key not in self._aliases:
            links, found, new = schema.lineage_aliases.c, {key}, {key}
            while new:
                rows = self._database.rows(sa.select(links.alias).where(links.dataset.in_(new)))
                new = {row.alias for row in rows} - found
                found |= new
            # A table's name says more than the path of its files.
            ordered = sorted(found, key=lambda k: (not is_own(k), "/" in k.rpartition(":")[2], k))
            self._aliases |= dict.fromkeys(found, ordered)
        return self._aliases[key]

    def canonical(self, key: str) -> str:
        """Return the key under which a dataset is shown."""
        return key if is_own(key) else self.aliases(key)[0]

    def writers(self, key: str, day: date | None = None) -> list[Derivation]:
        """Return a derivation for each job that writes the dataset.

        It is the job's latest on or before `day`, or else its earliest. Versions from before a full refresh
        are ignored.
        """
        if (change := self.changes.get(key)) and (version := self._version_on_branch(change, day)):
            return list(self.built(key, [version]).values())
        eras = (
            sa.select(
                _VERSIONS.dataset, _VERSIONS.writer, sa.func.max(sa.case((_VERSIONS.afresh, _VERSIONS.time)))
            )
            .where(_VERSIONS.dataset.in_(self.aliases(key)), self._is_visible())
            .group_by(_VERSIONS.dataset, _VERSIONS.writer)
            .order_by(_VERSIONS.dataset, _VERSIONS.writer)
        )
        found: list[Derivation] = []
        for dataset, writer, since in self._database.rows(eras):
            versions = sa.select(_VERSIONS.version).where(
                _VERSIONS.dataset == dataset, _VERSIONS.writer == writer, self._is_visible()
            )
            versions = (versions.where(_VERSIONS.time >= since) if since else versions).limit(1)
            newest = (_VERSIONS.release.desc(), _VERSIONS.time.desc())
            before = versions.where(_VERSIONS.day <= (day or OPEN_END)).order_by(
                _VERSIONS.day.desc(), *newest
            )
            rows = self._database.rows(before) or self._database.rows(
                versions.order_by(_VERSIONS.day, *newest)
            )
            found += self.built(dataset, [rows[0].version]).values()
        return found

    def readers(self, key: str) -> list[str]:
        """Return the datasets that have ever been derived from this one."""
        edges = schema.lineage_edges.c
        rows = self._database.rows(sa.select(edges.output).where(edges.input.in_(self.aliases(key))))
        found = {self.canonical(row.output) for row in rows}
        found.update(name for name, inputs in self._branch_inputs.items() if inputs & {*self.aliases(key)})
        return sorted(filter(self._shows, found))

    def built(self, key: str, versions: Iterable[str]) -> dict[str, Derivation]:
        """Return the derivation of each of these versions, whether or not it was published."""
        query = sa.select(_BUILDS.version, _BUILDS.derivation).order_by(_BUILDS.time)
        query = query.where(self._database.sees(schema.lineage_builds))
        rows = self._database.rows(query.where(_BUILDS.dataset == key, _BUILDS.version.in_(list(versions))))
        return {row.version: self._derivation(row.derivation) for row in rows}

    def attempts(self, key: str, within: Interval = ALWAYS) -> list[Derivation]:
        """Return the distinct derivations of a table for these days, or as a whole table, with the latest last."""
        query = (
            sa.select(_BUILDS.derivation)
            .where(
                _BUILDS.dataset == key,
                _BUILDS.day.between(within.first, within.last) | (_BUILDS.day == Unpartitioned.KEY),
            )
            .where(self._database.sees(schema.lineage_builds))
            .group_by(_BUILDS.derivation)
            .order_by(sa.func.max(_BUILDS.time))
        )
        return [self._derivation(row.derivation) for row in self._database.rows(query)]

    @cached_property
    def changes(self) -> dict[str, Change]:
        """What the database's branch changes, by table."""
        contents = branches.shown_by(self._database)
        return {change.table: change for change in contents.request.changes} if contents else {}

    @cached_property
    def _branch_inputs(self) -> dict[str, set[str]]:
        """What each table has been derived from on the branch, which adds no edge until it is promoted."""
        query = sa.select(_BUILDS.dataset, _BUILDS.derivation).where(_BUILDS.branch == self._database.branch)
        found: dict[str, set[str]] = {name: set() for name in self.changes}
        for name, derivation in self._database.rows(query.distinct()) if found else ():
            if name in found:
                found[name].update(self._derivation(derivation).inputs)
        return found

    def _version_on_branch(self, change: Change, day: date | None) -> str | None:
        """Return the version that `writers` describes, or None if that day is still production's."""
        versions = {partition.day: partition.version for partition in change.written}
        days = set(versions)
        if not change.full_refresh:
            query = sa.select(_VERSIONS.day).where(_VERSIONS.dataset == change.table, self._is_visible())
            days.update({row.day for row in self._database.rows(query.distinct())} - {*change.removed})
        earlier = (each for each in days if each <= (day or OPEN_END))
        # With no day asked for, a branch of a few days still shows its own code.
        chosen = max(earlier if day else versions, default=min(days, default=OPEN_END))
        return versions.get(chosen)

    def _shows(self, key: str) -> bool:
        """Return whether a dataset may be named. A subclass hides those that its reader may not see."""
        return True

    def _derivation(self, digest: str) -> Derivation:
        return self._documents.get(Derivation, digest)

    def _named(self, name: str) -> list[str]:
        names = schema.lineage_names.c
        rows = self._database.rows(
            sa.select(names.dataset).where((names.name == name) | (names.dataset == name))
        )
        keys = set(filter(self._shows, {row.dataset for row in rows} | ({name} & self.changes.keys())))
        return sorted(set(map(self.canonical, {name} & keys or keys)))

    def _is_visible(self) -> sa.ColumnElement[bool]:
        """Return the condition for the versions that existed as of the release.

        The project's own versions are compared by release number, because workers' clocks differ.
        """
        if self._release is None:
            return sa.true()
        others = (_VERSIONS.release == 0) & (_VERSIONS.time <= self._until)
        return _VERSIONS.release.between(1, self._release) | others


def column_named(table: str, column: str, known: Iterable[str]) -> str:
    """Return a column's name as its table spells it. If no columns are known, any name is accepted."""
    names = list(known)
    if column in names or not names:
        return column
    for name in names:
        if name.lower() == column.lower():
            return name
    raise UsageError(f"{table} has no column '{column}'.{suggest(column, names)}")
