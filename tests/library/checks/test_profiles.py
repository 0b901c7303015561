"""A profile's figures, and that they are the same however the rows were read or grouped."""

from collections import Counter
from zlib import crc32

import numpy as np
import pytest

from headwater.checks.learned.profiling import profile_days
from headwater.checks.learned.samples import StoredRows
from headwater.lake import duck
from headwater.lake.schemas import Schema
from headwater.lake.store import Lake
from headwater.project.tables import TableKind
from headwater.state import codec
from headwater.state.partitions import Partition
from tests.library.workspace import day

DAYS = [day(1), day(2), day(3), day(4)]
ZONE = "America/New_York"
MOMENT = "make_timestamp((hash(n) % 8e15::bigint)::bigint - 3e15::bigint)"
READ_BY_ARROW = {
    "whole": "(hash(n) >> 1)::bigint",
    "small": "(n % 7 - 3)::tinyint",
    "unsigned": "n::ubigint",
    "zeros": "0",
    "float": "(n / 7)::float",
    "odd": "['nan', 'inf', '-inf', '1e308', '-0.0', '5e-324'][1 + n % 6]::double",
    "decimal": "((hash(n) % 8e14::bigint)::decimal(18, 0) * -0.001)::decimal(38, 3)",
    "money": "(n * 0.37)::decimal(9, 2)",
    "sum": "n::hugeint",
    "date": "date '2024-01-01' + (n * 997 - 90000)::int",
    "clock": MOMENT,
    "seconds": f"{MOMENT}::timestamp_s",
    "nanoseconds": f"{MOMENT}::timestamp_ns",
    "instant": f"{MOMENT}::timestamptz",
    "text": "['', 'n/a', 'Größe', ' 007', 'a@b.c', 'Ã©'][1 + n % 6]",
    "ids": "md5(n::varchar)",
    "enum": "['a', 'b'][1 + n % 2]::enum('a', 'b')",
    "flag": "n % 3 = 0",
    "nothing": "null::varchar",
    "list": "[n]",
    "struct": "{'n': n}",
    "json": "to_json(n)",
    "time": "time '12:00'",
}
LEFT_TO_DUCKDB = [
    "(hash(n) * 0.001)::decimal(38, 3)",
    "md5(n::varchar)::uuid",
    "'infinity'::date",
    "'-infinity'::timestamptz",
    "timestamp '2500-01-01 00:00:00.000001'",
]


def query_of(columns, *, with_nulls=True):
    """The third day has no rows."""
    condition = "n % 11 > 0" if with_nulls else "true"
    values = ", ".join(f"if({condition}, {sql}, null) as {duck.quote(name)}" for name, sql in columns.items())
    return f"select {values}, date '{day(1)}' + [0, 1, 1, 3][1 + n % 4] as _day from range(1000) t(n)"


def both_ways(shop, query, days=DAYS):
    """Profiles through Arrow where it can, those through DuckDB, and whether the first needed DuckDB."""
    lake, asked = Lake(shop.project.settings), []
    with lake.connect(ZONE) as connection:
        schema = Schema().evolve(duck.columns_of(connection, query))
        key = lake.documents.keep(schema)
        files = lake.write(connection, query, "raw.t", key, DAYS, TableKind.DAILY)
        partitions = {each: Partition("raw.t", each, key, files.get(each, ())) for each in days}
        sizes = {each: partition.rows for each, partition in partitions.items()}

        def rows_of(days):
            asked.append(days)
            return lake.select([partitions[each] for each in days], schema)

        def profiles(stored):
            found = profile_days(connection, rows_of, sizes, ZONE, by_segment=True, stored=stored)
            return list(map(codec.dump, found))

        quick = profiles(
            StoredRows(schema.types, lambda days, names: lake.read([*map(partitions.get, days)], names))
        )
        needed_duckdb = bool(asked)
        return quick, profiles(None), needed_duckdb


@pytest.mark.parametrize("with_nulls", [True, False])
def test_files_give_the_profiles_that_duckdb_does(shop, with_nulls):
    quick, slow, needed_duckdb = both_ways(shop, query_of(READ_BY_ARROW, with_nulls=with_nulls))
    assert quick == slow and not needed_duckdb


@pytest.mark.parametrize("sql", LEFT_TO_DUCKDB)
def test_values_that_arrow_might_convert_otherwise_are_left_to_duckdb(shop, sql):
    quick, slow, needed_duckdb = both_ways(shop, query_of({"x": sql}))
    assert quick == slow and needed_duckdb


def test_days_and_columns_have_the_same_profiles_together_as_alone(shop):
    together = both_ways(shop, query_of(READ_BY_ARROW))[0]
    assert together == [both_ways(shop, query_of(READ_BY_ARROW), [each])[0][0] for each in DAYS]


def profile_of(values, kind, tmp_path):
    query = f"select unnest({values}::{kind}[]) as x"
    (found,) = profile_days(duck.connect(tmp_path), lambda _: query, {day(1): len(values)}, "UTC")
    return found.columns["x"]


@pytest.mark.parametrize(
    "values", [[5], [0, 0], [-3, 0, 0, 0, 2, 2, 9], [-2, -1, 0], list(range(-20, 200, 3))]
)
def test_the_figures_of_numbers(values, tmp_path):
    found, nonzero = profile_of(values, "double", tmp_path), [value for value in values if value]

    def percentiles(values, percents):
        return [
            values[int(np.linspace(0, 1, 101)[percent] * (len(values) - 1) + 0.5)] for percent in percents
        ]

    assert np.frombuffer(found.quantiles).tolist() == percentiles(values, range(101))
    assert list(found.levels) == (percentiles(nonzero, (5, 10, 25, 50, 75, 90, 95)) if nonzero else [])
    assert list(found.top.items()) == [(f"{value}.0", n) for value, n in Counter(values).most_common(12)]
    assert (found.distinct, found.total, sum(found.histogram)) == (len({*values}), sum(values), len(values))


def test_the_figures_of_texts(tmp_path):
    found = profile_of(["b1"] * 5 + ["0a", "0a", "Ab", "Ba", "n/a"], "varchar", tmp_path)
    assert list(found.top.values()) == [5, 2, 1, 1, 1] and found.names == {f"{crc32(b'b1'):x}": "b1"}
    assert list(found.patterns.items()) == [("a9", 5), ("9a", 2), ("Aa", 2), ("a/a", 1)]
    assert (found.lengths, found.zero_led, found.traits["placeholder"]) == ({2: 9, 3: 1}, 2, 1)
