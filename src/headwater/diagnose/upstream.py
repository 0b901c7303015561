"""The columns upstream of a symptom, and the likeliest path from each of them down to it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from graphlib import CycleError, TopologicalSorter
from typing import Self

from headwater.diagnose.signals import CLEAR, Signals
from headwater.diagnose.timelines import MeasureTimelines
from headwater.lineage.columns import Use
from headwater.lineage.derivations import ANY_COLUMN, is_own
from headwater.lineage.walk import ColumnNode
from headwater.project.row_ids import ID_COLUMNS
from headwater.project.tables import DAY, TableKind

# How likely a link is to have carried a change, if its target moved too, and if it did not.
_DIRECT, _LOOSE, _STEERING = (1, 0.98), (0.95, 0.8), (0.9, 0.4)


@dataclass(frozen=True)
class Path:
    """A path through the lineage from a column to a symptom, weighted by how likely it is to carry a change."""

    weight: float
    nodes: tuple[ColumnNode, ...]  # down to the symptom


class Upstream:
    """The column lineage upstream of some symptoms, with the signals of each table in it."""

    def __init__(self, timelines: MeasureTimelines, symptoms: Sequence[ColumnNode]) -> None:
        self._timelines, self.symptoms = timelines, symptoms
        self.inputs: dict[ColumnNode, dict[ColumnNode, tuple[float, float]]] = {}
        self._of_all_days: set[str] = set()

    def trace(self) -> Self:
        """Follow the lineage up from the symptoms, and load the signals of each table on the way."""
        pending, timelines = list(self.symptoms), self._timelines
        while pending:
            if (node := pending.pop()) not in self.inputs:
                self.inputs[node] = {}
                for source, weights in self._links(node):
                    self.inputs[node][source] = max(weights, self.inputs[node].get(source, weights))
                pending += self.inputs[node]
        columns: dict[str, list[str]] = defaultdict(list)
        for node in self.inputs:
            columns[node.table] += filter(None, [node.column])
        self.signals = {table: Signals(timelines.of(table)).detect(names) for table, names in columns.items()}
        self._order = self._downstream_first()
        self.reach = self._reach()
        for table in (node.table for node in reversed(self._order) if not self.signals[node.table].daily):
            read = self.signals.keys() & self.signals[table].derivation.inputs
            if any(self.signals[name].daily or name in self._of_all_days for name in read):
                self._of_all_days.add(table)
        return self

    def strength(self, node: ColumnNode, day: date) -> float | None:
        """Return how clearly the node changed on a day, or None where profiles cannot tell."""
        signals = self.signals[node.table]
        # A table that aggregates all days changes with each of them, so one day hardly shows.
        if node.table in self._of_all_days:
            return None
        anomaly = signals.starting(node.column, day)
        return anomaly.strength if anomaly else 0 if signals.is_profiled else None

    def columns_of(self, table: str) -> list[str]:
        """Return the table's columns that bear on a symptom."""
        return [node.column for node in self.inputs if node.table == table and node.column]

    def direct_inputs(self) -> list[ColumnNode]:
        """Return the columns whose values flow into a symptom, and the tables whose rows it counts or sums."""
        found = dict.fromkeys(self.symptoms)
        for node in self._order:
            if node in found:
                found |= {
                    source: None for source, weights in self.inputs[node].items() if weights != _STEERING
                }
        return list(found)

    def paths(self, day: date) -> dict[ColumnNode, Path]:
        """Return the likeliest path from each node to a symptom, for a change that began on `day`."""
        best = {node: Path(1, (node,)) for node in self.symptoms}
        for node in (node for node in self._order if node in best):
            strength = self.strength(node, day)
            for source, (moved, still) in self.inputs[node].items():
                factor = still + (moved - still) * (0.5 if strength is None else min(strength / CLEAR, 1))
                if (weight := best[node].weight * factor) > (best[source].weight if source in best else 0):
                    best[source] = Path(weight, (source, *best[node].nodes))
        return best

    def _links(self, node: ColumnNode) -> Iterator[tuple[ColumnNode, tuple[float, float]]]:
        """Yield the nodes that a node depends on, each with the weights of its link."""
        derivation = self._timelines.of(node.table)[-1].derivation
        own = derivation.lineage.columns.get(node.column, ()) if node.column else ()
        for link in (*own, *derivation.lineage.rows):
            loose = link.use in (Use.OPAQUE, Use.CONDITIONAL)
            weights = _LOOSE if loose else _DIRECT if link.use.is_direct else _STEERING
            if self._is_followed(link.table, node) and link.column not in (DAY, *ID_COLUMNS):
                known = self._timelines.of(link.table)[-1].derivation.lineage.columns
                names = known.keys() - {DAY, *ID_COLUMNS} if link.column == ANY_COLUMN else [link.column]
                yield from ((ColumnNode(link.table, name), weights) for name in sorted(names))
        counts_rows = node.column is None or not any(
            link.use in (Use.IDENTITY, Use.TRANSFORMATION) for link in own
        )
        for table in derivation.inputs:
            if self._is_followed(table, node):
                yield ColumnNode(table), _DIRECT if counts_rows else _STEERING
        if node.column is not None:
            yield ColumnNode(node.table), _DIRECT if counts_rows else _STEERING

    def _is_followed(self, table: str, reader: ColumnNode) -> bool:
        return is_own(table) and table != reader.table and bool(self._timelines.of(table))

    def _downstream_first(self) -> list[ColumnNode]:
        try:
            return list(TopologicalSorter(self.inputs).static_order())[::-1]
        except CycleError:
            return list(self.inputs)  # two tables have swapped places, and only one has been rebuilt

    def _reach(self) -> dict[str, int | None]:
        """Return how many earlier days of each table the symptom's day depends on. None means all of them."""
        reach: dict[str, int | None] = {node.table: 0 for node in self.symptoms}
        for node in self._order:
            derivation, own = self.signals[node.table].derivation, reach.get(node.table, 0)
            for table in {source.table for source in self.inputs[node]} - {node.table}:
                # A cumulative table keeps every day. Of any other that is not daily, one version is read.
                by_kind = {TableKind.DAILY: derivation.lookback_days.get(table), TableKind.CUMULATIVE: None}
                days, seen = (
                    by_kind.get(self.signals[table].derivation.kind or TableKind.WHOLE, 0),
                    reach.get(table, 0),
                )
                reach[table] = None if own is None or days is None or seen is None else max(seen, own + days)
        return reach
