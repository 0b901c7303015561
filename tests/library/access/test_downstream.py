"""A restriction follows the data downstream, until a later policy opens a table by name."""

import pytest

from tests.library.workspace import Workspace, daily

PAYROLL = "{{ source('raw', 'payroll') }}"
VIEW = "{{ config(materialized='view') }}"
DERIVED = {
    "staging.stg_payroll",
    "staging.renamed",
    "staging.ranked",
    "staging.paired",
    "staging.compared",
    "staging.recoded",
    "clean.pay",
    "quarantine.clean_pay",
    "marts.costs",
    "marts.report",
}


def build_payroll(shop):
    """The staging view is the one that `new source` writes."""
    shop.model("marts.report", "select region, cost * 2 as twice from {{ ref('costs') }}")
    sample = shop.write("payroll_2024-01-01.csv", "id,region,wage\n1,EU,86421\n2,US,97532\n")
    assert shop.cli("new", "source", "shop.payroll", "--from", sample).exit_code == 0
    shop.source()
    shop.deliver(1, (1, 5))
    shop.job(
        "pay", "raw_payroll", "return raw_payroll.withColumnRenamed('wage', 'pay')", quarantine_up_to="60%"
    )
    rule = {"type": "expect_column_values_to_be_between", "kwargs": {"column": "id", "max_value": 1}}
    shop.suite("clean.pay", rule)
    views = {
        "renamed": "with own as (from {{ ref('stg_payroll') }}) select region as area, wage as pay from own",
        "ranked": f"select region, lag(wage) over (order by id) as other from {PAYROLL}",
        "paired": f"select a.region, b.wage from {PAYROLL} a, {PAYROLL} b",
        "compared": f"select region, (select wage from {PAYROLL} where id = 2) as other from {PAYROLL}",
        "recoded": f"select 'EU' as region, wage from {PAYROLL}",
    }
    for name, sql in views.items():
        shop.model(f"staging.{name}", VIEW + sql)
    shop.model(
        "marts.costs",
        daily() + "select _day, region, sum(pay) as cost from {{ source('clean', 'pay') }} group by all",
    )
    assert shop.run(1).settled


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    shop = Workspace(tmp_path_factory.mktemp("downstream") / "shop")
    build_payroll(shop)
    return shop


def seen(shop, *policies):
    shop.write("access.yml", f"policies: [{', '.join(policies)}]")
    return {table.table: table for table in shop.project.access("ada", ["viewer"])}


def with_level(found, level):
    return {name for name, table in found.items() if table.access == level}


@pytest.mark.parametrize("level", ["hidden", "metadata"])
def test_a_closed_table_closes_all_that_is_made_from_it(built, level):
    found = seen(built, f"{{name: pay, datasets: raw.payroll, access: {level}}}")
    assert with_level(found, level) == {"raw.payroll", *DERIVED}
    assert found["marts.report"].policies == ("pay",) and found["raw.orders"].access == "data"


def test_only_a_later_policy_that_names_a_table_opens_it(built):
    hide, reopen = "{datasets: raw.payroll, access: hidden}", "{datasets: marts.costs, access: data}"
    assert with_level(seen(built, hide, reopen), "data") == {"raw.orders", "marts.costs", "marts.report"}
    assert with_level(seen(built, reopen, hide), "data") == {"raw.orders"}
    assert with_level(seen(built, hide, "{datasets: marts.*, rows: all}"), "data") == {"raw.orders"}
    assert with_level(seen(built, hide, "{roles: viewer, access: data}"), "hidden") == set()


def test_a_mask_follows_a_column_under_any_name(built):
    mask = "{datasets: raw.payroll, mask: wage}"
    found = seen(built, mask)
    assert {name: table.masked for name, table in found.items() if not name.startswith("staging.")} == {
        "raw.orders": (),
        "raw.payroll": ("wage",),
        "clean.pay": ("pay",),
        "quarantine.clean_pay": ("pay",),
        "marts.costs": ("cost",),
        "marts.report": ("twice",),
    }
    found = seen(built, mask, "{datasets: marts.costs, unmask: cost}")
    assert [found[name].masked for name in ("staging.renamed", "marts.costs", "marts.report")] == [
        ("pay",),
        (),
        (),
    ]


def test_a_row_filter_passes_through_plain_views_and_closes_the_rest(built):
    only = "{datasets: raw.payroll, rows: \"region = 'EU'\"}"
    assert {name: table.rows for name, table in seen(built, only).items()} == dict.fromkeys(
        DERIVED, "false"
    ) | {
        "raw.orders": None,
        "raw.payroll": "region = 'EU'",
        "staging.stg_payroll": "region = 'EU'",
        "staging.renamed": "\"area\" = 'EU'",
    }
    found = seen(
        built, "{datasets: staging.renamed, rows: pay > 5}", only, "{datasets: marts.costs, rows: all}"
    )
    assert [found[name].rows for name in ("staging.renamed", "marts.report")] == [
        "\"area\" = 'EU' AND pay > 5",
        None,
    ]
