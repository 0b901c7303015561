"""A new column is filled in for every published day, in the release that brings it."""

import pytest

from tests.library.workspace import ORDERS, daily, expect, statuses

pytestmark = pytest.mark.slow

RAW = "{{ source('raw', 'orders') }}"


def days(shop, last=4):
    shop.source()
    for n in range(1, last + 1):
        shop.deliver(n, (n, n))


def test_a_renamed_column_of_a_daily_model(shop):
    days(shop)
    for name, first, last in (("amount", 1, 3), ("cents", 4, 4)):
        shop.model("marts.lines", daily() + f"select _day, amount as {name} from {RAW}")
        shop.model("marts.total", f"select sum({name}) from {{{{ ref('lines') }}}}")
        shop.dbt_tests("lines", **{name: ["not_null"]})
        assert set(statuses(shop.run(first, last))) == {"p"}
    assert shop.column("from marts.total") == [10]
    assert shop.column("select cents from marts.lines") == [1, 2, 3, 4]


def test_the_filled_days_are_gated(shop):
    days(shop)
    shop.model("marts.lines", daily() + f"select _day, amount from {RAW}")
    shop.run(1, 3)
    shop.model("marts.lines", daily() + f"select _day, amount, nullif(amount, 2) as odd from {RAW}")
    shop.dbt_tests("lines", odd=["not_null"])
    assert statuses(shop.run(4)) == "h"


def test_a_column_of_a_source_that_passes_through_a_job_to_a_window(shop):
    shop.source()
    shop.job("copy", "raw_orders", "return raw_orders")
    for n in (1, 2, 3):
        shop.deliver(n, (n, n, 10), header="id,amount,tip")
    shop.run(1, 2)
    shop.source(columns={**ORDERS, "tip": "bigint"})
    body = "return clean_copy.agg(F.sum('tip').alias('tips'), F.lit(day).alias('_day'))"
    shop.job("tips", "clean_copy, day", body, lookback_days=2)
    shop.run(3)
    assert shop.column("select tips from clean.tips where day(_day) = 3") == [30]


def test_a_column_of_a_dimension(shop):
    days(shop, 3)
    shop.source("rates", {"rate": "bigint"}, load="snapshot")
    for n in (1, 2, 3):
        shop.deliver(n, str(n), name="rates", header="rate")
    for name, first, last in (("rate", 1, 2), ("factor", 3, 3)):
        shop.model("marts.rate", f"select rate as {name} from {{{{ source('raw', 'rates') }}}}")
        shop.model("marts.lines", daily() + f"select _day, {name} from {RAW}, {{{{ ref('rate') }}}}")
        assert set(statuses(shop.run(first, last))) == {"p"}
    assert shop.column("select factor from marts.lines") == [1, 2, 3]


def test_a_column_of_a_cumulative_model(shop):
    days(shop)
    new = "{% if is_incremental() %} where _day > (select max(_day) from {{ this }}) {% endif %}"
    config = "{{ config(materialized='incremental', on_schema_change='sync_all_columns') }}"
    for name, first, last in (("amount", 1, 3), ("cents", 4, 4)):
        shop.model("marts.log", f"{config} select _day, amount as {name} from {RAW} {new}")
        shop.suite("marts.log", expect("column_values_to_not_be_null", column=name))
        assert set(statuses(shop.run(first, last))) == {"p"}
    assert shop.column("select cents from marts.log") == [1, 2, 3, 4]
