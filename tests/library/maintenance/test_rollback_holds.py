"""What keeps a rollback in place while files, sources and code come and go."""

import pytest

from tests.library.maintenance.test_rollback import held
from tests.library.workspace import day, statuses


def run_days(shop, *numbers, also=()):
    for n in numbers:
        shop.deliver(n, (n, 10 * n))
        for name in also:
            shop.deliver(n, (1, 1), name=name)
        letters = statuses(shop.run(n))
    return letters


def tidy(shop, n, name="orders"):
    (shop.root / f"landing/{name}/{day(n)}.csv").unlink()


def is_kept(shop, text):
    return any(
        text in content for name, content in shop.lake_files().items() if name.startswith("deliveries/")
    )


def test_a_snapshot_that_comes_each_day_with_the_same_bytes_holds_nothing(shop):
    shop.source()
    shop.source("stores", load="snapshot")
    run_days(shop, 1, 2, also=["stores"])
    shop.project.rollback(1)
    assert run_days(shop, 3, also=["stores"]) == "p"


@pytest.mark.parametrize("corrected", [False, True])
def test_an_undone_day_does_not_bring_back_a_later_days_snapshot(shop, corrected):
    shop.source()
    shop.source("stores", {"name": "text"}, load="snapshot", path="stores.csv")
    for n, name in enumerate(("good", "good", "bad"), 1):
        shop.write("stores.csv", f"name\n{name}\n")
        run_days(shop, n)
    shop.project.rollback(1)
    shop.deliver(2, (2, 20 + corrected))
    assert (statuses(shop.run(2)), shop.column("select name from raw.stores")) == ("h", ["good"])


@pytest.mark.slow
def test_an_undone_day_does_not_bring_back_a_later_days_code(shop):
    shop.source()
    shop.job("copy", "raw_orders", "return raw_orders")
    run_days(shop, 1, 2)
    lineage = shop.cli("lineage", "clean.copy.amount").stdout
    shop.job("copy", "raw_orders", "return raw_orders.withColumn('amount', F.col('id'))")
    run_days(shop, 3)
    shop.project.rollback(1)
    assert shop.cli("lineage", "clean.copy.amount").stdout == lineage
    assert (statuses(shop.run(2)), run_days(shop, 4)) == ("h", "h")


@pytest.mark.parametrize("settings", [{"load": "merge", "key": ["id"]}, {"load": "snapshot"}, {}])
def test_a_source_that_was_removed_does_not_matter(shop, settings):
    shop.source()
    shop.source("accounts", **settings)
    run_days(shop, 1, also=["accounts"])
    (shop.root / "sources/shop/accounts.yml").unlink()
    run_days(shop, 2)
    shop.project.rollback(1)
    assert (statuses(shop.run(2)), run_days(shop, 3), shop.days("raw.orders")) == ("h", "p", [1, 3])


@pytest.mark.slow
def test_a_file_that_is_tidied_away_is_no_correction(shop):
    shop.source()
    shop.source("refunds", optional=True)
    run_days(shop, 1, also=["refunds"])
    shop.deliver(1, (1, 999))
    shop.deliver(1, (1, 888), name="refunds")
    shop.run(1)
    run_days(shop, 2, also=["refunds"])
    shop.project.rollback(1)
    for n in (1, 2):
        tidy(shop, n, "refunds")
    assert (run_days(shop, 3), statuses(shop.run(1, 2)), held(shop)) == ("p", "hh", [1, 2])
    shop.project.maintain(retention="0")
    assert is_kept(shop, b"888")


def test_a_held_day_that_comes_to_wait_keeps_its_files(shop):
    shop.source()
    run_days(shop, 1, 2)
    shop.project.rollback(1)
    tidy(shop, 2)
    shop.source("refunds")
    assert statuses(shop.run(2)) == "w"
    shop.project.maintain(retention="0")
    assert is_kept(shop, b"2,20")


def test_an_approval_under_way_keeps_the_files_that_were_held(shop):
    shop.source()
    run_days(shop, 1, 2)
    shop.project.rollback(1)
    tidy(shop, 2)

    def hold_another_file(step):
        if step == "publishing":
            shop.deliver(2, "x,y")
            shop.run(2)
            shop.project.maintain(retention="0")

    project = shop.project
    project.progress = hold_another_file
    assert statuses(project.approve("shop", day(2), reason="fine")) == "p"
    assert is_kept(shop, b"2,20")


def test_undoing_a_rollback_lasts_though_the_older_file_is_back(shop):
    shop.source()
    for amount in (10, 20):
        shop.deliver(1, (1, amount))
        shop.run(1)
    shop.project.rollback(1)
    shop.deliver(1, (1, 10))
    shop.project.rollback(2)
    assert held(shop) == []
    assert (statuses(shop.run(1)), shop.column("select amount from raw.orders")) == ("h", [20])
