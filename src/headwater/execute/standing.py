"""Carries a published day's warnings and approved errors over to a run that does not repeat their checks."""

from collections.abc import Collection, Iterator, Sequence
from datetime import date

from headwater.lake.drafts import Draft, Published
from headwater.plan.definitions import Definitions
from headwater.project.intervals import Interval
from headwater.project.partitioning import Unpartitioned
from headwater.state import outcomes, releases
from headwater.state.findings import LEARNED, Finding
from headwater.state.partitions import Partition


def standing_findings(
    base: Published, definitions: Definitions, pipeline: str, days: Collection[date]
) -> dict[date, list[Finding]]:
    """Return, by day, the warnings and approved errors of what is published.

    A partition's findings come from the run that built it, which may have been for another day, or be older than
    a rollback. The rest, such as a whole table's, come from the day's own last run.
    """
    database = base.lake.database
    latest = outcomes.last_settled(database, pipeline, days)
    if not latest:
        return {}
    daily = {name for name, table in definitions.graph.tables.items() if table.has_rows_by_day}
    numbers = {
        partition.release
        for name in daily & base.heads.keys()
        for partition in base.partitions(name, base.days_in(name, Interval.spanning(latest)))
        if partition.day in latest
    }
    found = {
        day: [f for f in outcome.findings if not (f.day and f.check.table in daily)]
        for day, outcome in latest.items()
    }
    for number, release in sorted(releases.numbered(database, numbers).items()):
        built = (
            outcome for outcome in outcomes.of_run(database, release.run_id) if outcome.day in release.days
        )
        for day, finding in ((outcome.day, finding) for outcome in built for finding in outcome.findings):
            table, on = finding.check.table, finding.day
            if (
                on
                and table in daily
                and (partition := _partition(base, table, on))
                and partition.release == number
            ):
                found.get(on if on in latest else day, []).append(finding)
    return found


def with_standing(
    new: Sequence[Finding], standing: Sequence[Finding], definitions: Definitions, draft: Draft
) -> Iterator[Finding]:
    """Yield a run's findings on a day, and then the standing ones whose checks it did not repeat."""
    yield from new
    repeated = {(finding.check, finding.day) for finding in new}
    for finding in standing:
        if (finding.check, finding.day) not in repeated and _stands(finding, definitions, draft):
            yield finding


def _stands(finding: Finding, definitions: Definitions, draft: Draft) -> bool:
    """Return whether an earlier finding still applies, because the draft has not rebuilt or retested what it was on."""
    check = finding.check
    if check.table not in definitions.graph.tables:
        return False
    staged = draft.staged.get(check.table, {})
    rebuilt = [
        partition
        for day, partition in staged.items()
        if finding.day in (None, day) or day == Unpartitioned.KEY
    ]
    if check.rule == LEARNED:
        # Rows that are rebuilt as they were are not judged again, since their baseline may have moved.
        return definitions.graph[check.table].learned.setting(check.name, check.column) != "off" and all(
            (old := _partition(draft.base, partition.table, partition.day))
            and old.profile == partition.profile
            for partition in rebuilt
        )
    tests = [test for test in definitions.tests.get(check.table, ()) if test.check == check]
    is_retested = finding.day is None and any(name in draft.staged for test in tests for name in test.tables)
    return not rebuilt and not is_retested


def _partition(base: Published, table: str, day: date) -> Partition | None:
    """Return a published partition without noting it in any draft's read set.

    It decides no row and no verdict, so it must not make a commit conflict.
    """
    return next(iter(base.partitions(table, base.days_in(table, Interval.of(day)))), None)
