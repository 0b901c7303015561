"""Workbooks give the values that their sheets show."""

import io
import zipfile
from datetime import UTC, date, datetime

import openpyxl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from openpyxl.worksheet.table import Table

from tests.library.ingest.reading import read
from tests.library.ingest.test_formats import as_workbook

SALES = {"region": "text", "shop": "text", "amount": "bigint"}


def book(rows, merged=(), formats={}, edit=None):  # noqa: B006
    workbook, file = openpyxl.load_workbook(io.BytesIO(as_workbook(rows, formats=formats))), io.BytesIO()
    for cells in merged:
        workbook.active.merge_cells(cells)
    if edit:
        edit(workbook.active)
    workbook.save(file)
    return file.getvalue()


def rewritten(content, changes):
    """Replace text in the workbook's XML, to get what openpyxl does not write."""
    file, used = io.BytesIO(), set()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(file, "w") as target:
        for name in source.namelist():
            text = source.read(name).decode()
            for old, new in changes.items():
                used |= {old} if old in text else set()
                text = text.replace(old, new)
            target.writestr(name, text)
    assert used == set(changes)
    return file.getvalue()


def rows_of(shop, content, columns, **settings):
    result = read(shop, content, columns, "in.xlsx", **settings)
    assert result.problems == []
    return result.rows


def test_a_merged_label_is_in_each_of_its_rows(shop):
    rows = [
        list(SALES),
        ["North", "a", 10],
        [None, "b", 20],
        [],
        [2024, "c", 30],
        [None, "d", 40],
        [None, "e", 5],
    ]
    assert rows_of(shop, book(rows, ["A2:A4", "A5:A6"]), SALES) == [
        ("North", "a", 10),
        ("North", "b", 20),
        ("2024", "c", 30),
        ("2024", "d", 40),
        (None, "e", 5),
    ]


def test_a_merged_amount_needs_a_setting(shop):
    content = book([list(SALES), [1, "a", 10], [None, "b"]], ["A2:A3", "C2:C3"])
    assert "rows 2 to 3 of amount. Set 'merged_numbers'" in read(shop, content, SALES, "in.xlsx").problems[0]
    assert rows_of(shop, content, SALES, merged_numbers="repeat") == [("1", "a", 10), ("1", "b", 10)]
    assert rows_of(shop, content, SALES, merged_numbers="once") == [("1", "a", 10), ("1", "b", None)]


@pytest.mark.parametrize(
    ("rows", "merged", "columns"),
    [
        ([["Shop", "Sales"], [None, "Q1", "Q2"]], ["A1:A2", "B1:C1"], ["shop", "sales_q1", "sales_q2"]),
        ([["Shop", "Sales"], [None, "Q1", "Q2"]], ["A1:A2", "B1:C1"], ["shop", "q1", "q2"]),
        ([["Shop", "Sales"], [None, "Q1", "Q2"]], ["B1:C1"], ["shop", "sales_q1", "sales_q2"]),
        ([["Report"], ["Shop", "Q1", "Q2"]], ["A1:C1"], ["shop", "q1", "q2"]),
        ([["Report"], [], ["Shop", "Q1", "Q2"]], ["A1:C2"], ["shop", "q1", "q2"]),
        ([["Shop", "Q1", "Q2"], []], ["A1:A2", "B1:B2", "C1:C2"], ["shop", "q1", "q2"]),
        ([["Shop", "Q1", "Q2"], [None, "EUR", "EUR"]], ["A1:A2"], ["shop", "q1", "q2_eur"]),
    ],
)
def test_merged_headers(shop, rows, merged, columns):
    content = book([*rows, ["a", 1, 2], ["b", 3, 4]], merged)
    types = dict(zip(columns, ["text", "bigint", "bigint"], strict=True))
    assert rows_of(shop, content, types) == [("a", 1, 2), ("b", 3, 4)]


def test_groups_tell_repeated_titles_apart(shop):
    content = book([[2023, None, 2024], ["Q1", "Q2", "Q1", "Q2"], [1, 2, 3, 4]], ["A1:B1", "C1:D1"])
    columns = {
        f"y{y}_{q}": {"type": "bigint", "aliases": [f"{y} {q}"]} for y in (2023, 2024) for q in ("q1", "q2")
    }
    assert rows_of(shop, content, columns) == [(1, 2, 3, 4)]


def test_merged_cells_below_a_header_do_not_join_it(shop):
    content = book([list(SALES), ["North", None, 1], [None, None, 2], ["South", "c", 3]], ["A2:B3"])
    assert rows_of(shop, content, SALES) == [("North", None, 1), ("North", None, 2), ("South", "c", 3)]


@pytest.mark.parametrize(
    ("number_format", "number", "shown"),
    [
        (r"00000\-0000", 21341234, "02134-1234"),
        ("00000;@", 2134, "02134"),
        ("[Red]00000_)", 2134, "02134"),
        ("000-00-0000", 12345678, "012-34-5678"),
        (r"[<=99999]00000;00000\-0000", 2134, "02134"),
        (r"[<=99999]00000;00000\-0000", 21341234, "02134-1234"),
        ('"INV-"0000', 12, "INV-0012"),
        (r"\0#", 612345678, "0612345678"),
        ("000", 12345, "12345"),
        ("0.00", 5, "5"),
        ("#,##0", 1234, "1234"),
        ("00%", 1, "1"),
        ('0 "days"', 3, "3"),
    ],
)
def test_a_code_keeps_the_zeros_of_its_format(shop, number_format, number, shown):
    content = book([["t", "n"], [number, number]], formats={"A2": number_format, "B2": number_format})
    assert rows_of(shop, content, {"t": "text", "n": "bigint"}) == [(shown, number)]


@pytest.mark.parametrize(
    ("value", "number_format", "kind", "expected"),
    [
        (0.055, "0.0%", "double", 0.055),
        (0.5, "h:mm", "text", "12:00:00"),
        (1.5, "[h]:mm", "text", "1 day, 12:00:00"),
        (45000, "d-mmm-yy", "date", date(2023, 3, 15)),
        (45000.75, "yyyy-mm-dd", "timestamp", datetime(2023, 3, 15, 18, tzinfo=UTC)),
        (1, "yyyy-mm-dd", "date", date(1900, 1, 1)),
        (-5, "yyyy-mm-dd", "date", date(1899, 12, 25)),
        ("a_x000D_\nb_x005F_x000D_", "@", "text", "a\r\nb_x000D_"),
    ],
)
def test_values_under_a_format(shop, value, number_format, kind, expected):
    content = as_workbook([["v"], [value]], formats={"A2": number_format})
    assert rows_of(shop, content, {"v": kind}) == [(expected,)]


@pytest.mark.parametrize("serial", [60, 10**9])
def test_a_date_that_does_not_exist_is_refused(shop, serial):
    content = as_workbook([["v"], [serial]], formats={"A2": "yyyy-mm-dd"})
    assert "spreadsheet error" in read(shop, content, {"v": "text"}, "in.xlsx").problems[0]


def test_the_1904_date_system(shop):
    content = book([["on"], [date(2024, 5, 1)]], edit=lambda s: setattr(s.parent, "epoch", CALENDAR_MAC_1904))
    assert rows_of(shop, content, {"on": "date"}) == [(date(2024, 5, 1),)]


def test_a_built_in_east_asian_date_format(shop):
    content = rewritten(
        book([["on"], [45000]], formats={"A2": "mm-dd-yy"}), {'numFmtId="14"': 'numFmtId="31"'}
    )
    assert rows_of(shop, content, {"on": "date"}) == [(date(2023, 3, 15),)]


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ('t="inlineStr"><is><t> a_x000D_ </t></is>', " a\r "),
        ('t="inlineStr"><is><r><t>a</t></r><r><t> b</t></r><rPh><t>c</t></rPh></is>', "a b"),
        ('t="s"><v>1</v>', "b "),
        ('t="str"><f>""</f><v></v>', None),
    ],
)
def test_text_as_other_programs_store_it(shop, cell, text):
    file = io.BytesIO(rewritten(book([["n", "t"], [1, 777]]), {'t="n"><v>777</v>': cell}))
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("xl/sharedStrings.xml", "<sst><si><t>a</t></si><si><t>b </t></si></sst>")
    assert rows_of(shop, file.getvalue(), {"n": "bigint", "t": "text"}) == [(1, text)]


def test_a_long_whole_number_keeps_its_digits(shop):
    content = rewritten(book([["n"], [777]]), {">777<": f">{2**53 + 1}<"})
    assert rows_of(shop, content, {"n": "bigint"}) == [(2**53 + 1,)]


def test_strict_namespaces_and_odd_styles(shop):
    changes = {
        "http://schemas.openxmlformats.org/spreadsheetml/2006/main": "http://purl.oclc.org/ooxml/spreadsheetml/main",
        "http://schemas.openxmlformats.org/officeDocument/2006/relationships": "http://purl.oclc.org/ooxml/officeDocument/relationships",
        '<color theme="1"': '<color rgb="F00"',
    }
    content = rewritten(book([["zip"], [2134]], formats={"A2": "00000"}), changes)
    assert rows_of(shop, content, {"zip": "text"}) == [("02134",)]


def test_formatted_empty_cells_are_no_part_of_the_table(shop):
    content = book([[], [None, None, "n"], [None, None, 1]], formats={"XFD2": "00", "XFD1048576": "00"})
    assert rows_of(shop, content, {"n": "bigint"}) == [(1,)]


def test_a_value_in_the_far_corner_is_named(shop):
    content = book([["n"], [1]], edit=lambda sheet: sheet.cell(1_048_576, 16_384, "x"))
    assert "row 1,048,576 and column 16,384" in read(shop, content, {"n": "bigint"}, "in.xlsx").problems[0]


def test_a_tables_totals_row_is_not_a_record(shop):
    table = Table(displayName="Sales", ref="A1:C4", totalsRowCount=1)
    rows = [list(SALES), ["North", "a", 10], ["South", "b", 20], [None, None, "=SUBTOTAL(101,Sales[amount])"]]
    content = book(rows, edit=lambda sheet: sheet.add_table(table))
    assert rows_of(shop, content, SALES) == [("North", "a", 10), ("South", "b", 20)]


def test_hidden_rows_are_read(shop):
    content = book([["n"], [1], [2]], edit=lambda sheet: setattr(sheet.row_dimensions[2], "hidden", True))
    assert rows_of(shop, content, {"n": "bigint"}) == [(1,), (2,)]


def test_an_uncalculated_formula_outside_the_stored_values_is_refused(shop):
    problems = read(shop, book([["n"], [1], [], ["=A2+1"]]), {"n": "bigint"}, "in.xlsx").problems
    assert "in 1 of 2 rows" in problems[0]


@pytest.mark.parametrize(
    "changes", [{"</sheetData>": ""}, {"<v>1</v>": "<v>one</v>"}, {"sheet1.xml": "gone.xml"}]
)
def test_a_damaged_workbook_is_named(shop, changes):
    content = rewritten(book([["n"], [1]], formats={"A2": "000"}), changes)
    assert "not a whole .xlsx" in read(shop, content, {"n": "bigint"}, "in.xlsx").problems[0]


def with_sums(*rows):
    """Write ("SUM(C2:C3)", 30) as a formula with its stored result."""
    sums = [cell for row in rows for cell in row if isinstance(cell, tuple)]
    plain = [[f"={cell[0]}" if isinstance(cell, tuple) else cell for cell in row] for row in rows]
    return rewritten(book(plain), {f"<f>{f}</f><v />": f"<f>{f}</f><v>{value}</v>" for f, value in sums})


SHOPS = [list(SALES), ["North", "a", 10], ["North", "b", 20]]
WITH_SUBTOTAL = [*SHOPS, ["Northern", None, ("SUM(C2:C3)", 30)], ["South", "c", 5]]


def test_a_sum_with_nothing_beside_it_is_not_a_record(shop):
    content = with_sums(*SHOPS, [None, None, ("SUM($C$2:C3)", 30)])
    assert (
        rows_of(shop, content, SALES)
        == rows_of(shop, content, SALES, footer=1)
        == list(map(tuple, SHOPS[1:]))
    )


def test_a_labelled_sum_needs_a_setting(shop):
    content = with_sums(*WITH_SUBTOTAL)
    assert "set 'footer'" in read(shop, content, SALES, "in.xlsx").problems[0]
    assert [row[2] for row in rows_of(shop, content, SALES, footer="Northern")] == [10, 20, 5]
    assert [row[2] for row in rows_of(shop, content, SALES, footer=0)] == [10, 20, 30, 5]


def test_a_footer_of_notes_does_not_bring_back_the_totals_row(shop):
    content = with_sums(*SHOPS, [None, None, ("SUM(C2:C3)", 30)], ["Checked"])
    assert rows_of(shop, content, SALES, footer=1) == list(map(tuple, SHOPS[1:]))


@pytest.mark.parametrize(
    "end",
    [
        [["Grand Total", "all", 15]],
        [["---"], ["These are the terms of the query"], *[["Years: all"]] * 40],
    ],
)
def test_a_pivot_total_and_long_notes_are_not_published(shop, end):
    assert "set 'footer'" in read(shop, book([*SHOPS, *end]), SALES, "in.xlsx").problems[0]


def test_a_note_above_the_header_may_name_a_column(shop):
    rows = [["Split by"], [None, "Region"], [None, "Year"], [], [*SALES, "year"], ["North", "a", 10, 2024]]
    assert rows_of(shop, book(rows), SALES | {"year": "bigint"}) == [("North", "a", 10, 2024)]


def test_a_sheet_with_no_header(shop):
    content = book([[], [None, "North", "a", 10], [None, "South", "b", 20]])
    assert rows_of(shop, content, SALES, header=False) == [("North", "a", 10), ("South", "b", 20)]
