"""Chooses the held days that are run again after an approval."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date

from headwater.holds.incidents import changed_columns, has_same_cause, is_learned, open_incidents, touching
from headwater.plan.definitions import Definitions
from headwater.project.tables import TableKind
from headwater.state import approvals
from headwater.state.database import Database
from headwater.state.findings import REJECTED, Check
from headwater.state.outcomes import Outcome

_TESTS_OF_ONE_DAY = ("not_null", "accepted_values")


@dataclass(frozen=True)
class Rerun:
    """The days to run after an approval. Only those with an approval on record have anything waived."""

    decided: tuple[date, ...]  # the approved days, and later days that were held for the same change
    hopeful: tuple[date, ...] = ()  # later ones that may be held only because those are not published
    undecided: tuple[date, ...] = ()  # the other days of their incidents

    @property
    def days(self) -> tuple[date, ...]:
        return tuple(sorted((*self.decided, *self.hopeful)))


def days_to_release(
    database: Database, definitions: Definitions, pipeline: str, named: Sequence[date]
) -> Rerun:
    """Return what to run for the approvals that are on record for the named days and their incidents."""
    everything = open_incidents(database, pipeline)
    held = [outcome for incident in everything for outcome in incident.days]
    incidents, wanted = touching(everything, named), set(named)
    if not incidents:
        return Rerun(tuple(named))  # another try has published them
    by_day = {outcome.day: outcome for incident in incidents for outcome in incident.days}
    records = [
        record
        for record in approvals.standing(database).values()
        if record.pipeline == pipeline and not record.rejects and record.day in by_day
        if record.contents.items() <= by_day[record.day].contents.items()
    ]
    # Of the days that were not named, only those that the same decision covered.
    latest = max((record.at for record in records if record.day in wanted), default=None)
    records = [record for record in records if record.day in wanted or record.at == latest]
    approved = [by_day[day] for day in sorted({record.day for record in records})]
    # A day that cannot be approved is run too, so that the report says why it stays held.
    decided = {o.day for o in approved} | {d for d in wanted & by_day.keys() if not by_day[d].is_approvable}
    if not approved:
        return Rerun(tuple(sorted(wanted & by_day.keys())))
    is_new_normal = any(record.new_normal for record in records)
    for incident in incidents:
        for first in [outcome for outcome in approved if outcome.day in incident.dates][:1]:
            change = incident.same_change(first)
            if is_new_normal:  # it also reaches past days that passed
                change += (o for o in held if is_learned(o) and has_same_cause(o, first))
            decided.update(outcome.day for outcome in change if outcome.day > first.day)
    others = [outcome for outcome in held if outcome.day not in decided]
    published = {partition.table for outcome in approved for partition in outcome.staged}
    changed = set[tuple[str, str]]().union(*map(changed_columns, approved))

    def has_changed(table: str, column: str) -> bool:
        return any((name, column) in changed for name in (table, *definitions.graph.ancestors.get(table, ())))

    def may_be_waiting(outcome: Outcome) -> bool:
        # Judged again, against the approved day, it passes only if it is the same change.
        if is_learned(outcome) and all(has_changed(*found) for found in changed_columns(outcome)):
            return True
        return all(_sees_other_days(definitions, finding.check, published) for finding in outcome.errors)

    hopeful = sorted(o.day for o in others if o.day > approved[0].day and may_be_waiting(o))
    rest = (day for incident in touching(incidents, decided) for day in incident.dates if day not in decided)
    return Rerun(tuple(sorted(decided)), tuple(hopeful), tuple(rest))


def _sees_other_days(definitions: Definitions, check: Check, published: Collection[str]) -> bool:
    """Return whether a check reads earlier days, through a window or a test, or a new version of `published`."""
    graph = definitions.graph
    if check.name == REJECTED or check.table not in graph.tables:
        return False
    behind = [graph[name] for name in (check.table, *graph.ancestors[check.table])]
    tests = (test for test in definitions.tests.get(check.table, ()) if test.check == check)
    return (
        any(table.kind is not TableKind.DAILY and table.name in published for table in behind)
        or any(window != 0 for table in behind for window in graph.daily_windows(table.inputs))
        or any(test.builtin not in _TESTS_OF_ONE_DAY for test in tests)
    )
