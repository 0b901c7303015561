"""The checker of contracts and Great Expectations suites."""

from collections.abc import Mapping, Sequence
from functools import partial

from headwater.checks.suites import Rule
from headwater.execute.checkers.checker import Checker, Report, WrittenBatch
from headwater.execute.engines import Engines
from headwater.project.tables import Table


class SuiteChecker(Checker[WrittenBatch]):
    """Runs the expectations of a table's contract and suite on each batch."""

    when = WrittenBatch

    def __init__(self, rules: Mapping[str, Sequence[Rule]], engines: Engines) -> None:
        self._rules, self._engines = rules, engines

    def applies_to(self, table: Table) -> bool:
        return bool(self._rules.get(table.name))

    def check(self, subject: WrittenBatch) -> list[Report]:
        if not subject.days:
            return []
        table, rows_of = subject.table, partial(subject.query, self._engines.connection)
        result = self._engines.gate.check(table, self._rules[table.name], rows_of, subject.days)
        return [Report(tuple(result.findings), checks=tuple(result.checks), split=result.split)]
