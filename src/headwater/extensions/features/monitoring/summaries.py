"""Summarises logged rows in DuckDB: counts by bin, metrics, and a bounded sample.

Text stays in the database. The rows have `day`, `label`, `prediction`, and features `f0`, `f1`... as doubles or
text.
"""

from dataclasses import dataclass

import numpy as np

from headwater.checks.learned.statistics import Floats
from headwater.extensions.features.monitoring.fitting import Codes
from headwater.extensions.features.monitoring.shifts import Flags
from headwater.lake.duck import Connection, columns_of

_LEVELS, _CLASSES, _FEWEST_OF_A_LEVEL = 20, 10, 10
_FEWEST_FOR_METRICS = 30
_DECILES = [n / 10 for n in range(1, 10)]


@dataclass(frozen=True)
class Bins:
    """The bins of one column: by `edges` for numbers, or `levels` for text.

    The last two hold other values and nulls.
    """

    column: str
    edges: tuple[float, ...] | None = None
    levels: tuple[int, ...] = ()  # hashed

    @property
    def size(self) -> int:
        return len(self.edges or self.levels) + 2

    @property
    def code(self) -> str:
        tests = [f"{self.column} <= '{edge!r}'::double" for edge in self.edges or ()]
        tests += [f"hash({self.column}) = {level}::ubigint" for level in self.levels]
        cases = "".join(f" when {test} then {at}" for at, test in enumerate(tests))
        return f"case when {self.column} is null then {self.size - 1}{cases} else {self.size - 2} end"

    @property
    def value(self) -> str:
        return self.code if self.edges is None else f"coalesce({self.column}, 'nan')"


@dataclass(frozen=True)
class Coding:
    """The bins of each feature and of the label, as chosen from the reference."""

    features: list[Bins]
    label: Bins


@dataclass(frozen=True)
class PeriodSummary:
    """One period's counts by bin over all rows, and a sample of its rows."""

    counts: list[Floats]  # of each feature: by day, without and with a label, and by bin
    # The rest is the sample. Labelled and unlabelled rows are drawn separately; `weights` corrects that.
    values: Floats
    labels: Floats
    known: Flags
    days: Codes
    weights: Floats

    @property
    def rows(self) -> int:
        return int(self.counts[0].sum())


def coding(connection: Connection, rows: str) -> Coding:
    types = columns_of(connection, f"from {rows}")

    def bins(name: str, most: int) -> Bins:
        if types[name] == "DOUBLE":
            edges = connection.execute(f"select quantile_disc({name}, {_DECILES}) from {rows}").fetchall()[0][
                0
            ]
            return Bins(name, tuple(sorted(set(edges or [0.0]))))
        common = connection.execute(
            f"select hash({name}) from {rows} where {name} is not null group by all "
            f"having count(*) >= {_FEWEST_OF_A_LEVEL} order by count(*) desc, 1 limit {most}"
        )
        return Bins(name, levels=tuple(level for (level,) in common.fetchall()))

    return Coding([bins(name, _LEVELS) for name in types if name.startswith("f")], bins("label", _CLASSES))


def summarise(connection: Connection, rows: str, coded: Coding, most: int) -> PeriodSummary:
    codes = ", ".join(bins.code for bins in coded.features)
    cells = connection.execute(
        f"select feature, dense_rank() over (order by day) - 1 as nth, known::int as known, bin, count(*) as n from ("
        f"select day, label is not null as known, unnest(range({len(coded.features)})) as feature, "
        f"unnest([{codes}]) as bin from {rows}) group by feature, day, known, bin"
    ).fetchnumpy()
    shape = (len(coded.features), int(cells["nth"].max()) + 1, 2, max(bins.size for bins in coded.features))
    counts = np.zeros(shape)
    counts[cells["feature"], cells["nth"], cells["known"], cells["bin"]] = cells["n"]
    values = ", ".join(f"({bins.value})::double as {bins.column}" for bins in (*coded.features, coded.label))
    # Equal rows are numbered, so that each has its own chance and the same ones are drawn every time.
    alike = f"hash(day, label, {', '.join(bins.column for bins in coded.features)})"
    draws = (
        f"(select {values}, label is not null as known, day - date '1970-01-01' as day from ("
        f"from (select *, {alike} as alike from {rows} where label is {which}) "
        f"order by hash(alike::varchar || '.' || row_number() over (partition by alike)) limit {most}))"
        for which in ("null", "not null")
    )
    drawn = {
        name: np.asarray(v) for name, v in connection.execute(" union all ".join(draws)).fetchnumpy().items()
    }
    known = drawn["known"].astype(bool)
    weights = (counts[0].sum(axis=(0, 2)) / np.maximum(np.bincount(known, minlength=2), 1))[known.astype(int)]
    return PeriodSummary(
        [counts[at, :, :, : bins.size] for at, bins in enumerate(coded.features)],
        np.column_stack([drawn[bins.column] for bins in coded.features]),
        drawn["label"],
        known,
        drawn["day"].astype(np.int64),
        weights / weights.mean(),
    )


def metrics(connection: Connection, rows: str) -> dict[str, float]:
    """Return the model's metrics over the rows that have a label and a prediction. The first is the one to chart."""
    types = columns_of(connection, f"from {rows}")
    both = f"(from {rows} where label is not null and prediction is not null)"
    if types["label"] == "DOUBLE":
        wanted = "sqrt(avg((prediction - label) ** 2)) as rmse, avg(abs(prediction - label)) as mae"
        query = f"select count(*), {wanted} from {both}"
    elif types["prediction"] == "DOUBLE":
        ties = (
            "select prediction, count(*) filter (label = 'true') as yes, count(*) - yes as no, "
            f"sum(no) over (order by prediction) - no / 2 as below from {both} group by prediction"
        )
        query = (
            "select sum(yes + no), sum(yes * below) / (sum(yes) * sum(no)) as auc, "
            f"sum(if(prediction >= 0.5, yes, no)) / sum(yes + no) as accuracy from ({ties})"
        )
    else:
        query = f"select count(*), avg((prediction = label)::int) as accuracy from {both}"
    found = connection.sql(query)
    count, *values = found.fetchall()[0]
    named = zip(found.columns[1:], values, strict=True) if (count or 0) >= _FEWEST_FOR_METRICS else ()
    return {name: value for name, value in named if value is not None and np.isfinite(value)}
