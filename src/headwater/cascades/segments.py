"""The part of a table, such as one carrier or one airport, that accounts for most of a change."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from headwater.cascades.causes import Segment
from headwater.cascades.changes import Change
from headwater.cascades.timelines import Moment
from headwater.lake import duck
from headwater.records.profiles import ALL_VALUES_UP_TO, NAMED_FROM, Profile

_MOST_COLUMNS = 12


@dataclass
class _Tally:
    rows: int = 0
    counted: int = 0
    total: float = 0


def segment_columns(profile: Profile, besides: str | None) -> list[str]:
    """Columns of a few values each. A profile names no value of a private column, so none is chosen."""
    columns = [
        (column.distinct, name)
        for name, column in profile.columns.items()
        if name != besides
        and 1 < column.distinct <= profile.rows / 2
        and (
            (column.names and column.distinct <= ALL_VALUES_UP_TO)
            or (
                column.top
                and column.distinct <= 12
                and all(key.endswith(".0") for key in column.top)
                and column.kind == "number"
            )
        )
    ]
    return [name for _, name in sorted(columns)[:_MOST_COLUMNS]]


def find_segment(
    connection: duck.Connection, before: str, after: str, change: Change, moment: Moment, days: Sequence[int]
) -> Segment | None:
    """`before` and `after` are queries for the rows, which span so many `days`."""
    measure = change.measure
    names = segment_columns(moment.profile, measure.column) if moment.profile else []
    if not names or measure.sql is None:
        return None
    tallies = [_tally(connection, query, names, measure.sql) for query in (before, after)]
    found = []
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
                share = effect / whole * min(1, 2 * abs(whole) / sum(map(abs, effects.values())))
                found.append(Segment(name, value, min(share, 1), sizes[value].rows / rows))
    best = max(found, key=lambda s: (s.share_of_change - s.share_of_rows, s.column, s.value), default=None)
    return best if best and best.share_of_change >= max(0.7, best.share_of_rows + 0.3) else None


def _tally(
    connection: duck.Connection, query: str, names: Sequence[str], value: str
) -> dict[str, dict[str | None, _Tally]]:
    found: dict[str, dict[str | None, _Tally]] = {name: defaultdict(_Tally) for name in names}
    for name, segment, rows, counted, total, _ in connection.execute(
        by_segment(query, names, value)
    ).fetchall():
        found[name][segment] = _Tally(rows, counted, total or 0)
    return found


def by_segment(query: str, names: Sequence[str], value: str, *also_by: str) -> str:
    """For each value of each named column: its rows, how many of them have a `value`, and their sum and spread."""
    keys = [duck.quote(name) for name in names]
    which = " ".join(
        f"when grouping({key}) = 0 then {duck.literal(n)}" for key, n in zip(keys, names, strict=True)
    )
    day = "".join(f", {name}" for name in also_by)
    return (
        f"select case {which} end, coalesce({', '.join(f'{key}::varchar' for key in keys)}), count(*), "
        f"count(_value), sum(_value)::double, stddev_pop(_value){day} "
        f"from (select *, if(isfinite(({value})::double), {value}, null) as _value from ({query})) "
        f"group by grouping sets ({', '.join(f'({key}{day})' for key in keys)})"
    )
