"""Plain dbt commands read the published lake and cannot change it."""

import json
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

from tests.library.branching.building import build
from tests.library.workspace import daily, day, statuses

pytestmark = pytest.mark.slow


def dbt(shop, *arguments):
    command = [Path(sys.executable).with_name("dbt"), *arguments]
    done = subprocess.run(command, cwd=shop.root / "dbt_project", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def shown(shop, sql):
    return json.loads(dbt(shop, "show", "-q", "--output", "json", "--inline", sql))["show"]


def test_build_test_show_and_docs_while_a_run_is_under_way(shop):
    shop.source(description="Prices such as {{ this }}.")
    shop.write("dbt_project/seeds/tax.csv", "tax\n2\n")
    shop.model(
        "staging.stg_orders", "{{ config(event_time='_day') }} select * from {{ source('raw', 'orders') }}"
    )
    shop.model("marts.lines", daily() + "select * from {{ ref('stg_orders') }}")
    shop.model(
        "marts.total", "select sum(amount * tax)::int as total from {{ ref('lines') }}, {{ ref('tax') }}"
    )
    shop.dbt_tests("lines", id=["unique"])
    for n in (1, 2, 3):
        shop.deliver(n, (n, 10))
    shop.run(1, 2)
    run_id = shop.project.stage("shop", "dbt", day(3)).run_id
    lake = shop.lake_files()

    assert shown(shop, "select * from {{ ref('total') }}") == [{"total": 40}]
    shop.model(
        "marts.lines", daily() + "select * replace (amount * 10 as amount) from {{ ref('stg_orders') }}"
    )
    assert "Batch 2 of 2" in dbt(shop, "build")
    assert "PASS=1" in dbt(shop, "test")
    dbt(shop, "docs", "generate")

    with duckdb.connect(shop.root / "dbt_project/dev.duckdb") as database:
        assert database.execute("from marts.total").fetchall() == [(400,)]
    target = shop.root / "dbt_project/target"
    catalog = json.loads((target / "catalog.json").read_text())
    assert "amount" in catalog["sources"]["source.pipelines.raw.orders"]["columns"]
    manifest = json.loads((target / "manifest.json").read_text())
    assert manifest["sources"]["source.pipelines.raw.orders"]["description"] == "Prices such as {{ this }}."
    assert shop.lake_files() == lake
    assert shop.column("from marts.total") == [40]

    assert statuses(shop.run(3, resume=run_id)) == "p"
    assert shown(shop, "select count(*) as n from {{ source('raw', 'orders') }}") == [{"n": 3}]


def test_a_new_contract_is_a_source_before_any_run(shop):
    shop.source()
    shop.model("marts.lines", daily() + "select * from {{ source('raw', 'orders') }}")
    assert "PASS=1" in dbt(shop, "build")


def test_a_source_declared_by_hand_can_have_tests(shop):
    shop.source()
    declaration = (
        "sources: [{name: raw, tables: [{name: orders, columns: [{name: amount, data_tests: [not_null]}]}]}]"
    )
    shop.write("dbt_project/models/sources.yml", declaration)
    shop.deliver(1, "1,")
    shop.deliver(2, "2,5")
    assert statuses(shop.run(1, 2)) == "hp"


def test_a_published_model_may_have_capitals_in_its_name(shop):
    shop.source()
    shop.model("marts.Order_Count", "select count(*) as n from {{ source('raw', 'orders') }}")
    shop.deliver(1, (1, 10))
    shop.run(1)
    assert "Completed successfully" in dbt(shop, "build")


def test_a_job_has_its_columns_before_any_run_and_after_an_edit(shop):
    shop.source()
    shop.job("doubled", "raw_orders", "return raw_orders.withColumn('twice', F.col('amount') * 2)")
    shop.job("totals", "clean_doubled", "return clean_doubled.agg(F.sum('twice').alias('total'))", whole=True)
    shop.model("marts.lines", daily() + "select _day, twice from {{ source('clean', 'doubled') }}")
    shop.model("marts.total", "select total + 1 as n from {{ source('clean', 'totals') }}")
    assert "PASS=2" in dbt(shop, "build")
    assert shop.tables() == {}

    shop.deliver(1, (1, 10))
    shop.run(1)
    shop.job("doubled", "raw_orders", "return raw_orders.withColumns({'twice': F.lit(0), 'new': F.lit('a')})")
    assert shown(shop, "select twice, new from {{ source('clean', 'doubled') }}") == [
        {"twice": 20, "new": None}
    ]


def test_declared_sources_are_shown_under_their_own_names(shop):
    shop.source()
    shop.source("files_items")
    shop.write("dbt_project/rates.csv", "rate\n2\n")
    declaration = """
        sources:
          - {name: shop, database: elsewhere, tables: [{name: orders}]}
          - {name: files, meta: {external_location: "{name}.csv"}, tables: [{name: items}, {name: rates}]}
    """
    shop.write("dbt_project/models/sources.yml", declaration)
    both = "from {{ source('shop', 'orders') }} union all from {{ source('files', 'items') }}"
    shop.model("marts.both", f"select * from ({both}), {{{{ source('files', 'rates') }}}}")
    assert "PASS=1" in dbt(shop, "build")

    shop.deliver(1, (1, 10))
    shop.deliver(1, (2, 20), name="files_items")
    assert statuses(shop.run(1)) == "p"
    assert shown(shop, both) == [{"id": 1, "amount": 10}, {"id": 2, "amount": 20}]


def test_it_shows_the_branch_that_the_environment_names(shop, monkeypatch):
    shop.source()
    shop.job("priced", "raw_orders", "return raw_orders")
    shop.model("marts.total", "select sum(amount)::int as total from {{ source('clean', 'priced') }}")
    shop.deliver(1, (1, 4))
    shop.run(1)
    shop.job("priced", "raw_orders", "return raw_orders.withColumn('amount', F.col('amount') * 10)")
    build(shop)
    monkeypatch.setenv("HEADWATER_BRANCH", "change")
    assert shown(shop, "select * from {{ ref('total') }}") == [{"total": 40}]
    monkeypatch.delenv("HEADWATER_BRANCH")
    assert shown(shop, "select * from {{ ref('total') }}") == [{"total": 4}]
