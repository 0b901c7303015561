"""A file as people save it gives the rows of a clean one, or an error that names the cause."""

import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.library.ingest.reading import read

COLUMNS = {"id": "bigint", "full_name": "text"}
CLEAN = "id,full_name\n1,Zoë\n2,€5\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\n", 1),
        CLEAN.rstrip(),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", "\n,\n  \n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("Zoë", "Zoë,"),
        "Orders, by id\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        '\ufeff" Full Name ","ID"\nZoë,1\n€5,2\n',
        'id,"full\nname"\n1,Zoë\n2,€5\n',
    ],
)
def test_the_same_rows(shop, content):
    result = read(shop, content, COLUMNS)
    assert (result.rows, result.problems) == ([(1, "Zoë"), (2, "€5")], [])


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ('id,full_name\n1,"a\n2,b\n3,c\n', "never closed in the record that starts on line 2"),
        ('id,full_name\n1,"a\n2,b\n3,"c"\n', "stray or never closed"),
        ('id,full_name\n1,a\n2,"cut', "line 3"),
        ('id,full_name\n1,"Big" Joe\n', "stray or never closed"),
        ("id,,full_name\n1,lost,a\n", "(untitled, number 2)"),
        ("id,full_name\n1,a\nid,full_name\n", "the row repeats the header"),
        ("id,full_name\n1\n", "fewer fields than the header (1, not 2)"),
        ("id,full_name\n1,a,b\n", "more fields than the header (3, not 2)"),
        ("id,fullname\n1,a\n", "has no column full_name. If it was renamed (full_name -> fullname)"),
        ("id,full_name,ID\n1,a,2\n", "two columns for id"),
        ("1,a\n2,b\n", "no header row"),
        (b"id\n\x81\xff", "is not all utf_8 text"),
        ("id,full_name,extra\n1,a,b\n", "a column 'extra' that the contract lacks"),
        pytest.param("id,full_name\n1," + "x" * 17_000_000, "over 16 MiB", id="long field"),
    ],
)
def test_a_clear_complaint(shop, content, complaint):
    assert complaint in read(shop, content, COLUMNS).problems[0]


def test_a_row_of_nulls_is_not_a_blank_row(shop):
    assert read(shop, "id,full_name\nNA,NA\n,\n", COLUMNS, null_values=["NA"]).rows == [(None, None)]


def test_a_declared_encoding(shop):
    assert read(shop, "id,full_name\n1,東京\n".encode("shift_jis"), COLUMNS, encoding="shift_jis").rows == [
        (1, "東京")
    ]


def test_a_column_may_be_absent_before_its_first_day(shop):
    later = {"id": "bigint", "note": {"type": "text", "since": "2024-01-02"}}
    assert read(shop, "id\n1\n", later).rows == [(1, None)]


@settings(max_examples=80)
@given(
    rows=st.lists(
        st.tuples(
            st.integers(-(2**63), 2**63 - 1),
            st.text(min_size=1, max_size=6) | st.text('a,;"\n\r é', min_size=1),
        ),
        max_size=20,
    ),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_table_comes_back_whichever_reader_takes_each_row(
    shop, monkeypatch, rows, separator, quoting, encoding
):
    monkeypatch.setattr("headwater.ingest.formats.delimited._BLOCK_SIZE", 128)
    text = io.StringIO(newline="")
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([list(COLUMNS), *rows])
    result = read(shop, text.getvalue().encode(encoding), COLUMNS)
    assert (result.rows, result.problems) == (rows, [])


def test_csv_spectrum(shop, outside_data):
    files = sorted((outside_data / "csv-spectrum/csvs").iterdir())
    assert len(files) == 11
    for file in files:
        expected = json.loads((outside_data / f"csv-spectrum/json/{file.stem}.json").read_text())
        result = read(shop, file.read_bytes(), dict.fromkeys(expected[0], "text"), null_values=[])
        assert result.rows == [tuple(row.values()) for row in expected], file.name
