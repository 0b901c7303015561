"""Finds the segment of a table, such as one carrier or airport, that accounts for most of a change."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from headwater.diagnose.causes import Segment
from headwater.diagnose.changes import MeasureChange
from headwater.diagnose.timelines import Observation
from headwater.lake import duck
from headwater.state.profiles import NAMED_FROM, ColumnProfile

_MOST_COLUMNS, _MOST_VALUES = 12, 1000


@dataclass
class _SegmentTotals:
    rows: int = 0
    counted: int = 0
    total: float = 0


def segment_columns(observations: Sequence[Observation], used: Collection[str]) -> list[str]:
    """Return the columns that may tell segments apart: texts and whole-number ids, none of them private.

    Those that are `used` downstream come first, and then those with the fewest values.
    """
    private = {
        name.lower()
        for observation in observations
        if observation.partition
        for name in observation.partition.private
    }
    profiles = [
        observation.profile
        for observation in observations
        if observation.profile and observation.profile.rows
    ]
    found = []
    for name in profiles[-1].columns if profiles else ():
        days = [profile.columns[name] for profile in profiles if name in profile.columns]
        distinct = sorted(column.distinct for column in days)[len(days) // 2]
        if name.lower() not in private and 1 < distinct <= _MOST_VALUES and _are_labels(days):
            found.append((name not in used, distinct, days[-1].kind != "text", name))
    return [name for *_, name in sorted(found)[:_MOST_COLUMNS]]


def _are_labels(days: Sequence[ColumnProfile]) -> bool:
    """Return whether a column holds labels: text, or whole numbers whose maximum recurs, as an id's does."""
    if days[-1].kind != "number":
        return days[-1].kind == "text"
    greatest = Counter(column.quantiles[-8:] for column in days if column.quantiles)
    is_whole = all(key.endswith(".0") for column in days for key in column.top)
    return is_whole and max(greatest.values(), default=0) >= max(len(days) / 3, min(len(days), 2))


def find_segment(
    connection: duck.Connection,
    before: str,
    after: str,
    change: MeasureChange,
    names: Sequence[str],
    days: Sequence[int],
) -> Segment | None:
    """Return the segment that accounts for most of a change, or None if no segment does.

    `before` and `after` are queries for the rows, and `days` has the number of days in each. In a tie, the
    column that comes first in `names` wins.
    """
    measure = change.measure
    tallies = [_tally(connection, query, names, str(measure.sql)) for query in (before, after)]
    found: list[tuple[float, Segment]] = []
    for name in names:
        was, now = (tally[name] for tally in tallies)
        if measure.form == "count":
            effects = {v: now[v].rows / days[1] - was[v].rows / days[0] for v in {*was, *now}}
        else:
            usual = sum(t.total for t in was.values()) / max(sum(t.counted for t in was.values()), 1)
            means = {value: t.total / t.counted for value, t in was.items() if t.counted}
            effects = {value: t.total - t.counted * means.get(value, usual) for value, t in now.items()}
        sizes = was if measure.form == "count" else now
        whole, rows = sum(effects.values()), sum(t.rows for t in sizes.values())
        for value, effect in effects.items() if whole and rows else ():
            if value is not None and was[value].rows + now[value].rows >= NAMED_FROM:
                share = effect / whole * min(1, 1.5 * abs(whole) / sum(map(abs, effects.values())))
                segment = Segment(name, value, min(share, 1), sizes[value].rows / rows)
                is_large_enough = segment.share_of_rows >= (measure.depth or 0) / 4
                if is_large_enough and share >= max(0.7, segment.share_of_rows + 0.3):
                    found.append((round(min(share, 1) - segment.share_of_rows, 6), segment))
    return max(found, key=lambda pair: pair[0])[1] if found else None


def _tally(
    connection: duck.Connection, query: str, names: Sequence[str], value: str
) -> dict[str, dict[str | None, _SegmentTotals]]:
    found: dict[str, dict[str | None, _SegmentTotals]] = {name: defaultdict(_SegmentTotals) for name in names}
    finite = f"if(isfinite(({value})::double), ({value})::double, null)"
    sums = ["count(*)", f"count({finite})", f"sum({finite})"]
    for at, segment, rows, counted, total in connection.execute(by_segment(query, names, sums)).fetchall():
        found[names[at]][segment] = _SegmentTotals(int(rows), int(counted), total or 0)
    return found


def by_segment(query: str, names: Sequence[str], sums: Sequence[str], *also_by: str) -> str:
    """Return a query for each value of each named column: the name's position, the value, and the `sums`."""
    keys = [duck.quote(name) for name in names]
    which = " ".join(f"when grouping({key}) = 0 then {at}" for at, key in enumerate(keys))
    day = "".join(f", {name}" for name in also_by)
    return (
        f"select case {which} end, coalesce({', '.join(f'{key}::varchar' for key in keys)}){day}, "
        f"{', '.join(f'({figure})::double' for figure in sums)} from ({query}) "
        f"group by grouping sets ({', '.join(f'({key}{day})' for key in keys)})"
    )
