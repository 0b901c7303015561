"""Decides which rows each dbt test sees, and runs those that a draft's changes bear on."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime

from headwater.dbt.outline import DataTest
from headwater.execute.context import RunContext
from headwater.execute.lineage_reporter import LineageReporter
from headwater.lake.drafts import Draft
from headwater.plan.task_factory import span
from headwater.project.clock import reads_clock
from headwater.project.code import digest
from headwater.project.days import ALL_DAYS
from headwater.project.tables import Input, TableKind
from headwater.state.findings import Finding
from headwater.state.partitions import Partition
from headwater.state.runs import BuildCache


@dataclass(frozen=True)
class Tested:
    finding: Finding | None = None


@dataclass(frozen=True)
class _Case:
    """One verdict: on a day or a version of the test's table or, with no day, on everything."""

    test: DataTest
    day: date | None
    own: Mapping[str, Sequence[Partition]]
    others: Mapping[str, Sequence[Partition]]
    new_days: tuple[date, ...] = ()
    # If set, failures that there would also be with these in place of `others` are not new.
    formerly: Mapping[str, Sequence[Partition]] | None = None

    @property
    def key(self) -> str:
        versions = (p.version for group in (self.own, self.others) for ps in group.values() for p in ps)
        return digest(self.test.id, sorted(self.test.code.items()), self.day, self.new_days, *versions)


class DbtTests:
    def __init__(
        self,
        context: RunContext,
        cache: BuildCache,
        lineage_reporter: LineageReporter,
        draft: Draft,
        members: Collection[str],
    ) -> None:
        """`members` are the tables that the run answers for, whose tests of the clock run even if nothing is staged."""
        self._members = members
        self._context, self._cache, self._lineage_reporter, self._draft = (
            context,
            cache,
            lineage_reporter,
            draft,
        )
        self._graph = context.definitions.graph

    def run(
        self, table: str, tests: Sequence[DataTest], *, across_days: bool
    ) -> list[tuple[DataTest, Finding]]:
        """`across_days` also runs the tests that look at all history."""
        cases = {c.key: c for test in tests for c in self._cases(test) if c.day or across_days}
        if pending := {key: case for key, case in cases.items() if not self._cache.get(Tested, key)}:
            with self._lineage_reporter.gating(self._draft, table, "test") as entry:
                results = self._execute(pending)
                parts = list(self._draft.staged.get(table, {}).values())
                checks = list(dict.fromkeys(case.test.check for case in pending.values()))
                entry.judged(parts, checks, [r.finding for r in results.values() if r.finding])
            self._cache.put(results)
        results_by_case = ((case, self._cache.get(Tested, key)) for key, case in cases.items())
        return [(case.test, result.finding) for case, result in results_by_case if result and result.finding]

    def _cases(self, test: DataTest) -> Iterator[_Case]:
        draft, table = self._draft, self._graph[test.check.table]
        is_timely = table.name in self._members and reads_clock(test.code)
        if not (is_timely or any(name in draft.staged for name in test.tables)) or not all(
            map(draft.has, test.tables)
        ):
            return
        days = [day for day, part in sorted(draft.staged.get(table.name, {}).items()) if not part.absent]
        others = [name for name in test.tables if name != table.name]
        daily = table.kind is TableKind.DAILY
        if is_timely and not daily:
            days = days or draft.days(table.name)[-1:]
        if daily and test.builtin:
            parents = others or ([] if test.builtin in ("not_null", "accepted_values") else [table.name])
            for day in days:
                yield _Case(test, day, self._on_day(table.name, day), self._known_by(parents, day), (day,))
            if test.builtin == "relationships" and self._were_corrected(parents):
                everything, base = self._known_by(test.tables, ALL_DAYS), Draft(draft.base)
                formerly = {name: base.read(name) for name in self._known_by(parents, ALL_DAYS)}
                yield _Case(test, None, {}, everything, formerly=everything | formerly)
        elif not daily and table.kind is not TableKind.WHOLE and days and (test.builtin or not others):
            for day in days:
                yield _Case(test, day, self._on_day(table.name, day), self._known_by(others, day))
        elif days or is_timely or table.name not in draft.staged:
            yield _Case(test, None, {}, self._known_by(test.tables, ALL_DAYS))

    def _were_corrected(self, tables: Sequence[str]) -> bool:
        """Whether published days of these tables are being replaced, which can orphan other days' rows."""
        draft = self._draft
        fed_by = {name for table in tables for name in (table, *self._graph.ancestors[table])}
        return all(table in draft.base.heads for table in tables) and any(
            Draft(draft.base).days_between(name, day, day)
            for name in fed_by
            if self._graph[name].has_rows_by_day
            for day in draft.staged.get(name, ())
        )

    def _on_day(self, table: str, day: date) -> dict[str, list[Partition]]:
        reads = (span(source, day) for source in self._graph.stored_inputs([Input(table, 0)]))
        return {read.table: self._draft.read(read.table, read.first, read.last) for read in reads}

    def _known_by(self, tables: Sequence[str], day: date) -> dict[str, list[Partition]]:
        """All history, less the days of this run that come after `day`."""
        draft, known = self._draft, {}
        for source in self._graph.stored_inputs(Input(name) for name in tables):
            name = source.table
            if self._graph[name].kind is TableKind.DAILY:
                published = set(draft.base.days(name))
                known[name] = [part for part in draft.read(name) if part.day <= day or part.day in published]
            else:
                known[name] = draft.read(name, last=day)
        return known

    def _execute(self, cases: Mapping[str, _Case]) -> dict[str, Tested]:
        tester, results = self._context.engines.tester, {}
        groups: dict[object, dict[str, _Case]] = {}
        for key, case in cases.items():
            # A value that is unique among all the days is unique among any of them.
            apart = () if case.test.builtin == "unique" else case.others.values()
            others = [part.version for parts in apart for part in parts]
            together = case.day and case.new_days
            groups.setdefault(digest(case.test.id, *others) if together else key, {})[key] = case
        for group in groups.values():
            members, started = list(group.values()), datetime.now(UTC)
            suspects = {case.day for case in members}
            if len(members) > 1:
                days = [day for case in members for day in case.new_days]
                suspects = set(tester.failing_days(members[0].test, self._relations(members), days))
            for key, case in group.items():
                results[key] = Tested(self._judge(key, case) if case.day in suspects else None)
            self._context.dbt_log.add_test(members[0].test, started, (results[key].finding for key in group))
        return results

    def _judge(self, key: str, case: _Case) -> Finding | None:
        before = None if case.formerly is None else self._draft.relations(case.test.tables, case.formerly)
        finding = self._context.engines.tester.run(case.test, self._relations([case]), case.new_days, before)
        return finding and replace(finding, day=case.day, inputs=key)

    def _relations(self, cases: Sequence[_Case]) -> Mapping[str, str]:
        parts: dict[str, dict[date, Partition]] = {}
        for case in cases:
            for name, found in (*case.own.items(), *case.others.items()):
                parts.setdefault(name, {}).update((part.day, part) for part in found)
        return self._draft.relations(
            cases[0].test.tables, {n: list(found.values()) for n, found in parts.items()}
        )
