"""The checker of what tables learn from their history. It chooses each day's baseline and checks."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

from headwater.checks.learned.baseline import (
    BASELINE_DAYS,
    ENOUGH_DAYS,
    ENOUGH_DAYS_FOR_SHAPES,
    CheckContext,
    Rulings,
)
from headwater.execute.checkers.checker import Checker, Report, StagedStep
from headwater.execute.engines import Engines
from headwater.execute.lineage_reporter import LineageReporter
from headwater.lake import duck
from headwater.lake.drafts import Draft
from headwater.plan.tasks import parents_of
from headwater.project.code import digest
from headwater.project.graph import Graph
from headwater.project.learning import CHECKS, Tuning
from headwater.project.partitioning import Unpartitioned
from headwater.project.tables import Stage, Table, TableKind
from headwater.state.approvals import Approval
from headwater.state.findings import Finding, Severity
from headwater.state.partitions import Partition
from headwater.state.profiles import Profile, Profiles
from headwater.state.runs import BuildCache

# The checks whose figures, in a whole table, change as its history grows.
_GROW_WITH_HISTORY = ("volume", "scale", "shift", "default", "drift")
# The checks that only warn on an aggregate. Its figures move with real events, and its inputs show a fault better.
_MOVE_WITH_THE_INPUTS = ("scale", "shift", "default", "swap")


@dataclass(frozen=True)
class LearnedFindings:
    """The learned checks' findings on one partition, as the build cache keeps them."""

    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class BuildHistory:
    """How a job or a model came to build a day, which tells whether a change in its rows can have begun there."""

    inputs: tuple[str, ...]  # the keys of that day's profiles in its daily inputs
    has_old_code: bool  # the same code built the day before
    is_suspect: bool  # its code is new, and its inputs show nothing odd


class LearnedChecker(Checker[StagedStep]):
    """Compares each new partition's profile with those of the days before it.

    Tables are checked after those that they read, so a change is reported only where it first shows.
    """

    when = StagedStep

    def __init__(
        self,
        graph: Graph,
        engines: Engines,
        cache: BuildCache,
        reporter: LineageReporter,
        profiles: Profiles,
        country: str | None,
        *,
        repairing: bool,
    ) -> None:
        self._graph, self._engines, self._cache, self._reporter = graph, engines, cache, reporter
        self._profiles, self._country, self._repairing = profiles, country, repairing
        # The findings on one attempt's draft, by table and day.
        self._draft: Draft | None = None
        self._found: dict[str, dict[date, tuple[Finding, ...]]] = defaultdict(dict)

    def check(self, subject: StagedStep) -> list[Report]:
        """Return a report for each day that is checked, in order. A failing day is left out of later baselines."""
        draft, table, days, waivers = subject.draft, subject.table, subject.days, subject.waivers
        if draft is not self._draft:  # an earlier attempt may have had days that are now held
            self._draft, self._found = draft, defaultdict(dict)
        rulings, failing, country = (
            _rulings(table, waivers.in_force),
            set(subject.failing_days),
            self._country,
        )
        context = CheckContext(table.learned, rulings, country, texts=partial(self._texts, draft, table))
        settings = digest("learned", table.name, rulings, table.learned, country)
        new: dict[str, LearnedFindings] = {}
        reports = []
        for day in days:
            partition = draft.staged[table.name][day]
            if (
                not partition.profile
                or self._lacks_a_source(draft, table, day)
                or self._is_as_published(draft, partition)
            ):
                continue
            baseline = self._baseline(draft, table, day, failing)
            above = self._found_above(table, day)
            build = self._build_history(draft, table, partition, baseline, above)
            key = digest(settings, partition.profile, partition.code, build, *(p.profile for p in baseline))
            cached = self._cache.get(LearnedFindings, key)
            if cached is None and len(baseline) < ENOUGH_DAYS_FOR_SHAPES:
                cached = LearnedFindings(self._without_history(table, partition))
            elif cached is None:
                cached = new[key] = LearnedFindings(
                    self._findings(table, partition, baseline, context, build)
                )
            findings = (
                _unreported(cached.findings, above) if build and build.has_old_code else cached.findings
            )
            self._found[table.name][day] = findings
            reports.append(Report(findings, (table.name, day), tuple(p.day for p in baseline)))
            if any(waivers.apply(finding)[0].holds for finding in findings):
                failing.add(day)
        if new:
            from headwater.checks.learned.checks import checks_of

            with self._reporter.checking(draft, table.name, "learned") as step:
                reported = [finding for report in reports for finding in report.findings]
                step.checked(draft.partitions(table.name, days), checks_of(table.name), reported)
            self._cache.put(new)
        return reports

    def _found_above(self, table: Table, day: date) -> list[Finding]:
        """Return what this attempt has found on that day in the tables that a table is built from."""
        by_day = (self._found[name] for name in self._graph.ancestors[table.name])
        return [
            f
            for found in by_day
            for on in (found if day == Unpartitioned.KEY else [day])
            for f in found.get(on, ())
        ]

    def _build_history(
        self,
        draft: Draft,
        table: Table,
        partition: Partition,
        baseline: Sequence[Partition],
        above: list[Finding],
    ) -> BuildHistory | None:
        """Return how a partition was built, or None if it is a source's or has no baseline."""
        if table.stage is Stage.INGEST or not baseline:
            return None
        daily = (
            name for name in parents_of(table) if name != table.name and self._graph[name].has_rows_by_day
        )
        inputs = (draft.partition(name, partition.day) for name in daily if table.has_rows_by_day)
        has_old_code = partition.code == baseline[-1].code
        # A repair is meant to move a table away from its last versions, which are its baseline.
        is_suspect = table.has_rows_by_day and not (has_old_code or above or self._repairing)
        return BuildHistory(tuple(p.profile for p in inputs if p and p.profile), has_old_code, is_suspect)

    def _findings(
        self,
        table: Table,
        partition: Partition,
        baseline: Sequence[Partition],
        context: CheckContext,
        build: BuildHistory | None,
    ) -> tuple[Finding, ...]:
        """Run the checks that suit the kind of table, and soften those that its inputs already answer for."""
        from headwater.checks.learned.checks import judge_day

        *earlier, today = self._profiles.get([p.profile for p in (*baseline, partition)])
        names, passed_through, warn_only = set(CHECKS), set[str](), set[str]()
        read = [
            c
            for profile in self._profiles.get(build.inputs if build else ())
            for c in profile.columns.values()
        ]
        if not table.has_rows_by_day:
            names -= {"repeat", *(_GROW_WITH_HISTORY if _has_grown(table, today, earlier[-1]) else ())}
            # What feeds such a table has passed these checks already, so only new code can have broken it.
            warn_only = names if build and (build.has_old_code or self._repairing) else warn_only
        elif build and build.is_suspect:
            context = replace(
                context, has_new_code=True, values_read={key for column in read for key in column.top}
            )
        elif build and build.has_old_code and table.learned == Tuning():
            # Columns and repeated rows that it only passes on are checked in the table that they come from.
            passed_through = {name for name, column in today.columns.items() if column in read}
            today = replace(today, duplicates=0, sketch=b"")
            warn_only = set(_MOVE_WITH_THE_INPUTS if 2 * today.rows < today.rows_read else ())
        found = judge_day(table.name, today, earlier, context, names, passed_through)
        return tuple(
            replace(f, check=replace(f.check, severity=Severity.WARNING)) if f.check.name in warn_only else f
            for f in found
        )

    def _texts(self, draft: Draft, table: Table, column: str, day: date) -> list[str]:
        """Return the texts that a stored column had on a day, unless they are personal."""
        lake, name = draft.lake, duck.quote(column)
        partitions = draft.partitions(table.name, [day]) if day in draft.days(table.name) else []
        schemas = [lake.schema(partition.schema) for partition in partitions]
        if not partitions or column not in schemas[0].types or column in partitions[0].private:
            return []
        query = f"select distinct {name}::varchar from ({lake.select(partitions, schemas[0])}) where {name} is not null"
        return [text for (text,) in self._engines.connection.execute(query).fetchall()]

    def _without_history(self, table: Table, partition: Partition) -> tuple[Finding, ...]:
        """Check a day that has too short a baseline.

        Only a source's numeric codes can show a fault without one.
        """
        from headwater.checks.learned.checks import judge_day

        if table.stage is not Stage.INGEST:
            return ()
        (today,) = self._profiles.get([partition.profile])
        return tuple(judge_day(table.name, today, [], CheckContext(table.learned), ["format"]))

    def _baseline(self, draft: Draft, table: Table, day: date, failing: Collection[date]) -> list[Partition]:
        """Return the profiled partitions that a day is compared with, oldest first."""
        if table.kind is TableKind.WHOLE:
            partitions = [
                replace(partition, profile=key)
                for partition in published_whole(draft, table)
                for key in self._profiles.existing([*partition.earlier_profiles, partition.profile])
            ]
        else:
            partitions = _standing_before(draft, table.name, day, failing, BASELINE_DAYS)
            if not all(partition.profile for partition in partitions):  # look further back for those it lacks
                partitions = _standing_before(draft, table.name, day, failing, 2 * BASELINE_DAYS)
        return [partition for partition in partitions if partition.profile][-BASELINE_DAYS:]

    def _lacks_a_source(self, draft: Draft, table: Table, day: date) -> bool:
        """Return whether one of the table's optional sources had no delivery, so the day is bound to look different."""
        return any(
            (partition := draft.partition(root.name, day)) and partition.absent
            for root in self._graph.roots(table.name)
        )

    def _is_as_published(self, draft: Draft, partition: Partition) -> bool:
        """Return whether a partition has its published rows.

        Those have passed once, and are not checked again against a baseline that has moved since.
        """
        published = Draft(draft.base).partition(partition.table, partition.day)
        if published is None or published.profile == partition.profile:
            return published is not None
        profiles = self._profiles.get(self._profiles.existing([published.profile, partition.profile]))
        return len(profiles) == 2 and profiles[0].has_the_rows_of(profiles[1])


def _standing_before(
    draft: Draft, table: str, day: date, failing: Collection[date], limit: int
) -> list[Partition]:
    """Return at least the last `limit` partitions before a day, or all there are, as they would be published."""
    before = draft.days_before(table, day, limit + len(failing))
    # A failing rerun leaves the day's published version standing.
    published = draft.base.days(table) if failing and table not in draft.full_refresh else []
    standing = draft.base.partitions(table, [d for d in failing if d in before and d in published])
    passed = draft.partitions(table, [d for d in before if d not in failing])
    return sorted(passed + standing, key=lambda partition: partition.day)


def _unreported(findings: tuple[Finding, ...], above: list[Finding]) -> tuple[Finding, ...]:
    """Return the findings on a table with unchanged code, without those that repeat a finding upstream."""
    excused = {finding.check.name for finding in above if not finding.holds}
    if excused & {"volume", "segment"}:
        excused |= {"nulls", "default"}  # rows that an input lacks leave gaps in a join
    excused.discard("volume")  # a derived table's is judged against its input's
    said = {(finding.check.name, finding.check.column) for finding in above if finding.check.column}
    return tuple(
        f
        for f in findings
        if not above
        or (f.holds and f.check.name not in excused and (f.check.name, f.check.column) not in said)
    )


def _has_grown(table: Table, today: Profile, last: Profile) -> bool:
    """Return whether a whole table now covers over a tenth more days than its last version did."""
    return table.stage is not Stage.INGEST and today.days_read > 1.1 * last.days_read


def _rulings(table: Table, approvals: Collection[Approval]) -> Rulings:
    """Return the days and columns of a table that were approved, once or as the new normal."""
    by_kind: dict[bool, dict[date, set[str | None]]] = {False: defaultdict(set), True: defaultdict(set)}
    for approval in approvals:
        check = approval.finding.check
        if check.table == table.name:
            columns = (check.column or "").split(", ")
            by_kind[approval.new_normal][approval.finding.day or approval.day].update(
                column or None for column in columns
            )
    return Rulings(*({day: sorted(c, key=str) for day, c in by_kind[kind].items()} for kind in (False, True)))


def short_histories(graph: Graph, reports: Iterable[Report]) -> dict[str, int]:
    """Return the daily tables that have too few days for the learned checks, and how many each has."""
    found: dict[str, int] = {}
    for report in reports:
        if report.partition and report.baseline is not None:
            name = report.partition[0]
            found.pop(name, None)
            if len(report.baseline) < ENOUGH_DAYS and graph[name].has_rows_by_day:
                found[name] = len(report.baseline) + 1
    return found


def published_whole(draft: Draft, table: Table) -> list[Partition]:
    """Return a whole table's published version, which carries the profiles of those before it."""
    is_known = table.kind is TableKind.WHOLE and table.name not in draft.full_refresh
    return Draft(draft.base).read(table.name) if is_known else []
