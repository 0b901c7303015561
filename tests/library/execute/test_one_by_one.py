"""A range equals its days run one by one, in order, whatever fails and whatever is delivered again."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.library.workspace import at_most, daily, statuses

pytestmark = pytest.mark.slow

DAYS = 5
# None is a day with no file. 200 fails at once; 60 fails only in a window with another; "x" cannot be read.
deliveries = st.lists(st.sampled_from([1, 2, 3, 60, 60, 200, "x", None]), min_size=DAYS, max_size=DAYS)


def spark_project(shop):
    shop.source()
    shop.source("rates", {"rate": "bigint"}, load="snapshot")
    shop.deliver(2, "1", name="rates", header="rate")
    shop.deliver(4, "2", name="rates", header="rate")
    shop.job(
        "priced",
        "raw_orders, raw_rates",
        "return raw_orders.crossJoin(raw_rates.select('rate'))",
        independent_days=True,
    )
    body = "return clean_priced.agg(F.sum('amount').alias('total'), F.lit(day).alias('_day'))"
    shop.job("window", "clean_priced, day", body, lookback_days=2)
    shop.suite("raw.orders", at_most("amount", 100))
    shop.suite("clean.window", at_most("total", 100))
    return shop


def dbt_project(shop):
    shop.source()
    shop.model("marts.so_far", "select sum(amount) as total from {{ source('raw', 'orders') }}")
    shop.model(
        "marts.share",
        daily()
        + "select _day, amount / total as share from {{ source('raw', 'orders') }}, {{ ref('so_far') }}",
    )
    shop.model(
        "marts.log",
        "{{ config(materialized='incremental', unique_key='_day') }} select * from {{ ref('share') }}",
    )
    shop.model("marts.amounts", "select amount from {{ source('raw', 'orders') }}")
    shop.dbt_tests("amounts", amount=["unique"])
    shop.suite("marts.so_far", at_most("total", 100))
    return shop


def assert_same_either_way(together, singly, rounds):
    for amounts in rounds:
        for shop in (together, singly):
            for n, amount in enumerate(amounts, 1):
                if amount is not None:
                    shop.deliver(n, (n, amount))
        one_by_one = "".join(statuses(singly.run(n)) for n in range(1, DAYS + 1))
        at_once = statuses(together.run(1, DAYS))
        # A day rebuilt as a reader of another counts as published in a range, and as unchanged after it.
        assert at_once.replace("u", "p") == one_by_one.replace("u", "p")
        assert together.tables() == singly.tables()


@settings(max_examples=15)
@given(first=deliveries, second=deliveries, corrected=st.integers(0, DAYS - 1))
def test_with_windows_and_snapshots(new_workspace, first, second, corrected):
    """Then late files come, and one day is corrected."""
    again = [
        new if old is None or n == corrected else None
        for n, (old, new) in enumerate(zip(first, second, strict=True))
    ]
    assert_same_either_way(spark_project(new_workspace()), spark_project(new_workspace()), [first, again])


def test_but_corrections_to_several_published_days_are_judged_together(shop):
    """Alone, day 1's would be held for a total that day 2's is about to mend."""
    spark_project(shop)
    for amounts in ((1, 60), (60, 1)):
        for n, amount in enumerate(amounts, 1):
            shop.deliver(n, (n, amount))
        assert statuses(shop.run(1, 2)) == "pp"


@settings(max_examples=4)
@given(amounts=deliveries)
def test_with_whole_and_cumulative_models(new_workspace, amounts):
    assert_same_either_way(dbt_project(new_workspace()), dbt_project(new_workspace()), [amounts])


@settings(max_examples=6)
@given(order=st.permutations(range(1, DAYS + 1)))
def test_good_days_give_the_same_lake_in_any_order(new_workspace, order):
    in_order, shuffled = spark_project(new_workspace()), spark_project(new_workspace())
    for n in order:
        in_order.deliver(n, (n, n))
        shuffled.deliver(n, (n, n))
        shuffled.run(n)
    in_order.run(1, DAYS)
    assert shuffled.tables() == in_order.tables()
