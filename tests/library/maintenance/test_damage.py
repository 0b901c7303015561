"""What reads a lost or damaged file says so, and never takes it for the data."""

import sqlite3
from contextlib import closing

import pytest

from headwater.project.errors import HeadwaterError
from tests.library.maintenance.damaging import TEN, flip, harm, lose, other_amount, paths, rewrite, truncate
from tests.library.maintenance.forgetting import ANN, HEADER, PEOPLE, WHERE, traces
from tests.library.workspace import day, statuses

MEND = "headwater verify --mend"


def three_rows(content):
    return b"".join(content.splitlines(keepends=True)[:4])


@pytest.mark.parametrize("change", [three_rows, flip, lose])
def test_a_kept_delivery_is_restored_from_the_landing_folder(ten, change):
    whole = ten.lake_files()
    (path,) = harm(ten, "^deliveries/", change)
    assert statuses(ten.run(1, force=True)) == "p"
    assert ten.rows("select id, amount from raw.orders") == TEN
    assert ten.lake_files()[path] == whole[path]


def test_it_is_found_there_under_another_name(ten):
    harm(ten, "^deliveries/", three_rows)
    landed = ten.root / "landing/orders/2024-01-01.csv"
    landed.rename(landed.with_name("2024-01-01-again.csv"))
    ten.run(1, force=True)
    assert ten.rows("select id, amount from raw.orders") == TEN


@pytest.mark.parametrize(("change", "fault"), [(three_rows, "damaged"), (lose, "lost")])
def test_with_no_other_copy_nothing_is_changed(ten, change, fault):
    harm(ten, "^deliveries/", change)
    (ten.root / "landing/orders/2024-01-01.csv").unlink()
    with pytest.raises(HeadwaterError, match=rf"2024-01-01\.csv is {fault}.*{MEND}"):
        ten.run(1, force=True)
    assert ten.rows("select id, amount from raw.orders") == TEN
    assert (len(ten.project.releases()), ten.project.status().pipelines[0].held) == (1, ())


def test_a_file_of_many_days_is_not_split_by_its_damaged_copy(shop):
    settings = {"path": "landing/all.csv", "day_from": "on"}
    shop.source(columns={"id": "bigint", "on": "date"}, **settings)
    shop.write("landing/all.csv", "id,on\n" + "".join(f"{n},{day(n)}\n" for n in range(1, 6)))
    shop.run(1, 5)
    harm(shop, "^deliveries/", three_rows)
    shop.source(columns={"id": "text", "on": "date"}, **settings)
    assert statuses(shop.run(1, 5)) == "ppppp"
    assert shop.column("select id from raw.orders") == list("12345")


def test_live_rows_are_not_read_from_a_damaged_file(shop):
    shop.source(push=True, key=["id"])
    shop.project.push("orders", [{"id": 1, "amount": n} for n in range(10)], day=day(1))
    assert statuses(shop.run(1)) == "h"
    harm(shop, "^deliveries/", three_rows)
    with pytest.raises(HeadwaterError, match=MEND):
        shop.rows("from live.orders")


@pytest.mark.slow
@pytest.mark.parametrize("change", [lose, truncate, other_amount])
def test_a_job_is_not_given_one(ten, change):
    if change is other_amount and "://" in str(ten.project.settings.lake):
        change = truncate
    harm(ten, r"\.parquet$", change)
    ten.job("orders", "raw_orders", "return raw_orders")
    with pytest.raises(HeadwaterError, match=MEND):
        ten.run(1)
    assert (len(ten.project.releases()), ten.project.status().pipelines[0].held) == (1, ())


def test_a_database_is_not_asked_again_for_a_lost_delivery(shop):
    with closing(sqlite3.connect(shop.root / "till.db")) as till, till:
        till.execute("create table paid as select 1 as id, 5 as amount")
    shop.source(load="snapshot", sql={"url": f"sqlite:///{shop.root}/till.db", "query": "select * from paid"})
    shop.run(1)
    harm(shop, "^deliveries/")
    assert [damage.mended for damage in shop.project.verify(mend=True).damage] == [False]


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize("change", [truncate, flip, "the original"])
def test_a_redacted_delivery_is_restored_without_the_person(shop, change, recorded):
    shop.source(columns=PEOPLE)
    landed = shop.deliver(1, (1, "bob@x", 5), (2, ANN, 7), header=HEADER)
    shop.run(1)
    shop.project.forget("orders", WHERE)
    if not recorded:
        shop.in_catalog("delete from known where length(body) = 66")
    assert shop.project.verify().damage == ()
    harm(shop, "^deliveries/", change if callable(change) else lambda _: landed.read_bytes())
    assert [damage.kind for damage in shop.project.verify().damage] == ["delivery"]
    assert statuses(shop.run(1, force=True)) == "p"
    assert (shop.column("select id from raw.orders"), traces(shop)) == ([1], set())
    assert shop.project.verify().damage == ()


def test_forget_does_not_search_a_damaged_delivery_as_if_it_were_whole(shop):
    shop.source(columns=PEOPLE)
    landed = shop.deliver(1, (1, ANN, 7), *((n, "bob@x", 5) for n in range(2, 11)), header=HEADER)
    shop.run(1)
    harm(shop, "^deliveries/", three_rows)
    shop.project.forget("orders", WHERE)
    landed.unlink()
    shop.run(1, force=True)
    assert (shop.column("select id from raw.orders"), traces(shop)) == (list(range(2, 11)), set())


@pytest.mark.parametrize("change", [lose, truncate, other_amount])
def test_a_query_names_the_file_and_the_command(ten, change):
    if change is other_amount and "://" in str(ten.project.settings.lake):
        change = truncate  # a query reads only ranges of a file in S3
    (path,) = harm(ten, r"\.parquet$", change)
    result = ten.cli("sql", "select sum(amount) from raw.orders")
    assert (result.exit_code, path in result.stderr, MEND in result.stderr) == (1, True, True)


@pytest.mark.slow
@pytest.mark.parametrize("change", [lose, truncate])
@pytest.mark.parametrize("reader", ["merge", "model", "test"])
def test_a_run_that_meets_one_holds_no_day_and_publishes_nothing(shop, reader, change):
    shop.source(**({"load": "merge", "key": ["id"]} if reader == "merge" else {}))
    if reader == "model":
        shop.model("marts.total", "select sum(amount) as amount from {{ source('raw', 'orders') }}")
    if reader == "test":
        shop.model("staging.lines", "{{ config(event_time='_day') }} from {{ source('raw', 'orders') }}")
        shop.dbt_tests("lines", id=["unique"])
    shop.deliver(1, *TEN)
    shop.deliver(2, (5 if reader == "merge" else 10, 1))
    shop.run(1)
    harm(shop, r"raw/orders/.*\.parquet$", change)
    with pytest.raises(HeadwaterError, match=MEND):
        shop.run(2)
    assert (len(shop.project.releases()), shop.project.status().pipelines[0].held) == (1, ())
    assert shop.project.verify(mend=True).is_whole
    assert statuses(shop.run(2)) == "p"


@pytest.mark.parametrize("change", [lose, truncate])
def test_a_run_that_meets_damaged_metadata_names_the_command(ten, change):
    ten.deliver(2, (10, 1))
    harm(ten, r"metadata\.json$", change)
    with pytest.raises(HeadwaterError, match=MEND):
        ten.run(2)
    assert ten.project.verify(mend=True).is_whole
    assert statuses(ten.run(2)) == "p"


@pytest.mark.parametrize("load", ["daily", "merge"])
def test_repair_works_on_a_table_with_a_lost_file(shop, load):
    shop.source(load=load, key=["id"])
    for n in (1, 2):
        shop.deliver(n, (n, 5))
        shop.run(n)
    harm(shop, r"_day=2024-01-01/.*parquet$")
    assert shop.project.repair("raw.orders", day(1)).result.settled
    assert shop.column("select id from raw.orders") == [1, 2]
    assert shop.project.verify().damage == ()


def test_repair_works_when_the_lost_rows_were_made_by_other_code(ten):
    harm(ten, r"\.parquet$")
    ten.source(null_values=["7001"])
    (change,) = ten.project.repair("raw.orders", day(1)).result.changes
    assert (change.rows_before, ten.rows("select count(*), count(amount) from raw.orders")) == (
        None,
        [(10, 0)],
    )


def test_compaction_does_not_vouch_for_damaged_rows(shop):
    shop.source(load="merge", key=["id"])
    for n in range(1, 6):
        shop.deliver(n, (n, 7001))
    shop.run(1, 5)
    rewrite(shop, paths(shop, r"\.parquet$")[0], other_amount)
    with pytest.raises(HeadwaterError, match=MEND):
        shop.project.maintain()
