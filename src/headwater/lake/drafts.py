"""The lake as of one release, and a draft of the next."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date

from headwater.lake.duck import Relations, day_list
from headwater.lake.schemas import Schema
from headwater.lake.store import Lake
from headwater.project.days import as_of
from headwater.project.intervals import ALWAYS, Interval, union
from headwater.project.partitioning import Unpartitioned
from headwater.project.tables import DAY, TableKind
from headwater.state import partitions, releases
from headwater.state.partitions import Change, Partition, Read, TableHead
from headwater.state.read_write_sets import SCHEMA, ReadWriteSet, joined

_SHORT_SPAN = 40  # days
_SHORT_SPANS_AT_MOST = 8  # beyond which one list of all a table's days is quicker


class Published:
    """A read-only view of the lake as of one release, by default the latest.

    Partitions are fetched from the database on demand and cached, so a long history costs nothing unless it is read.
    """

    def __init__(self, lake: Lake, release: int | None = None, only: Collection[str] | None = None) -> None:
        """Load the release's table heads: all of them, or those named in `only`."""
        self.lake = lake
        self.release = releases.latest_number(lake.database) if release is None else release
        self.heads = partitions.heads(lake.database, self.release, only)
        self.reads: dict[str, set[Interval]] = defaultdict(set)  # the intervals that its drafts have read
        self._days: dict[str, list[date]] = {}
        self._cache: dict[str, dict[date, Partition]] = defaultdict(dict)
        self._fetched: dict[str, list[Interval]] = defaultdict(list)

    def days(self, table: str) -> list[date]:
        """Return the keys of all a table's partitions, in order."""
        if table not in self._days:
            self._days[table] = partitions.days(self.lake.database, self.release, table)
        return self._days[table]

    def partitions(self, table: str, days: Sequence[date]) -> list[Partition]:
        """Return a table's partitions for these days, each of which must exist."""
        cached = self._cache[table]
        if missing := [day for day in days if day not in cached]:
            self._fetch(table, Interval.spanning(missing))
        return [cached[day] for day in days]

    def days_in(self, table: str, within: Interval) -> list[date]:
        """Return the keys of a table's partitions in an interval, in order.

        A short interval is fetched by itself, so that a day's run need not list the table's whole history.
        """
        if table in self._days or (within.last - within.first).days > _SHORT_SPAN:
            return within.among(self.days(table))
        if not any(fetched.covers(within) for fetched in self._fetched[table]):
            self._fetch(table, within)
        return within.among(sorted(self._cache[table]))

    def days_before(self, table: str, day: date, limit: int) -> list[date]:
        """Return the keys of a table's last `limit` partitions before `day`, and fetch those partitions."""
        if table in self._days:
            return Interval(None, day).among(self._days[table])[-limit:]
        found = partitions.before(self.lake.database, self.release, table, day, limit)
        self._cache[table].update((partition.day, partition) for partition in found)
        return [partition.day for partition in found]

    def prefetch(self, table: str, days: Iterable[date]) -> None:
        """Fetch the partitions that these days have, with one query for each unbroken stretch of them."""
        for within in union(map(Interval.of, days)) if table in self.heads else ():
            if not any(fetched.covers(within) for fetched in self._fetched[table]):
                self._fetch(table, within)

    def assume(self, change: Change) -> None:
        """Show a table with this head and only these partitions, as if they were published."""
        assert change.head
        self.heads[change.table] = change.head
        self._cache[change.table] = {partition.day: partition for partition in change.written}
        self._days[change.table], self._fetched[change.table] = sorted(change.days), [ALWAYS]

    def _fetch(self, table: str, within: Interval) -> None:
        found = partitions.between(self.lake.database, self.release, table, within)
        self._cache[table].update((partition.day, partition) for partition in found)
        self._fetched[table].append(within)
        if len(self._fetched[table]) > _SHORT_SPANS_AT_MOST:
            self.days(table)


class Draft:
    """A release with a run's uncommitted changes on top. Reading it shows the lake as the commit would leave it.

    Each method that looks up partitions adds their interval to the read set, which decides what the run conflicts with.
    So ask for the narrowest interval that will do.
    """

    def __init__(self, base: Published) -> None:
        self.base = base
        self.lake = base.lake
        self.heads = dict(base.heads)
        self.staged: dict[str, dict[date, Partition]] = {}  # the new partitions, by table and day
        self.full_refresh: set[str] = set()  # the tables whose published partitions are all discarded
        self._removed: dict[str, set[date]] = defaultdict(set)
        self._days: dict[str, list[date]] = {}

    def start_full_refresh(self, table: str) -> None:
        """Discard a table's head and all its partitions, so that it is built from nothing."""
        self.full_refresh.add(table)
        self.heads.pop(table, None)
        self.staged.pop(table, None)
        self._days.pop(table, None)

    def stage(self, head: TableHead, partitions: Iterable[Partition]) -> None:
        """Set a table's head, and add or replace these partitions."""
        staged = self.staged.setdefault(head.name, {})
        staged.update((partition.day, partition) for partition in partitions)
        self._days.pop(head.name, None)
        self.heads[head.name] = head

    def apply(self, change: Change) -> None:
        """Stage a change, which may also remove partitions or drop the table."""
        if change.full_refresh or change.head is None:
            self.start_full_refresh(change.table)
        staged = self.staged.setdefault(change.table, {})
        if change.head is not None:
            self.stage(change.head, change.written)
        if removed := set(change.removed):
            self._removed[change.table] |= removed
            self.staged[change.table] = {
                day: partition for day, partition in staged.items() if day not in removed
            }

    def change(self, table: str) -> Change:
        """Return all that is staged for one table."""
        staged = self.staged[table]
        removed = tuple(sorted(self._removed[table] - staged.keys()))
        return Change(
            table, self.heads.get(table), tuple(staged.values()), removed, table in self.full_refresh
        )

    def changes(self) -> tuple[Change, ...]:
        return tuple(map(self.change, self.staged))

    def read_write_set(self) -> ReadWriteSet:
        """Return what has been read and written through this draft.

        Reading any of a table also reads its schema, and a change to its head counts as writing every partition.
        """
        writes = {
            change.table: [ALWAYS] if self._changes_head(change) else [*map(Interval.of, change.days)]
            for change in self.changes()
        }
        schemas = {table: [SCHEMA] for table in self.base.reads}
        return ReadWriteSet(joined(self.base.reads, schemas, writes), joined(writes))

    def list_untracked(self, table: str) -> list[date]:
        """Return the keys of a table's partitions without adding them to the read set.

        Use it only for hints, on which no row or check result depends.
        """
        if table not in self._days:
            published = self.base.days(table) if self._builds_on_base(table) else []
            self._days[table] = self._with_staged(table, published, self.staged.get(table, ()))
        return self._days[table]

    def days(self, table: str) -> list[date]:
        """Return the keys of all a table's partitions, in order. Any other write to the table then conflicts."""
        self.base.reads[table].add(ALWAYS)
        return self.list_untracked(table)

    def days_in(self, table: str, within: Interval) -> list[date]:
        """Return the keys of a table's partitions in an interval, in order."""
        self.base.reads[table].add(within)
        staged = self.staged.get(table, ())
        if within.first == within.last and within.first in staged:
            return [within.first]
        if table in self._days or len(staged) > _SHORT_SPAN:
            return within.among(self.list_untracked(table))
        published = self.base.days_in(table, within) if self._builds_on_base(table) else []
        return self._with_staged(table, published, within.among(sorted(staged)))

    def days_before(self, table: str, day: date, limit: int) -> list[date]:
        """Return the keys of the last `limit` partitions before `day`."""
        if len(self.staged.get(table, ())) == 1 and self._builds_on_base(
            table
        ):  # a day's run lists no history
            published = self.base.days_before(table, day, limit + len(self._removed[table]))
            days = self._with_staged(table, published, [d for d in self.staged[table] if d < day])[-limit:]
            self.base.reads[table].add(Interval(days[0] if len(days) == limit else None, day))
            return days
        days = self.list_untracked(table)
        start = bisect_left(days, day) - limit
        return self.days_in(table, Interval(days[start] if start >= 0 else None, day))

    def has(self, table: str) -> bool:
        self.base.reads[table].add(SCHEMA)
        return table in self.heads

    def partitions(self, table: str, days: Sequence[date]) -> list[Partition]:
        """Return the partitions for keys that another method has listed. This adds nothing to the read set."""
        staged = self.staged.get(table, {})
        if not staged:
            return self.base.partitions(table, days)
        published = iter(self.base.partitions(table, [day for day in days if day not in staged]))
        return [staged[day] if day in staged else next(published) for day in days]

    def partition(self, table: str, day: date) -> Partition | None:
        return next(iter(self.partitions(table, self.days_in(table, Interval.of(day)))), None)

    def read(self, table: str, within: Interval = ALWAYS) -> list[Partition]:
        """Return the partitions that a reader of an interval sees.

        For a daily table, those are the days in the interval. For any other, it is the version as of its end.
        """
        if table in self.heads and self.heads[table].kind is not TableKind.DAILY:
            version = as_of(self.list_untracked(table), within.last) or Unpartitioned.KEY
            within = (
                Interval.between(version, within.last)
                if version <= within.last
                else Interval.through(version)
            )
        return self.partitions(table, self.days_in(table, within))

    def seen_by(self, table: str, read: Read, kind: TableKind | None = None) -> list[Partition]:
        """Return the partitions that a build of `table` sees of an input.

        A cumulative table that reads itself sees only its previous version, and nothing if there is none.
        """
        if read.table == table and (kind or self.heads[table].kind) is TableKind.CUMULATIVE:
            return self.partitions(table, self.days_in(table, Interval.through(read.last))[-1:])
        return self.read(read.table, read.interval)

    def schema(self, table: str, partitions: Sequence[Partition]) -> Schema:
        """Return the schema to read these partitions under: the head's for a daily table, else the version's own."""
        head = self.heads[table]
        return self.lake.schema(
            partitions[0].schema if partitions and head.kind is not TableKind.DAILY else head.schema
        )

    def relations(
        self, tables: Iterable[str], partitions: Mapping[str, Sequence[Partition]] = {}
    ) -> Relations:
        """Return a query, by name, for each of `tables` and for everything behind their views, inputs first.

        A table that is given a list of partitions shows only those.
        """
        found: dict[str, str] = {}

        def add(table: str) -> None:
            self.base.reads[table].add(SCHEMA)
            if table in found or table not in self.heads:
                return
            head = self.heads[table]
            for source in head.view_inputs:
                add(source)
            if head.view_sql is not None:
                found[table] = self.view_query(table)
            else:
                shown = partitions[table] if table in partitions else self.read(table)
                found[table] = self.lake.select(shown, self.schema(table, shown), collated=True)

        for table in tables:
            add(table)
        return found

    def view_query(self, view: str) -> str:
        """Return a view's SQL, filtered to hide days that only some of its inputs have. No check has seen those."""
        head, stored = self.heads[view], self._stored_behind(view)
        daily = [name for name in stored if self.heads[name].kind is TableKind.DAILY]
        assert head.view_sql is not None
        if head.kind is not TableKind.DAILY or len(daily) < 2:
            return head.view_sql
        inputs = Counter(day for name in daily for day in self.list_untracked(name))
        ungated = sorted(
            {day for day, having in inputs.items() if having < len(daily)} - set(self.list_untracked(view))
        )
        return (
            f"from ({head.view_sql}\n) where {DAY} not in {day_list(ungated)}" if ungated else head.view_sql
        )

    def _stored_behind(self, table: str) -> set[str]:
        found, pending = set[str](), [table]
        while pending:
            if (name := pending.pop()) not in found and name in self.heads:
                found.add(name)
                pending += self.heads[name].view_inputs
        return {name for name in found if self.heads[name].view_sql is None}

    def _builds_on_base(self, table: str) -> bool:
        return table in self.base.heads and table not in self.full_refresh

    def _with_staged(self, table: str, published: list[date], staged: Collection[date]) -> list[date]:
        removed = self._removed[table]
        return sorted({*published}.difference(removed).union(staged)) if staged or removed else published

    def _changes_head(self, change: Change) -> bool:
        heads = (self.base.heads.get(change.table), change.head)
        before, after = (head and replace(head, metadata_location=None) for head in heads)
        return change.full_refresh or before != after
