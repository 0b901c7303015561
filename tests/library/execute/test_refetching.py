"""Rebuilding uses kept deliveries. A source that can only say what it holds now is not asked about the past."""

import sqlite3
from contextlib import closing
from datetime import datetime

import pytest

from tests.library.workspace import at_most, day, statuses

BY_UPDATE = "select id, amount from orders where updated = :date order by id"
HISTORY = (
    "{% snapshot history %}{{ config(unique_key='id', strategy='check', check_cols=['amount']) }}"
    "select id, amount from {{ source('raw', 'orders') }}{% endsnapshot %}"
)


class Shop:
    """A database of orders, which the workspace's source queries."""

    def __init__(self, shop, query, **settings):
        self.file = shop.root / "shop.db"
        self.execute("create table orders (id primary key, amount, updated)")
        shop.source(sql={"url": f"sqlite:///{self.file}", "query": query}, **settings)

    def execute(self, sql, *values):
        with closing(sqlite3.connect(self.file)) as connection, connection:
            connection.execute(sql, values)

    def put(self, n, number, amount):
        self.execute("replace into orders values (?, ?, ?)", number, amount, str(day(n)))


def orders(shop):
    return sorted(shop.rows("select id, amount from raw.orders"))


def test_only_recent_days_are_asked_for_again(shop):
    database = Shop(shop, BY_UPDATE, late_days=2)
    for n in range(1, 7):
        database.put(n, n, 1)
    shop.run(1, 6)
    database.execute("update orders set amount = 2")
    assert statuses(shop.run(1, 6, force=True)) == "pppppp"
    assert [amount for _, amount in orders(shop)] == [1, 1, 1, 2, 2, 2]
    assert shop.cli("run", "shop", "--date", day(2), "--refetch").exit_code == 0
    assert [amount for _, amount in orders(shop)] == [1, 2, 1, 2, 2, 2]
    assert "--refetch" in shop.cli("repair", "raw.orders", "--date", day(3)).output
    assert shop.cli("repair", "raw.orders", "--date", day(3), "--refetch").exit_code == 0
    assert [amount for _, amount in orders(shop)] == [1, 2, 2, 2, 2, 2]


def test_old_days_are_rebuilt_while_the_database_is_gone(shop):
    database = Shop(shop, BY_UPDATE)
    for n in range(1, 13):
        database.put(n, n, n)
    shop.run(1, 12)
    database.file.unlink()
    shop.job("copy", "raw_orders", "return raw_orders")
    assert statuses(shop.run(1, 3)) == "ppp"
    assert shop.project.repair("raw.orders", day(1), force=True).result.release
    assert shop.column("select amount from clean.copy") == [1, 2, 3]


@pytest.mark.parametrize(
    ("query", "settings"),
    [
        (BY_UPDATE, {}),
        (
            "from_all",
            {"day_from": "updated", "columns": {"id": "bigint", "amount": "bigint", "updated": "date"}},
        ),
    ],
)
def test_a_merge_keeps_rows_that_have_been_updated_since(shop, query, settings):
    query = query.replace("from_all", "select * from orders order by id")
    database = Shop(shop, query, load="merge", key=["id"], **settings)
    for n in (1, 2, 3):
        database.put(n, n, 1)
        database.put(n, n * 10, 1)
    shop.run(1, 3)
    database.put(4, 1, 4)
    database.put(4, 2, 4)
    database.put(4, 20, 4)
    database.put(1, 10, 7)  # committed late
    database.put(1, 11, 7)
    assert statuses(shop.run(1, 3)).strip("pu") == ""
    assert orders(shop) == [(1, 1), (2, 1), (3, 1), (10, 7), (11, 7), (20, 1), (30, 1)]
    assert statuses(shop.run(1, 3)) == "uuu"
    shop.run(4)
    assert orders(shop) == [(1, 4), (2, 4), (3, 1), (10, 7), (11, 7), (20, 4), (30, 1)]


@pytest.mark.slow
def test_a_dbt_snapshot_keeps_its_versions(shop):
    database = Shop(shop, "select id, amount from orders", load="snapshot")
    shop.write("dbt_project/snapshots/history.sql", HISTORY)
    for n in (1, 2, 3):
        database.put(n, 1, n)
        shop.run(n)
    database.put(4, 1, 4)
    shop.write("dbt_project/snapshots/history.sql", HISTORY.replace("select", "select distinct"))
    shop.run(1, 3)
    shop.run(3)
    shop.run(4)
    assert shop.rows("select amount, dbt_valid_from from snapshots.history") == [
        (n, datetime(2024, 1, n)) for n in (1, 2, 3, 4)
    ]


def test_an_old_day_that_was_held_is_not_asked_for_again_either(shop):
    database = Shop(shop, BY_UPDATE, late_days=1)
    for n, amount in enumerate((5, 200, 5, 5, 5), 1):
        database.put(n, n, amount)
    shop.suite("raw.orders", at_most("amount", 100))
    assert statuses(shop.run(1, 5)) == "phppp"
    database.execute("delete from orders where id < 3")
    shop.suite("raw.orders", at_most("amount", 1))
    assert statuses(shop.run(1, 2)) == "hh"
    shop.suite("raw.orders")
    result = shop.cli("run", "shop", "--from", day(1), "--to", day(2))
    assert "Used the data fetched earlier for raw.orders (2 days" in result.output
    assert orders(shop)[:2] == [(1, 5), (2, 200)]


def test_what_is_approved_is_the_answer_that_was_held(shop):
    database = Shop(shop, BY_UPDATE)
    shop.suite("raw.orders", at_most("amount", 100))
    database.put(1, 1, 200)
    assert statuses(shop.run(1)) == "h"
    database.put(1, 2, 5)
    assert statuses(shop.approve(1)) == "p"
    assert orders(shop) == [(1, 200)]


@pytest.fixture
def priced(shop):
    """Three days have each read an undated snapshot, which now holds the fourth day's rate."""
    shop.source()
    shop.source("rates", {"rate": "bigint"}, load="snapshot", path="landing/rates.csv")
    shop.job("priced", "raw_orders, raw_rates", "return raw_orders.crossJoin(raw_rates.select('rate'))")
    for n in (1, 2, 3, 4):
        shop.deliver(n, (n, 1))
        shop.write("landing/rates.csv", f"rate\n{n}\n")
        if n < 4:
            shop.run(n)
    return shop


def rates(shop):
    return [rate for _, rate in shop.rows("select _day, rate from clean.priced")]


@pytest.mark.parametrize("runs", [[(4,)], [(1,), (4,)], [(1, 3), (4,)], [(1, 4)]], ids=str)
def test_an_undated_snapshot_is_dated_by_the_new_day(priced, runs):
    priced.deliver(1, (1, 9))
    for days in runs:
        priced.run(*days)
    assert rates(priced) == [1, 2, 3, 4]
    assert priced.column("select amount from clean.priced where id = 1") == [9]


def test_a_changed_snapshot_is_named_until_a_day_takes_it(priced):
    assert "raw.rates has changed: landing/rates.csv" in priced.cli("status").output
    assert "raw.rates has changed" in priced.cli("run", "shop", "--from", day(1), "--to", day(3)).output
    priced.run(3)  # the latest day alone is a correction
    assert rates(priced) == [1, 2, 4]
    assert "has changed" not in priced.cli("status").output


def test_a_skipped_day_does_not_read_a_later_days_snapshot(priced):
    priced.deliver(5, (5, 1))
    priced.run(5)
    assert rates(priced) == [1, 2, 3, 3, 4]


def test_an_approved_day_keeps_the_snapshot_that_it_was_held_with(priced):
    priced.suite("raw.orders", at_most("amount", 100))
    priced.deliver(4, (4, 200))
    priced.deliver(5, (5, 1))
    assert statuses(priced.run(4)) == "h"
    priced.write("landing/rates.csv", "rate\n5\n")
    priced.run(5)
    (priced.root / "landing/rates.csv").unlink()
    assert statuses(priced.approve(4)) == "p"
    assert rates(priced) == [1, 2, 3, 4, 5]
