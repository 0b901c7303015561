"""Impact analysis: the tables, columns, days and exposures that a fault has reached."""

from bisect import bisect_left
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import accumulate, takewhile
from operator import or_

from headwater.diagnose.faulty_version import FaultyVersion, faulty_version
from headwater.lake.store import Lake
from headwater.lineage.columns import Link
from headwater.lineage.derivations import ANY_COLUMN, Derivation, is_own
from headwater.lineage.graph import LineageGraph, column_named
from headwater.plan.definitions import Definitions
from headwater.project.days import UNDATED, UNTRAINED, as_of, shift
from headwater.project.errors import UsageError
from headwater.project.exposures import Exposure
from headwater.project.intervals import Interval
from headwater.project.partitioning import Unpartitioned
from headwater.project.tables import QUARANTINE, REGRESSION, TableKind
from headwater.state import partitions
from headwater.state.partitions import Partition, TableHead

# The columns that may be wrong. None in the set means that the set of rows may be wrong, and so every column.
Taint = frozenset[str | None]
_CLEAN: Taint = frozenset()
_VERSIONS_SEARCHED = 100


@dataclass(frozen=True)
class Reached:
    """A table that a fault has reached, with the columns and days that may be wrong."""

    table: str
    columns: tuple[str, ...]
    every_column: bool  # the fault affects which rows there are
    days: tuple[date, ...]  # of a table that is not daily, the days as of which it was wrong
    whole: bool  # it is not daily, and its current version is wrong
    owner: str
    is_model: bool = False  # it was trained on the fault
    versions: tuple[date, ...] = ()  # of a versioned model, the versions that were trained on it


@dataclass(frozen=True)
class Impact:
    """Everything that a fault in some days of a table has reached, and who owns it."""

    table: str
    column: str | None
    days: tuple[date, ...]
    tables: tuple[Reached, ...]
    releases: tuple[int, ...]  # those that show it
    exposures: tuple[Exposure, ...]
    owners: dict[str, tuple[str, ...]]  # with their tables and exposures
    held: tuple[date, ...] = ()  # the days whose fault is in a held version, which reached nothing
    # The release that repaired it; the other fields describe the state before that.
    mended_in: int | None = None


def impact(
    lake: Lake, definitions: Definitions, target: str, days: Sequence[date], release: int | None = None
) -> Impact:
    """Return what a fault in these days of `target`, a TABLE[.COLUMN], has reached.

    With a `release`, the fault is taken to be in that release's version of the days.
    """
    graph = LineageGraph(lake.database, release)
    table, column = graph.find(target)
    if not is_own(table):
        raise UsageError(
            f"{table} is not built by this project, so it has no days. Try `headwater lineage --down`."
        )
    writers = [*graph.writers(table, days[0]), *graph.writers(table, days[-1])]
    if column:
        column = column_named(
            table, column, (name for derivation in writers for name in derivation.lineage.columns)
        )
    version = FaultyVersion(release) if release else faulty_version(lake, table, column, days)
    release, shown = version.release, [day for day in days if day not in version.held]
    spread = _Spread(
        lake, LineageGraph(lake.database, release) if version.mended_in else graph, release, table
    )
    faulty = spread.start(frozenset([column]), shown) if shown else []
    owners = {name: known.owner for name, known in definitions.graph.tables.items()}
    reached = tuple(spread.reached(name, owners.get(name, "")) for name in spread.follow()) if faulty else ()
    names = {found.table for found in reached}
    exposures = tuple(e for e in definitions.outline.exposures if names.intersection(e.tables))
    told: dict[str, tuple[str, ...]] = {}
    for owner, name in (*((r.owner, r.table) for r in reached), *((e.owner, e.name) for e in exposures)):
        told |= {owner: (*told.get(owner, ()), name)} if owner else {}
    first = min((_first_shown(lake, release, partition) for partition in faulty), default=release + 1)
    showing = tuple(range(first, release + 1))
    return Impact(
        table, column, tuple(days), reached, showing, exposures, told, version.held, version.mended_in
    )


def _first_shown(lake: Lake, release: int, partition: Partition) -> int:
    """Return the first release with this partition's rows, which may have been rebuilt unchanged since."""
    versions = partitions.history(
        lake.database, release, partition.table, Interval.of(partition.day), _VERSIONS_SEARCHED
    )
    same = takewhile(
        lambda version: (version.profile or version.code) == (partition.profile or partition.code),
        reversed(versions),
    )
    return min(version.release for version in same)


class _Spread:
    """Propagates a fault downstream, keeping each table's taint for each day of a shared calendar.

    For a table that is not daily, a day's taint is that of the version that a reader saw on that day.
    """

    def __init__(self, lake: Lake, graph: LineageGraph, release: int, origin: str) -> None:
        self._database, self._graph, self._release, self._origin = lake.database, graph, release, origin
        self._calendar: list[date] = []
        self._taints: dict[str, list[Taint]] = {}
        self._so_far: dict[str, list[Taint]] = {}
        self._columns: dict[str, dict[str, None]] = {}
        self._versions: dict[str, tuple[date, ...]] = {}

    @cached_property
    def _readers(self) -> dict[str, list[str]]:
        """The readers of the origin, and of each table downstream of it."""
        found, pending = dict[str, list[str]](), deque([self._origin])
        while pending:
            if (name := pending.popleft()) not in found:
                found[name] = [r for r in self._graph.readers(name) if not r.startswith(f"{QUARANTINE}.")]
                pending += found[name]
        return found

    @cached_property
    def _heads(self) -> Mapping[str, TableHead]:
        return partitions.heads(self._database, self._release, self._readers)

    @cached_property
    def _days(self) -> dict[str, list[date]]:
        return {name: partitions.days(self._database, self._release, name) for name in self._heads}

    def start(self, taint: Taint, days: Sequence[date]) -> list[Partition]:
        """Taint these days of the origin, and return its published partitions that have the fault."""
        name, asked = self._origin, set(days)
        if name not in self._heads:
            return []
        head, own = self._heads[name], self._days[name]
        self._calendar = sorted(asked.union(*self._days.values(), [Unpartitioned.KEY]) - {UNDATED})
        faulty = (
            asked.intersection(own)
            if head.kind is TableKind.DAILY
            else {as_of(own, day) or day for day in asked}
        )
        stored = partitions.between(
            self._database, self._release, name, Interval(as_of(own, days[0]) or days[0])
        )
        if head.kind is TableKind.DAILY:
            hit = faulty
        elif self._is_model(name):
            hit = {day for day in self._calendar if as_of(own, shift(day, -1)) in faulty}
        elif head.materialization == "source" or head.kind is TableKind.CUMULATIVE:
            hit = {day for day in self._calendar if as_of(own, day) in faulty}
        else:
            hit = {
                *asked,
                Unpartitioned.KEY,
            }  # its code was wrong, and new code reaches only the days that are run
            if Unpartitioned.KEY in own:  # any other versions are what models were trained on
                wrong = {partition.code for partition in stored if partition.day in faulty}
                hit.update(
                    partition.day
                    for partition in stored
                    if partition.day >= days[0] and partition.code in wrong
                )
        self._set(name, [taint if day in hit else _CLEAN for day in self._calendar])
        self._derivations(name, days[0])
        return [partition for partition in stored if partition.day in faulty]

    def follow(self) -> list[str]:
        """Propagate the taint, and return the tables reached, each after those that it was reached through."""
        order, pending = {self._origin: None}, deque(self._readers[self._origin])
        while pending:
            name = pending.popleft()
            before = self._taints.get(name, [_CLEAN] * len(self._calendar))
            taints = list(map(or_, before, self._derive(name)))
            if name in order and name != self._origin:
                order[name] = order.pop(name, None)
            if taints != before:
                self._set(name, taints)
                order.setdefault(name)
                pending += (reader for reader in self._readers[name] if reader not in pending)
        return list(order)

    def reached(self, name: str, owner: str) -> Reached:
        taints = self._taints[name]
        every = _CLEAN.union(*taints)
        whole = not self._is_daily(name) and bool(taints[-1])
        days = () if whole else tuple(day for day, taint in zip(self._calendar, taints, strict=True) if taint)
        columns = tuple(column for column in self._columns[name] if None in every or column in every)
        is_model = self._is_model(name) and name != self._origin
        return Reached(
            name, columns, None in every, days, whole, owner, is_model, self._versions.get(name, ())
        )

    def _is_model(self, name: str) -> bool:
        return name in self._heads and self._heads[name].materialization == REGRESSION

    def _is_daily(self, name: str) -> bool:
        return name in self._heads and self._heads[name].kind is TableKind.DAILY

    def _set(self, name: str, taints: list[Taint]) -> None:
        so_far = list(accumulate(taints, or_))
        keeps_the_past = name in self._heads and self._heads[name].kind is TableKind.CUMULATIVE
        self._taints[name] = so_far if keeps_the_past else taints
        self._so_far[name] = so_far if self._is_daily(name) else self._taints[name]

    def _derivations(self, name: str, first: date) -> Mapping[date, Sequence[Derivation]]:
        """Return the derivations of each of a table's days from `first` on, and note the table's columns."""
        found: dict[date, Sequence[Derivation]]
        if self._is_daily(name):
            stored = partitions.between(self._database, self._release, name, Interval(first))
            built = self._graph.built(name, (partition.version for partition in stored))
            found = {
                partition.day: [built[partition.version]]
                for partition in stored
                if partition.version in built
            }
        else:
            writers = [*self._graph.writers(name, first), *self._graph.writers(name)]
            found = dict.fromkeys((day for day in self._calendar if day >= first), writers)
        distinct = {
            id(derivation): derivation for writers in found.values() for derivation in writers
        }.values()
        self._columns[name] = dict.fromkeys(
            column for derivation in distinct for column in derivation.lineage.columns
        )
        return found

    def _derive(self, name: str) -> list[Taint]:
        """Return a table's taint on each day, from the taints of its inputs."""
        first = min(at for taints in self._taints.values() for at, taint in enumerate(taints) if taint)
        by_day, cache = self._derivations(name, self._calendar[first]), dict[object, Taint]()
        taints = [_CLEAN] * len(self._calendar)
        for at, day in enumerate(self._calendar):
            for writer in by_day.get(day, ()):
                seen = {table: self._seen(writer, table, at) for table in writer.inputs}
                if (key := (id(writer), *seen.values())) not in cache:
                    cache[key] = _through(writer, seen)
                taints[at] |= cache[key]
        if self._is_model(name) and self._heads[name].kind is TableKind.DATED:
            return self._as_trained(name, dict(zip(self._calendar, taints, strict=True)))
        return taints

    def _as_trained(self, name: str, taints: Mapping[date, Taint]) -> list[Taint]:
        """Return a model's taint by day. A version is tainted only by training, and a day uses the one before it."""
        stored = partitions.between(self._database, self._release, name)
        trained = {partition.day: taints[partition.day] for partition in stored if not partition.absent}
        self._versions[name] = tuple(day for day, taint in trained.items() if taint)
        used = (as_of(self._days[name], shift(day, -1)) or UNTRAINED for day in self._calendar)
        return [trained.get(version, _CLEAN) for version in used]

    def _seen(self, reader: Derivation, table: str, at: int) -> Taint:
        """Return the taint of the days of `table` that a reader reads on one day of the calendar."""
        name, days = self._graph.canonical(table), reader.lookback_days.get(table)
        if name not in self._taints:
            return _CLEAN
        if days is None or reader.kind is not TableKind.DAILY or not self._is_daily(name):
            return self._so_far[name][at]
        start = bisect_left(self._calendar, shift(self._calendar[at], -days))
        return _CLEAN.union(*self._taints[name][start : at + 1])


def _through(derivation: Derivation, inputs: Mapping[str, Taint]) -> Taint:
    """Return the taint of a step's output, given the taints of its inputs."""

    def is_tainted(link: Link) -> bool:
        taint = inputs[link.table]
        return link.column in taint or (link.column == ANY_COLUMN and bool(taint))

    if any(None in taint for taint in inputs.values()) or any(map(is_tainted, derivation.lineage.rows)):
        return frozenset([None])
    return frozenset(
        name for name, links in derivation.lineage.columns.items() if any(map(is_tainted, links))
    )
