"""A run's plan is a value: it can be printed, stored and compared with what the run then builds."""

import json

from headwater.plan.tasks import Plan
from headwater.state import codec
from tests.library.workspace import daily, day, rebuilt

ORDERS = "{{ source('raw', 'orders') }}"


def plan(shop, first, last=None, **options):
    return shop.project.plan("shop", day(first), last and day(last), **options)


def lines(found):
    return [(line.table, [each.day for each in line.days], line.why) for line in found.by_reason()]


def test_each_task_has_its_reason_and_the_run_builds_just_those(shop):
    shop.source()
    shop.model("marts.sales", daily() + f"select _day, amount from {ORDERS}")
    shop.model("marts.total", "select sum(amount) as amount from {{ ref('sales') }}")
    shop.deliver(1, (1, 5))
    shop.run(1)
    shop.deliver(1, (1, 6))
    shop.deliver(2, (2, 7))

    found = plan(shop, 1, 2)

    assert lines(found) == [
        ("raw.orders", [1], "a new delivery"),
        ("raw.orders", [2], "not yet published"),
        ("marts.sales", [1, 2], "reads raw.orders"),
        ("marts.total", [], "reads marts.sales"),
    ]
    assert codec.load(Plan, codec.dump(found)) == found
    assert shop.rows("from marts.total") == [(5,)]
    assert rebuilt(shop.run(1, 2)) == {table: len(found.tasks(table)) for table in found.steps}
    assert lines(plan(shop, 1, 2)) == []
    shop.model("marts.total", "select max(amount) as amount from {{ ref('sales') }}")
    assert lines(plan(shop, 2)) == [("marts.total", [], "new code")]


def test_a_dry_run_prints_the_plan_and_publishes_nothing(shop):
    shop.source()
    assert "every day still waits" in shop.cli("run", "shop", "--date", day(1), "--dry-run").stdout
    shop.deliver(1, (1, 5))
    printed = shop.cli("run", "shop", "--date", day(1), "--dry-run").stdout
    assert "raw.orders 2024-01-01 not yet published" in " ".join(printed.split())
    document = json.loads(shop.cli("run", "shop", "--date", day(1), "--dry-run", "--json").stdout)
    assert document["plan"] == [{"table": "raw.orders", "days": ["2024-01-01"], "why": "not yet published"}]
    assert not shop.project.releases()
    shop.run(1)
    assert lines(plan(shop, 1, force=True)) == [("raw.orders", [1], "forced")]
