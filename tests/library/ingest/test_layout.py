"""Headers, footers, quotes, encodings and packing: the right rows, or a finding that names the setting."""

import bz2
import gzip
import io
import lzma
import tarfile

import pyarrow as pa
import pytest
import yaml

from tests.library.ingest.reading import read
from tests.library.ingest.test_formats import as_workbook, as_zip
from tests.library.maintenance.forgetting import ANN, WHERE, traces
from tests.library.workspace import statuses

COLUMNS = {"shop": "text", "amount": "bigint"}
TABLE, ROWS = "shop,amount\na,10\nb,20\n", [("a", 10), ("b", 20)]


def tar(**members):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


@pytest.mark.parametrize(
    ("content", "settings", "rows"),
    [
        ("a,10\nb,20\n", {"header": False}, ROWS),
        ("\ufeffa;10\nb;20\n", {"header": False}, ROWS),
        ("Sales\n\na,10\nb,20\n", {"header": False, "skip_rows": 1}, ROWS),
        ("Rows,2\n" + TABLE, {"skip_rows": 1}, ROWS),
        ("Report date,2024-01-01\n" + TABLE, {}, ROWS),
        ("sep=^\n" + TABLE.replace(",", "^"), {}, ROWS),
        ("sep=§\n" + TABLE.replace(",", "§"), {}, ROWS),
        (TABLE.replace(",", "   "), {"separator": " "}, ROWS),
        (TABLE + "Total,30\nSource: tills\n", {"footer": ["Total", "Source"]}, ROWS),
        (TABLE + "Total,30\n", {"footer": 1}, ROWS),
        (TABLE, {"footer": "Total"}, ROWS),
        (TABLE + "Total Wine,5\nTotal,35\n", {"footer": "Total"}, [*ROWS, ("Total Wine", 5)]),
        (TABLE + "Total,7\nc,1\n", {}, [*ROWS, ("Total", 7), ("c", 1)]),
        (TABLE + "Total,30\nc,1\n", {"footer": 0}, [*ROWS, ("Total", 30), ("c", 1)]),
        (TABLE + "Total,30\n", {"footer": 0}, [*ROWS, ("Total", 30)]),
        (TABLE + "Total,7\n", {}, [*ROWS, ("Total", 7)]),
        (TABLE + "c,30\n", {}, [*ROWS, ("c", 30)]),
        ('shop,amount\n"a \\"big\\", box",1\nC:\\tmp,2\n', {}, [('a "big", box', 1), ("C:\\tmp", 2)]),
        ('shop,amount\n"C:\\",1\n', {}, [("C:\\", 1)]),
        ("shop,amount\na\\,b\\tc,1\n", {"quoting": "escaped"}, [("a,b\tc", 1)]),
        ('amount\tshop\n1\t"open\n2\t12"\n', {"quoting": "none"}, [('"open', 1), ('12"', 2)]),
        ('amount\tshop\n1\t"open\n2\t12"\n', {"quoting": "standard"}, [("open\n2\t12", 1)]),
        ("shop,amount\n„Spaß“ é\xa0»,1\n".encode("cp1252"), {}, [("„Spaß“ é\xa0»", 1)]),
        *((pack(TABLE.encode()), {}, ROWS) for pack in (bz2.compress, lzma.compress, zstd)),
        (gzip.compress(tar(b=b"shop,amount\nb,20\n", a=b"shop,amount\na,10\n", README=b"Hi")), {}, ROWS),
        (as_zip(a_json_gz=gzip.compress(b'{"shop": "a", "amount": 10}')), {}, ROWS[:1]),
    ],
    ids=range(28),
)
def test_the_right_rows(shop, content, settings, rows):
    result = read(shop, content, COLUMNS, **settings)
    assert (result.rows, result.problems) == (rows, [])


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("shop\na\nb\n" + TABLE, "'skip_rows: 3'"),
        ("c,5\n" + TABLE, "'skip_rows: 1'"),
        ("a,10\nb,20\n", "'header: false'"),
        (TABLE + "amount,shop\n", "repeats the header"),
        (TABLE + "Total,30\n", "set 'footer'"),
        (TABLE + ",30\n", "set 'footer'"),
        (TABLE.replace("\n", "\nTotal,30\n", 1), "not at the end"),
        (TABLE + "Subtotal,30\nc,1\nd,2\nSubtotal,3\n", "not at the end"),
        (TABLE + "Source: tills,\n", "set 'footer'"),
        (as_workbook([list(COLUMNS), *ROWS, ["Grand Total", 30]]), "set 'footer'"),
        ('amount\tshop\n1\t"open\n2\tok\n3\t12"\n', "join lines 2 to 4"),
        ("amount,shop\n1,Zürich\n2,Orl".encode() + b"\xc3", "line 3 is damaged"),
        (b"shop,amount\nZ\xfcrich,1\n" + "Málaga,2\n".encode(), "line 2 is damaged"),
        (TABLE.encode("utf-16")[:-1], "line 3 is damaged"),
        *((pack(TABLE.encode())[:-4], "unfinished") for pack in (bz2.compress, lzma.compress, zstd)),
        (tar(a=TABLE.encode(), b=TABLE.encode())[:1100], "unfinished"),
    ],
    ids=range(18),
)
def test_a_finding_names_the_cause(shop, content, complaint):
    assert complaint in read(shop, content, COLUMNS).problems[0]


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("a,10\nb,20\n", ["column_1", "column_2"], ROWS),
        (",n,n,\na,1,2,x\n", ["column_1", "n", "n_2", "column_4"], [("a", 1, 2, "x")]),
        ("land,2019,2020\na,5,3\n", ["land", "column_2019", "column_2020"], [("a", 5, 3)]),
        (TABLE + "Total,30\n", list(COLUMNS), ROWS),
        ("किताब,कीमत\na,10\n", ["किताब", "कीमत"], ROWS[:1]),
    ],
)
def test_new_source_proposes_the_layout(shop, content, names, rows):
    shop.cli("new", "source", "shop.orders", "--from", shop.write("landing/in.csv", content))
    contract = yaml.safe_load((shop.root / "sources/shop/orders.yml").read_text())
    settings = {name: contract[name] for name in contract.keys() & {"header", "footer"}}
    result = read(shop, content, contract["columns"], **settings)
    assert (list(contract["columns"]), result.rows, result.problems) == (names, rows, [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "settings", "status"),
    [
        (f"id,email\n1,{ANN}\nid,email,city\n2,bob@x,X\n", {"skip_rows": 2}, "p"),
        (f"id,email\n1,{ANN}\nid,email,city\n2,bob@x,X\n", {}, "h"),
        (f"1,{ANN},X\n2,bob@x,X\nSent by {ANN}\n", {"header": False, "footer": 1}, "p"),
    ],
    ids=range(3),
)
def test_forget_reaches_rows_outside_the_table(shop, content, settings, status):
    shop.source(columns={"id": "bigint", "email": "text", "city": "text"}, **settings)
    shop.write("landing/orders/2024-01-01.csv", content)
    assert statuses(shop.run(1)) == status
    assert traces(shop)
    shop.project.forget("orders", WHERE)
    assert traces(shop) == set()
    if status == "p":
        shop.run(1, force=True)
        assert shop.column("select id from raw.orders") == [2]


WIDE = "shop,amount,tax,note\na,10,1,x\nb,20,2,y\n"


@pytest.mark.parametrize(
    ("last", "footer", "shops"),
    [
        ('"Updated: October 16, 2025",,,\n', ["Updated"], "ab"),
        ("Special value:,,,\n:,not available,,\n", ["Special value"], "ab"),
        ("Notes:,,,\n1,- The shop closed in 2015,,\n-,Nil,,\n", ["Notes"], "ab"),
        (",說明\uff1a不包括金門縣。,,\n", ["說明"], "ab"),
        ("Total,15,1.5,\nFonte: Programa Nacional,,,\nDados de 2019,,,\n", ["Total", "Fonte"], "ab"),
        ("_____\nStand: 26.04.2020\n", ["_____"], "ab"),
        ("c,,,\n", None, "abc"),
        ("c,,,closed\nSource: tills,,,\n", ["Source"], "abc"),
    ],
    ids=range(8),
)
def test_notes_under_a_table_are_told_from_its_last_records(shop, last, footer, shops):
    shop.project.new_source("shop.orders", shop.write("in/2024-01-01.csv", WIDE + last))
    contract = shop.root / "sources/shop/orders.yml"
    settings = yaml.safe_load(contract.read_text())
    assert settings.get("footer") == footer
    assert statuses(shop.run(1)) == "p"
    assert "".join(name for (name,) in shop.rows("select shop from raw.orders order by 1")) == shops


def test_a_total_above_the_rows_that_footer_counts_is_still_refused(shop):
    found = read(shop, TABLE + "Total,30\nSource: tills,\n", COLUMNS, footer=1)
    assert "looks like a total" in found.problems[0]


def test_a_grand_total_over_unlabelled_subtotals_is_refused(shop):
    regions = "".join(f"r{n},30\n r{n} east,10\n r{n} west,20\n" for n in range(4))
    assert "looks like a total" in read(shop, f"shop,amount\nTotal,120\n{regions}", COLUMNS).problems[0]


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("".join(f"firm {n},{f'case {n} was heard in court, ' * 4!r}\n".replace("'", '"') for n in "abc"), 3),
        (
            "TIME,2014,,2015,,2016,\nGEO (Labels),,,,,,\nEU,:,,:,,:,\nBE,1,,2,,3,\nMK,4,e,5,e,6,e\nTR,7,,8,,9,\n",
            4,
        ),
    ],
    ids=range(2),
)
def test_no_record_is_taken_for_the_header(shop, content, rows):
    shop.project.new_source("shop.orders", shop.write("in/2024-01-01.csv", content))
    assert (statuses(shop.run(1)), shop.rows("select count(*) from raw.orders")) == ("p", [(rows,)])
