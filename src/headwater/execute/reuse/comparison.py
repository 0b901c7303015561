"""Compares what tasks would read of an input with what their published partitions read."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from headwater.execute.reuse.bindings import Inputs, definitions
from headwater.lake import duck
from headwater.lake.digests import Digests, column_digests, row_digests
from headwater.lake.drafts import Draft
from headwater.lineage.columns import ColumnLineage, Use
from headwater.plan.tasks import Task
from headwater.project.code import digest
from headwater.project.days import shift
from headwater.project.graph import Graph
from headwater.project.tables import Input, TableKind
from headwater.state.partitions import Partition

Pair = tuple[Partition, Partition]  # as published, and as it is now
_ROW = "_headwater_row"  # a constant column, whose digest tells only how many rows there are


@dataclass(frozen=True)
class Reading:
    """The stored partitions that one published partition read, and those in their places now."""

    before: Inputs
    now: Inputs

    def pairs(self, stored: Iterable[Input]) -> list[Pair]:
        return [pair for s in stored for pair in zip(self.before[s.table], self.now[s.table], strict=True)]


def is_unordered(lineage: ColumnLineage, task: Task) -> bool:
    """Return whether a build leaves its rows' order to the engine, as a join or a grouping without a sort does."""
    uses, read = {link.use for link in lineage.rows}, [p for inputs in task.inputs.values() for p in inputs]
    if uses & {Use.SORT, Use.OPAQUE}:
        return False
    return bool(uses & {Use.JOIN, Use.GROUP_BY}) or (bool(read) and all(each.unordered for each in read))


class ColumnComparer:
    """Tells whether columns of a table or a view are the same in a draft as in its base. It keeps each digest."""

    def __init__(self, graph: Graph, connection: duck.Connection) -> None:
        self._graph, self._connection = graph, connection
        self._digests: dict[str, dict[str, Digests]] = {}

    def unchanged(
        self, draft: Draft, name: str, columns: Collection[str] | None, readings: Mapping[date, Reading]
    ) -> dict[date, Reading]:
        """Return the readings that show the same rows of `name`, as far as these columns go. None means all.

        Raises duckdb.Error or DamagedFile if one side cannot be read.
        """
        stored, base = self._graph.stored_inputs([Input(name, 0)]), Draft(draft.base)
        changed: dict[date, list[Pair]] = {}  # by reading, all its pairs
        days: set[date] = set()  # those of the stored partitions that may show other rows
        is_redefined = False
        for day, reading in readings.items():
            before, now = definitions(base, [name], reading.before), definitions(draft, [name], reading.now)
            if before != now and any("collate" in text.lower() for _, text in (*before, *now)):
                return {}  # a collation changes how values compare, and not the values or their type
            is_redefined |= before != now and self._graph[name].is_view
            pairs = reading.pairs(stored)
            replaced = {new.day for old, new in pairs if before != now or old.files != new.files}
            if replaced or before != now:
                changed[day] = pairs
                days |= replaced
        if not changed:
            return dict(readings)
        # The engine may order rows anew on each build. An order that came with a delivery, or from a view, counts.
        in_order = (
            is_redefined
            or any(root.name in draft.staged for root in self._graph.roots(name))
            or not all(each.unordered for pairs in changed.values() for pair in pairs for each in pair)
        )

        def differing(pairs: Sequence[Pair]) -> set[date | None]:
            """Return the days on which the columns differ. None stands for all rows."""
            before, now = (
                self._digests_of(side, name, columns, _by_table(stored, partitions), in_order=in_order)
                for side, partitions in (
                    (base, [old for old, _ in pairs]),
                    (draft, [new for _, new in pairs]),
                )
            )
            if before.keys() != now.keys():
                return {None}
            return {day for key in now for day, _ in before[key].items() ^ now[key].items()}

        if self._graph[name].kind is not TableKind.DAILY:
            return {
                day: each
                for day, each in readings.items()
                if not (day in changed and differing(changed[day]))
            }
        # A view's day can rest on earlier days of what it reads. All the days are compared by one query a side.
        reach = max(source.lookback_days or 0 for source in stored)
        near = {shift(day, n) for day in days for n in range(-reach, reach + 1)}
        found = differing([pair for pairs in changed.values() for pair in pairs if pair[1].day in near])
        return {
            day: reading
            for day, reading in readings.items()
            if day not in changed or (found <= near and found.isdisjoint(new.day for _, new in changed[day]))
        }

    def _digests_of(
        self, draft: Draft, name: str, columns: Collection[str] | None, inputs: Inputs, *, in_order: bool
    ) -> dict[str, Digests]:
        """Return digests of some columns, by their names and types: one of each in order, or else one of all."""
        relations, by_day = draft.relations([name], inputs), self._graph[name].kind is TableKind.DAILY
        duck.bind(self._connection, relations)
        query = f"select *, true as {_ROW} from {duck.quote_table(name)}"
        types = duck.columns_of(self._connection, query)
        wanted = {
            column: kind for column, kind in types.items() if columns is None or column in (*columns, _ROW)
        }
        if not in_order:
            return {str(wanted): row_digests(self._connection, query, wanted, by_day=by_day)}
        known = self._digests.setdefault(digest(relations), {})
        if missing := {column: kind for column, kind in wanted.items() if column not in known}:
            known |= column_digests(self._connection, query, missing, by_day=by_day)
        return {f"{column} {kind}": known[column] for column, kind in wanted.items()}


def _by_table(stored: Iterable[Input], partitions: Iterable[Partition]) -> Inputs:
    found: dict[str, dict[date, Partition]] = {source.table: {} for source in stored}
    for partition in partitions:
        found[partition.table][partition.day] = partition
    return {name: [by_day[day] for day in sorted(by_day)] for name, by_day in found.items()}
