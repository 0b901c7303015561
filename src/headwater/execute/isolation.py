"""Divides a run's days into those that can be published together and those that are held.

The result is the one that running the days one by one, in order, would give. It is reached with
far fewer builds: all days are tried at once, and a set of days is split only when it fails for a
reason that no single day answers for.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date

from headwater.execute.attempt import Attempt
from headwater.lake.drafts import Draft
from headwater.project.intervals import Interval
from headwater.project.tables import TableKind
from headwater.state.findings import Finding
from headwater.state.partitions import Partition, TableHead

# Up to this many held days get a further attempt each, alone, so that all their findings are shown.
_EXAMINED_IN_FULL = 10


@dataclass(frozen=True)
class Hold:
    """A day that is held: why, and the partitions that it would have published."""

    findings: tuple[Finding, ...]
    staged: tuple[Partition, ...]
    heads: tuple[TableHead, ...]
    complete: bool  # whether `findings` is all that a run of this day alone would show
    draft: Draft  # of the attempt that held it


def isolate_failures(
    attempt_days: Callable[[Sequence[date], Sequence[date]], Attempt], days: Sequence[date]
) -> tuple[Attempt | None, dict[date, Hold]]:
    """Return the attempt of the days that passed, if any did, and the holds of the others.

    `attempt_days` makes an attempt at some days that have passed, and some that are pending.
    """
    passed: Attempt | None = None
    holds: dict[date, Hold] = {}
    queue = [list(days)]
    while queue:
        pending = queue.pop(0)
        if not pending:
            continue
        attempt = attempt_days(passed.days if passed else (), pending)
        blamed = [day for day in pending if day in attempt.blame.blamed]
        if not attempt.blame.errors:
            passed = attempt
        elif len(pending) == 1 or _fails_whatever_the_days(attempt, pending):
            holds |= {day: _hold(attempt, day, pending, passed) for day in pending}
        elif blamed:
            holds |= {day: _hold(attempt, day, pending, passed, only_own=True) for day in blamed}
            queue.insert(0, [day for day in pending if day not in attempt.blame.blamed])
        else:
            queue[:0] = _split(pending, attempt.blame.errors)
    partial = [day for day in sorted(holds) if not holds[day].complete]
    for day in partial[:_EXAMINED_IN_FULL]:
        alone = attempt_days([d for d in (passed.days if passed else ()) if d < day], [day])
        if alone.blame.errors:
            holds[day] = _hold(alone, day, [day], passed)
    return passed, holds


def _fails_whatever_the_days(attempt: Attempt, pending: Sequence[date]) -> bool:
    """Return whether the attempt's errors would hold any subset of its days, so that splitting is pointless."""
    if attempt.blame.blamed:
        return False
    brings_rows = any(day in staged for staged in attempt.draft.staged.values() for day in pending)
    return any(error.every_day for error in attempt.blame.errors) or not brings_rows


def _split(days: list[date], errors: Sequence[Finding]) -> list[list[date]]:
    """Split failing days around the first that an error names, as the likeliest cause, or else in halves."""
    at = min((days.index(error.day) for error in errors if error.day in days), default=None)
    before, rest = ([], days) if at is None else ([days[:at], [days[at]]], days[at + 1 :])
    return [*before, rest[: len(rest) // 2], rest[len(rest) // 2 :]]


def _hold(
    attempt: Attempt, day: date, pending: Sequence[date], passed: Attempt | None, *, only_own: bool = False
) -> Hold:
    """Return the hold of one day of a failed attempt. `only_own` keeps just the errors that are blamed on that day."""
    draft = attempt.draft
    if only_own:
        findings = [
            *attempt.blame.blamed[day],
            *(f for f in attempt.blame.findings if f.day == day and not f.holds),
        ]
    else:
        others = {*pending, *(passed.days if passed else ())} - {day}
        findings = [
            f
            for f in attempt.blame.findings
            if f.day not in others or (f.holds and len(pending) == 1) or f.every_day
        ]
    shown = {day, *(finding.day for finding in findings if finding.day)}
    staged = []
    for name, partitions in draft.staged.items():
        if draft.heads[name].kind is TableKind.DAILY:
            staged += [partitions[on] for on in shown if on in partitions]
        else:
            staged += [
                partition for partition in draft.read(name, Interval.through(day)) if not partition.release
            ]
    heads = tuple(draft.heads[name] for name in dict.fromkeys(partition.table for partition in staged))
    complete = not only_own or not all(finding.approvable for finding in findings)
    return Hold(tuple(findings), tuple(staged), heads, complete, draft)
