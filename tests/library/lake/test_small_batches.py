"""Small batches are written from Arrow and read from memory, and nothing but the time shows it."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from headwater.lake import duck, loaded_inputs, small_batches
from headwater.lake.encodings import encodings_for
from headwater.lake.loaded_inputs import LoadedInputs
from headwater.lake.schemas import Schema
from headwater.lake.small_batches import RecentBatches
from headwater.lake.store import Lake
from headwater.project.tables import TableKind
from headwater.state.partitions import DataFile, Partition
from tests.library.workspace import daily, day, statuses

DAYS = [day(n) for n in range(1, 7)]
FLAT = {
    "boolean": ["true", "false"],
    "tinyint": ["-128", "1"],
    "integer": ["2147483647", "0"],
    "ubigint": ["18446744073709551615", "0"],
    "bigint": ["-9223372036854775808", "7"],
    "hugeint": ["170141183460469231731687303715884105727", "1"],
    "float": ["'nan'", "1.5", "'-inf'"],
    "double": ["'nan'", "'-0.0'", "0", "1e-310"],
    "decimal(4,1)": ["-999.9", "0.1"],
    "decimal(18,3)": ["-1.001", "999999999999999.999"],
    "decimal(38,10)": ["-1.5", "1e27"],
    "date": ["'infinity'", "'0001-01-01'"],
    "timestamp": ["'-infinity'", "'2024-03-10 02:30:00.000001'"],
    "timestamp_ns": ["'2024-01-01 00:00:00.000000001'"],
    "timestamptz": ["'infinity'", "'2024-11-03 01:30:00-04'"],
    "varchar": ["''", "'é' || chr(0)", "repeat('x', 5000)"],
    "blob": [r"'\xFF\x00'", "''"],
    "json": ["'{\"a\": 1}'"],
    "interval": ["'1 month 2 days 3 microseconds'"],
    "enum('b', 'a')": ["'a'", "'b'"],
    "union(n int, t text)": ["1", "'x'"],
}
OTHERS = {
    "uuid": ["'ffffffff-0000-4000-8000-000000000001'"],
    "time": ["'24:00:00'"],
    "integer[2]": ["[1, null]"],
    "struct(a timestamptz, b text[])": ["{a: '2024-01-01 12:00:00+00', b: ['x', null]}"],
    "map(text, double)": ["map {'k': 1.5}"],
}


@pytest.fixture
def lake(shop):
    lake = Lake(replace(shop.project.settings, timezone="America/New_York"))
    with lake.recent.keeping(10**8):
        yield lake


@pytest.fixture
def connection(lake):
    with lake.connect() as connection:
        yield connection


def written(lake, connection, values, *, is_computed=True):
    """Write the values on each day but the third, with the days interleaved. Returns the partitions and schema."""
    rows = " union all ".join(f"select {n} as n, {value} as v" for n, value in enumerate(values))
    days = "select date '2024-01-01' + d::int as _day from range(6) t(d) where d <> 2"
    connection.execute(f"create or replace table made as from ({days}), ({rows}) order by n desc, _day desc")
    types = duck.columns_of(connection, "from made")
    schema = Schema(last_id=10).evolve(types, encodings=encodings_for(connection, "from made", types))
    key = lake.documents.keep(schema)
    files = lake.write(connection, "from made", "a.b", key, DAYS, TableKind.DAILY, is_computed=is_computed)
    return [Partition("a.b", each, key, files.get(each, ())) for each in DAYS], schema


def shown(connection, query):
    rows = connection.execute(f"select columns(*)::varchar from ({query})").fetchall()
    return duck.columns_of(connection, query), rows


def layout(lake, partition):
    columns = f"parquet_schema({lake.listed(partition.files)}) where field_id is not null"
    with lake.connect() as connection:
        physical = connection.execute(f"select name, type, field_id, duckdb_type from {columns}").fetchall()
    return physical, pq.read_schema(pa.BufferReader(lake.storage.read(partition.files[0]))).types


def test_every_type_is_stored_and_read_the_same_both_ways(lake, connection):
    inputs = LoadedInputs(connection, lake.recent)
    for kind, values in (FLAT | OTHERS).items():
        values = [f"({value})::{kind}" for value in (*values, "null")]
        copied, schema = written(lake, connection, values, is_computed=False)
        small, _ = written(lake, connection, values)
        assert [p.rows for p in small] == [p.rows for p in copied], kind
        assert layout(lake, small[0]) == layout(lake, copied[0]), kind
        assert (lake.recent.rows(small[0].files) is not None) == (kind in FLAT)
        expected, query = shown(connection, lake.select(copied, schema)), lake.select(small, schema)
        assert shown(connection, query) == expected, kind
        first, second = (inputs.swap({"a.b": query})["a.b"] for _ in range(2))
        assert (first != query, second != query) == (kind in FLAT, True), kind
        assert shown(connection, second) == expected, kind


def test_a_filter_finds_nan_in_the_files(lake, connection):
    partitions, schema = written(lake, connection, ["1::double", "'nan'::double"])
    assert len(connection.execute(f"from ({lake.select(partitions, schema)}) where v > 5").fetchall()) == 5


def test_a_copy_has_no_collation_since_files_have_none(lake, connection):
    partitions, schema = written(lake, connection, ["'a' collate nocase"])
    query = LoadedInputs(connection, lake.recent).swap({"a.b": lake.select(partitions, schema)})["a.b"]
    assert connection.execute(f"from ({query}) where v = 'A'").fetchall() == []


def test_some_of_the_days_are_read_under_a_later_schema(lake, connection):
    partitions, schema = written(lake, connection, ["1", "2"])
    later = schema.evolve({"w": "BIGINT", "_day": "DATE", "new": "VARCHAR"}, renames={"v": "w"})
    query = lake.select(partitions[:0:-1], later)
    copy = LoadedInputs(connection, lake.recent).swap({"a.b": query})["a.b"]
    assert copy != query
    assert shown(connection, copy) == shown(connection, query)
    assert connection.execute("show all tables").fetchall()[0][2:3] == ("made",)
    assert connection.execute("select count(*) from duckdb_tables()").fetchall() == [(1,)]


@pytest.mark.parametrize("setting", ["arrow_lossless_conversion", "arrow_large_buffer_size"])
def test_a_sessions_arrow_settings_change_no_file(lake, connection, setting):
    connection.execute(f"set {setting} = true")
    for value in ("true", "'x'"):
        small, copied = (written(lake, connection, [value], is_computed=way)[0] for way in (True, False))
        assert layout(lake, small[0]) == layout(lake, copied[0])


def test_a_batch_that_proves_large_is_written_whole_and_not_kept(lake, connection, monkeypatch):
    monkeypatch.setattr(small_batches, "_MOST_CELLS", 20)
    partitions, _ = written(lake, connection, ["1", "2"])
    assert [p.rows for p in partitions] == [2, 2, 0, 2, 2, 2]
    assert lake.recent.rows(partitions[0].files) is None


def test_the_larger_its_files_the_more_readers_an_input_needs_to_be_loaded(lake, connection, monkeypatch):
    monkeypatch.setattr(loaded_inputs, "_CELLS_PER_OPENING", 2)  # and each file has three values
    query = lake.select(*written(lake, connection, ["1"], is_computed=False))
    inputs = LoadedInputs(connection, lake.recent)
    assert [inputs.swap({"a.b": query})["a.b"] != query for _ in range(4)] == [False, False, True, True]


def test_copies_stay_within_their_share_and_those_in_use_are_not_dropped(lake, connection):
    duck.limit_memory(connection, "32MB")  # of which two copies take the share
    inputs = LoadedInputs(connection, lake.recent)
    queries = {name: lake.select(*written(lake, connection, [f"'{name}'"])) for name in "abc"}
    for names, copied in (("abc", "ab"), ("cb", "cb"), ("ac", "ac")):
        swapped = inputs.swap({name: queries[name] for name in names})
        assert "".join(name for name in names if swapped[name] != queries[name]) == copied
        assert all(shown(connection, swapped[name]) == shown(connection, queries[name]) for name in names)


def test_the_oldest_batches_go_first_and_none_outlasts_the_run():
    recent, rows = RecentBatches(), pa.table({"n": range(10)})

    def kept():
        return [path for path in "abc" if recent.rows([DataFile(path, 10, 0)])]

    with recent.keeping(2 * rows.nbytes):
        for path in "abc":
            recent.add({path: rows})
        assert kept() == ["b", "c"]
        assert recent.rows([DataFile(path, 10, 0) for path in "ab"]) is None
    recent.add({"a": rows})
    assert kept() == []


@pytest.mark.slow
def test_a_run_gives_the_same_lake_both_ways(new_workspace, monkeypatch):
    monkeypatch.setenv("HEADWATER_WORKERS", "1")
    seen = []
    for fewest_files in (2, 1000):
        monkeypatch.setattr(small_batches, "_FEWEST_FILES", fewest_files)
        shop = new_workspace()
        shop.write("headwater.yml", "timezone: Asia/Kolkata")
        shop.source(quarantine_up_to="50%")
        shop.model(
            "marts.flat",
            daily() + "select _day, id, nullif(amount, 7) / 4 as part, _day::timestamptz as at_midnight "
            "from {{ source('raw', 'orders') }} where id > 0",
        )
        shop.model("marts.nested", daily() + "select _day, {'at': [at_midnight]} as s from {{ ref('flat') }}")
        shop.model("marts.hidden", "select * from {{ source('raw', 'orders') }}")
        shop.model("marts.seen", "{{ config(materialized='view') }} select * from {{ ref('flat') }}")
        shop.model(
            "marts.total", "select count(s) n, sum(part) p from {{ ref('seen') }}, {{ ref('nested') }}"
        )
        shop.write(  # dbt runs it, on a connection of its own
            "dbt_project/models/marts/counted.py",
            "def model(dbt, session):\n    return dbt.ref('flat').aggregate('count(*) as n, max(at_midnight) as t')\n",
        )
        shop.dbt_tests("flat", part=["not_null"], id=["unique"])
        days = [[(1, 5)], [(0, 1)], [(2, 7)], [(3, 1), (4, 2), (5, "x")], [(6, 9)]]
        for n, rows in enumerate(days, 1):
            shop.deliver(n, *rows)
        result = shop.run(1, 5)
        assert statuses(result) == "pphpp"
        findings = [(f.message, f.sample_query) for outcome in result.days for f in outcome.findings]
        stored = shop.in_catalog("select body from profiles")
        tables = {name: shop.rows(f"select columns(*)::varchar from {name}") for name in shop.tables()}
        seen.append((findings, tables, sorted(stored)))
        assert "_headwater_inputs" not in str(shop.in_catalog("select body from events"))
    assert seen[0] == seen[1]
