"""Works out what became of each day of a run, with the findings to show for it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date

from headwater.execute.attempt import Attempt
from headwater.execute.checkout import Checkout
from headwater.execute.context import RunContext
from headwater.execute.isolation import Hold
from headwater.execute.standing import standing_findings, with_standing
from headwater.lake.drafts import Draft
from headwater.lineage.tags import Tags
from headwater.project.days import as_of
from headwater.project.partitioning import Unpartitioned
from headwater.project.policies import SHOW_PII, has_tag, shows_pii
from headwater.project.tables import PII, Input
from headwater.state import outcomes
from headwater.state.deliveries import describe_records
from headwater.state.findings import Finding
from headwater.state.outcomes import Outcome, Status
from headwater.state.runs import Run


def day_outcomes(
    context: RunContext, pipeline: str, base: Checkout, passed: Attempt | None, holds: Mapping[date, Hold]
) -> tuple[Outcome, ...]:
    """Return the outcome of each day, in order: waiting, held, published or unchanged."""
    intake, definitions = base.intake, context.definitions
    results = list(map(intake.outcome_of_waiting, intake.waiting))
    standing = standing_findings(
        base.release, definitions, pipeline, [*holds, *(passed.days if passed else ())]
    )

    def all_findings(day: date, new: Iterable[Finding], draft: Draft) -> tuple[Finding, ...]:
        shown = [to_show(context, finding) for finding in new]
        return tuple(with_standing(shown, standing.get(day, ()), definitions, draft))

    for day, hold in holds.items():
        findings = all_findings(day, sorted(hold.findings, key=lambda finding: not finding.holds), hold.draft)
        delivered = intake.files(day), intake.contents(day)
        results.append(Outcome(pipeline, day, Status.HELD, findings, *delivered, hold.staged, hold.heads))
    if passed:
        staged = set[date]().union(*passed.draft.staged.values())
        # Work that belongs to none of the days, such as a whole table, is put down to the last.
        changed = [day for day in passed.days if day in staged] or ([passed.days[-1]] if staged else [])
        found: dict[date | None, list[Finding]] = {}
        for finding in passed.blame.findings:
            found.setdefault(as_of(changed or passed.days, finding.day or Unpartitioned.KEY), []).append(
                finding
            )
        for day in passed.days:
            status = Status.PUBLISHED if day in changed else Status.UNCHANGED
            results.append(
                Outcome(pipeline, day, status, all_findings(day, found.get(day, ()), passed.draft))
            )
    return tuple(sorted(results, key=lambda outcome: outcome.day))


def rebuilt_outcomes(context: RunContext, run: Run, base: Checkout, attempt: Attempt) -> tuple[Outcome, ...]:
    """Return the outcome of each published day, of any pipeline, that an attempt on a branch has built again."""
    definitions, draft, results = context.definitions, attempt.draft, list[Outcome]()
    for pipeline in definitions.graph.pipelines:
        members = definitions.graph.members(pipeline)
        staged = set[date]().union(*(draft.staged.get(name, ()) for name in members))
        settled = sorted(
            set(outcomes.settled_days(context.lake.database, pipeline)).intersection(attempt.days)
        )
        if not (staged and settled):
            continue
        # The last day is always among them. It answers for whole tables, and a rollback holds it.
        changed = sorted({*staged.intersection(settled), settled[-1]})
        found: dict[date | None, list[Finding]] = {day: [] for day in changed}
        for finding in attempt.blame.findings:
            if finding.check.table in members:
                found[as_of(changed, finding.day or Unpartitioned.KEY)].append(to_show(context, finding, run))
        standing = standing_findings(base.release, definitions, pipeline, changed)
        for day in changed:
            findings = with_standing(found[day], standing.get(day, ()), definitions, draft)
            results.append(Outcome(pipeline, day, Status.PUBLISHED, tuple(findings)))
    return tuple(results)


def to_show(context: RunContext, finding: Finding, run: Run | None = None) -> Finding:
    """Return a finding as users see it.

    It gains the files and records of its rows, and loses an engine's message that may quote personal values.
    Give the `run` of a branch, whose own lineage then counts too.
    """
    if finding.detail and _may_quote_pii(context, finding.check.table, run):
        withheld = f"The engine's message may quote personal values. To see it, run with {SHOW_PII}=1."
        finding = replace(finding, detail=withheld)
    if not finding.row_ids:
        return finding
    more = " and others" if (finding.rows or 0) > len(finding.row_ids) else ""
    place = describe_records(context.lake.database, finding.row_ids)
    return replace(finding, place=place and place + more)


def _may_quote_pii(context: RunContext, table: str, run: Run | None) -> bool:
    """Return whether building or testing the table reads a personal column."""
    database = context.lake.database.on_branch(run.id if run and run.branch else "")
    definitions, tags = context.definitions, Tags(context.settings, database)
    read = {table, *(source.table for source in definitions.graph[table].inputs)}
    read.update(*(test.tables for test in definitions.tests.get(table, ())))
    read.update([source.table for source in definitions.graph.stored_inputs(map(Input, read))])
    return not shows_pii() and any(has_tag(tags.of_table(name), PII) for name in read)
