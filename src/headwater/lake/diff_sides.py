"""Works out the least that must be read of a table in two releases to find how its rows differ."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from headwater.lake import duck
from headwater.lake.drafts import Draft
from headwater.lake.schemas import Schema
from headwater.lake.travel import name_at, relations_at
from headwater.project.intervals import Interval
from headwater.project.tables import DAY, TableKind
from headwater.state import partitions
from headwater.state.partitions import Partition


@dataclass(frozen=True)
class Side:
    """The rows of one release that a diff must read."""

    schema: Schema
    contested: str  # a query for rows that the other side may have too
    alone: str  # a query for rows that the other side cannot have, which need no matching
    relations: duck.Relations = field(default_factory=dict)  # the views that the queries need
    rows: int | None = None  # how many are contested, if that is known and none is alone
    whole: Callable[[], str] | None = None  # gives a query for all its rows, where those are more than these

    @property
    def summed(self) -> str:
        """A query for the rows that a total is taken over: all of them, or those of the days that may differ."""
        return self.whole() if self.whole else f"({self.contested}) union all ({self.alone})"


def sides(table: str, a: Draft, b: Draft) -> tuple[Side, Side, list[date] | None]:
    """Return the two sides of a diff, and the days that may differ (None if it is not compared by day)."""
    heads = [draft.heads[table] for draft in (a, b) if table in draft.heads]
    by_day = all(head.kind is TableKind.DAILY for head in heads)
    if len(heads) == 1 or any(head.view_sql is not None for head in heads):
        days = _days_behind_view(table, a, b, by_day) if len(heads) == 2 else None
        return _whole(table, a, b, days), _whole(table, b, a, days), days if by_day else None
    old, new = _differing(table, a, b) if by_day else _unshared(a.read(table), b.read(table))
    contested = (
        {partition.day for partition in old} & {partition.day for partition in new}
        if by_day
        else set(_days(old, new))
    )
    days = _days(old, new) if by_day else None
    return _stored(table, a, old, contested), _stored(table, b, new, contested), days


def _stored(table: str, draft: Draft, partitions: Sequence[Partition], contested: set[date]) -> Side:
    schema = _schema(draft, table)
    return Side(
        schema,
        draft.lake.select((partition for partition in partitions if partition.day in contested), schema),
        draft.lake.select((partition for partition in partitions if partition.day not in contested), schema),
        rows=sum(p.rows for p in partitions) if all(p.day in contested for p in partitions) else None,
        whole=None if draft.heads[table].kind is TableKind.DAILY else lambda: draft.relations([table])[table],
    )


def _whole(table: str, draft: Draft, other: Draft, days: Sequence[date] | None) -> Side:
    if table not in draft.heads:
        nothing = draft.lake.select([], _schema(other, table))
        return Side(Schema(), nothing, nothing)
    schema = _schema(draft, table)
    rows, nothing = (
        f"from {duck.quote_table(name_at(table, draft))}",
        draft.lake.select([], schema),
    )
    if days == []:
        return Side(schema, nothing, nothing)
    rows += f" where {DAY} in {duck.day_list(days)}" if days else ""
    queries = (rows, nothing) if table in other.heads else (nothing, rows)
    return Side(schema, *queries, relations_at(draft, table))


def _schema(draft: Draft, table: str) -> Schema:
    return draft.schema(table, [] if draft.heads[table].kind is TableKind.DAILY else draft.read(table))


def replaced_partitions(table: str, a: Draft, b: Draft) -> tuple[list[Partition], list[Partition]]:
    """Return the partitions that only `a` has, and those that only `b` has. A compaction replaces none."""
    database, one, other = a.lake.database, a.base.release, b.base.release
    if table in a.staged or table in b.staged:
        old, new = (draft.partitions(table, draft.days(table)) for draft in (a, b))
    elif one != other:
        old, new = (partitions.only_in(database, *pair, table) for pair in ((one, other), (other, one)))
    else:
        return [], []
    shared = {*map(_identity, old)} & {*map(_identity, new)}
    return [p for p in old if _identity(p) not in shared], [p for p in new if _identity(p) not in shared]


def _identity(partition: Partition) -> tuple[date, str, int]:
    return partition.day, partition.version, partition.release


def _differing(table: str, a: Draft, b: Draft) -> tuple[list[Partition], list[Partition]]:
    return _unshared(*replaced_partitions(table, a, b))


def _unshared(old: Sequence[Partition], new: Sequence[Partition]) -> tuple[list[Partition], list[Partition]]:
    """Return both lists without the files that they share, or the versions that differ only by compaction."""
    versions = {*map(_identity, old)} & {*map(_identity, new)}
    shared = {file for partition in old for file in partition.files} & {
        file for partition in new for file in partition.files
    }

    def rest(partitions: Sequence[Partition]) -> list[Partition]:
        return [
            replace(partition, files=files)
            for partition in partitions
            if _identity(partition) not in versions
            if (files := tuple(file for file in partition.files if file not in shared))
        ]

    return rest(old), rest(new)


def _days_behind_view(view: str, a: Draft, b: Draft, by_day: bool) -> list[date] | None:
    """Return the only days on which a view can differ, or None if any of its rows can."""
    days, pending = set[date](), [view]
    while pending:
        one, other = a.heads.get(name := pending.pop()), b.heads.get(name)
        if not one or not other or (one.view_sql, one.kind) != (other.view_sql, other.kind):
            return None
        if _schema(a, name).fields != _schema(b, name).fields:
            return None
        if one.view_sql is not None:
            pending += one.view_inputs
        elif one.kind is TableKind.DAILY:
            days.update(_days(*_differing(name, a, b)))
        elif any(_unshared(a.read(name), b.read(name))):
            return None
    if days and not (by_day and _reads_only_its_day(view, a, b, days)):
        return None
    return sorted(days)


def _reads_only_its_day(view: str, a: Draft, b: Draft, days: set[date]) -> bool:
    partitions = (partition for draft in (a, b) for partition in draft.read(view, Interval.spanning(days)))
    return DAY in _schema(a, view).names and all(
        r.first == r.last for partition in partitions for r in partition.reads
    )


def _days(old: Sequence[Partition], new: Sequence[Partition]) -> list[date]:
    return sorted({partition.day for partition in (*old, *new)})
