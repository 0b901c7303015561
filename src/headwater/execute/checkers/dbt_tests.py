"""The checker of dbt's data tests."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime

from headwater.dbt.outline import DataTest
from headwater.execute.checkers.checker import Checker, FinishedTable, Report
from headwater.execute.checkers.dbt_test_cases import Case, CaseFinder
from headwater.execute.dbt_log import CaseResult, DbtLog
from headwater.execute.engines import Engines
from headwater.execute.lineage_reporter import LineageReporter
from headwater.lake.drafts import Draft
from headwater.plan.availability import has_daily_root
from headwater.plan.definitions import Definitions
from headwater.project.code import digest
from headwater.project.tables import Table, TableKind
from headwater.state.findings import Finding
from headwater.state.partitions import Partition
from headwater.state.runs import BuildCache


class DbtTestChecker(Checker[FinishedTable]):
    """Runs a table's dbt data tests, on the partitions that a draft's changes bear on."""

    when = FinishedTable

    def __init__(
        self,
        definitions: Definitions,
        engines: Engines,
        cache: BuildCache,
        reporter: LineageReporter,
        log: DbtLog,
    ) -> None:
        self._graph, self._tests = definitions.graph, definitions.tests
        self._engines, self._cache, self._reporter, self._log = engines, cache, reporter, log

    def check(self, subject: FinishedTable) -> list[Report]:
        draft, name = subject.draft, subject.table.name
        finder = CaseFinder(self._graph, draft, subject.members)
        cases = {
            case.key: case
            for test in self._tests.get(name, ())
            # A built-in test can still check those days of its own table that were built.
            if subject.incomplete.isdisjoint(read for read in test.tables if read != name or not test.builtin)
            for case in finder.cases(test)
            if case.day or not subject.will_be_repeated
        }
        if pending := {key: case for key, case in cases.items() if not self._cache.get(CaseResult, key)}:
            with self._reporter.checking(draft, name, "test") as step:
                results = self._execute(draft, pending)
                checks = list(dict.fromkeys(case.test.check for case in pending.values()))
                findings = [result.finding for result in results.values() if result.finding]
                step.checked(list(draft.staged.get(name, {}).values()), checks, findings)
            self._cache.put(results)
        reports = []
        for key, case in cases.items():
            result = self._cache.get(CaseResult, key) or CaseResult()
            self._log.add_test(key, result)
            if result.finding:
                reports.append(self._report(subject.table, case.test, result.finding))
        return reports

    def _report(self, table: Table, test: DataTest, finding: Finding) -> Report:
        """Put a failure down to its own partition only if the test saw no other day that could have caused it."""
        others = (self._graph[name] for name in test.tables if name != table.name)
        on_history = test.builtin == "unique" or (test.builtin == "relationships" and len(test.tables) == 1)
        sees_other_days = (on_history and table.kind is TableKind.DAILY) or any(
            has_daily_root(self._graph, other) for other in others
        )
        return Report((finding,), (table.name, finding.day) if finding.day and not sees_other_days else None)

    def _execute(self, draft: Draft, cases: Mapping[str, Case]) -> dict[str, CaseResult]:
        """Run the cases.

        Those of one test on several days are first run together, and then only the failing days alone.
        """
        tester, results = self._engines.tester, dict[str, CaseResult]()
        groups: dict[object, dict[str, Case]] = {}
        for key, case in cases.items():
            # A value that is unique among all the days is unique among any of them.
            apart = () if case.test.builtin == "unique" else case.others.values()
            others = [partition.version for partitions in apart for partition in partitions]
            together = case.day and case.new_days
            groups.setdefault(digest(case.test.id, *others) if together else key, {})[key] = case
        for group in groups.values():
            members, started = list(group.values()), datetime.now(UTC)
            suspects = {case.day for case in members}
            if len(members) > 1:
                days = [day for case in members for day in case.new_days]
                suspects = set(tester.failing_days(members[0].test, _relations(draft, members), days))
            found = {k: self._run(draft, k, c) if c.day in suspects else None for k, c in group.items()}
            results |= self._log.of_test(members[0].test, started, found)
        return results

    def _run(self, draft: Draft, key: str, case: Case) -> Finding | None:
        before = None if case.formerly is None else draft.relations(case.test.tables, case.formerly)
        finding = self._engines.tester.run(case.test, _relations(draft, [case]), case.new_days, before)
        return finding and replace(finding, day=case.day, inputs=key)


def _relations(draft: Draft, cases: Sequence[Case]) -> Mapping[str, str]:
    """Return a query for each table that the cases' test reads, over all the partitions that any of them sees."""
    partitions: dict[str, dict[date, Partition]] = {}
    for case in cases:
        for name, found in (*case.own.items(), *case.others.items()):
            partitions.setdefault(name, {}).update((partition.day, partition) for partition in found)
    return draft.relations(cases[0].test.tables, {n: list(found.values()) for n, found in partitions.items()})
