"""A result keeps its values in every form, and its file is whole or absent."""

import csv
import io
import json
import subprocess
import sys
from decimal import Decimal

import pandas as pd
import pyarrow.parquet as pq
import pytest

from headwater.lake.query import LARGE_ROWS
from headwater.project.errors import HeadwaterError

EXACT = "from (values (9007199254740993, 12345678901234567890.10), (null, null)) t(id, amount)"
VALUES = [
    {"id": 9007199254740993, "amount": Decimal("12345678901234567890.10")},
    {"id": None, "amount": None},
]
# Whatever gathered all rows before it gave the first would meet the error.
FAILS_LATE = "select if(range < 20000000, range, error('late')) as n from range(20000001)"
AS_JSON = {
    "1.10::decimal(12,2)": "1.10",
    "-0.5::decimal(2,2)": "-0.50",
    "170141183460469231731687303715884105727": "170141183460469231731687303715884105727",
    "0.1::float": "0.1",
    "1e300": "1e+300",
    "['-nan', 'inf', '-inf', null]::double[]": '["nan", "inf", "-inf", null]',
    "true": "true",
    "null": "null",
    "''": '""',
    "'é\"\\,' || chr(10) || chr(27)": '"é\\"\\\\,\\n\\u001B"',
    "date '2024-01-02'": '"2024-01-02"',
    "timestamp '2024-01-02 03:04:05.678'": '"2024-01-02T03:04:05.678"',
    "timestamptz '2024-01-02 03:04:05+01'": '"2024-01-02T02:04:05+00:00"',
    "'infinity'::timestamptz": '"infinity"',
    "interval 14 months": '"1 year 2 months"',
    "'\\xAB'::blob": '"ab"',
    "'a'::enum('a')": '"a"',
    "'[NaN]'::json": '"[NaN]"',
    "[[1.50], [], null]": "[[1.50], [], null]",
    "[1, 2]::int[2]": "[1, 2]",
    "[{'it''s \"x\"': 'nan'::double}, null]": '[{"it\'s \\"x\\"": "nan"}, null]',
    "[map {1: [2.0]}, map {}, null]": '[{"1": [2.0]}, {}, null]',
    "row(1, 'a', null)": '[1, "a", null]',
}


def test_json_is_valid_and_exact(shop):
    columns = ", ".join(f'{value} as "{n}\'"' for n, value in enumerate(AS_JSON))
    text = shop.cli("sql", f"select {columns}", "--json").stdout
    members = ", ".join(f'"{n}\'": {value}' for n, value in enumerate(AS_JSON.values()))
    assert text == f"[\n{{{members}}}\n]\n"
    assert len(json.loads(text, parse_constant=pytest.fail)) == 1
    assert shop.cli("sql", "select 1 as a, 2 as a", "--json").exit_code == 2


def test_csv_tells_null_from_empty_and_nests_as_json(shop):
    text = shop.cli(
        "sql", "select null as a, '' as b, 1.10 as c, {'k': ['x,y']} as d", "--format", "csv"
    ).stdout
    assert text.startswith('a,b,c,d\n,"",1.10,')
    assert json.loads(next(csv.DictReader(io.StringIO(text)))["d"]) == {"k": ["x,y"]}


@pytest.mark.slow
def test_a_large_result_is_whole_and_follows_order_by(shop, tmp_path):
    count = LARGE_ROWS + 1
    shop.source(columns={"id": "bigint"})
    shop.deliver(1, *map(str, range(count)), header="id")
    shop.run(1)
    query, ids = "select id from raw.orders", list(range(count))
    assert sorted(map(int, shop.cli("sql", query, "--format", "csv").stdout.split()[1:])) == ids
    ordered = json.loads(shop.cli("sql", f"{query} order by id desc", "--json").stdout)
    assert [row["id"] for row in ordered] == ids[::-1]
    shop.project.query(f"{query} order by id desc").write(tmp_path / "ids.parquet")
    assert pq.read_table(tmp_path / "ids.parquet")["id"].to_pylist() == ids[::-1]


def test_parquet_keeps_the_digits_of_a_sum(shop, tmp_path):
    query, file = (
        f"select sum(id) as id, [sum(id)] as ids, max(amount) as amount {EXACT}",
        tmp_path / "it's.parquet",
    )
    done = shop.cli("sql", query, "--out", file, "--json")
    assert json.loads(done.stdout) == {"file": str(file), "rows": 1}
    assert pq.read_table(file).to_pylist() == [{**VALUES[0], "ids": [VALUES[0]["id"]]}]
    assert shop.cli("sql", query, "--format", "parquet").stdout_bytes == file.read_bytes()


def test_a_failed_query_leaves_the_earlier_file(shop, tmp_path):
    file = tmp_path / "out/rows.csv"
    file.parent.mkdir()
    assert shop.cli("sql", "select 1 as n", "--out", file).exit_code == 0
    failing = "select if(range < 900000, range, error('late')) from range(1000000)"
    done = shop.cli("sql", failing, "--out", file)
    assert (done.exit_code, "late" in done.stderr) == (1, True)
    assert {path.name: path.read_text() for path in file.parent.iterdir()} == {"rows.csv": "n\n1\n"}


@pytest.mark.parametrize("out", [".headwater/x.csv", "link/x.csv", "missing/x.csv", "x.xlsx", "folder.csv"])
def test_where_no_file_is_written(shop, out):
    (shop.root / "link").symlink_to(shop.root / ".headwater")
    (shop.root / "folder.csv").mkdir()
    assert shop.cli("sql", "select 1", "--out", shop.root / out).exit_code == 2
    assert not (shop.root / out).is_file()


@pytest.mark.parametrize("form", ["csv", "json"])
def test_a_large_result_streams_and_ends_quietly_with_its_reader(shop, form):
    command = [
        sys.executable,
        "-m",
        "headwater",
        "-C",
        shop.project.settings.root,
        "sql",
        FAILS_LATE,
        "--format",
        form,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert len(process.stdout.read(100_000)) == 100_000
            process.stdout.close()
            assert (process.wait(60), process.stderr.read()) == (0, b"")
        finally:
            process.kill()


def test_frames_lose_no_digit_and_no_null(shop):
    rows = shop.project.query(EXACT)
    assert rows.to_arrow().to_pylist() == rows.to_polars().to_dicts() == VALUES
    frame = rows.to_pandas()
    assert (frame["id"][0], frame["amount"][0]) == tuple(VALUES[0].values())
    assert frame["id"][1] is frame["amount"][1] is pd.NA


def test_batches_come_as_they_are_made(shop):
    with shop.project.query(FAILS_LATE).batches(1000) as batches:
        assert next(batches)["n"].to_pylist() == list(range(1000))
        with pytest.raises(HeadwaterError, match="late"):
            sum(batch.num_rows for batch in batches)


def test_without_polars(shop, monkeypatch):
    monkeypatch.setitem(sys.modules, "polars", None)
    with pytest.raises(HeadwaterError, match="`polars` extra"):
        shop.project.query("select 1").to_polars()
