"""A pipeline that gains or renames a source still takes its earlier days."""

import pytest

from tests.library.workspace import day, statuses


@pytest.fixture
def running(shop):
    shop.source()
    for n in (1, 2):
        shop.deliver(n, (n, 10))
    shop.run(1, 2)
    return shop


@pytest.mark.parametrize("settings", [{}, {"load": "merge", "key": ["id"]}])
def test_a_day_from_before_a_source_joined_is_corrected(running, settings):
    running.source("refunds", **settings)
    running.deliver(3, (3, 10))
    running.deliver(3, (3, 1), name="refunds")
    running.run(3)
    running.deliver(1, (1, 99))
    assert statuses(running.run(3))[0] == "p"
    assert running.rows("select id, amount from raw.orders") == [(1, 99), (2, 10), (3, 10)]
    assert running.run(1, 3).settled
    running.deliver(1, (1, 2), name="refunds")
    running.run(3)
    assert running.rows("select id, amount from raw.refunds") == [(1, 2), (3, 1)]


def test_a_new_source_makes_days_wait_until_it_has_delivered(running):
    running.source("refunds")
    assert statuses(running.run(1)) == "w"
    running.deliver(1, (1, 1), name="refunds")
    assert statuses(running.run(1, 2)) == "pw"


def test_a_day_that_was_never_published_waits_for_every_source(shop):
    shop.source()
    shop.source("refunds")
    for n in (1, 2):
        shop.deliver(n, (n, 10))
    shop.deliver(2, (2, 1), name="refunds")
    assert statuses(shop.run(1, 2)) == "wp"


def rename(shop):
    (shop.root / "sources/shop/orders.yml").unlink()
    shop.source("sales", path="landing/orders/{date}*.csv")


def test_a_renamed_source_loads_the_days_that_its_pipeline_had(running):
    rename(running)
    running.deliver(3, (3, 10))
    running.run(3)
    assert running.days("raw.sales") == [1, 2, 3]


def test_a_renamed_source_is_not_taken_to_be_empty_where_its_files_have_gone(running):
    running.source("refunds")
    for n in (1, 2):
        running.deliver(n, (n, 1), name="refunds")
    running.run(1, 2)
    rename(running)
    (running.root / f"landing/orders/{day(1)}.csv").unlink()
    assert statuses(running.run(1, 2)) == "wp"


def test_a_pipeline_of_snapshots_takes_a_version_that_was_skipped(shop):
    shop.source(load="snapshot")
    for n in (1, 2, 3, 4):
        shop.deliver(n, (1, n))
    shop.run(2)
    assert [outcome.day for outcome in shop.run(4).days] == [day(3), day(4)]


def test_a_snapshot_from_before_the_first_daily_source_is_corrected(shop):
    shop.source(load="snapshot")
    shop.deliver(1, (1, 1))
    shop.run(1)
    shop.source("refunds")
    shop.deliver(2, (1, 1), name="refunds")
    shop.run(2)
    shop.deliver(1, (1, 5))
    assert statuses(shop.run(1)) == "p"
    assert shop.column("select amount from raw.orders") == [5]
