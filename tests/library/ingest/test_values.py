"""A value is read exactly or refused. It is never rounded, truncated, shifted or nulled."""

from datetime import UTC, date, datetime
from decimal import Decimal
from io import BytesIO

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headwater.ingest.values import Converter, Writing
from headwater.project.columns import Column
from tests.library.ingest.reading import read
from tests.library.workspace import errors

BERLIN = {"type": "timestamp", "timezone": "Europe/Berlin"}
DOLLARS = {"type": "decimal(12,2)", "unit": "$"}
PERCENT = {"type": "double", "unit": "%"}


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def column(shop, kind, texts, **settings):
    return read(shop, "v\n" + "".join(f'"{text}"\n' for text in texts), {"v": kind}, **settings)


@pytest.mark.parametrize(
    ("kind", "texts", "values"),
    [
        ("text", ["007", "NA", " a "], ["007", "NA", " a "]),
        ("bigint", ["007", " 12 ", "+3", "4.0", "1e3", "(5)", "−6", "7-"], [7, 12, 3, 4, 1000, -5, -6, -7]),
        ("bigint", ["9223372036854775807", "-9223372036854775808 "], [2**63 - 1, -(2**63)]),
        ("bigint", ["1,234,567", "1,234", "12,34,567", "1 234", "1'234"], [1234567, 1234, 1234567, 1234, 1234]),
        ("bigint", ["1.234.567", "1.234"], [1234567, 1234]),
        ("double", ["1.234", "2"], [1.234, 2]),
        ("double", ["1.234", " 2"], [1.234, 2]),
        ("double", ["1.234", "2,5"], [1234, 2.5]),
        ("double", ["1,234", "2.5", "1e300", "inf"], [1234, 2.5, 1e300, float("inf")]),
        ("decimal(12,2)", ["1.234,50", "0,1", "3"], [Decimal("1234.5"), Decimal("0.1"), 3]),
        ("decimal(38,2)", ["123456789012345678901234567890123456.7800"], [Decimal("123456789012345678901234567890123456.78")]),
        (DOLLARS, ["$1,200.50", "-$5", "$-6", "($7.00)", "$ (8)", " $ .5 ", "9"], [Decimal("1200.5"), -5, -6, -7, -8, Decimal("0.5"), 9]),
        ({"type": "double", "unit": ["€", "EUR"]}, ["1.200,50\u00a0€", "-3 EUR", "€1.000"], [1200.5, -3, 1000]),
        ({"type": "bigint", "unit": "kg", "null_values": ["n/a"]}, ["5kg", "6 kg", "n/a"], [5, 6, None]),
        (PERCENT, ["5%", "-0.5 %", "(2%)", "0"], [5, -0.5, -2, 0]),
        ("timestamp", ["9999-12-31T23:59:59Z", "0001-01-01T00:00:00Z"], [utc(9999, 12, 31, 23, 59, 59), utc(1, 1, 1)]),
        ("boolean", ["TRUE", "no", "1", "F"], [True, False, True, False]),
        ("date", ["2024/3/4", "20240304", "4 March 2024", "Mar 4, 2024", "04-Mar-2024", "2024-03-04 00:00"], [date(2024, 3, 4)] * 6),
        ("date", ["30/06/2024", "01/07/2024"], [date(2024, 6, 30), date(2024, 7, 1)]),
        ("date", ["6/30/2024", "7/1/2024"], [date(2024, 6, 30), date(2024, 7, 1)]),
        ({"type": "date", "format": "%d/%m/%y"}, ["03/04/26"], [date(2026, 4, 3)]),
        ("timestamp", ["2024-05-01T23:30:00-04:00"], [utc(2024, 5, 2, 3, 30)]),
        ("timestamp", ["2024-05-01 9:15 PM", "2024-05-01 12:00:00.5000000 UTC"], [utc(2024, 5, 1, 21, 15), utc(2024, 5, 1, 12, 0, 0, 500000)]),
        (BERLIN, ["2024-07-01 12:00"], [utc(2024, 7, 1, 10)]),
        (BERLIN, ["2050-07-01 12:00"], [utc(2050, 7, 1, 10)]),
        (BERLIN, ["2024-07-01 12:00", "2024-07-01 12:00Z"], [utc(2024, 7, 1, 10), utc(2024, 7, 1, 12)]),
        ({**BERLIN, "format": "%Y-%m-%dT%H:%MZ"}, ["2024-07-01T12:00Z"], [utc(2024, 7, 1, 12)]),
    ],
)  # fmt: skip
def test_spellings(shop, kind, texts, values):
    result = column(shop, kind, texts)
    assert (result.values, result.problems) == (values, [])


@pytest.mark.parametrize(
    ("kind", "text", "complaint"),
    [
        ("bigint", "2.7", "more decimal places"),
        ("bigint", "0x1F", "not a valid bigint"),
        ("bigint", "1_000", "not a valid bigint"),
        ("bigint", "NA", "not a valid bigint"),
        ("bigint", "9223372036854775808", "too large"),
        ("integer", "2147483648", "too large"),
        ("bigint", "1,234", "set the contract's 'decimal'"),
        ("bigint", "1.000", "set the contract's 'decimal'"),
        ("double", "1,234", "set the contract's 'decimal'"),
        ("double", "9007199254740993", "more digits"),
        ("double", "1e999", "more digits"),
        ("double", "5%", "not a valid double"),
        ("double", "$5", "the column's 'unit'"),
        (DOLLARS, "€5", "a column has one unit"),
        (DOLLARS, "R$5", "a column has one unit"),
        (DOLLARS, "$5M", "not a valid"),
        (DOLLARS, "$5$", "not a valid"),
        (DOLLARS, "-$-5", "not a valid"),
        (DOLLARS, "$1,200", "'decimal'"),
        (PERCENT, "0.05", "has no %"),
        ("date", "0000-01-01", "outside the years"),
        ("timestamp", "0000-12-31T23:00:00Z", "outside the years"),
        ("timestamp", "9999-12-31T23:00:00-05:00", "outside the years"),
        ("timestamp", "0001-01-01T00:00:00+01:00", "outside the years"),
        (BERLIN, "0001-01-01 00:00:00", "outside the years"),
        ({"type": "timestamp", "format": "epoch_seconds"}, "253402300800", "does not match"),
        ("decimal(5,2)", "1.239", "more decimal places"),
        ("decimal(5,2)", "1000", "too large"),
        ("decimal(5,2)", "1e9", "too large"),
        ("decimal(12,2)", "1.4e-45", "more decimal places"),
        ("decimal(12,2)", "340282366920938463463374607431768211457", "too large"),
        ("boolean", "2", "not a valid boolean"),
        ("date", "03/04/2026", "day-first or month-first"),
        ("date", "13/04/26", "set the column's 'format'"),
        ("date", "2024-02-30", "not a valid date"),
        ("date", "2024-03-04 10:00", "time of day"),
        ({"type": "date", "format": "%d/%m/%Y"}, "12/31/2024", "does not match"),
        ("timestamp", "2024-03-04 10:00:00.0000001", "finer than a microsecond"),
        (BERLIN, "2024-10-27 02:30", "skip or repeat"),
        (BERLIN, "2024-03-31 02:30", "skip or repeat"),
    ],
)
def test_refusals(shop, kind, text, complaint):
    result = column(shop, kind, [text])
    assert result.rows == []
    assert complaint in result.problems[0]


def test_the_contract_settles_the_decimal_mark(shop):
    assert column(shop, "double", ["1.234"], decimal=",").values == [1234]
    assert column(shop, "double", ["1,234"], decimal=",").values == [1.234]
    assert column(shop, "double", ["1,234"], decimal=".").values == [1234]


@pytest.mark.parametrize(
    ("content", "kinds", "setting"),
    [
        ("a;b\n48.137;1,5\n", ("double", "double"), "'decimal'"),
        ("a;b\n1.234;2.5\n", ("double", "double"), "'decimal'"),
        ("a;b\n1.234;2\n", ("double", "double"), "'decimal'"),
        ('a,b\n48.137,"1,5"\n', ("double", "double"), "'decimal'"),
        ('a,b\n"1,234",2.5\n', ("bigint", "double"), "'decimal'"),
        ("a,b\n03/04/2026,13/04/2026\n", ("date", "date"), "'dates'"),
        ("a,b\n03/04/2026 10:00,04/13/2026\n", ("timestamp", "date"), "'dates'"),
    ],
)
def test_another_column_never_chooses_a_reading(shop, content, kinds, setting):
    result = read(shop, content, dict(zip("ab", kinds, strict=True)))
    (problem,) = result.problems
    assert result.rows == [] and "a could" in problem and setting in problem


@pytest.mark.parametrize("contract", [{}, {"decimal": ",", "dates": "day_first"}])
def test_a_columns_own_setting_decides(shop, contract):
    columns = {
        "lat": {"type": "double", "decimal": "."},
        "price": "double",
        "sent": {"type": "date", "dates": "month_first"},
        "due": "date",
    }
    result = read(shop, "lat;price;sent;due\n48.137;1,5;03/04/2026;13/04/2026\n", columns, **contract)
    assert result.rows == [(48.137, 1.5, date(2026, 3, 4), date(2026, 4, 13))]


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"type": "text", "unit": "$"}, "'unit' applies to number"),
        ({"type": "date", "decimal": ","}, "'decimal' applies to number"),
        ({"type": "double", "dates": "day_first"}, "'dates' applies to date"),
        ({"type": "date", "dates": "day_first", "format": "%d/%m/%y"}, "remove 'dates'"),
        ({"type": "double", "unit": "000"}, "is not a unit"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(settings, complaint):
    with pytest.raises(ValueError, match=complaint):
        Column(**settings)


def typed_file(shop, values, kind, **settings):
    content = BytesIO()
    pq.write_table(pa.table({"v": values}), content)
    return read(shop, content.getvalue(), {"v": kind}, name="in.parquet", **settings)


@pytest.mark.parametrize(
    ("stored", "given", "kind", "value"),
    [
        (pa.float32(), 19.99, "decimal(10,2)", Decimal("19.99")),
        (pa.float32(), 19.99, "double", 19.99),
        (pa.float32(), 19.99, "text", "19.99"),
        (pa.float32(), 123456792.0, "bigint", 123456792),
        (pa.list_(pa.float32()), [0.1, None], {"type": "list", "items": "double"}, [0.1, None]),
        (pa.large_list(pa.float32()), [0.1], "json", "[0.1]"),
        (pa.map_(pa.string(), pa.float32()), {"a": 0.1}, {"type": "struct", "columns": {"a": "double"}}, {"a": 0.1}),
        (pa.struct({"a": pa.float32()}), {"a": 0.1}, {"type": "struct", "columns": {"a": "double"}}, {"a": 0.1}),
    ],
)  # fmt: skip
def test_a_32_bit_float_is_the_number_that_it_shows(shop, stored, given, kind, value):
    result = typed_file(shop, pa.array([None, given], stored), kind)
    assert (result.values, result.problems) == ([None, value], [])


@pytest.mark.parametrize(
    ("values", "kind", "complaint"),
    [
        (pa.array([[3_000_000]], pa.list_(pa.date32())), {"type": "list", "items": "date"}, "outside the years"),
        (pa.array([3_000_000], pa.date32()), "date", "not a valid date"),
        (pa.array([-62_140_000_000_000_000], pa.timestamp("us", "UTC")), "timestamp", "outside the years"),
        (pa.array([b"\xff"]).view(pa.string()), "text", "not UTF-8"),
        (pa.array([0.05]), PERCENT, "has no %"),
    ],
)  # fmt: skip
def test_a_typed_value_that_cannot_be_read_back_is_refused(shop, values, kind, complaint):
    result = typed_file(shop, values, kind)
    assert result.rows == [] and complaint in result.problems[0]


@pytest.mark.parametrize(("rows", "settings"), [(["x,1"], {}), ([",1"], {"key": ["id"]})])
def test_a_day_of_only_bad_rows_is_held_and_not_called_empty(shop, rows, settings):
    shop.source(quarantine_up_to="100%", **settings)
    shop.deliver(1, *rows)
    (finding,) = errors(shop.run(1))
    assert finding.message == "every row of the delivery is in quarantine, so none is left to publish"


def test_a_style_that_changes_far_into_a_file_is_refused(shop, monkeypatch):
    monkeypatch.setattr("headwater.ingest.formats.delimited._BLOCK_SIZE", 64)
    assert column(shop, "double", ["1.234"] * 30 + ["2,5"]).problems


def test_a_column_with_both_orders_of_day_and_month_is_refused(shop):
    assert len(column(shop, "date", ["13/01/2024", "01/13/2024", "01/02/2024"]).rows) < 3


def test_the_projects_time_zone_is_the_default(shop):
    shop.write("headwater.yml", "timezone: America/New_York")
    assert column(shop, "timestamp", ["2024-01-01 00:00"]).values == [utc(2024, 1, 1, 5)]


NUMBERS = st.from_regex(r"-?[0-9]{1,18}(,[0-9]{1,4})?", fullmatch=True)
MOMENTS = st.builds(
    "{1:02}{0}{2:02}{0}{3}{4}".format,
    st.sampled_from("./"),
    st.sampled_from([3, 4, 10, 25, 29, 31]),
    st.sampled_from([2, 3, 10, 29]),
    st.sampled_from([1900, 2026, 2050]),
    st.sampled_from(["", "", " 00:00", " 02:30", " 13:05:59", " 24:00", " 23:59:60"]),
)


@pytest.mark.parametrize(
    ("kind", "values", "shown", "declared"),
    [
        ({"type": "double"}, NUMBERS, "0,5", {"decimal": ","}),
        ({"type": "decimal(18,2)"}, NUMBERS, "0,5", {"decimal": ","}),
        ({"type": "date"}, MOMENTS, "13.01.2026", {"dates": "day_first"}),
        (BERLIN, MOMENTS, "13.01.2026", {"dates": "day_first"}),
        (BERLIN, MOMENTS, "01/13/2026", {"dates": "month_first"}),
    ],
)
@settings(max_examples=200)
@given(data=st.data(), is_declared=st.booleans())
def test_a_respelled_column_reads_as_its_values_do_singly(kind, values, shown, declared, data, is_declared):
    texts = data.draw(st.lists(values, min_size=1, max_size=2))

    def convert(padding):  # Arrow casts no padded value
        writing = Writing(null_values=("03.02.1900", "0,0"), **(declared if is_declared else {}))
        converter = Converter({"v": Column(**kind)}, writing)
        converter.convert({"v": pa.array([shown])})
        return converter.convert({"v": pa.array([None, *(padding + text for text in texts)])})["v"]

    assert convert("") == convert(" ")
