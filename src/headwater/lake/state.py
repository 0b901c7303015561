"""The lake as of one release, and a draft of the next."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date

from headwater.lake.duck import Relations
from headwater.lake.schemas import Schema
from headwater.lake.store import Lake
from headwater.project.days import ALL_DAYS, as_of
from headwater.project.tables import Grain
from headwater.records import releases, table_days
from headwater.records.table_days import TableDay, TableHead


class Published:
    """One release. Table-days are fetched as they are asked for, so history costs nothing unread."""

    def __init__(self, lake: Lake, release: int | None = None, only: Collection[str] | None = None) -> None:
        """With `only`, it has just those tables."""
        self.lake = lake
        self.release = releases.latest_number(lake.database) if release is None else release
        self.heads = table_days.heads(lake.database, self.release, only)
        self._days: dict[str, list[date]] = {}
        self._parts: dict[str, dict[date, TableDay]] = {}

    def days(self, table: str) -> list[date]:
        if table not in self._days:
            self._days[table] = table_days.days(self.lake.database, self.release, table)
        return self._days[table]

    def parts(self, table: str, days: Sequence[date]) -> list[TableDay]:
        known = self._parts.setdefault(table, {})
        if missing := [day for day in days if day not in known]:
            found = table_days.between(self.lake.database, self.release, table, min(missing), max(missing))
            known.update((part.day, part) for part in found)
        return [known[day] for day in days]


class Draft:
    """A release with staged table-days laid over it."""

    def __init__(self, base: Published) -> None:
        self.base = base
        self.lake = base.lake
        self.heads = dict(base.heads)
        self.staged: dict[str, dict[date, TableDay]] = {}
        self.afresh: set[str] = set()
        self._days: dict[str, list[date]] = {}

    def start_afresh(self, table: str) -> None:
        """Set aside a table's published days, because its rows are now organised another way."""
        self.afresh.add(table)
        self.heads.pop(table, None)
        self._days[table] = []

    def stage(self, head: TableHead, parts: Iterable[TableDay]) -> None:
        staged = self.staged.setdefault(head.name, {})
        staged.update((part.day, part) for part in parts)
        self._days[head.name] = sorted({*self.days(head.name), *staged})
        self.heads[head.name] = head

    def days(self, table: str) -> list[date]:
        if table not in self._days:
            self._days[table] = self.base.days(table) if table in self.base.heads else []
        return self._days[table]

    def days_between(self, table: str, first: date, last: date) -> list[date]:
        days = self.days(table)
        return days[bisect_left(days, first) : bisect_right(days, last)]

    def parts(self, table: str, days: Sequence[date]) -> list[TableDay]:
        staged = self.staged.get(table, {})
        published = iter(self.base.parts(table, [day for day in days if day not in staged]))
        return [staged[day] if day in staged else next(published) for day in days]

    def part(self, table: str, day: date) -> TableDay | None:
        return next(iter(self.parts(table, self.days_between(table, day, day))), None)

    def read(self, table: str, first: date = date.min, last: date = ALL_DAYS) -> list[TableDay]:
        """What a reader of these days sees: those days of a daily table, or one version of another."""
        if table not in self.heads:
            return []
        if self.heads[table].grain is Grain.DAILY:
            return self.parts(table, self.days_between(table, first, last))
        day = as_of(self.days(table), last)
        return self.parts(table, [day] if day else [])

    def schema(self, table: str, parts: Sequence[TableDay]) -> Schema:
        head = self.heads[table]
        return self.lake.schema(parts[0].schema if parts and head.grain is not Grain.DAILY else head.schema)

    def relations(self, tables: Iterable[str], parts: Mapping[str, Sequence[TableDay]] = {}) -> Relations:
        """Queries for `tables` and all behind their views. A table named in `parts` shows only those."""
        found: dict[str, str] = {}

        def add(table: str) -> None:
            if table in found or table not in self.heads:
                return
            head = self.heads[table]
            for source in head.view_inputs:
                add(source)
            if head.view_sql is not None:
                found[table] = head.view_sql
            else:
                shown = parts[table] if table in parts else self.read(table)
                found[table] = self.lake.select(shown, self.schema(table, shown))

        for table in tables:
            add(table)
        return found
