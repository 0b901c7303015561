"""A feature view's distributions, outliers and correlations, as aggregates in DuckDB."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import combinations
from math import isfinite
from typing import Any

from headwater.lake.duck import Connection, finite, quote
from headwater.lake.schemas import is_number, nested, parse_type

MOST_CORRELATED = 16
_BINS, _LEVELS, _OUTLIERS_EACH = 24, 5, 3
_SAMPLE = 200_000  # rows, for quartiles alone
_FENCE = 3  # Tukey's outer fences, in interquartile ranges beyond the quartiles


@dataclass(frozen=True)
class Outlier:
    """One extreme value of a feature."""

    value: float
    where: dict[str, str]  # its entity and time


@dataclass(frozen=True)
class FeatureSpread:
    """The distribution of a numeric feature. `below` and `above` count its outliers."""

    mean: float
    deviation: float
    quartiles: tuple[float, float, float]
    extent: tuple[float, float]  # of the histogram, which leaves out the outliers
    histogram: tuple[int, ...]
    below: int
    above: int
    farthest: list[Outlier]


@dataclass(frozen=True)
class Distribution:
    """One feature's share of nulls, with its spread if it is numeric, or else its commonest values."""

    name: str
    missing: float  # as a share
    spread: FeatureSpread | None = None
    commonest: tuple[tuple[str, float], ...] = ()


@dataclass(frozen=True)
class Statistics:
    """The distributions of a view's features, and the correlations among the numeric ones."""

    rows: int
    features: list[Distribution]
    correlated: list[str]
    correlations: dict[tuple[str, str], float]  # Pearson's, both ways round. An undefined one is left out.


def statistics(
    connection: Connection,
    rows: str,
    features: Mapping[str, str],
    naming: Collection[str],
    masked: Collection[str],
) -> Statistics:
    """Return a view's statistics. `naming` are the columns that identify an outlier. No `masked` value is fetched."""
    numbers = [name for name, kind in features.items() if is_number(kind) and name not in masked]
    values = {name: finite(quote(name)) if name in numbers else quote(name) for name in features}
    total, *present = _one(connection, ["count(*)", *(f"count({value})" for value in values.values())], rows)
    naming = [name for name in naming if name not in masked]
    found = []
    for (name, value), count in zip(values.items(), present, strict=True):
        missing = 1 - count / total if total else 0
        if name in masked or not count or nested(parse_type(features[name])):
            found.append(Distribution(name, missing))
        elif name in numbers:
            found.append(Distribution(name, missing, _spread(connection, rows, value, naming)))
        else:
            common = connection.execute(
                f"select {value}::varchar, count(*) / {total} from {rows} where {value} is not null "
                f"group by 1 order by 2 desc, 1 limit {_LEVELS}"
            )
            found.append(Distribution(name, missing, commonest=tuple(common.fetchall())))
    varied = [one.name for one in found if one.spread and one.spread.deviation][:MOST_CORRELATED]
    pairs = list(combinations(varied, 2))
    measured = _one(connection, [f"corr({values[a]}, {values[b]})" for a, b in pairs], rows) if pairs else ()
    known = {pair: r for pair, r in zip(pairs, measured, strict=True) if r is not None and isfinite(r)}
    return Statistics(total, found, varied, known | {(b, a): r for (a, b), r in known.items()})


def _spread(connection: Connection, rows: str, value: str, naming: list[str]) -> FeatureSpread:
    values = f"(select {value} as v from {rows} where {value} is not null)"
    sampled = f"(from {values} using sample reservoir({_SAMPLE} rows) repeatable (1))"
    (quantiles,) = _one(connection, ["quantile_cont(v, [0.01, 0.25, 0.5, 0.75, 0.99])"], sampled)
    lowest, lower, median, upper, highest = quantiles
    # Where most values are one and the same, the quartiles would make outliers of all the others.
    start, end = (lower, upper) if lower < upper else (lowest, highest)
    low, high = (
        f"'{fence!r}'::double" for fence in (start - _FENCE * (end - start), end + _FENCE * (end - start))
    )
    inside = f"v between {low} and {high}"
    counts = [f"count(*) filter (v < {low})", f"count(*) filter (v > {high})"]
    ends = [f"{end}(v) filter ({inside})" for end in ("min", "max")]
    mean, deviation, below, above, least, most, is_whole = _one(
        connection, ["avg(v)", "stddev_pop(v)", *counts, *ends, "bool_and(v = round(v))"], values
    )
    # Whole numbers get bins of a whole width, or some would hold more of them than others.
    width = -(-(most - least + 1) // _BINS) if is_whole else (most - least) / _BINS or 1
    bins = min(int((most - least) / width) + 1, _BINS)
    place = f"least(floor((v - '{least!r}'::double) / '{width!r}'::double), {bins - 1})::int"
    filled = dict(
        connection.execute(f"select {place}, count(*) from {values} where {inside} group by 1").fetchall()
    )
    farthest = []
    if below or above:
        named = "".join(f", {quote(name)}::varchar" for name in naming)
        query = (
            f"select -abs({value} - '{median!r}'::double), {value}{named} from {rows} "
            f"where {value} not between {low} and {high} order by all limit {_OUTLIERS_EACH}"
        )
        for _, far, *where in connection.execute(query).fetchall():
            farthest.append(Outlier(far, dict(zip(naming, where, strict=True))))
    histogram = tuple(filled.get(at, 0) for at in range(bins))
    return FeatureSpread(
        mean, deviation, (lower, median, upper), (least, most), histogram, below, above, farthest
    )


def _one(connection: Connection, aggregates: list[str], rows: str) -> tuple[Any, ...]:
    return connection.execute(f"select {', '.join(aggregates)} from {rows}").fetchall()[0]
