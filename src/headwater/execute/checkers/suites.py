"""The checker of contracts and Great Expectations suites."""

from collections.abc import Mapping, Sequence
from functools import partial

from headwater.checks.contract_proof import contract_check, passes_contract
from headwater.checks.suites import Rule
from headwater.execute.checkers.checker import Checker, Report, WrittenBatch
from headwater.execute.engines import Engines
from headwater.project.tables import Stage, Table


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
        table, days, connection = subject.table, subject.days, self._engines.connection
        rules, rows_of = self._rules[table.name], partial(subject.query, connection)
        sizes = {day: subject.partitions[day].rows for day in days}
        if table.stage is Stage.INGEST and passes_contract(connection, rules, rows_of(days), sizes):
            return [Report((), checks=tuple(contract_check(table.name, rule) for rule in rules))]
        result = self._engines.gate.check(table, rules, rows_of, days)
        return [Report(tuple(result.findings), checks=tuple(result.checks), split=result.split)]
