"""Describes a suspect as a cause: what moved, in which rows, and through which delivery or edit."""

from collections.abc import Iterator
from contextlib import suppress
from difflib import unified_diff

import duckdb

from headwater.diagnose.causes import CascadeStep, Cause, Segment
from headwater.diagnose.changes import MeasureChange
from headwater.diagnose.examples import examples
from headwater.diagnose.extent import last_day
from headwater.diagnose.measures import Form
from headwater.diagnose.ranking import CONVINCING, Suspect
from headwater.diagnose.rows import rows_of
from headwater.diagnose.segments import find_segment, segment_columns
from headwater.diagnose.timelines import MeasureTimelines, Moment
from headwater.diagnose.upstream import Upstream
from headwater.lake.store import Lake
from headwater.project.tables import TableKind
from headwater.state import deliveries

_DAYS_COMPARED = 7


def make_case(
    timelines: MeasureTimelines, upstream: Upstream, suspect: Suspect, *, with_examples: bool
) -> Cause:
    """Return a suspect as a cause, with its evidence, its last day and its path to the symptom."""
    lake, spell, signals = timelines.lake, suspect.spell, upstream.signals[suspect.node.table]
    moments, change, first = signals.moments, spell.change, signals.moments[spell.first]
    segment = spell.segment
    files = tuple(deliveries.lookup(lake.database, first.part.deliveries).values()) if first.part else ()
    if first.held and not first.part:
        files = first.held.deliveries.get(suspect.node.table, ())
    notes = (
        note
        for moment in moments[spell.first : spell.last + 1]
        for note in (moment.release.approvals if moment.release else ())
        if note.day == moment.day
    )
    steps = []
    for node in suspect.path.nodes:
        seen = upstream.signals[node.table].starting(node.column, suspect.since)
        steps.append(CascadeStep(*node, describe(seen.change) if seen and seen.change else None))
    return Cause(
        suspect.node.table,
        suspect.node.column or (spell.finding.check.column if spell.finding and not first.part else None),
        suspect.since,
        last_day(timelines, signals, suspect),
        suspect.kind,
        round(min(suspect.score, 1), 2),
        suspect.score >= CONVINCING,
        "; ".join(_evidence(suspect, first, segment)),
        change.measure.label if change else None,
        change.before if change else None,
        change.after if change else None,
        segment,
        tuple(delivery.file for delivery in files),
        _diff(lake, moments[spell.first - 1], first) if suspect.kind == "code" else None,
        first.release.number if first.release else None,
        tuple(dict.fromkeys(notes)),
        tuple(steps),
        examples(lake, first, spell, segment) if with_examples else "",
    )


def describe(change: MeasureChange) -> str:
    measure, before, after = change.measure, change.before, change.after
    has_ratio = measure.form in ("number", "count") and before and after
    ratio = f" ({after / before:.3g}x)" if has_ratio else ""
    return f"{measure.label} went from {_shown(before, measure.form)} to {_shown(after, measure.form)}{ratio}"


def _shown(value: float, form: Form) -> str:
    if form == "share":
        return f"{value:.0%}" if value == 0 or value >= 0.1 else f"{value:.1%}"
    if form == "seconds":
        return f"{value / 3600:,.1f} hours"
    return f"{value:,.0f}" if form == "count" or abs(value) >= 1000 else f"{value:.4g}"


def _evidence(suspect: Suspect, first: Moment, segment: Segment | None) -> Iterator[str]:
    """Yield the clauses of the sentence that describes a cause."""
    spell = suspect.spell
    if spell.change and (spell.change.strength >= 1 or spell.segment or not spell.finding):
        yield describe(spell.change)
    elif finding := spell.finding or spell.warning:
        yield finding.message
    elif spell.strength:
        yield "its values differ a little from the version before"
    if segment and segment.share_of_change is None:
        where = f"where {segment.column} is {segment.value!r}"
        yield f"{_shown(segment.share_of_rows, 'share')} of rows are {where}"
    elif segment:
        yield (
            f"{segment.share_of_change:.0%} of the change is where {segment.column} is {segment.value!r}, "
            f"which is {_shown(segment.share_of_rows, 'share')} of rows"
        )
    if suspect.kind == "code":
        unseen = ", though its profile looks as usual" if first.profile and not spell.strength else ""
        yield f"its code changed that day{unseen}"
    elif first.made.materialization != "source":
        yield "it first shows here, though its inputs look as usual and its code for this is the same"


def compare_segments(lake: Lake, upstream: Upstream, table: str, change: MeasureChange) -> Segment | None:
    """Return the segment that accounts for most of a change, from the rows of a few days before and after."""
    moments = upstream.signals[table].moments
    daily = moments[-1].made.grain is TableKind.DAILY
    if moments[-1].made.has_rows_by_day and not daily:
        return None  # a merged table does not keep each day's rows
    after = [m for m in moments[change.first : change.last + 1] if m.profile][
        : _DAYS_COMPARED if daily else 1
    ]
    before = [m for m in moments[: change.first] if m.profile and not m.held]
    # The same weekdays, if there are any, since the mix of rows differs by weekday.
    alike = [m for m in before if daily and m.day.weekday() in {a.day.weekday() for a in after}]
    before = (alike or before)[-(_DAYS_COMPARED if daily else 1) :]
    names = segment_columns([*before, *after], upstream.columns_of(table))
    if not (change.measure.sql and (names := [name for name in names if name != change.measure.column])):
        return None
    # A column may have been dropped since, or the files expired.
    with lake.connect() as connection, suppress(duckdb.Error):
        queries = [rows_of(lake, connection, side, upstream.signals) for side in (before, after)]
        return find_segment(connection, queries[0], queries[1], change, names, (len(before), len(after)))
    return None


def _diff(lake: Lake, before: Moment, after: Moment) -> str:
    was, now = (lake.documents.get(dict, m.made.code) if m.made.code else {} for m in (before, after))
    lines = (
        line
        for name in dict.fromkeys((*now, *was))
        for line in unified_diff(
            was.get(name, "").splitlines(), now.get(name, "").splitlines(), name, name, n=2, lineterm=""
        )
    )
    return "\n".join(lines)
