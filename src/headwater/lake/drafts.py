"""The lake as of one release, and a draft of the next."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date

from headwater.lake.duck import Relations, day_list
from headwater.lake.schemas import Schema
from headwater.lake.store import Lake
from headwater.project.days import ALL_DAYS, as_of, shift
from headwater.project.tables import DAY, TableKind
from headwater.state import partitions, releases
from headwater.state.partitions import Change, Partition, Read, TableHead
from headwater.state.read_write_sets import EVERY_DAY, ITS_SHAPE, ReadWriteSet, Span, joined

_SHORT_SPAN = 40  # days
_SHORT_SPANS_AT_MOST = 8  # beyond which one list of all a table's days is quicker


class Published:
    """One release. Table-days are fetched as they are asked for, so history costs nothing unread."""

    def __init__(self, lake: Lake, release: int | None = None, only: Collection[str] | None = None) -> None:
        """With `only`, it has just those tables."""
        self.lake = lake
        self.release = releases.latest_number(lake.database) if release is None else release
        self.heads = partitions.heads(lake.database, self.release, only)
        self.reads: dict[str, set[Span]] = defaultdict(set)  # all that its drafts have looked at
        self._days: dict[str, list[date]] = {}
        self._parts: dict[str, dict[date, Partition]] = defaultdict(dict)
        self._fetched: dict[str, list[Span]] = defaultdict(list)

    def days(self, table: str) -> list[date]:
        if table not in self._days:
            self._days[table] = partitions.days(self.lake.database, self.release, table)
        return self._days[table]

    def partitions(self, table: str, days: Sequence[date]) -> list[Partition]:
        known = self._parts[table]
        if missing := [day for day in days if day not in known]:
            self._fetch(table, min(missing), max(missing))
        return [known[day] for day in days]

    def days_between(self, table: str, first: date, last: date) -> list[date]:
        """A short span is fetched by itself, so that a day's work need not list all the days that there have been."""
        if table in self._days or (last - first).days > _SHORT_SPAN:
            return _between(self.days(table), first, last)
        if not any(start <= first and last <= end for start, end in self._fetched[table]):
            self._fetch(table, first, last)
        return sorted(day for day in self._parts[table] if first <= day <= last)

    def _fetch(self, table: str, first: date, last: date) -> None:
        found = partitions.between(self.lake.database, self.release, table, first, last)
        self._parts[table].update((part.day, part) for part in found)
        self._fetched[table].append((first, last))
        if len(self._fetched[table]) > _SHORT_SPANS_AT_MOST:
            self.days(table)


class Draft:
    """A release with staged table-days laid over it.

    Each way of asking for days notes their span as read. The narrower the question, the fewer runs conflict.
    """

    def __init__(self, base: Published) -> None:
        self.base = base
        self.lake = base.lake
        self.heads = dict(base.heads)
        self.staged: dict[str, dict[date, Partition]] = {}
        self.full_refresh: set[str] = set()
        self._removed: dict[str, set[date]] = defaultdict(set)
        self._days: dict[str, list[date]] = {}

    def start_full_refresh(self, table: str) -> None:
        """Set aside a table's published days, because its rows are now organised another way."""
        self.full_refresh.add(table)
        self.heads.pop(table, None)
        self.staged.pop(table, None)
        self._days.pop(table, None)

    def stage(self, head: TableHead, parts: Iterable[Partition]) -> None:
        staged = self.staged.setdefault(head.name, {})
        staged.update((part.day, part) for part in parts)
        self._days.pop(head.name, None)
        self.heads[head.name] = head

    def apply(self, change: Change) -> None:
        if change.full_refresh or change.head is None:
            self.start_full_refresh(change.table)
        staged = self.staged.setdefault(change.table, {})
        if change.head is not None:
            self.stage(change.head, change.written)
        if removed := set(change.removed):
            self._removed[change.table] |= removed
            self.staged[change.table] = {day: part for day, part in staged.items() if day not in removed}

    def change(self, table: str) -> Change:
        staged = self.staged[table]
        removed = tuple(sorted(self._removed[table] - staged.keys()))
        return Change(
            table, self.heads.get(table), tuple(staged.values()), removed, table in self.full_refresh
        )

    def changes(self) -> tuple[Change, ...]:
        return tuple(map(self.change, self.staged))

    def read_write_set(self) -> ReadWriteSet:
        writes = {
            change.table: [EVERY_DAY] if self._reshapes(change) else [(day, day) for day in change.days]
            for change in self.changes()
        }
        shapes = {table: [ITS_SHAPE] for table in self.base.reads}
        return ReadWriteSet(joined(self.base.reads, shapes, writes), joined(writes))

    def list_untracked(self, table: str) -> list[date]:
        """A table's days, not noted as read: for hints, on which no row or verdict rests."""
        if table not in self._days:
            published = self.base.days(table) if self._builds_on_base(table) else []
            self._days[table] = self._laid_over(table, published, self.staged.get(table, ()))
        return self._days[table]

    def days(self, table: str) -> list[date]:
        self.base.reads[table].add(EVERY_DAY)
        return self.list_untracked(table)

    def days_between(self, table: str, first: date, last: date) -> list[date]:
        self.base.reads[table].add((first, last))
        if table in self._days or len(staged := self.staged.get(table, ())) > _SHORT_SPAN:
            return _between(self.list_untracked(table), first, last)
        published = self.base.days_between(table, first, last) if self._builds_on_base(table) else []
        return self._laid_over(table, published, [day for day in staged if first <= day <= last])

    def days_before(self, table: str, day: date, limit: int) -> list[date]:
        """The last few."""
        days = self.list_untracked(table)
        start = bisect_left(days, day) - limit
        return self.days_between(table, days[start] if start >= 0 else date.min, shift(day, -1))

    def has(self, table: str) -> bool:
        self.base.reads[table].add(ITS_SHAPE)
        return table in self.heads

    def partitions(self, table: str, days: Sequence[date]) -> list[Partition]:
        staged = self.staged.get(table, {})
        published = iter(self.base.partitions(table, [day for day in days if day not in staged]))
        return [staged[day] if day in staged else next(published) for day in days]

    def partition(self, table: str, day: date) -> Partition | None:
        return next(iter(self.partitions(table, self.days_between(table, day, day))), None)

    def read(self, table: str, first: date = date.min, last: date = ALL_DAYS) -> list[Partition]:
        """What a reader of these days sees: those days of a daily table, or one version of another."""
        if table in self.heads and self.heads[table].kind is not TableKind.DAILY:
            version = as_of(self.list_untracked(table), last) or ALL_DAYS
            first, last = (version, last) if version <= last else (date.min, version)
        return self.partitions(table, self.days_between(table, first, last))

    def seen_by(self, table: str, read: Read, kind: TableKind | None = None) -> list[Partition]:
        """What a build of `table` sees of a span. A cumulative table sees no version of itself but the one before."""
        if read.table == table and (kind or self.heads[table].kind) is TableKind.CUMULATIVE:
            return self.partitions(table, self.days_between(table, date.min, read.last)[-1:])
        return self.read(read.table, read.first, read.last)

    def schema(self, table: str, parts: Sequence[Partition]) -> Schema:
        head = self.heads[table]
        return self.lake.schema(
            parts[0].schema if parts and head.kind is not TableKind.DAILY else head.schema
        )

    def relations(self, tables: Iterable[str], parts: Mapping[str, Sequence[Partition]] = {}) -> Relations:
        """Queries for `tables` and all behind their views. A table named in `parts` shows only those."""
        found: dict[str, str] = {}

        def add(table: str) -> None:
            self.base.reads[table].add(ITS_SHAPE)
            if table in found or table not in self.heads:
                return
            head = self.heads[table]
            for source in head.view_inputs:
                add(source)
            if head.view_sql is not None:
                found[table] = self.view_query(table)
            else:
                shown = parts[table] if table in parts else self.read(table)
                found[table] = self.lake.select(shown, self.schema(table, shown))

        for table in tables:
            add(table)
        return found

    def view_query(self, view: str) -> str:
        """A view's SQL, less any day that only some of its inputs have, since no gate has seen that day."""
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
        if (head := self.heads.get(table)) is None:
            return set()
        return (
            {table}
            if head.view_sql is None
            else set[str]().union(*map(self._stored_behind, head.view_inputs))
        )

    def _builds_on_base(self, table: str) -> bool:
        return table in self.base.heads and table not in self.full_refresh

    def _laid_over(self, table: str, published: list[date], staged: Collection[date]) -> list[date]:
        removed = self._removed[table]
        return sorted({*published}.difference(removed).union(staged)) if staged or removed else published

    def _reshapes(self, change: Change) -> bool:
        heads = (self.base.heads.get(change.table), change.head)
        before, after = (head and replace(head, metadata_location=None) for head in heads)
        return change.full_refresh or before != after


def _between(days: list[date], first: date, last: date) -> list[date]:
    return days[bisect_left(days, first) : bisect_right(days, last)]
