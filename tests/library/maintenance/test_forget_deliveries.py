"""Kept files lose the person and nothing else, and no later delivery brings them back."""

import gzip
import io
import json
import sqlite3
import zipfile
from contextlib import closing
from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import Workbook

from headwater.project.errors import HeadwaterError, ProjectError
from tests.library.maintenance.forgetting import ANN, HEADER, MARKER, PEOPLE, WHERE, contents, kept, traces
from tests.library.workspace import errors, statuses

TITLES = ["id", "email", "born", "extra"]
# Ann's date is the only one that shows the day to come first.
RECORDS = [
    [1, "bob@x", "01/02/2000", 1.5],
    [2, ANN, "25/02/2000", 2.5],
    ["x", "cy@x", "03/04/2000", None],
    [4, "NA", "05/06/2000", 0.1],
]


def csv(records=RECORDS):
    return "".join(
        ",".join("" if v is None else str(v) for v in row) + "\n" for row in [TITLES, *records]
    ).encode()


def objects():
    return [dict(zip(TITLES, record, strict=True)) for record in RECORDS]


def parquet():
    columns = dict(zip(TITLES, map(list, zip(*RECORDS, strict=True)), strict=True))
    emails = pa.array(columns["email"]).dictionary_encode()
    nested = pa.StructArray.from_arrays([emails], ["copy"])
    table = pa.table({**columns, "id": list(map(str, columns["id"])), "email": emails, "nested": nested})
    pq.write_table(table, sink := io.BytesIO())
    return sink.getvalue()


def workbook(**sheets):
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(sink := io.BytesIO())
    return sink.getvalue()


def archive():
    with zipfile.ZipFile(sink := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("a.csv", csv([[9, "dan@x", "30/01/2000", 3]]))
        packed.writestr("b.csv", csv())
    return sink.getvalue()


FILES = {
    "in.csv": lambda: csv() + f"7;{ANN};oops\n8,jo{ANN[3:]}\n".encode(),
    "in.csv.gz": lambda: gzip.compress(csv()),
    "in.txt": lambda: csv().decode().encode("utf-16"),
    "in.zip": archive,
    "in.json": lambda: json.dumps(objects()).encode(),
    "in.jsonl": lambda: "\n".join(
        [*map(json.dumps, objects()), f'{{"email": "{ANN}", "id', "[1.50]"]
    ).encode(),
    "in.parquet": parquet,
    "in.xlsx": lambda: workbook(
        one=[
            TITLES,
            *RECORDS,
            [5, "#N/A", datetime(2000, 1, 2), 0.1 + 0.2],
            [6, "a@x", None, 1, date(2000, 1, 1)],
        ]
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FILES)
def test_the_other_records_read_as_they_did_even_under_a_later_contract(new_workspace, name):
    shop, untouched = new_workspace(), new_workspace()
    columns, content = {"id": "bigint", "email": "text", "born": "date"}, FILES[name]()
    settings = {"path": f"landing/{name}", "load": "snapshot", "quarantine_up_to": "100%"}
    for each in (shop, untouched):
        each.source(columns=columns, **settings)
        each.write(f"landing/{name}", content)
    shop.run(1)
    assert any(place.startswith("deliveries/") for place in traces(shop))
    shop.project.forget("orders", WHERE)
    assert statuses(shop.run(1)) == "u"
    assert traces(shop) == set()

    (shop.root / "landing" / name).unlink()
    for each in (shop, untouched):
        each.source(columns={**columns, "extra": "double"}, null_values=["", "NA"], **settings)
        assert statuses(each.run(1)) == "p"
    others = {t: [row for row in rows if MARKER not in str(row)] for t, rows in untouched.tables().items()}
    assert shop.tables() == others
    assert all(others.values())


@pytest.fixture
def forgotten(shop):
    shop.source(columns=PEOPLE)
    shop.deliver(1, (1, "bob@x", 5), (2, ANN, 7), header=HEADER)
    shop.run(1)
    shop.project.forget("orders", f"lower(email) = '{ANN}' or id in (707, 808)")
    return shop


def test_later_deliveries_lose_the_person_and_are_not_held_for_it(forgotten):
    forgotten.deliver(2, (3, ANN.upper(), 1), (4, "cy@x", 707), f"5,{ANN}", (808, "new@x", 1), header=HEADER)
    forgotten.deliver(3, (6, ANN, 1), header=HEADER)
    forgotten.deliver(1, (2, ANN, 8), (1, "bob@x", 6), header=HEADER)
    assert statuses(forgotten.run(2, 3)) == "ppp"
    assert forgotten.rows("select id, amount, _row_id % 100 from raw.orders") == [(1, 6, 2), (4, 707, 2)]
    assert statuses(forgotten.run(1, 3)) == "uuu"
    assert traces(forgotten) == set()


@pytest.mark.slow
def test_a_new_contract_cannot_switch_it_off(forgotten):
    forgotten.deliver(2, ("0707", "a@x", 1), (3, ANN, 1), (4, "cy@x", 1), header="id,mail,amount")
    assert statuses(forgotten.run(2)) == "h"
    assert traces(forgotten) == set()
    forgotten.source(columns={"id": "text", "mail": "text", "amount": "bigint"})
    with pytest.raises(ProjectError, match=r"no column email.*aliases: \[email\]"):
        forgotten.run(2)
    forgotten.source(
        columns={"id": "text", "mail": {"type": "text", "aliases": ["email"]}, "amount": "bigint"}
    )
    assert statuses(forgotten.run(2)) == "p"
    assert forgotten.column("select mail from raw.orders") == ["bob@x", "cy@x"]


def test_an_unreadable_delivery_is_dropped_and_taken_again_once_it_can_be_read(shop):
    settings = {"columns": PEOPLE, "path": "landing/{date}.json"}
    shop.source(**settings)
    records = [{"id": 1, "email": ANN, "amount": 1}, {"id": 2, "email": "bob@x", "amount": 1}]
    for n in (1, 2):
        shop.write(f"landing/2024-01-0{n}.json", json.dumps({"items": records, "day": n}))
    assert statuses(shop.run(1)) == "h"
    assert [file.unreadable for file in shop.project.forget("orders", WHERE).plan.files] == [True]
    assert all("Set 'records: items'" in error.message for error in errors(shop.run(1, 2)))
    assert traces(shop) == set()
    shop.source(records="items", **settings)
    assert statuses(shop.run(1, 2)) == "pp"
    assert (shop.column("select id from raw.orders"), traces(shop)) == ([2, 2], set())


def test_a_mistake_in_a_contract_costs_no_kept_bytes(shop):
    settings = {"columns": PEOPLE, "path": "landing/{date}.xlsx"}
    shop.source(**settings)
    for n, email in enumerate([ANN, "bob@x"], 1):
        shop.write(f"landing/2024-01-0{n}.xlsx", workbook(one=[list(PEOPLE), [n, email, 1], [9, "cy@x", 1]]))
    shop.run(1, 2)
    shop.project.forget("orders", WHERE)
    shop.source(sheet="typo", **settings)
    assert statuses(shop.run(1, 2)) == "hh"  # day 2 is loaded again with day 1, and cannot be read
    with pytest.raises(HeadwaterError, match=r"2024-01-02\.xlsx would be dropped"):
        shop.project.forget("orders", "email = 'bob@x'")
    for file in (shop.root / "landing").iterdir():
        file.unlink()
    shop.source(**settings)
    assert statuses(shop.run(1, 2, force=True)) == "pp"
    assert shop.column("select id from raw.orders") == [2, 9, 9]


def test_a_longer_export_changes_no_earlier_day(shop):
    shop.source(columns={**PEOPLE, "on": "date"}, path="landing/all.csv", day_from="on")
    rows = [f"{n},{email},1,2024-01-0{n}" for n, email in enumerate([ANN, "bob@x", ANN, ANN, "cy@x", ANN], 1)]
    shop.write("landing/all.csv", "\n".join([f"{HEADER},on", *rows[:4]]))
    shop.run(1, 3)
    assert shop.project.forget("orders", WHERE).plan.records == 3
    assert traces(shop) == set()
    shop.write("landing/all.csv", "\n".join([f"{HEADER},on", *rows]))
    assert statuses(shop.run(1, 6)) == "uuuppp"
    shop.source(columns={**PEOPLE, "amount": "double", "on": "date"}, path="landing/all.csv", day_from="on")
    assert statuses(shop.run(1, 6)) == "pppppp"
    assert (shop.column("select id from raw.orders"), traces(shop)) == ([2, 5], set())


def test_a_merge_source_loses_every_row_of_the_key(shop):
    shop.source(columns=PEOPLE, load="merge", key=["id"])
    shop.deliver(1, (1, f"old.{MARKER}@x", 1), (2, "bob@x", 1), header=HEADER)
    shop.deliver(2, (1, ANN, 2), header=HEADER)
    shop.deliver(3, (3, "cy@x", 3), header=HEADER)
    shop.deliver(4, (1, f"new.{MARKER}@x", 4), (2, "bob@x", 4), header=HEADER)
    shop.run(1)
    shop.run(2, 3)
    shop.project.forget("orders", WHERE)
    assert [[row[0] for row in contents(shop, n)["raw.orders"]] for n in kept(shop)] == [[2], [2, 3], [2, 3]]
    assert statuses(shop.run(1, 4, force=True)) == "pppp"
    assert (shop.rows("select id, amount from raw.orders"), traces(shop)) == ([(2, 4), (3, 3)], set())


@pytest.mark.slow
def test_another_source_keeps_its_own_table_of_the_same_file(shop):
    shop.source(columns=PEOPLE, path="landing/{date}.xlsx", sheet="people")
    shop.source("goods", {"sku": "text"}, "stock", path="landing/{date}.xlsx", sheet="goods")
    for n in (1, 2):
        people = [list(PEOPLE), [1, ANN, n], [2, "bob@x", n]]
        shop.write(f"landing/2024-01-0{n}.xlsx", workbook(people=people, goods=[["sku"], [f"s{n}"]]))
    shop.run(1)
    shop.run(1, pipeline="stock")
    assert shop.project.forget("orders", WHERE).plan.shared_with == ("raw.goods",)
    assert statuses(shop.run(1, 2, pipeline="stock", force=True)) == "pp"
    assert traces(shop) == set()
    assert statuses(shop.run(2)) == "p"
    assert shop.column("select sku from raw.goods") == ["s1", "s2"]
    assert shop.column("select id from raw.orders") == [2, 2]


def test_a_pattern_finds_a_person_who_is_only_in_a_malformed_row(shop):
    shop.source(columns=PEOPLE, quarantine_up_to="70%")
    shop.deliver(1, (1, "bob@x", 1), f"2,{ANN}", "3,cy@x", header=HEADER)
    shop.run(1)
    assert shop.project.forget("orders", f"email like '{MARKER}@%'").plan.records == 1
    assert (shop.column("select _record from quarantine.raw_orders"), traces(shop)) == ([3], set())


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("csv", [HEADER, "1,a@x,42", "42,b@x,1,extra", "3,c@x,42,extra", "4,42", "42"]),
        (
            "jsonl",
            [
                '{"id":1,"email":"a","amount":42}',
                '{"id": 42, "em',
                '{"id":3,"amount":42,',
                "[4,",
                '{"id":"42"',
            ],
        ),
    ],
)
def test_a_short_id_counts_in_a_malformed_row_only_where_its_column_would_be(shop, name, lines):
    shop.source(columns=PEOPLE, path=f"landing/{{date}}.{name}", quarantine_up_to="80%")
    shop.write(f"landing/2024-01-01.{name}", "\n".join(lines))
    shop.run(1)
    shop.project.forget("orders", "id = 42")
    assert shop.column("select _record from quarantine.raw_orders") == [3, 4]
    assert shop.column("select id from raw.orders") == [1]


def test_a_query_that_still_returns_the_person(shop):
    with closing(sqlite3.connect(shop.root / "crm.db", isolation_level=None)) as crm:
        crm.execute(f"create table people as select 1 as id, '{ANN}' as email union select 2, 'bob@x'")
        query = {"url": f"sqlite:///{shop.root}/crm.db", "query": "select * from people"}
        shop.source(columns={"id": "bigint", "email": "text"}, load="snapshot", sql=query)
        shop.run(1)
        shop.project.forget("orders", WHERE)
        assert statuses(shop.run(1)) == "u"
        crm.execute("insert into people values (3, 'cy@x')")
    assert statuses(shop.run(2)) == "p"
    assert (shop.column("select id from raw.orders"), traces(shop)) == ([2, 3], set())


@pytest.mark.parametrize(
    ("where", "keeps_out_new_values"),
    [
        (f"who.email = '{ANN}'", True),
        (f"notes ->> 'by' = '{ANN}' -- {ANN}", True),
        (f"list_contains(copies, $${ANN}$$)", False),
        (f"who.email = '{ANN}' and seen >= timestamp '2024-01-01'", False),
    ],
)
def test_conditions_on_nested_columns(shop, where, keeps_out_new_values):
    who, copies = (
        {"type": "struct", "columns": {"email": "text", "n": "bigint"}},
        {"type": "list", "items": "text"},
    )
    columns = {"id": "bigint", "who": who, "copies": copies, "notes": "json", "seen": "timestamp"}
    shop.source(columns=columns, path="landing/{date}.json")

    def record(number, email, n=0):
        nested = {
            "who": {"email": email, "n": n},
            "copies": [email, *"x" * n],
            "notes": {"by": email, "n": n},
        }
        return {"id": number, "seen": f"2024-01-01T0{n}:00:00Z", **nested}

    shop.write("landing/2024-01-01.json", json.dumps([record(1, ANN), record(2, "bob@x")]))
    shop.write("landing/2024-01-02.json", json.dumps([record(3, ANN), record(4, ANN, 1), record(5, "cy@x")]))
    shop.run(1)
    shop.project.forget("orders", where)
    assert traces(shop) == set()
    shop.run(2)
    assert shop.column("select id from raw.orders") == ([2, 5] if keeps_out_new_values else [2, 4, 5])


def test_the_same_bytes_for_two_days_and_two_sources(shop):
    shop.source(columns=PEOPLE)
    shop.source("copies", PEOPLE, path="landing/orders/{date}.csv")
    for n in (1, 2):
        shop.deliver(n, (1, ANN, 1), (2, "bob@x", 1), header=HEADER)
    shop.run(1, 2)
    shop.project.forget("orders", WHERE)
    assert statuses(shop.run(1, 2, force=True)) == "pp"
    assert [shop.column(f"select id from raw.{name}") for name in ("orders", "copies")] == [
        [2, 2],
        [1, 1, 2, 2],
    ]
    shop.project.forget("copies", WHERE)
    assert (shop.column("select id from raw.copies"), traces(shop)) == ([2, 2], set())
