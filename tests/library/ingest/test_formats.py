"""One table gives the same rows in every format."""

import csv
import gzip
import io
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headwater.ingest.formats.json_records import to_json
from tests.library.ingest.reading import read

FLAT = {
    "n": "bigint",
    "t": "text",
    "x": "double",
    "d": "decimal(12,2)",
    "b": "boolean",
    "on": "date",
    "at": "timestamp",
}
NESTED = {
    "n": "bigint",
    "lines": {
        "type": "list",
        "items": {
            "type": "struct",
            "columns": {"price": "decimal(12,2)", "tags": {"type": "list", "items": "text"}},
        },
    },
}


def as_delimited(names, rows, separator):
    text = io.StringIO(newline="")
    cells = ([to_json(cell) if isinstance(cell, list) else cell for cell in row] for row in rows)
    csv.writer(text, delimiter=separator).writerows([names, *cells])
    return text.getvalue().encode()


def as_parquet(names, rows):
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist([dict(zip(names, row, strict=True)) for row in rows]), file)
    return file.getvalue()


def as_workbook(*sheets, formats={}):  # noqa: B006
    book, file = openpyxl.Workbook(write_only=False), io.BytesIO()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append([cell.replace(tzinfo=None) if isinstance(cell, datetime) else cell for cell in row])
        for cell, number_format in formats.items():
            sheet[cell].number_format = number_format
    book.save(file)
    return file.getvalue()


def as_zip(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content)
    return file.getvalue()


def in_every_format(names, rows):
    records = [dict(zip(names, row, strict=True)) for row in rows]
    plain = {
        "in.csv": as_delimited(names, rows, ","),
        "in.tsv": as_delimited(names, rows, "\t"),
        "in.json": to_json(records).encode(),
        "in.jsonl": "\n".join(map(to_json, records)).encode(),
        "in.parquet": as_parquet(names, rows),
    }
    packed = {f"{name}.gz": gzip.compress(content) for name, content in plain.items()}
    return plain | packed | {"in.zip": as_zip(in_jsonl=plain["in.jsonl"], README_txt="About this export.")}


def nullable(strategy):
    return st.none() | strategy


money = st.decimals(-(10**9), 10**9, places=2)
words = st.text(
    st.characters(exclude_categories=("Cs", "Cc", "Cn")) | st.sampled_from(',"\n;'), min_size=1, max_size=8
)


@pytest.mark.slow
@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(
            st.integers(-(10**15) + 1, 10**15 - 1),
            nullable(words.filter(lambda text: not text.startswith(("=", "#")))),
            nullable(st.floats(-1e9, 1e9).map(lambda x: float(f"{x:.14g}"))),  # what a workbook can hold
            nullable(money),
            nullable(st.booleans()),
            nullable(st.dates(date(1901, 1, 1))),
            nullable(
                st.datetimes(datetime(1901, 1, 1)).map(
                    lambda at: at.replace(microsecond=0, fold=0, tzinfo=UTC)
                )
            ),
        ),
        min_size=1,
        max_size=8,
    )
)
def test_flat_tables_round_trip(shop, rows):
    files = in_every_format(list(FLAT), rows) | {"in.xlsx": as_workbook([list(FLAT), *rows])}
    for name, content in files.items():
        result = read(shop, content, FLAT, name)
        assert (result.rows, result.problems) == (rows, []), name


@pytest.mark.slow
@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(
            st.integers(-(2**63), 2**63 - 1),
            nullable(
                st.lists(
                    nullable(
                        st.fixed_dictionaries(
                            {"price": nullable(money), "tags": nullable(st.lists(words, max_size=2))}
                        )
                    ),
                    max_size=3,
                )
            ),
        ),
        min_size=1,
        max_size=5,
    )
)
def test_nested_tables_round_trip(shop, rows):
    for name, content in in_every_format(list(NESTED), rows).items():
        result = read(shop, content, NESTED, name)
        assert (result.rows, result.problems) == (rows, []), name


@pytest.mark.parametrize(
    ("name", "content", "columns", "settings", "rows"),
    [
        ("in.json", '{"data": {"items": [{"N": 1}]}, "count": 1}', {"n": "bigint"}, {"records": "data.items"}, [(1,)]),
        ("in.json", '{\n"n": 1\n}\n{\n"n": 2\n}', {"n": "bigint"}, {}, [(1,), (2,)]),
        ("in.json", "[]", {"n": "bigint"}, {}, []),
        ("in.jsonl", '{"x": 1.234}\n{"x": "2,5"}', {"x": "double"}, {}, [(1.234,), (2.5,)]),
        ("in.jsonl", '{"t": 89014103211118510720}\n{"t": 1.50}\n{"t": ""}', {"t": "text"}, {}, [("89014103211118510720",), ("1.50",), ("",)]),
        ("in.jsonl", '{"j": {"a": [1.10]}}\n{}', {"j": "json"}, {}, [('{"a": [1.10]}',), (None,)]),
        ("in.jsonl", '{"at": 1704067200500}', {"at": {"type": "timestamp", "format": "epoch_millis"}}, {}, [(datetime(2024, 1, 1, 0, 0, 0, 500000, UTC),)]),
        ("in.jsonl", '{"n": 1}', {"n": "bigint", "t": {"type": "text", "optional": True}}, {}, [(1, None)]),
        ("in.zip", as_zip(a_csv="n\n1\n", b_csv="N\n2\n"), {"n": "bigint"}, {}, [(1,), (2,)]),
        ("in.xlsx", as_workbook([["About"]], [["Report"], [], ["zip", "d"], [2134, 0.1 + 0.2], [], [94110, 1]], formats={"A4": "00000"}), {"zip": "text", "d": "decimal(5,2)"}, {}, [("02134", Decimal("0.3")), ("94110", 1)]),
        ("in.parquet", as_parquet(["n", "t"], [(1.0, 7)]), {"n": "integer", "t": "text"}, {}, [(1, "7")]),
        ("in.parquet", as_parquet(["n", "t"], [(b"12", b"hi")]), {"n": "bigint", "t": "text"}, {}, [(12, "hi")]),
        ("in.parquet", as_parquet(["n"], [(-999,), (1,)]), {"n": {"type": "bigint", "null_values": ["-999"]}}, {}, [(None,), (1,)]),
        ("in.zip", as_zip(licensees_csv="n\n1\n", copy_csv="n\n1\n", b_csv="n\n2\n", LICENSE="Free"), {"n": "bigint"}, {}, [(2,), (1,)]),
    ],
    ids=range(14),
)  # fmt: skip
def test_particulars(shop, name, content, columns, settings, rows):
    result = read(shop, content, columns, name, **settings)
    assert (result.rows, result.problems) == (rows, [])


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("in.jsonl", '{"n": 1}\n{"n": 2', "in 1 of 2 rows, the row is not a whole JSON object"),
        ("in.jsonl", '{"n": 1}\n{"n": 1, "n": 2}', "not a whole JSON object"),
        ("in.json", '[{"n": 1},\n{"n": }]', "not valid JSON at line 2"),
        ("in.json", '{"items": [{"n": 1}]}', "Set 'records: items'"),
        ("in.jsonl", '{"n": 2.7}', "more decimal places"),
        ("in.jsonl", '{"n": true}', "not a valid bigint"),
        ("in.jsonl", '{"n": [1]}', "a list or an object"),
        ("in.jsonl", '{"m": 1}', "(n -> m)"),
        ("in.json", "[" * 100_000, "nested too deeply"),
        ("in.parquet", as_parquet(["n"], [(2.7,)]), "more decimal places"),
        ("in.parquet", as_parquet(["n"], [(1,)])[:-9], "not a whole Parquet file"),
        ("in.xlsx", as_workbook([["n"], ["#DIV/0!"]]), "spreadsheet error"),
        ("in.xlsx", as_workbook([["n"], ["=1+1"]]), "never calculated"),
        ("in.xlsx", as_workbook([["n"], [8.90141032111185e17]]), "more digits than a spreadsheet keeps"),
        ("in.xlsx", as_workbook([["n"], [1]], [["n"], [2]]), "several sheets"),
        ("in.xls", b"\xd0\xcf\x11\xe0" + bytes(99), "Save it as plain .xlsx"),
        ("in.csv.gz", gzip.compress(b"n\n1\n" * 999)[:-9], "damaged or unfinished"),
        ("in.csv", "n," + ",".join(f"c{n}" for n in range(10_000)) + "\n", "over 10,000 columns"),
    ],
    ids=range(18),
)
def test_complaints(shop, name, content, complaint):
    assert complaint in read(shop, content, {"n": "bigint"}, name).problems[0]


def test_a_fault_inside_a_nested_value_is_named(shop):
    line = '{"n": 1, "lines": [{"price": 1.239, "tags": [], "new": 1}]}'
    assert read(shop, line, NESTED, "in.jsonl").problems == [
        "in.jsonl has a column 'lines[].new' that the contract lacks. Add it and rerun to load it",
        "in 1 of 1 row, lines has an item that has a price that has more decimal places than decimal(12,2) keeps",
    ]


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: as_zip(a_csv=content)])
def test_a_file_that_unpacks_past_the_limit(shop, monkeypatch, pack):
    monkeypatch.setattr("headwater.ingest.formats.archives.ALWAYS_ALLOWED", 1000)
    assert "which is the limit" in read(shop, pack(b"n\n" + b"1\n" * 10**6), {"n": "bigint"}).problems[0]
