"""A rollback restores a state, copies nothing, and stays."""

import json

import pytest

from headwater.project.errors import UsageError
from tests.library.lake.test_iceberg import assert_agree, stock
from tests.library.workspace import day, errors, statuses


@pytest.fixture
def week(shop):
    """Releases 1 to 3 are days 1 to 3. Day 4 has arrived, and has not been run."""
    shop.source()
    for n in (1, 2, 3):
        shop.deliver(n, (n, 10 * n))
        shop.run(n)
    shop.deliver(4, (4, 40))
    return shop


def parquet(shop):
    return {name for name in shop.lake_files() if name.endswith(".parquet")}


def held(shop):
    return [outcome.day.day for outcome in shop.project.status().pipelines[0].held]


def test_it_is_a_new_release_of_the_old_files(week):
    files = parquet(week)
    result = week.project.rollback(1, reason="bad feed", user="ada")
    assert (result.release.number, result.release.restores, result.release.user) == (4, 1, "ada")
    assert week.days("raw.orders") == [1]
    assert parquet(week) == files
    assert_agree(week, "raw.orders")
    assert week.project.lineage("raw.orders", release=4) == week.project.lineage("raw.orders", release=1)


def test_the_next_run_does_not_undo_it(week):
    week.project.rollback(1, reason="bad feed", user="ada")
    assert statuses(week.run(4)) == "p"
    assert (week.days("raw.orders"), held(week)) == ([1, 4], [2, 3])
    result = week.run(2, force=True)
    assert [error.message for error in errors(result)] == ["rolled back by ada: bad feed"]


def test_a_corrected_file_or_new_code_lifts_the_hold(week):
    week.project.rollback(1)
    week.deliver(2, (2, 21))
    assert statuses(week.run(4)) == "pp"
    week.source(columns={"id": "bigint", "amount": "double"})
    assert statuses(week.run(3)) == "p"
    assert week.column("select amount from raw.orders") == [10, 21, 30, 40]


def test_an_undone_day_can_be_seen_and_approved_after_its_file_and_release_are_gone(week):
    week.project.rollback(1)
    (week.root / f"landing/orders/{day(3)}.csv").unlink()
    week.project.maintain(retention="0")
    assert week.project.sql("select sum(amount) s from raw.orders", held=day(3))["s"][0].as_py() == 40
    assert [note.user for note in week.approve(3).release.approvals] == ["ada"]
    assert (week.days("raw.orders"), held(week)) == ([1, 3], [2])


def test_an_approval_does_not_waive_the_next_rollback(week):
    week.project.rollback(2)
    week.run(3)
    week.approve(3)
    week.project.rollback(2)
    assert statuses(week.run(3)) == "h"


def test_an_undone_correction_leaves_the_earlier_version(week):
    week.deliver(2, (2, 99))
    week.run(2)
    week.project.rollback(3)
    assert statuses(week.run(4)) == "p"
    assert (week.column("select amount from raw.orders"), held(week)) == ([10, 20, 30, 40], [2])


def test_a_rollback_can_itself_be_undone_in_part(week):
    week.project.rollback(1)
    assert statuses(week.project.rollback(2)) == "p"
    assert (week.days("raw.orders"), held(week)) == ([1, 2], [3])
    assert statuses(week.run(2)) == "u"
    week.project.rollback(4)
    assert (week.days("raw.orders"), held(week)) == ([1], [2, 3])


@pytest.mark.parametrize("path", ["landing/stores/all.csv", "landing/stores/{date}.csv"])
def test_a_new_day_does_not_bring_an_undone_snapshot_back(shop, path):
    shop.source()
    shop.source("stores", {"name": "text"}, load="snapshot", path=path)
    for n, name in ((1, "good"), (2, "bad")):
        shop.deliver(n, (n, 5))
        shop.write(path.format(date=day(n)), f"name\n{name}\n")
        shop.run(n)
    shop.project.rollback(1, user="ada")
    shop.deliver(3, (3, 5))
    assert [str(error) for error in errors(shop.run(3))] == [
        f"raw.stores {day(3)}: this delivery was rolled back by ada"
    ]
    assert shop.column("select name from raw.stores") == ["good"]
    assert statuses(shop.approve(3)) == "p"
    shop.deliver(4, (4, 5))
    assert statuses(shop.run(4)) == "p"


@pytest.mark.slow
def test_a_new_day_does_not_bring_undone_code_back(week):
    week.model("marts.total", "select sum(amount) as total from {{ source('raw', 'orders') }}")
    good = week.run(3).release.number
    week.model("marts.total", "select -sum(amount) as total from {{ source('raw', 'orders') }}")
    week.run(3)
    week.project.rollback(good, user="ada")
    assert [error.message for error in errors(week.run(4))] == ["this code was rolled back by ada"]
    assert week.column("from marts.total") == [60]
    week.model("marts.total", "select sum(amount) as total from {{ source('raw', 'orders') }}")
    assert statuses(week.run(3, 4)) == "up"
    assert week.column("from marts.total") == [100]


@pytest.mark.slow
def test_tables_and_columns_go_and_column_ids_are_not_used_again(week):
    week.source(columns={"id": "bigint", "amount": "bigint", "secret": "text"})
    week.source("refunds")
    week.deliver(4, (4, 40, "x"), header="id,amount,secret")
    week.deliver(4, (4, 1), name="refunds")
    week.run(4)
    before = week.tables()
    secret = stock(week, "raw.orders").schema().find_field("secret").field_id
    week.write("sources/shop/orders.yml", "not: [a contract")
    week.project.rollback(3)
    assert list(week.tables()) == ["raw.orders"]
    assert week.in_catalog("select table_name from iceberg_tables") == [("orders",)]
    assert_agree(week, "raw.orders")

    week.source(columns={"id": "bigint", "amount": "bigint", "note": "text"})
    week.deliver(5, (5, 50, "y"), header="id,amount,note")
    week.deliver(5, (5, 1), name="refunds")
    week.run(5)
    week.approve(5)
    assert stock(week, "raw.orders").schema().find_field("note").field_id > secret
    week.project.rollback(4)
    assert week.tables() == before
    assert_agree(week, "raw.orders")
    assert_agree(week, "raw.refunds")


def test_a_dry_run_and_a_rollback_to_the_same_state_change_nothing(week):
    shown = json.loads(week.cli("rollback", 2, "--dry-run", "--json").stdout)
    assert (shown["release"], shown["days"]) == (
        None,
        [{"pipeline": "shop", "date": "2024-01-03", "status": "held"}],
    )
    assert "already as it was" in week.cli("rollback", "latest").stdout
    assert (len(week.project.releases()), held(week)) == (3, [])


def test_it_takes_a_tag_and_refuses_a_release_that_is_not_kept(week):
    week.project.tag("good", 1)
    week.project.maintain(retention="0")
    for release, message in ((2, "has expired"), (9, "no release 9"), ("god", "Did you mean 'good'")):
        with pytest.raises(UsageError, match=message):
            week.project.rollback(release)
    assert "headwater rollback 3" in week.cli("rollback", "good").stdout
    assert week.days("raw.orders") == [1]


def test_a_table_that_nothing_builds_is_dropped_and_can_be_brought_back(shop):
    shop.source()
    shop.source("refunds", quarantine_up_to="50%")
    shop.deliver(1, (1, 10))
    shop.deliver(1, (1, 1), (2, "x"), name="refunds")
    shop.run(1)
    before = shop.tables()
    assert "sources/shop/refunds.yml still builds raw.refunds" in shop.cli("drop", "raw.refunds").output
    (shop.root / "sources/shop/refunds.yml").unlink()
    assert (
        shop.cli("drop", "raw.refunds").stdout
        == "Release 2 no longer has quarantine.raw_refunds, raw.refunds.\n"
    )
    assert (list(shop.tables()), shop.project.status().abandoned) == (["raw.orders"], ())
    assert shop.in_catalog("select table_name from iceberg_tables") == [("orders",)]
    assert statuses(shop.run(1)) == "u" and shop.cli("releases").exit_code == 0
    shop.project.rollback(1)
    assert (shop.tables(), held(shop)) == (before, [])
