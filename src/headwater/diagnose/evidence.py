"""Describes a suspect as a cause: what moved, in which rows, and through which delivery or edit."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import unified_diff

import duckdb

from headwater.diagnose.causes import Cause, PathStep, Segment
from headwater.diagnose.changes import MeasureChange
from headwater.diagnose.examples import examples
from headwater.diagnose.extent import last_day
from headwater.diagnose.measures import Form
from headwater.diagnose.ranking import CONVINCING, Suspect
from headwater.diagnose.rows import rows_of
from headwater.diagnose.segments import find_segment, segment_columns
from headwater.diagnose.timelines import MeasureTimelines, Observation
from headwater.diagnose.upstream import Upstream
from headwater.lake.store import Lake
from headwater.project.tables import TableKind
from headwater.state import deliveries

_DAYS_COMPARED = 7
_FILE_READ = "file "  # starts the name under which a model's code has the digest of a file that it reads

# The old and new text of each piece of a table's code that changed, by name.
Edit = dict[str, tuple[str, str]]


def to_cause(
    timelines: MeasureTimelines, upstream: Upstream, suspect: Suspect, *, with_examples: bool
) -> Cause:
    """Return a suspect as a cause, with its evidence, its last day and its path to the symptom."""
    lake, anomaly, signals = timelines.lake, suspect.anomaly, upstream.signals[suspect.node.table]
    observations, change, first = signals.observations, anomaly.change, signals.observations[anomaly.first]
    segment = anomaly.segment
    files = (
        tuple(deliveries.lookup(lake.database, first.partition.deliveries).values())
        if first.partition
        else ()
    )
    if first.held and not first.partition:
        files = first.held.deliveries.get(suspect.node.table, ())
    notes = (
        note
        for observation in observations[anomaly.first : anomaly.last + 1]
        for note in (observation.release.approvals if observation.release else ())
        if note.day == observation.day
    )
    edit = _edit(lake, observations[anomaly.first - 1], first) if suspect.kind == "code" else None
    data_files = _data_files(edit, first) if edit else []
    steps = []
    for node in suspect.path.nodes:
        seen = upstream.signals[node.table].starting(node.column, suspect.since)
        steps.append(PathStep(*node, describe(seen.change) if seen and seen.change else None))
    return Cause(
        suspect.node.table,
        suspect.node.column
        or (anomaly.finding.check.column if anomaly.finding and not first.partition else None),
        suspect.since,
        last_day(timelines, signals, suspect),
        "data" if data_files else suspect.kind,
        round(min(suspect.score, 1), 2),
        suspect.score >= CONVINCING,
        "; ".join(_evidence(suspect, first, segment, data_files)),
        change.measure.label if change else None,
        change.before if change else None,
        change.after if change else None,
        segment,
        tuple(delivery.file for delivery in files),
        None if edit is None or data_files else _diff(edit),
        first.release.number if first.release else None,
        tuple(dict.fromkeys(notes)),
        tuple(steps),
        examples(lake, first, anomaly, segment) if with_examples else "",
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


def _evidence(
    suspect: Suspect, first: Observation, segment: Segment | None, data_files: Sequence[str]
) -> Iterator[str]:
    """Yield the clauses of the sentence that describes a cause."""
    anomaly = suspect.anomaly
    if anomaly.change and (anomaly.change.strength >= 1 or anomaly.segment or not anomaly.finding):
        yield describe(anomaly.change)
    elif finding := anomaly.finding or anomaly.warning:
        yield finding.message
    elif anomaly.strength:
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
        unseen = ", though its profile looks as usual" if first.profile and not anomaly.strength else ""
        files = f"its file{'s' * (len(data_files) > 1)} {', '.join(data_files)}"
        yield f"{files if data_files else 'its code'} changed that day{unseen}"
    elif first.derivation.materialization != "source":
        yield "it first shows here, though its inputs look as usual and its code for this is the same"


def compare_segments(lake: Lake, upstream: Upstream, table: str, change: MeasureChange) -> Segment | None:
    """Return the segment that accounts for most of a change, from the rows of a few days before and after."""
    observations = upstream.signals[table].observations
    daily = observations[-1].derivation.kind is TableKind.DAILY
    if observations[-1].derivation.has_rows_by_day and not daily:
        return None  # a merged table does not keep each day's rows
    after = [m for m in observations[change.first : change.last + 1] if m.profile][
        : _DAYS_COMPARED if daily else 1
    ]
    before = [m for m in observations[: change.first] if m.profile and not m.held]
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


def _edit(lake: Lake, before: Observation, after: Observation) -> Edit:
    keys = (before.derivation.code, after.derivation.code)
    was, now = (lake.documents.get(dict, key) if key else {} for key in keys)
    texts = {name: (was.get(name, ""), now.get(name, "")) for name in (*now, *was)}
    return {name: (old, new) for name, (old, new) in texts.items() if old != new}


def _data_files(edit: Edit, after: Observation) -> list[str]:
    """Return the seeds and data files that changed, or nothing if any code changed with them.

    Their digests count as a table's code, so a new version of one is first seen as an edit.
    """
    is_seed = after.derivation.materialization == "seed"
    if all(name.startswith(_FILE_READ) or (is_seed and name.lower().endswith(".csv")) for name in edit):
        return [name.removeprefix(_FILE_READ) for name in edit]
    return []


def _diff(edit: Edit) -> str:
    return "\n".join(
        line
        for name, (old, new) in edit.items()
        for line in unified_diff(old.splitlines(), new.splitlines(), name, name, n=2, lineterm="")
    )
