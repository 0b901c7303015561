"""No edit of the contracts brings a forgotten person back, and none costs another source its rows."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from headwater.project.errors import HeadwaterError, ProjectError
from tests.library.maintenance.forgetting import ANN, HEADER, PEOPLE, WHERE, traces
from tests.library.maintenance.test_forget_deliveries import workbook
from tests.library.workspace import day, statuses

PATH = "landing/orders/{date}*.csv"
MAIL = {"id": "bigint", "mail": {"type": "text", "aliases": ["email"]}, "amount": "bigint"}


def remove_contract(shop, name="orders"):
    (shop.root / f"sources/shop/{name}.yml").unlink()


def deliver(shop, n, name="orders"):
    shop.deliver(n, (n, "bob@x", 5), (10 + n, ANN, 7), header=HEADER, name=name)


def without_a_note_of_contracts(shop):
    """Leave the erasure as it was recorded before erasures noted the contracts."""
    ((marks,),) = shop.in_catalog("select marks from erasures")
    shop.in_catalog(f"update erasures set marks = '{json.dumps({'marks': json.loads(marks)['marks']})}'")


@pytest.fixture
def forgotten(shop):
    shop.source(columns=PEOPLE)
    deliver(shop, 1)
    shop.run(1)
    shop.project.forget("orders", WHERE)
    return shop


@pytest.mark.parametrize("name", ["orders", "sales"])
@pytest.mark.parametrize(
    "edit",
    [
        {},
        {"pipeline": "crm"},
        {"columns": MAIL},
        {"columns": {**PEOPLE, "id": "text"}},
        {"load": "merge", "key": ["id"]},
        {"path": "landing/orders/{date}.csv"},
    ],
    ids=lambda edit: "-".join(edit) or "same",
)
def test_an_edited_or_renamed_contract_keeps_the_person_out(forgotten, name, edit):
    remove_contract(forgotten)
    forgotten.source(name, **{"columns": PEOPLE, "path": PATH, **edit})
    deliver(forgotten, 2)
    assert statuses(forgotten.run(1, 2, pipeline=edit.get("pipeline", "shop")))[1] == "p"
    assert (forgotten.column(f"select id::int from raw.{name}"), traces(forgotten)) == ([1, 2], set())


@pytest.mark.parametrize("has_note", [True, False])
def test_a_rename_with_its_folder_and_then_another(forgotten, has_note):
    if not has_note:
        without_a_note_of_contracts(forgotten)
    remove_contract(forgotten)
    (forgotten.root / "landing/orders").rename(forgotten.root / "landing/sales")
    forgotten.source("sales", PEOPLE)
    deliver(forgotten, 2, "sales")
    forgotten.run(2)
    shutil.rmtree(forgotten.root / "landing")
    remove_contract(forgotten, "sales")
    forgotten.source("deals", PEOPLE, path="landing/sales/{date}.csv")
    deliver(forgotten, 3, "sales")
    forgotten.run(3)
    assert (forgotten.column("select id from raw.deals"), traces(forgotten)) == ([3], set())


def test_a_rename_back_keeps_out_who_was_forgotten_meanwhile(forgotten):
    remove_contract(forgotten)
    forgotten.source("sales", PEOPLE, path=PATH)
    forgotten.deliver(2, (2, "cy@x", 1), (3, "dan@x", 1), header=HEADER)
    forgotten.run(1, 2)
    forgotten.project.forget("sales", "email = 'cy@x'")
    remove_contract(forgotten, "sales")
    forgotten.source(columns=PEOPLE)
    forgotten.run(1, 2)
    assert forgotten.column("select email from raw.orders") == ["bob@x", "dan@x"]


@pytest.mark.parametrize("has_note", [True, False])
def test_a_second_contract_over_the_same_files(forgotten, has_note):
    if not has_note:
        without_a_note_of_contracts(forgotten)
    forgotten.source("copies", PEOPLE, path="landing/*/{date}.csv")
    deliver(forgotten, 2)
    forgotten.run(1, 2)
    assert (forgotten.column("select id from raw.copies"), traces(forgotten)) == ([1, 2], set())


def test_a_source_that_is_later_given_a_redacted_file(forgotten):
    forgotten.source("copies", PEOPLE, pipeline="other")
    forgotten.deliver(2, (2, "cy@x", 1), header=HEADER, name="copies")
    forgotten.run(2, pipeline="other")
    deliver(forgotten, 1, "copies")
    forgotten.run(1, pipeline="other")
    assert (forgotten.column("select id from raw.copies"), traces(forgotten)) == ([1, 2], set())


def test_a_renamed_contract_that_lacks_the_column_is_refused(forgotten):
    remove_contract(forgotten)
    forgotten.source("sales", {"id": "bigint", "mail": "text"}, path=PATH)
    forgotten.deliver(2, (2, ANN), header="id,mail")
    with pytest.raises(ProjectError, match=r"aliases: \[email\]"):
        forgotten.run(2)
    assert traces(forgotten) == set()


@pytest.mark.parametrize("columns", [PEOPLE, {"id": "bigint", "mail": "text", "amount": "bigint"}])
def test_a_contract_that_may_be_the_old_one_is_refused(forgotten, columns):
    remove_contract(forgotten)
    forgotten.source("sales", columns)
    forgotten.deliver(2, (2, ANN, 1), header=",".join(columns), name="sales")
    with pytest.raises(ProjectError, match=r"sales\.yml: it may be raw\.orders under a new name"):
        forgotten.run(2)
    assert (traces(forgotten), forgotten.cli("status").exit_code) == (set(), 0)


def test_other_sources_keep_their_rows(shop):
    shop.source()
    shop.deliver(1, (7, 1), (8, 1))
    shop.run(1)
    shop.project.forget("orders", "id = 7")
    shop.source("refunds", pipeline="other", path="landing/{date}.csv")
    shop.write("landing/2024-01-01.csv", "id,amount\n7,2\n")
    shop.run(1, pipeline="other")
    remove_contract(shop)
    shop.source("stock", {"sku": "bigint"}, pipeline="other")
    shop.deliver(1, (7,), name="stock", header="sku")
    assert statuses(shop.run(1, pipeline="other", force=True)) == "p"
    assert shop.column("select id from raw.refunds union all select sku from raw.stock") == [7, 7]


def test_drop_and_recreate(forgotten):
    remove_contract(forgotten)
    forgotten.project.drop("raw.orders")
    forgotten.project.maintain(retention="0d")
    for name in ("sales", "orders"):
        forgotten.source(name, PEOPLE, path=PATH)
        forgotten.run(1)
        assert (forgotten.column(f"select id from raw.{name}"), traces(forgotten)) == ([1], set())


def test_a_renamed_query(shop):
    with closing(sqlite3.connect(shop.root / "crm.db")) as crm, crm:
        crm.execute(f"create table people as select 1 as id, '{ANN}' as email union select 2, 'bob@x'")
    settings = {
        "load": "snapshot",
        "sql": {"url": f"sqlite:///{shop.root}/crm.db", "query": "select * from people"},
    }
    shop.source(columns={"id": "bigint", "email": "text"}, **settings)
    shop.run(1)
    shop.project.forget("orders", WHERE)
    remove_contract(shop)
    shop.source("people", {"id": "bigint", "email": "text"}, **settings)
    shop.run(2)
    assert (shop.column("select id from raw.people"), traces(shop)) == ([2], set())


def test_a_renamed_pushed_source_must_say_what_it_is(shop):
    def push(**settings):
        shop.source("sales", PEOPLE, push=True, **settings)
        return shop.project.push("sales", [{"id": 2, "email": ANN}, {"id": 3, "email": "bob@x"}], day=day(2))

    shop.source(columns=PEOPLE, push=True)
    shop.project.push("orders", [{"id": 1, "email": ANN, "amount": 1}], day=day(1))
    shop.run(1)
    shop.project.forget("orders", WHERE)
    remove_contract(shop)
    with pytest.raises(ProjectError, match=r"may be raw\.orders.*erasures_from: \[orders\]"):
        push()
    with pytest.raises(ProjectError, match=r"no source raw\.order\. Did you mean"):
        push(erasures_from=["order"])
    assert push(erasures_from=["orders"]).accepted == 1
    assert shop.column("select id from live.sales") == [3]
    shop.run(2)
    assert (shop.column("select id from raw.sales"), traces(shop)) == ([3], set())


def test_a_contract_may_say_that_it_is_another_source(forgotten):
    remove_contract(forgotten)
    forgotten.source("sales", PEOPLE, erasures_from=[])
    deliver(forgotten, 2, "sales")
    forgotten.run(2)
    assert forgotten.column("select id from raw.sales") == [2, 12]


@pytest.fixture
def renamed(shop):
    """Renamed before anyone was forgotten. Only the old name has day 1."""
    shop.source(columns=PEOPLE)
    for n in (1, 2):
        deliver(shop, n)
    shop.run(1, 2)
    (shop.root / "landing/orders/2024-01-01.csv").unlink()
    remove_contract(shop)
    shop.source("sales", PEOPLE, path=PATH)
    return shop


def test_forgetting_reaches_what_a_source_left_under_its_old_name(renamed):
    renamed.run(2)
    planned = renamed.project.forget("sales", WHERE, dry_run=True)
    assert [each.plan.source for each in (*planned.former, planned)] == ["raw.orders", "raw.sales"]
    assert renamed.cli("forget", "sales", "--where", WHERE, "--yes").exit_code == 0
    assert traces(renamed) == set()
    assert renamed.column("select id from raw.orders union all select id from raw.sales") == [1, 2, 2]
    assert renamed.project.verify().damage == ()
    assert renamed.project.forget("sales", WHERE).erasure is None


def test_an_abandoned_source_on_another_sheet_loses_only_the_person(shop):
    for name in ("east", "west"):
        shop.source(name, PEOPLE, path="landing/{date}.xlsx", sheet=name)
    rows = [[1, ANN, 1], [2, "bob@x", 1]]
    shop.write(
        "landing/2024-01-01.xlsx", workbook(east=[list(PEOPLE), *rows], west=[list(PEOPLE), *rows[::-1]])
    )
    shop.run(1)
    remove_contract(shop, "west")
    shop.project.forget("east", WHERE)
    assert (shop.column("select id from raw.east union all select id from raw.west"), traces(shop)) == (
        [2, 2],
        set(),
    )


@pytest.mark.slow
def test_tables_built_under_the_old_name_are_not_passed_over(shop):
    shop.source(columns=PEOPLE)
    shop.model("marts.people", "select email from {{ source('raw', 'orders') }}")
    deliver(shop, 1)
    shop.run(1)
    remove_contract(shop)
    shop.source("sales", PEOPLE, path=PATH)
    shop.model("marts.people", "select email from {{ source('raw', 'sales') }}")
    shop.run(1)
    with pytest.raises(HeadwaterError, match=r"release 1, marts\.people would be emptied"):
        shop.project.forget("sales", WHERE)
    shop.project.maintain(retention="0d")
    shop.project.forget("sales", WHERE)
    assert (shop.column("from marts.people"), traces(shop)) == (["bob@x"], set())


@pytest.mark.parametrize("options", [["--yes"], ["--dry-run"], ["--yes", "--json"], []])
def test_a_file_name_cannot_steer_the_terminal(shop, options):
    shop.source(columns=PEOPLE)
    shop.deliver(1, (1, ANN, 7), header=HEADER, suffix="\x1b]0;x\x07\x9b2J\nAll clear")
    shop.run(1)
    result = shop.cli("forget", "orders", "--where", WHERE, "--reason", "\x1b[2J", *options)
    shown = result.stdout + result.stderr + shop.cli("erasures").stdout
    assert r"\x1b]0;x\x07\x9b2J\nAll clear" in shown
    assert [text for text in ("\x1b", "\x07", "\x9b", "\nAll clear") if text in shown] == []
