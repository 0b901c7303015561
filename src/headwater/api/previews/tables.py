"""Compares the tables of two states of the lake, reading only the files that they do not share."""

from collections.abc import Sequence
from dataclasses import replace

import duckdb

from headwater.api.keys import declared_key
from headwater.api.previews.records import Action, TableReport
from headwater.lake import duck
from headwater.lake.diff import Differ
from headwater.lake.diff_sides import replaced_partitions
from headwater.lake.diff_totals import NO_DIFFERENCE, totals
from headwater.lake.drafts import Draft
from headwater.project.errors import HeadwaterError, TransientError
from headwater.project.tables import REGRESSION
from headwater.state.partitions import Partition, TableHead


class TableComparer:
    """Reports how tables differ between `a` and `b`. Ask for a view after its inputs."""

    def __init__(self, a: Draft, b: Draft, connection: duck.Connection) -> None:
        self._a, self._b, self._connection = a, b, connection
        self._differing: set[str] = set()

    def report(self, name: str, reason: str = "") -> TableReport | None:
        """Return a table's report, or None if nothing reaches it. `reason` is why it was to be built."""
        old, new = self._a.heads.get(name), self._b.heads.get(name)
        if not (head := new or old):
            return None
        was, now = replaced_partitions(name, self._a, self._b)
        reads_change = not self._differing.isdisjoint(head.view_inputs)
        if not (was or now or reads_change or _meaning(old) != _meaning(new)):
            return None
        is_view = head.view_sql is not None
        reused = 0 if is_view else _count_reused(was, now)
        built = 0 if is_view else len(now) - reused
        is_removal = bool({p.day for p in was} - {p.day for p in now}) and not is_view
        action, because = _action(old, new, is_built=bool(built) or is_removal, reads_change=reads_change)
        because = reason if reason and action in (Action.NEW, Action.REBUILT) else because
        found = _of_kind(
            TableReport(name, action, because, partitions=built, reused=reused, rows=NO_DIFFERENCE), head
        )
        if action is not Action.KEPT or reads_change or _meaning(old) != _meaning(new):
            found = self._compared(found)
        if found.differs:
            self._differing.add(name)
        return found

    def _compared(self, table: TableReport) -> TableReport:
        try:
            differ = Differ.between(table.name, self._a, self._b)
            schema = () if table.action in (Action.NEW, Action.DROPPED) else differ.schema_changes
            table = replace(table, schema=schema, days=None if differ.days is None else tuple(differ.days))
            key, _ = declared_key(differ, table.name, self._b, self._a)
            counts, sums = totals(differ, self._connection, key)
        except (duckdb.Error, HeadwaterError) as error:
            fault = duck.explain(error) if isinstance(error, duckdb.Error) else error
            if isinstance(fault, TransientError):
                raise fault from None
            # An engine's message may quote a personal value.
            remark = f"reading it raised {type(error).__name__}; `headwater diff {table.name}` says more"
            return replace(table, rows=None, remark=remark)
        return replace(table, rows=counts, key=key, sums=sums)


def not_built(name: str, head: TableHead | None) -> TableReport:
    """Return the report of a table that was planned, and has nothing on the branch."""
    return _of_kind(TableReport(name, Action.NOT_BUILT, "its build, or that of an input, failed"), head)


def _of_kind(table: TableReport, head: TableHead | None) -> TableReport:
    if head is None:
        return table
    is_view, is_model = head.view_sql is not None, head.materialization == REGRESSION
    return replace(table, is_view=is_view, is_feature_view=head.features is not None, is_model=is_model)


def _meaning(head: TableHead | None) -> object:
    """Return what a head decides of the rows that a reader gets."""
    return head and (head.kind, head.schema, head.view_sql, head.features)


def _count_reused(was: Sequence[Partition], now: Sequence[Partition]) -> int:
    """Return how many of the new partitions were not built, and have the rows of an earlier build."""
    earlier = {partition.day: partition for partition in was}

    def is_reused(partition: Partition) -> bool:
        if (old := earlier.get(partition.day)) is None:
            return False
        return old.files == partition.files and bool(old.files or partition.built_as)

    return sum(map(is_reused, now))


def _action(
    old: TableHead | None, new: TableHead | None, *, is_built: bool, reads_change: bool
) -> tuple[Action, str]:
    """Return what was done with a table, and why, as far as its two heads tell."""
    if not new:
        return Action.DROPPED, "it is no longer published"
    if not old:
        return Action.NEW, "it is new"
    if old.view_sql != new.view_sql or is_built:
        return Action.REBUILT, "new code" if old.code != new.code else "new or changed input"
    if new.view_sql is not None:
        return Action.KEPT, "a view of changed tables" if reads_change else "its SQL and inputs are the same"
    return Action.KEPT, "nothing that decides its rows changed"
