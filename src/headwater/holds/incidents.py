"""Groups held days into incidents: days that are held for one cause, and so are shown and decided together."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from headwater.holds.good_days import GoodDays
from headwater.state import outcomes
from headwater.state.database import Database
from headwater.state.findings import LEARNED, REJECTED, Check, Finding
from headwater.state.outcomes import Outcome, Status

# Two failures of one check are different faults if one is more than so many times the other.
_SIZE_RATIO, _ROWS_RATIO = 2, 10
# One change to a column's text shows as any of these learned checks, depending on the day's mix of values.
_TEXT_CHECKS = ("categories", "format", "segment")

Causes = Mapping[Check, Sequence[Finding]]


@dataclass(frozen=True)
class Incident:
    """Days that are held for the same cause, in order. No later day has a cause that the first lacks."""

    days: tuple[Outcome, ...]

    @property
    def first(self) -> Outcome:
        return self.days[0]

    @property
    def dates(self) -> list[date]:
        return [outcome.day for outcome in self.days]

    @property
    def is_learned(self) -> bool:
        """Whether only learned checks hold it, so that its later days pass once the first is published."""
        return all(map(is_learned, self.days))

    def same_change(self, named: Outcome) -> list[Outcome]:
        """Return its days that only learned checks hold, and that have no cause which the named day lacks."""
        like = self.first if has_same_cause(self.first, named) else named
        return [day for day in self.days if is_learned(day) and has_same_cause(day, like)]


def open_incidents(database: Database, pipeline: str) -> list[Incident]:
    """Return a pipeline's incidents, oldest first."""
    return incidents_of(database, outcomes.unsettled(database, pipeline))


def incidents_of(database: Database, unsettled: Iterable[Outcome]) -> list[Incident]:
    """Group one pipeline's held days into incidents, oldest first.

    Each day joins the incident that covers its causes with the fewest others, or else opens a new one.
    """
    held = [outcome for outcome in unsettled if outcome.status is Status.HELD]
    good = GoodDays(database, held)
    opened: list[tuple[Causes, list[Outcome]]] = []
    for outcome in held:
        own, approvable = _causes(outcome), outcome.is_approvable
        fitting = [
            (causes, days)
            for causes, days in opened
            if days[0].is_approvable == approvable
            and _covers(causes, own)
            and not good.has_passed_since(days[-1].day, outcome)
        ]
        if fitting:
            min(fitting, key=lambda pair: len(pair[0]))[1].append(outcome)
        else:
            opened.append((own, [outcome]))
    return [Incident(tuple(days)) for _, days in opened]


def touching(incidents: Iterable[Incident], days: Collection[date]) -> tuple[Incident, ...]:
    """Return the incidents that have any of these days."""
    wanted = set(days)
    return tuple(incident for incident in incidents if not wanted.isdisjoint(incident.dates))


def has_same_cause(later: Outcome, first: Outcome) -> bool:
    """Return whether every cause that holds the later day also holds the first, at about the same size."""
    return _covers(_causes(first), _causes(later))


def is_learned(outcome: Outcome) -> bool:
    """Return whether only learned checks hold the day."""
    return all(finding.check.rule == LEARNED for finding in outcome.errors)


def changed_columns(outcome: Outcome) -> set[tuple[str, str]]:
    """Return the tables and columns in which learned checks found a change. The column is empty for a whole table."""
    learned = (check for check in _causes(outcome) if check.rule == LEARNED)
    return {(check.table, column) for check in learned for column in check.columns or [""]}


def _causes(outcome: Outcome) -> Causes:
    """Return a day's errors by check, leaving out learned checks downstream of a table that failed.

    Those are side effects of the fault, and which of them show varies from day to day.
    """
    errors = outcome.errors
    failed = {finding.check.table for finding in errors if finding.check.name != REJECTED}
    below: set[str] = set()
    for partition in outcome.staged:  # a table is staged after those that it reads
        if any(
            read.table != partition.table and (read.table in failed or read.table in below)
            for read in partition.reads
        ):
            below.add(partition.table)
    causes = defaultdict(list)
    for finding in errors:
        check = finding.check
        if check.name == REJECTED:  # one rejection or rollback is told from another by who made it and why
            causes[replace(check, table="", rule=finding.message)].append(finding)
        elif check.rule != LEARNED or check.table not in below:
            causes[replace(check, name="text") if _is_of_text(finding) else check].append(finding)
    return causes


def _is_of_text(finding: Finding) -> bool:
    """Whether a learned finding is about a column's text. A segment finding with a size is about its numbers."""
    check = finding.check
    is_of_numbers = check.name == "segment" and finding.size is not None
    return check.rule == LEARNED and check.name in _TEXT_CHECKS and not is_of_numbers


def _covers(first: Causes, later: Causes) -> bool:
    # A learned finding on a column that fails a declared check too is one more sign of that fault.
    declared = {(check.table, check.column) for check in later if check.rule != LEARNED and check.column}
    return all(
        any(_is_same_size(finding, known) for known in first.get(check, ()))
        for check, findings in later.items()
        if check.rule != LEARNED or (check.table, next(iter(check.columns), None)) not in declared
        for finding in findings
    )


def _is_same_size(one: Finding, other: Finding) -> bool:
    if _is_of_text(one) and (one.check != other.check or None in (one.size, other.size)):
        return True
    if one.size is not None and other.size is not None:
        # A factor of 0.8 is close to one of 1.3, but is a change the other way.
        return (one.size > 1) == (other.size > 1) and _is_within(one.size, other.size, _SIZE_RATIO)
    if one.rows and other.rows:
        return _is_within(one.rows, other.rows, _ROWS_RATIO)
    if one.observed is not None and other.observed is not None:
        return _is_within(one.observed, other.observed, _SIZE_RATIO)
    return True


def _is_within(one: float, other: float, ratio: float) -> bool:
    return one == other or (other != 0 and 1 / ratio <= one / other <= ratio)
