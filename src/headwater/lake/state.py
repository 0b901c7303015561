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
from headwater.project.tables import DAY, Grain
from headwater.records import releases, table_days
from headwater.records.footprints import EVERY_DAY, ITS_SHAPE, Footprint, Span, joined
from headwater.records.table_days import Change, Read, TableDay, TableHead

_SHORT_SPAN = 40  # days
_SHORT_SPANS_AT_MOST = 8  # beyond which one list of all a table's days is quicker


class Published:
    """One release. Table-days are fetched as they are asked for, so history costs nothing unread."""

    def __init__(self, lake: Lake, release: int | None = None, only: Collection[str] | None = None) -> None:
        """With `only`, it has just those tables."""
        self.lake = lake
        self.release = releases.latest_number(lake.database) if release is None else release
        self.heads = table_days.heads(lake.database, self.release, only)
        self.reads: dict[str, set[Span]] = defaultdict(set)  # all that its drafts have looked at
        self._days: dict[str, list[date]] = {}
        self._parts: dict[str, dict[date, TableDay]] = defaultdict(dict)
        self._fetched: dict[str, list[Span]] = defaultdict(list)

    def days(self, table: str) -> list[date]:
        if table not in self._days:
            self._days[table] = table_days.days(self.lake.database, self.release, table)
        return self._days[table]

    def parts(self, table: str, days: Sequence[date]) -> list[TableDay]:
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
        found = table_days.between(self.lake.database, self.release, table, first, last)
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
        self.staged: dict[str, dict[date, TableDay]] = {}
        self.afresh: set[str] = set()
        self._removed: dict[str, set[date]] = defaultdict(set)
        self._days: dict[str, list[date]] = {}

    def start_afresh(self, table: str) -> None:
        """Set aside a table's published days, because its rows are now organised another way."""
        self.afresh.add(table)
        self.heads.pop(table, None)
        self.staged.pop(table, None)
        self._days.pop(table, None)

    def stage(self, head: TableHead, parts: Iterable[TableDay]) -> None:
        staged = self.staged.setdefault(head.name, {})
        staged.update((part.day, part) for part in parts)
        self._days.pop(head.name, None)
        self.heads[head.name] = head

    def apply(self, change: Change) -> None:
        if change.afresh or change.head is None:
            self.start_afresh(change.table)
        staged = self.staged.setdefault(change.table, {})
        if change.head is not None:
            self.stage(change.head, change.written)
        if removed := set(change.removed):
            self._removed[change.table] |= removed
            self.staged[change.table] = {day: part for day, part in staged.items() if day not in removed}

    def change(self, table: str) -> Change:
        staged = self.staged[table]
        removed = tuple(sorted(self._removed[table] - staged.keys()))
        return Change(table, self.heads.get(table), tuple(staged.values()), removed, table in self.afresh)

    def changes(self) -> tuple[Change, ...]:
        return tuple(map(self.change, self.staged))

    def footprint(self) -> Footprint:
        writes = {
            change.table: [EVERY_DAY] if self._reshapes(change) else [(day, day) for day in change.days]
            for change in self.changes()
        }
        shapes = {table: [ITS_SHAPE] for table in self.base.reads}
        return Footprint(joined(self.base.reads, shapes, writes), joined(writes))

    def glance(self, table: str) -> list[date]:
        """A table's days, not noted as read: for hints, on which no row or verdict rests."""
        if table not in self._days:
            published = self.base.days(table) if self._builds_on_base(table) else []
            self._days[table] = self._laid_over(table, published, self.staged.get(table, ()))
        return self._days[table]

    def days(self, table: str) -> list[date]:
        self.base.reads[table].add(EVERY_DAY)
        return self.glance(table)

    def days_between(self, table: str, first: date, last: date) -> list[date]:
        self.base.reads[table].add((first, last))
        if table in self._days or len(staged := self.staged.get(table, ())) > _SHORT_SPAN:
            return _between(self.glance(table), first, last)
        published = self.base.days_between(table, first, last) if self._builds_on_base(table) else []
        return self._laid_over(table, published, [day for day in staged if first <= day <= last])

    def days_before(self, table: str, day: date, limit: int) -> list[date]:
        """The last few."""
        days = self.glance(table)
        start = bisect_left(days, day) - limit
        return self.days_between(table, days[start] if start >= 0 else date.min, shift(day, -1))

    def has(self, table: str) -> bool:
        self.base.reads[table].add(ITS_SHAPE)
        return table in self.heads

    def parts(self, table: str, days: Sequence[date]) -> list[TableDay]:
        staged = self.staged.get(table, {})
        published = iter(self.base.parts(table, [day for day in days if day not in staged]))
        return [staged[day] if day in staged else next(published) for day in days]

    def part(self, table: str, day: date) -> TableDay | None:
        return next(iter(self.parts(table, self.days_between(table, day, day))), None)

    def read(self, table: str, first: date = date.min, last: date = ALL_DAYS) -> list[TableDay]:
        """What a reader of these days sees: those days of a daily table, or one version of another."""
        if table in self.heads and self.heads[table].grain is not Grain.DAILY:
            version = as_of(self.glance(table), last) or ALL_DAYS
            first, last = (version, last) if version <= last else (date.min, version)
        return self.parts(table, self.days_between(table, first, last))

    def seen_by(self, table: str, read: Read, grain: Grain | None = None) -> list[TableDay]:
        """What a build of `table` sees of a span. A cumulative table sees no version of itself but the one before."""
        if read.table == table and (grain or self.heads[table].grain) is Grain.CUMULATIVE:
            return self.parts(table, self.days_between(table, date.min, read.last)[-1:])
        return self.read(read.table, read.first, read.last)

    def schema(self, table: str, parts: Sequence[TableDay]) -> Schema:
        head = self.heads[table]
        return self.lake.schema(parts[0].schema if parts and head.grain is not Grain.DAILY else head.schema)

    def relations(self, tables: Iterable[str], parts: Mapping[str, Sequence[TableDay]] = {}) -> Relations:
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
        daily = [name for name in stored if self.heads[name].grain is Grain.DAILY]
        assert head.view_sql is not None
        if head.grain is not Grain.DAILY or len(daily) < 2:
            return head.view_sql
        inputs = Counter(day for name in daily for day in self.glance(name))
        ungated = sorted(
            {day for day, having in inputs.items() if having < len(daily)} - set(self.glance(view))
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
        return table in self.base.heads and table not in self.afresh

    def _laid_over(self, table: str, published: list[date], staged: Collection[date]) -> list[date]:
        removed = self._removed[table]
        return sorted({*published}.difference(removed).union(staged)) if staged or removed else published

    def _reshapes(self, change: Change) -> bool:
        heads = (self.base.heads.get(change.table), change.head)
        before, after = (head and replace(head, metadata_location=None) for head in heads)
        return change.afresh or before != after


def _between(days: list[date], first: date, last: date) -> list[date]:
    return days[bisect_left(days, first) : bisect_right(days, last)]
