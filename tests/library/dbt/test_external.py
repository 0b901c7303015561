"""A model of dbt-duckdb's `external` materialization."""

import pytest

from tests.library.dbt.test_hooks import read, with_a_bad_day, written
from tests.library.workspace import statuses


@pytest.mark.slow
def test_an_external_model_is_a_gated_table_whose_file_follows_the_releases(shop):
    with_a_bad_day(shop)
    columns = (
        "select id, amount::decimal(9, 2) as amount, _day::varchar as sold from {{ source('raw', 'orders') }}"
    )
    shop.model(
        "marts.as_csv", "{{ config(materialized='external', location='out.csv', delimiter='|') }}" + columns
    )
    shop.model("marts.outcome", "{{ config(materialized='external') }}" + columns)
    shop.model(
        "marts.parted",
        "{{ config(materialized='external', location='out_parts', "
        "options={'partition_by': 'id', 'overwrite': true}) }}" + columns,
    )
    shop.model("marts.reader", "select typeof(amount) as a, typeof(sold) as s from {{ ref('as_csv') }}")

    assert statuses(shop.run(2)) == "h"
    assert written(shop) == []
    first = shop.run(1)
    assert (statuses(first), first.failed_hooks) == ("p", ())
    assert shop.run(3).failed_hooks == ()

    assert set(shop.rows("from marts.reader")) == {("DOUBLE", "DATE")}  # as plain dbt reads them back
    assert shop.column("select id from marts.parted") == [1, 3]
    assert (shop.root / "dbt_project/out.csv").read_text().startswith("id|amount|sold\n")
    for name in ("out.csv", "outcome.parquet", "out_parts/*/*.parquet"):
        assert read(shop, name) == [(1,), (3,)]

    shop.project.rollback(first.release.number, reason="wrong", user="ada")
    assert read(shop, "out.csv") == [(1,)]
