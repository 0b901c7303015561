"""Follows rows through a dbt Python model, by the provenance file stored with its partition."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import duckdb
import numpy as np

from headwater.lake.duck import quote
from headwater.lake.store import Lake
from headwater.state.partitions import Partition
from headwater.tracking import walks
from headwater.tracking.graph import ColumnVersion, FrameStep, Node, OperationKind
from headwater.tracking.maps import Mask
from headwater.tracking.operations import operation_of
from headwater.tracking.removals import removals
from headwater.tracking.storing import KEY_PROBE, ROW_KEY, Keyed, Keys, restore

__all__ = ["ROW_KEY", "Tracked", "TrackedInputs", "TrackedOutputs", "load"]


@dataclass(frozen=True)
class TrackedInputs:
    """The input rows and columns behind some rows of a tracked model."""

    keys: dict[str, Keys]  # by input table
    columns: dict[str, set[str]]  # those whose values flow in
    operations: list[str]
    doubt: str  # why it is only a superset; empty if it is exact


@dataclass(frozen=True)
class TrackedOutputs:
    """The output rows that some input rows of a tracked model fed."""

    keys: Keys
    dropped: list[tuple[str, int]]  # the operation that removed rows, and how many
    doubt: str


class Tracked:
    """The stored provenance of one partition. Rows are identified by `ROW_KEY`, so duplicates are not told apart."""

    def __init__(self, output: Keyed, inputs: Sequence[Keyed]) -> None:
        self._output, self._inputs = output, inputs
        self.inputs = tuple(dict.fromkeys(each.table for each in inputs))

    def key(self, table: str) -> str:
        """Return SQL for `ROW_KEY` over the columns that a table had then, so it survives added or widened columns."""
        types = next(each.types for each in (*self._inputs, self._output) if each.table == table)
        return f"hash({', '.join(f'try_cast({quote(name)} as {kind})' for name, kind in types.items())})"

    def back(self, keys: Keys, columns: Collection[str] | None = None) -> TrackedInputs:
        last = self._output.step
        wanted = None if columns is None else {name.lower() for name in columns}
        cells = [column for column in last.columns if wanted is None or str(column.name).lower() in wanted]
        keys = np.asarray(keys, np.uint64)
        if not np.isin(keys, self._output.keys).all():
            return self._everything("a row is not as the tracked frame had it")
        if wanted and wanted - {str(column.name).lower() for column in cells}:
            return self._everything("a column is not of the tracked frame")
        rows = np.isin(self._output.keys, keys)
        reach = walks.back(dict.fromkeys((last, *cells), rows), walks.INFLUENCES)
        flowing = walks.back(dict.fromkeys(cells, rows), walks.FLOW).marks
        found: dict[str, list[Keys]] = {table: [np.empty(0, np.uint64)] for table in self.inputs}
        names: dict[str, set[str]] = {table: set() for table in self.inputs}
        for each in self._inputs:
            if each.step in reach.marks:
                found[each.table].append(each.keys[reach.marks[each.step]])
            names[each.table] |= {str(column.name) for column in each.step.columns if column in flowing}
        return TrackedInputs(
            {table: np.unique(np.concatenate(arrays)) for table, arrays in found.items()},
            names,
            _described(_at_work(reach.marks)),
            "; ".join(reach.doubts),
        )

    def forward(self, keys: Mapping[str, Keys]) -> TrackedOutputs:
        last = self._output.step
        asked = [each for each in self._inputs if each.table in keys]
        starts: dict[Node, Mask] = {
            each.step: np.isin(each.keys, np.asarray(keys[each.table], np.uint64)) for each in asked
        }
        reach = walks.forward(walks.ancestry(last), starts, walks.INFLUENCES)
        fed = np.zeros(last.size, bool)
        for node in (last, *last.columns):
            fed |= reach.marks.get(node, False)
        dropped = Counter[FrameStep]()
        for step, _, rows in removals(last, starts)[0]:
            dropped[step] += int(rows.sum())
        counts = list(zip(_described(dropped), dropped.values(), strict=True))
        return TrackedOutputs(np.unique(self._output.keys[fed]), counts, "; ".join(reach.doubts))

    def _everything(self, why: str) -> TrackedInputs:
        keys = {
            table: np.unique(np.concatenate([each.keys for each in self._inputs if each.table == table]))
            for table in self.inputs
        }
        steps = _at_work(walks.every_row(walks.ancestry(self._output.step)))
        return TrackedInputs(
            keys, {each.table: set(each.types) for each in self._inputs}, _described(steps), why
        )


def load(lake: Lake, partition: Partition) -> Tracked | None:
    """Return a partition's provenance, or None if it was not tracked or DuckDB's hash function has changed."""
    if not partition.provenance:
        return None
    with lake.storage.workspace() as workspace:
        (output, *inputs), probe = restore(lake.storage.fetch([partition.provenance], workspace)[0])
    with duckdb.connect() as connection:
        return Tracked(output, inputs) if connection.sql(KEY_PROBE).fetchall() == [(probe,)] else None


def _at_work(marks: walks.Marks) -> list[FrameStep]:
    """Return the steps that wrote a marked cell, or that chose, joined or made marked rows."""
    of_rows = (
        OperationKind.SELECT_ROWS,
        OperationKind.ADD_ROWS,
        OperationKind.JOIN,
        OperationKind.APPEND,
        OperationKind.AGGREGATE,
        OperationKind.UNKNOWN,
    )
    found = {node for node in marks if isinstance(node, FrameStep) and node.kind in of_rows}
    found |= {
        n.step for n, rows in marks.items() if isinstance(n, ColumnVersion) and (rows & walks.made(n)).any()
    }
    return sorted(
        (step for step in found if step.kind is not OperationKind.INPUT), key=lambda step: step.number
    )


def _described(steps: Iterable[FrameStep]) -> list[str]:
    return [str(operation_of(step, 0)) for step in steps]
