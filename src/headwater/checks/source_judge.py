"""Gives each expectation the stand-ins that it needs before it is judged."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date

import pyarrow as pa

from headwater.checks.expectations import Expectation
from headwater.checks.judge import Judge, RowsOf
from headwater.checks.pandas_habits import has_pandas_type, is_pandas_name
from headwater.checks.stand_ins import DELIVERED_TEXT, StandIn, as_pandas_type, with_stand_ins
from headwater.checks.suites import SuiteSource
from headwater.checks.verdicts import Verdict
from headwater.lake import duck
from headwater.lake.store import Lake


class SourceJudge:
    """A Judge for tables that may be sources. Deliveries are read again only for expectations that need their text."""

    def __init__(self, judge: Judge, connection: duck.Connection, lake: Lake | None) -> None:
        self._judge, self._connection, self._lake = judge, connection, lake

    def verdicts(
        self, expectations: Sequence[Expectation], rows_of: RowsOf, days: Sequence[date]
    ) -> dict[Expectation, dict[date, Verdict]]:
        """Return each expectation's verdict on each day."""
        groups: dict[tuple[StandIn, ...], list[Expectation]] = defaultdict(list)
        for expectation in expectations:
            groups[expectation.stand_ins].append(expectation)
        found = self._judge.verdicts(groups.pop((), []), rows_of, days)
        # A type check that fails on the contract's type may still hold of the delivery, as pandas reads it.
        retyped = {
            e: as_pandas_type(e.columns[0], e.source.contract.columns[e.columns[0]])
            for e, by_day in found.items()
            if e.source and is_pandas_name(e.type_names or ()) and e.columns[0] in e.source.contract.columns
            if not all(verdict.success or verdict.error for verdict in by_day.values())
        }
        if source := next((e.source for e in expectations if e.source), None):
            needed = [*retyped.values(), *(stand_in for group in groups for stand_in in group)]
            self._load_text(source, needed, rows_of(days))
        for stand_ins, group in groups.items():
            found |= self._judge.verdicts(group, _adding(stand_ins, rows_of), days)
        for expectation, stand_in in retyped.items():
            for day in days:
                rows = with_stand_ins(rows_of([day]), [stand_in])
                kinds = self._connection.execute(f"select distinct {duck.quote(stand_in.name)} from ({rows})")
                if has_pandas_type(expectation.type_names or (), [kind for (kind,) in kinds.fetchall()]):
                    found[expectation][day] = Verdict(True)
        return {expectation: found[expectation] for expectation in expectations}

    def failing_rows(self, expectation: Expectation, rows_of: RowsOf, days: Sequence[date]) -> pa.Array:
        """Return the position of each failing row. The rows must be among those last given to `verdicts`."""
        return self._judge.failing_rows(expectation, _adding(expectation.stand_ins, rows_of), days)

    def _load_text(self, source: SuiteSource, stand_ins: Sequence[StandIn], rows: str) -> None:
        names = sorted({stand_in.needs_text_of for stand_in in stand_ins if stand_in.needs_text_of})
        if names and self._lake:
            source.load_text(self._lake, self._connection, rows, names, DELIVERED_TEXT)


def _adding(stand_ins: Sequence[StandIn], rows_of: RowsOf) -> RowsOf:
    return lambda days: with_stand_ins(rows_of(days), stand_ins)
