"""Rows of units, tables below and beside one another, and tables that run over several sheets."""

import pytest

from headwater.ingest.formats import batches
from headwater.project.errors import HeadwaterError
from tests.library.authoring.test_proposals import scaffold
from tests.library.ingest.reading import read
from tests.library.ingest.test_formats import as_workbook, as_zip
from tests.library.ingest.test_workbooks import book
from tests.library.maintenance.forgetting import ANN, WHERE, traces
from tests.library.workspace import statuses

TEXTS = {"shop": "text", "amount": "text"}
HEADER, ROWS, MORE = "shop,amount\n", "a,10\nb,20\n", "c,5\nd,7\n"
TABLE, OTHER = HEADER + ROWS, "\nStaff\nname,age\nx,41\n"
BESIDE = "shop,amount,,name,age\na,10,,x,41\nb,20,,y,52\n,,,z,63\n,,,w,29\n"
SETTINGS = {"header_rows", "stacked_tables", "sheet", "sheet_column", "footer", "header", "skip_rows"}


def cells(text):
    return [[int(c) if c.isdecimal() else c or None for c in line.split(",")] for line in text.splitlines()]


def written(text, suffix):
    return as_workbook(cells(text)) if suffix == "xlsx" else text


def as_text(rows):
    return "".join(",".join("" if cell is None else str(cell) for cell in row) + "\n" for row in rows)


def load_as_proposed(shop, content, suffix):
    contract = scaffold(shop, content, suffix=suffix)
    settings = {name: contract[name] for name in contract.keys() & SETTINGS}
    return contract, read(shop, content, contract["columns"], f"in.{suffix}", **settings)


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize(
    ("text", "settings", "rows"),
    [
        (HEADER + ",kg\n" + ROWS, {"header_rows": 2}, ROWS),
        ("Sales\n\n" + HEADER + "text,int\n,kg\n" + ROWS, {"header_rows": 3}, ROWS),
        (HEADER + ",kg\n" + ROWS, {"header_rows": 1}, ",kg\n" + ROWS),
        (HEADER + "c,closed\n" + ROWS, {}, "c,closed\n" + ROWS),
        (TABLE + "\n" + MORE, {}, ROWS + MORE),
        (TABLE + OTHER, {"stacked_tables": "first"}, ROWS),
        (TABLE + "Total,30\n" + OTHER, {"stacked_tables": "first", "footer": "Total"}, ROWS),
        (TABLE + "\nname,age\nx,41\n", {"stacked_tables": "none"}, ROWS + "name,age\nx,41\n"),
        (TABLE + HEADER + MORE, {"stacked_tables": "join"}, ROWS + MORE),
        (TABLE + "\nSouth\n" + HEADER + MORE, {"stacked_tables": "join"}, ROWS + MORE),
        (BESIDE, {"column_range": "A:B"}, ROWS),
        ("shop,amount,,shop,amount\na,10,,c,5\nb,20,,d,7\n", {"column_range": "D:E"}, MORE),
    ],
    ids=range(12),
)
def test_the_right_rows(shop, suffix, text, settings, rows):
    result = read(shop, written(text, suffix), TEXTS, f"in.{suffix}", **settings)
    assert (as_text(result.rows), result.problems) == (rows, [])


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize(
    ("text", "settings", "complaint"),
    [
        (HEADER + ",kg\n" + ROWS, {}, "'header_rows: 2'"),
        (TABLE + MORE, {"header_rows": 2}, "has data where 'header_rows: 2'"),
        (TABLE + OTHER, {}, "'stacked_tables'"),
        (TABLE + "\nname,age\nx,41\n", {}, "'stacked_tables'"),
        (TABLE + HEADER + MORE, {}, "'stacked_tables: join'"),
        (TABLE + "amount,shop\n5,c\n", {"stacked_tables": "join"}, "'stacked_tables'"),
        (BESIDE, {}, "'column_range: A:B'"),
        ("shop,amount,,shop,amount\na,10,,c,5\n", {}, "'column_range: A:B'"),
    ],
    ids=range(8),
)
def test_a_finding_names_the_setting(shop, suffix, text, settings, complaint):
    problems = read(shop, written(text, suffix), TEXTS, f"in.{suffix}", **settings).problems
    assert any(complaint in problem for problem in problems)


@pytest.mark.parametrize("size", [2, 4, 6, 8])
@pytest.mark.parametrize(
    ("below", "setting", "rows"), [(OTHER, "first", ROWS), ("\nSouth\n" + HEADER + MORE, "join", ROWS + MORE)]
)
def test_a_table_may_end_anywhere_in_a_batch(shop, monkeypatch, size, below, setting, rows):
    monkeypatch.setattr(batches, "CELLS_PER_BATCH", size)
    result = read(shop, TABLE + below, TEXTS, stacked_tables=setting)
    assert (as_text(result.rows), result.problems) == (rows, [])


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        (HEADER + ",(kg)\n" + ROWS, "shop amount", ROWS),
        (
            "Shop,Sales,,Cost\n,Q1,Q2,Net\na,1,2,3\nb,4,5,6\n",
            "shop sales_q1 sales_q2 cost",
            "a,1,2,3\nb,4,5,6\n",
        ),
        ("Shop,In,,Out,\n,Q1,Q2,Q1,Q2\na,1,2,3,4\n", "shop in_q1 in_q2 out_q1 out_q2", "a,1,2,3,4\n"),
        (
            "Shop,2023,2023\nShop,Men,Women\na,1,2\nb,3,4\n",
            "shop column_2023_men column_2023_women",
            "a,1,2\nb,3,4",
        ),
        ("TIME,1990,1991\nGEO,,\na,1,2\nb,3,4\n", "time column_1990 column_1991", "a,1,2\nb,3,4"),
        (",,People\na,x,1\nb,y,2\n", "column_1 column_2 people", "a,x,1\nb,y,2"),
        ("Shop,,0,1,2\na,x,5,3,9\nb,y,8,1,4\n", "shop column_2 n_0 n_1 n_2", "a,x,5,3,9\nb,y,8,1,4"),
        (TABLE + MORE + OTHER, "shop amount", ROWS + MORE),
        (TABLE + HEADER + MORE, "shop amount", ROWS + MORE),
    ],
    ids=range(9),
)
def test_new_source_proposes_the_setting(shop, suffix, text, names, rows):
    contract, result = load_as_proposed(shop, written(text, suffix), suffix)
    assert (list(contract["columns"]), result.problems) == (names.split(), [])
    assert [list(row) for row in result.rows] == cells(rows)


@pytest.mark.parametrize(
    ("text", "width", "size"),
    [
        ("Table 12411\nPeople: all, by day;\nDay;People\n31.12.1950;50\n31.12.1951;51\n", 2, 2),
        (
            '"From "A History of Plants, Animals, and Soil", 2005"\n"Weekly"\n1958-03-29, 316.19\n1958-04-05, 317.31\n1958-04-12, 317.6\n',
            2,
            3,
        ),
    ],
)
def test_two_columns_under_a_title(shop, text, width, size):
    contract, result = load_as_proposed(shop, text, "csv")
    assert (len(contract["columns"]), len(result.rows), result.problems) == (width, size, [])


@pytest.mark.parametrize(("end", "rows"), [("\n", "a,\nb,20\nc,\n"), ("", "a,\nb,20\n")])
def test_short_rows_are_padded_unless_cut(shop, end, rows):
    result = read(shop, HEADER + "a\nb,20\nc" + end, TEXTS, short_rows="pad")
    assert (as_text(result.rows), bool(result.problems)) == (rows, not end)


def test_merged_rows_count_among_the_header_rows(shop):
    rows = [["Shop", "Sales"], [None, "Q1", "Q2"], [None, "kg", "kg"], ["a", 1, 2]]
    contract, result = load_as_proposed(shop, book(rows, ["A1:A2", "B1:C1"]), "xlsx")
    assert (contract["header_rows"], list(contract["columns"])) == (3, ["shop", "sales_q1", "sales_q2"])
    assert (result.rows, result.problems) == ([("a", 1, 2)], [])


def test_a_title_of_two_lines_over_units(shop):
    result = read(shop, 'shop,"amount\n"\n,kg\n' + ROWS, TEXTS, header_rows=2)
    assert (as_text(result.rows), result.problems) == (ROWS, [])


@pytest.mark.parametrize(
    ("text", "is_read"),
    [
        ("shop,amount,note\na,10,\nb,20\n", True),
        ("shop,amount,\na,10,\nb,20\n", True),
        ("shop,amount,note\na,10,x\nb,20\n", False),
        ("shop,amount,note\na,10,\n20,\n", False),
        ("shop,amount,note\na,10,\nb,2", False),
    ],
)
def test_rows_may_omit_the_separator_before_an_empty_last_column(shop, text, is_read):
    result = read(shop, text, TEXTS | {"note": {"type": "text", "optional": True}})
    assert (not result.problems, len(result.rows)) == (is_read, 1 + is_read)


BOOK = as_workbook(
    cells(TABLE + "Total,30\n"), cells("About\nMade by us"), cells("amount,shop\n5,c\n7,d\n"), []
)


@pytest.mark.parametrize(
    ("sheet", "rows"),
    [
        (["Sheet2", "Sheet"], "c,5,Sheet2\nd,7,Sheet2\na,10,Sheet\nb,20,Sheet\n"),
        (["*", "!Sheet1"], "a,10,Sheet\nb,20,Sheet\nc,5,Sheet2\nd,7,Sheet2\n"),
        ("*2", "c,5,Sheet2\nd,7,Sheet2\n"),
    ],
)
def test_several_sheets_are_one_table(shop, sheet, rows):
    columns = TEXTS | {"tab": "text"}
    result = read(shop, BOOK, columns, "in.xlsx", sheet=sheet, sheet_column="tab", footer="Total")
    assert (as_text(result.rows), result.problems) == (rows, [])


@pytest.mark.parametrize(
    ("sheet", "complaint"), [("*", "add '!Sheet1'"), (["Sheet", "May"], "no sheet 'May'")]
)
def test_no_sheet_is_skipped_unasked(shop, sheet, complaint):
    assert complaint in read(shop, BOOK, TEXTS, "in.xlsx", sheet=sheet, footer="Total").problems[0]


def test_new_source_reads_every_sheet_that_has_the_header(shop):
    contract, result = load_as_proposed(shop, BOOK, "xlsx")
    assert (contract["sheet"], result.problems) == (["*", "!Sheet1"], [])
    assert [list(row) for row in result.rows] == cells("a,10,Sheet\nb,20,Sheet\nc,5,Sheet2\nd,7,Sheet2")


@pytest.mark.parametrize(
    ("suffix", "content", "kind"),
    [
        ("ods", as_zip(**{"content_xml": "<a/>", "META-INF/manifest_xml": "<b/>"}), ".ods"),
        ("xlsb", as_zip(**{"xl/workbook_bin": "x"}), "an .xlsb"),
        ("xls", b"\xd0\xcf\x11\xe0" + bytes(99), "an .xls"),
        ("xlsx", b"\xd0\xcf\x11\xe0" + bytes(99), "password-protected"),
        ("xls", b"<html><table></table></html>", "HTML"),
    ],
    ids=range(5),
)
def test_other_workbooks_are_named(shop, suffix, content, kind):
    with pytest.raises(HeadwaterError, match=f"{kind}.*Save it as plain .xlsx"):
        scaffold(shop, content, suffix=suffix)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sheets", "settings", "status"),
    [
        (["id,email\n2,bob@x", f"id,email\n1,{ANN}"], {"sheet": "*", "sheet_column": "tab"}, "p"),
        ([f"id,email\n2,bob@x\n\nmail,age\n{ANN},41"], {"stacked_tables": "first"}, "p"),
        ([f"id,email\n2,bob@x\n\nmail,age\n{ANN},41"], {}, "h"),
        ([f"id,email,,mail,age\n2,bob@x,,{ANN},41"], {"column_range": "A:B"}, "p"),
    ],
    ids=range(4),
)
def test_forget_reaches_every_table(shop, sheets, settings, status):
    columns = {"id": "bigint", "email": "text", "tab": {"type": "text", "optional": True}}
    shop.source(columns=columns, path="landing/orders/{date}.xlsx", **settings)
    shop.write("landing/orders/2024-01-01.xlsx", as_workbook(*map(cells, sheets)))
    assert statuses(shop.run(1)) == status
    assert traces(shop)
    shop.project.forget("orders", WHERE)
    assert traces(shop) == set()
    if status == "p":
        shop.run(1, force=True)
        assert shop.column("select id from raw.orders") == [2]
        assert shop.column("select tab from raw.orders") == ["Sheet" if len(sheets) > 1 else None]
