"""A stock PyIceberg client reads what Headwater's own reader does."""

import os
from datetime import date

import pytest
from pyiceberg.catalog import load_catalog

from headwater.project.errors import HeadwaterError
from tests.library.workspace import day, rebuilt


def stock(shop, name):
    s3 = {"s3.endpoint": os.environ.get("AWS_ENDPOINT_URL"), "s3.region": os.environ.get("AWS_REGION")}
    return load_catalog("headwater", type="sql", uri=shop.project.settings.database, **s3).load_table(name)


def assert_agree(shop, name):
    theirs, ours = stock(shop, name).scan().to_arrow(), shop.project.sql(f"from {name}")
    assert theirs.column_names == ours.column_names
    assert sorted(theirs.to_pylist(), key=str) == sorted(ours.to_pylist(), key=str)


def test_across_releases_corrections_and_manifests(shop):
    shop.source(allow_empty=True)
    for on in ("2024-01-01", "2024-01-02", "2024-03-01"):
        shop.write(f"landing/orders/{on}.csv", "id,amount\n1,5\n")
        shop.project.run("shop", on)
    shop.deliver(2, (7, 7), (8, 8))
    shop.deliver(1)
    shop.run(1, 2)
    assert_agree(shop, "raw.orders")
    table = stock(shop, "raw.orders")
    assert table.current_snapshot().snapshot_id == 4
    assert len(table.current_snapshot().manifests(table.io)) == 2
    assert len(list(table.scan(row_filter="_day = '2024-03-01'").plan_files())) == 1
    assert table.scan(row_filter="amount > 7").to_arrow()["id"].to_pylist() == [8]


def test_nested_types_from_spark(shop):
    shop.source()
    columns = "'id', F.array('id').alias('l'), F.create_map(F.lit('k'), F.struct('amount')).alias('m'), F.col('id').cast('decimal(20,2)').alias('d')"
    shop.job("nested", "raw_orders", f"return raw_orders.select({columns})")
    shop.job("again", "clean_nested", "return clean_nested.select(F.col('m')['k']['amount'].alias('amount'))")
    shop.deliver(1, (1, 5))
    shop.run(1)
    assert_agree(shop, "clean.nested")
    assert shop.column("select amount from clean.again") == [5]


def test_a_column_dropped_and_added_again_has_the_values_of_the_kept_files(shop):
    shop.job("window", "raw_orders, day", "return raw_orders.withColumn('_day', F.lit(day))", lookback_days=2)
    for n, columns in enumerate(
        ({"id": "integer", "amount": "bigint"}, {"id": "bigint"}, {"id": "bigint", "amount": "bigint"}), 1
    ):
        shop.source(columns=columns)
        shop.deliver(n, *([(n, n)] if "amount" in columns else [(n,)]), header=",".join(columns))
        shop.run(n)
    assert shop.rows("select id, amount from raw.orders") == [(1, 1), (2, None), (3, 3)]
    assert shop.rows(f"select id, amount from clean.window where _day = '{day(3)}'") == [
        (1, 1),
        (2, None),
        (3, 3),
    ]
    assert_agree(shop, "raw.orders")


def test_a_column_renamed_through_an_alias_keeps_its_history(shop):
    shop.source()
    shop.deliver(1, (1, 5))
    shop.run(1)
    shop.source(columns={"id": "bigint", "total": {"type": "bigint", "aliases": ["amount"]}})
    shop.deliver(2, (2, 6), header="id,total")
    assert rebuilt(shop.run(2)) == {"raw.orders": 2}
    assert shop.column("select total from raw.orders") == [5, 6]
    assert_agree(shop, "raw.orders")


def test_a_type_that_iceberg_cannot_widen_to_reloads_every_day(shop):
    shop.source()
    shop.job("orders", "raw_orders", "return raw_orders")
    shop.deliver(1, ("007", 5))
    shop.run(1)
    shop.source(columns={"id": "text", "amount": "bigint"})
    shop.deliver(2, ("A1", 6))
    assert rebuilt(shop.run(2)) == {"raw.orders": 2, "clean.orders": 2}
    assert shop.column("select id from clean.orders") == ["007", "A1"]
    assert_agree(shop, "clean.orders")


@pytest.mark.slow
def test_a_model_can_change_its_materialization(shop):
    from tests.library.workspace import daily

    shop.source()
    for n, config in enumerate(
        ("", daily(), "{{ config(materialized='view') }}", "{{ config(materialized='table') }}"), 1
    ):
        shop.model("marts.lines", config + "select id, _day from {{ source('raw', 'orders') }}")
        shop.deliver(n, (n, n))
        shop.run(n)
        assert shop.column("select id from marts.lines") == list(range(1, n + 1))
    assert_agree(shop, "marts.lines")


def test_a_write_by_another_program_is_not_overwritten(shop):
    shop.source()
    shop.deliver(1, (1, 5))
    shop.deliver(2, (2, 5))
    shop.run(1)
    stock(shop, "raw.orders").transaction().set_properties(touched="yes").commit_transaction()
    with pytest.raises(HeadwaterError, match=r"Another program wrote to raw\.orders"):
        shop.run(2)
    assert shop.column("select _day from raw.orders") == [date(2024, 1, 1)]
