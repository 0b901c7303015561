"""Runs the checks on a batch before it is staged, and quarantines failing rows where the table allows it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from headwater.execute.builders.builder import BuildOutput
from headwater.execute.checkers.checker import Checker, WrittenBatch
from headwater.execute.quarantine import Quarantine
from headwater.state.findings import Check, Finding
from headwater.state.partitions import Partition
from headwater.state.pushes import REJECTED


@dataclass(frozen=True)
class CheckedBatch:
    """A batch without its quarantined rows, the partitions that hold those, and what the checks found."""

    batch: WrittenBatch
    quarantined: dict[date, Partition] = field(default_factory=dict)
    checks: tuple[Check, ...] = ()
    findings: tuple[Finding, ...] = ()


def check_batch(
    checkers: Sequence[Checker[WrittenBatch]],
    batch: WrittenBatch,
    output: BuildOutput,
    quarantine: Quarantine,
) -> CheckedBatch:
    """Check a batch, and move the rows that fail, or that its builder rejected, to quarantine."""
    on_moved_rows = [finding for finding in output.findings if finding.rows]
    others = [finding for finding in output.findings if not finding.rows]
    checks: list[Check] = []
    for checker in checkers:
        for report in checker.check(batch):
            checks += report.checks
            if not (report.split and batch.table.quarantine_up_to):
                others += report.findings
                continue
            days = report.split.days
            on_moved_rows += (finding for finding in report.findings if finding.rows and finding.holds)
            others += (finding for finding in report.findings if finding.day not in days)
            batch = replace(batch, partitions=quarantine.take_out(batch.partitions, report.split))
            # What remains is checked again, since a statistic must not rest on rows that are not published.
            remaining = replace(batch, partitions={day: batch.partitions[day] for day in days})
            others += (finding for again in checker.check(remaining) for finding in again.findings)
    quarantined = quarantine.write(batch.partitions, output.rejected)
    # Pushed lines whose sender was told that they were rejected. No reader was promised them.
    refused = {
        finding.day: finding.rows or 0 for finding in output.findings if finding.check.name == REJECTED
    }
    erased, findings = output.metrics.erased, []
    for finding in on_moved_rows:
        if finding.day is None or finding.day not in quarantined:
            findings.append(finding)
            continue
        moved = quarantined[finding.day].rows - refused.get(finding.day, 0)
        delivered = moved + batch.partitions[finding.day].rows + erased.get(finding.day, 0)
        findings.append(quarantine.weigh(finding, moved / max(delivered, 1)))
    # A delivery did not come empty if its records were all erased or refused, or hold the day themselves.
    emptied = {*erased, *refused, *(finding.day for finding in findings if finding.holds)}
    all_moved = "every row of the delivery is in quarantine, so none is left to publish"
    for finding in others:
        if finding.check.name != "not_empty":
            findings.append(finding)
        elif finding.day not in emptied:
            has_moved = finding.day in quarantined and quarantined[finding.day].rows
            findings.append(replace(finding, message=all_moved) if has_moved else finding)
    return CheckedBatch(batch, quarantined, tuple(checks), tuple(findings))
