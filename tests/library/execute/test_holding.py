"""A day that fails a gate shows in no table, and the other days go on."""

import pytest

from tests.library.workspace import at_most, daily, day, errors, expect, statuses

TABLES = ("raw.orders", "clean.orders", "staging.stg_orders", "marts.lines")


@pytest.fixture
def chain(shop):
    shop.source()
    shop.job("orders", "raw_orders", "return raw_orders", independent_days=True)
    shop.model(
        "staging.stg_orders", "{{ config(event_time='_day') }} select * from {{ source('clean', 'orders') }}"
    )
    shop.model("marts.lines", daily(independent_days=True) + "select * from {{ ref('stg_orders') }}")
    shop.model("marts.by_id", "select id, sum(amount) as amount from {{ ref('lines') }} group by id")
    for n in (1, 2, 3, 4):
        shop.deliver(n, (n * 10, 5), (n * 10 + 1, 999 if n == 3 else 5))
    return shop


def assert_only_day_3_is_held(shop, result):
    assert statuses(result) == "pphp"
    assert [shop.days(table) for table in TABLES] == [[1, 2, 4]] * len(TABLES)
    assert shop.column("select id from marts.by_id") == [10, 11, 20, 21, 40, 41]
    assert len(shop.project.releases()) == 1


@pytest.mark.slow
@pytest.mark.parametrize("table", [*TABLES, "marts.by_id"])
def test_a_failing_expectation_at_each_stage(chain, table):
    chain.suite(table, at_most("amount", 100))
    result = chain.run(1, 4)
    assert_only_day_3_is_held(chain, result)
    (finding,) = errors(result)
    assert str(finding).startswith(table)
    assert "amount fails expect_column_values_to_be_between(max_value=100)" in str(finding)
    assert ("(row " if table == "marts.by_id" else "(record 2 of 2024-01-03.csv)") in str(finding)
    assert [(row["id"], row["amount"]) for row in chain.project.samples(result.days[2], finding)] == [
        (31, 999)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("model", ["stg_orders", "lines", "by_id"])
def test_a_failing_dbt_test_at_each_stage(chain, model):
    chain.dbt_tests(model, amount=[{"accepted_values": {"arguments": {"values": [5], "quote": False}}}])
    result = chain.run(1, 4)
    assert_only_day_3_is_held(chain, result)
    (finding,) = errors(result)
    assert (finding.check.column, finding.check.name) == ("amount", "accepted_values")
    assert [row["id"] for row in chain.project.samples(result.days[2], finding)] == [31]


@pytest.mark.slow
def test_a_failing_singular_test(chain):
    chain.write("dbt_project/tests/small.sql", "select id from {{ ref('lines') }} where amount > 100 -- why")
    result = chain.run(1, 4)
    assert_only_day_3_is_held(chain, result)
    assert chain.project.samples(result.days[2], errors(result)[0]) == [{"id": 31}]


def test_a_job_that_crashes_on_one_day(chain):
    body = "return raw_orders.withColumn('amount', F.col('amount').cast('tinyint').cast('bigint'))"
    chain.job("orders", "raw_orders", body, independent_days=True)
    result = chain.run(1, 4)
    assert_only_day_3_is_held(chain, result)
    assert "999" in errors(result)[0].detail


def test_a_model_that_crashes_on_one_day(chain):
    chain.model(
        "marts.by_id", "select id, sum(amount::tinyint) as amount from {{ ref('lines') }} group by id"
    )
    assert_only_day_3_is_held(chain, chain.run(1, 4))


def test_a_model_that_cannot_compile_holds_every_day(chain):
    chain.model("marts.by_id", "select nope from {{ ref('lines') }}")
    result = chain.run(1, 4)
    assert statuses(result) == "hhhh"
    assert 'dbt_project/models/marts/by_id.sql: Binder Error: Referenced column "nope"' in str(
        errors(result)[0]
    )
    assert chain.tables() == {}


@pytest.mark.slow
def test_a_held_day_shows_the_findings_of_all_its_stages(chain):
    for table in ("raw.orders", "marts.lines", "marts.by_id"):
        chain.suite(table, at_most("amount", 100))
    result = chain.run(1, 4)
    assert [finding.check.table for finding in errors(result)] == ["raw.orders", "marts.lines", "marts.by_id"]
    assert chain.project.sql("select max(amount) m from marts.by_id", held=day(3))["m"][0].as_py() == 999
    assert statuses(chain.approve(3)) == "p"


def test_a_held_rerun_leaves_the_earlier_version(shop):
    shop.source()
    shop.suite("raw.orders", at_most("amount", 100))
    shop.deliver(1, (1, 5))
    shop.run(1)
    shop.deliver(1, (1, 999))
    assert statuses(shop.run(1)) == "h"
    assert shop.column("select amount from raw.orders") == [5]
    shop.deliver(1, (1, 5))
    assert statuses(shop.run(1)) == "u"
    assert shop.project.status().pipelines[0].held == ()


def test_a_correction_that_breaks_a_later_days_window_is_held(shop):
    shop.source()
    body = "return raw_orders.agg(F.sum('amount').alias('total'), F.lit(day).alias('_day'))"
    shop.job("window", "raw_orders, day", body, lookback_days=1)
    shop.suite("clean.window", at_most("total", 100))
    shop.deliver(1, (1, 10))
    shop.deliver(2, (2, 60))
    shop.run(1, 2)
    shop.deliver(1, (1, 50))
    result = shop.run(1)
    assert (statuses(result), errors(result)[0].day) == ("h", day(2))
    assert shop.column("select total from clean.window") == [10, 70]
    assert statuses(shop.approve(1)) == "p"
    assert shop.column("select total from clean.window") == [50, 110]


@pytest.mark.parametrize(("severity", "status"), [("critical", "h"), ("warning", "p"), ("info", "p")])
def test_severity_decides(shop, severity, status):
    shop.source()
    shop.suite("raw.orders", at_most("amount", 1, severity=severity))
    shop.deliver(1, (1, 5))
    result = shop.run(1)
    assert (statuses(result), len(result.days[0].findings)) == (status, 1)


@pytest.mark.parametrize(
    "check",
    [
        at_most("amuont", 1, severity="warning"),
        {
            "type": "unexpected_rows_expectation",
            "kwargs": {"unexpected_rows_query": "select error('x') from {batch}"},
            "severity": "info",
        },
        expect("column_values_to_be_dateutil_parseable", "warning", column="amount"),
    ],
)
def test_a_check_that_raises_is_an_error(shop, check):
    shop.source()
    shop.suite("raw.orders", check)
    shop.deliver(1, (1, 5))
    assert statuses(shop.run(1)) == "h"
    assert statuses(shop.approve(1)) == "h"
