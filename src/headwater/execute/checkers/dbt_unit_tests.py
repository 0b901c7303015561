"""Runs the dbt unit tests that have not yet passed with today's code and column types.

A pass is remembered in the database, and is no part of any table's code. So an edit to a unit test
rebuilds nothing, and a run in which nothing was edited starts none.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from headwater.dbt.outline import UnitTest
from headwater.execute.checkers.checker import Checker, FinishedDraft, Report
from headwater.execute.dbt_log import CaseResult, DbtLog
from headwater.execute.engines import Engines
from headwater.lake import duck
from headwater.lake.drafts import Draft
from headwater.project.code import digest
from headwater.state.documents import recall_many, remember
from headwater.state.runs import BuildCache


class DbtUnitTestChecker(Checker[FinishedDraft]):
    """Runs the unit tests of the models that a run answers for or has rebuilt."""

    when = FinishedDraft

    def __init__(
        self, tests: Sequence[UnitTest], engines: Engines, cache: BuildCache, log: DbtLog, timezone: str
    ) -> None:
        self._tests, self._engines, self._cache, self._log, self._zone = tests, engines, cache, log, timezone

    def check(self, subject: FinishedDraft) -> list[Report]:
        draft, tables = subject.draft, {*subject.members, *subject.draft.staged}
        tests = {
            digest(test.id, test.code, self._zone, *(draft.heads[name].schema for name in test.inputs)): test
            for test in self._tests
            if any(name in tables for name in test.answering) and all(map(draft.has, test.inputs))
        }
        passed = recall_many(draft.lake.database, str, tests) if tests else {}
        reports = []
        for key, test in tests.items():
            result = self._cache.get(CaseResult, key)
            if result is None and key in passed:
                continue
            result = result or self._run(draft, key, test)
            self._log.add_test(key, result)
            if result.finding:
                reports.append(Report((result.finding,)))
        return reports

    def _run(self, draft: Draft, key: str, test: UnitTest) -> CaseResult:
        started = datetime.now(UTC)
        finding = self._engines.tester.run_unit_test(test, _empty_inputs(draft, test))
        results = self._log.of_test(test, started, {key: finding})
        self._cache.put(results)
        if finding is None:
            remember(draft.lake.database, {key: test.id})
        return results[key]


def _empty_inputs(draft: Draft, test: UnitTest) -> duck.Relations:
    """Return an empty query for each input, without those of Headwater's columns that the test does not name.

    A test that was written for plain dbt does not expect them to come through `select *`.
    """
    relations = {}
    for name in test.inputs:
        schema = draft.schema(name, ())
        fields = tuple(field for field in schema.fields if field.name not in test.unnamed)
        relations[name] = draft.lake.select([], replace(schema, fields=fields or schema.fields))
    return relations
