"""The 14 provenance queries of Chapman, Missier, Simonelli and Torlone (PVLDB 14(4), 2021)."""

from collections.abc import Hashable, Iterable
from operator import index
from typing import Any

import numpy as np

from headwater.project.errors import UsageError, suggest
from headwater.tracking import walks
from headwater.tracking.answers import Answer, Block
from headwater.tracking.changes import changes
from headwater.tracking.frames import TrackedFrame, TrackedSeries
from headwater.tracking.graph import ColumnVersion, FrameStep, OperationKind, Role
from headwater.tracking.history import OperationHistory
from headwater.tracking.inputs import step_of
from headwater.tracking.maps import mask_of
from headwater.tracking.operations import is_changed
from headwater.tracking.removals import removals
from headwater.tracking.walks import CAUSES, DECISIONS, SAME_PLACE, Marks, Reach

Of = str | int | None


def provenance(data: Any) -> "Provenance":
    """Return the provenance of a tracked frame or series as it is now, to be queried."""
    if not isinstance(data, TrackedFrame | TrackedSeries):
        raise UsageError(
            f"provenance() was given a {type(data).__name__} that is not tracked. Start from track(frame), and "
            "call pandas' functions as pd.concat(...), with a tracked frame on the left of .merge and .join."
        )
    return Provenance(step_of(data.to_frame() if isinstance(data, TrackedSeries) else data))


class Provenance:
    """The provenance queries on one frame.

    Each returns an `Answer`. Rows are given by position. They are rows of the frame itself or, with `of`, of the
    input with that name or the operation with that number.
    """

    def __init__(self, last: FrameStep) -> None:
        self._history, self._last = OperationHistory(last), last

    def __repr__(self) -> str:
        return repr(self.operations())

    def _repr_html_(self) -> str:
        return self.operations()._repr_html_()

    def operations(self) -> Answer:
        """Return all operations, and the columns that each affects."""
        doubts = (edge.doubt for node in self._history.nodes for edge in walks.edges_of(node, CAUSES))
        return _answer("Operations", self._history.operations(self._history.steps), doubts)

    def why(self, row: int, column: Hashable, *, of: Of = None) -> Answer:
        """Return the input cells behind a cell."""
        return self._behind(
            f"Input cells behind row {row}, {column}", self._cell(row, column, of), OperationKind.INPUT
        )

    def how(self, row: int, column: Hashable, *, of: Of = None) -> Answer:
        """Return the input cells behind a cell, and each cell on the way with the operation that wrote it."""
        return self._behind(
            f"Cells on the way to row {row}, {column}", self._cell(row, column, of), *OperationKind
        )

    def column_operations(self, column: Hashable, *, of: Of = None) -> Answer:
        """Return the operations that added, changed, renamed or removed a column."""
        start = self._column(column, of)
        reach = self._both_ways(start, SAME_PLACE, whole=True)
        steps = [node.step for node in reach.marks if isinstance(node, ColumnVersion) and is_changed(node)]
        return self._operations(f"Operations on {column}", steps, start, reach, whole=True)

    def record_operations(self, row: int, *, of: Of = None) -> Answer:
        """Return the operations that added, joined or removed a row, or wrote a cell of it."""
        start = self._row(row, of)
        reach, steps = self._both_ways(start, SAME_PLACE), []
        for step in (step for step in self._history.steps if step in reach.marks):
            own = [column for column in step.columns if column.step is step]
            is_written = any((walks.made(node) & reach.marks[step]).any() for node in (step, *own))
            if is_written or step.kind in (OperationKind.JOIN, OperationKind.APPEND):
                steps.append(step)
        return self._operations(f"Operations on row {row}", steps, start, reach)

    def item_operations(self, row: int, column: Hashable, *, of: Of = None) -> Answer:
        """Return the operations that wrote or removed a cell."""
        start = self._cell(row, column, of)
        reach = self._both_ways(start, SAME_PLACE)
        steps = [written.step for written, _ in self._history.begun(reach.marks)]
        return self._operations(f"Operations on row {row}, {column}", steps, start, reach)

    def column_invalidation(self, column: Hashable, *, of: Of = None) -> Answer:
        """Return the operation that removed a column."""
        return self._removals(f"Removals of {column}", self._column(column, of), whole=True)

    def record_invalidation(self, row: int, *, of: Of = None) -> Answer:
        """Return the operation that removed a row. The row is in the first input, unless `of` is given."""
        return self._removals(f"Removals of row {row}", self._row(row, self._or_input(of)))

    def item_invalidation(self, row: int, column: Hashable, *, of: Of = None) -> Answer:
        """Return the operation that removed a cell. The cell is in the first input, unless `of` is given."""
        return self._removals(f"Removals of row {row}, {column}", self._cell(row, column, self._or_input(of)))

    def invalidations(self) -> Answer:
        """Return all removed columns, rows and cells, each named as it was when it first appeared."""
        nodes = self._history.nodes
        columns = [node for node in nodes if isinstance(node, ColumnVersion)]
        first = [column for column in columns if not walks.edges_of(column, SAME_PLACE)]
        parts = [
            self._removals("", walks.every_row(first, whole=True), whole=True),
            self._removals("", {step: walks.made(step) for step in self._history.steps}),
            self._removals("", {column: walks.made(column, SAME_PLACE) for column in columns}),
        ]
        blocks = [block for part in parts for block in part.blocks]
        return _answer("Removed columns, rows and cells", blocks, [parts[1].doubt])

    def item_history(self, row: int, column: Hashable, *, of: Of = None) -> Answer:
        """Return the cells that a cell was made from, and those made from it."""
        return self._family(f"History of row {row}, {column}", self._cell(row, column, of))

    def record_history(self, row: int, *, of: Of = None) -> Answer:
        """Return the cells that a row's cells were made from, and those made from them."""
        ((step, rows),) = self._row(row, of).items()
        assert isinstance(step, FrameStep)
        return self._family(f"History of row {row}", dict.fromkeys(step.columns, rows))

    def feature_spread(self, column: Hashable, *, of: Of = None) -> Answer:
        """Return how each operation changed a column's distribution."""
        versions = self._both_ways(self._column(column, of), SAME_PLACE, whole=True).marks
        return _answer(f"Changes in the spread of {column}", changes(self._history, versions))

    def dataset_spread(self) -> Answer:
        """Return how each operation changed the distribution of every column."""
        return _answer("Changes in spread", changes(self._history, self._history.nodes))

    def _behind(self, title: str, start: Marks, *kinds: OperationKind) -> Answer:
        """Return the cells that `start` was made from, then those that only influenced it, in steps of these kinds."""
        history, reach = self._history, walks.back(start, DECISIONS)
        causes = dict(history.begun(walks.back(start, CAUSES).marks))
        others = {c: rows & ~causes.get(c, np.False_) for c, rows in history.begun(reach.marks)}
        blocks = [
            history.cells(cells, rows, relation)
            for relation, found in (("", causes), ("decided", others))
            for cells, rows in found.items()
            if cells.step.kind in kinds and rows.any()
        ]
        return _answer(title, blocks, reach.doubts)

    def _operations(
        self, title: str, steps: list[FrameStep], start: Marks, reach: Reach, *, whole: bool = False
    ) -> Answer:
        removers = [removal.step for removal in removals(self._last, start, whole=whole)[0]]
        return _answer(title, self._history.operations([*steps, *removers]), reach.doubts)

    def _removals(self, title: str, asked: Marks, *, whole: bool = False) -> Answer:
        found, doubts = removals(self._last, asked, whole=whole)
        blocks = [self._history.removed(step, node, None if whole else rows) for step, node, rows in found]
        return _answer(title, blocks, (f"{doubt}, and may have removed more" for doubt in doubts))

    def _family(self, title: str, start: Marks) -> Answer:
        history = self._history
        own = dict(history.begun(walks.back(start, [Role.KEEP]).marks))
        before, after = walks.back(start, CAUSES), walks.forward(history.nodes, dict(own.items()), CAUSES)
        ancestors = dict(history.begun(before.marks))
        kin = {
            "ancestor": {c: rows & ~own.get(c, np.False_) for c, rows in ancestors.items()},
            "itself": own,
            "descendant": {c: rows & ~ancestors.get(c, np.False_) for c, rows in history.begun(after.marks)},
        }
        blocks = [
            history.cells(*cells, relation) for relation, found in kin.items() for cells in found.items()
        ]
        return _answer(title, blocks, [*before.doubts, *after.doubts])

    def _both_ways(self, start: Marks, roles: frozenset[Role], *, whole: bool = False) -> Reach:
        before = walks.back(start, roles, whole=whole)
        after = walks.forward(self._history.nodes, start, roles, whole=whole)
        return Reach(before.marks | after.marks, before.doubts | after.doubts)

    def _or_input(self, of: Of) -> Of:
        step = self._last
        while step.parents:
            step = step.parents[0]
        return self._history.names[step] if of is None else of

    def _step(self, of: Of) -> FrameStep:
        steps = {name: step for step, name in self._history.names.items()}
        if of is not None and of not in steps:
            inputs = ", ".join(repr(name) for name in steps if isinstance(name, str))
            raise UsageError(
                f"of={of!r} is not behind this frame. Give an operation's number, or one of: {inputs}."
            )
        return self._last if of is None else steps[of]

    def _row(self, row: int, of: Of) -> Marks:
        step = self._step(of)
        if not isinstance(row, int | np.integer) or not -step.size <= row < step.size:
            raise UsageError(
                f"There is no row {row!r} among {step.size:,}. Give a position from 0; df.index.get_loc(label) finds one."
            )
        return {step: mask_of(np.array([index(row)]), step.size)}

    def _cell(self, row: int, column: Hashable, of: Of) -> Marks:
        ((_, rows),) = self._row(row, of).items()
        return dict.fromkeys(_named(column, [self._step(of)]), rows)

    def _column(self, column: Hashable, of: Of) -> Marks:
        """Return marks on a column's latest version, which may be in an earlier step if it was removed."""
        steps = self._history.steps[::-1] if of is None else [self._step(of)]
        return walks.every_row(_named(column, steps), whole=True)


def _named(label: Hashable, steps: list[FrameStep]) -> list[ColumnVersion]:
    for step in steps:
        if found := [column for column in step.columns if column.name == label]:
            return found
    known = {str(column.name) for step in steps for column in step.columns}
    raise UsageError(f"There is no column {label!r} there.{suggest(str(label), known)}")


def _answer(title: str, blocks: Iterable[Block], doubts: Iterable[str] = ()) -> Answer:
    return Answer(title, list(blocks), "; ".join(filter(None, dict.fromkeys(doubts))))
