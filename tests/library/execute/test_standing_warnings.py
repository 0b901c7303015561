"""A day keeps its warnings until the checks behind them are run again."""

import json

import pytest

from tests.library.workspace import Workspace, at_most, daily, day, statuses

LINES = (
    daily(independent_days=True, learned="off") + "select _day, id, amount from {{ source('raw', 'orders') }}"
)
EVERY_KIND = {
    ("raw.orders", "scale"),
    ("raw.orders", "expect_column_values_to_be_between"),
    ("raw.orders", "type"),
    ("marts.lines", "not_null"),
    ("marts.total", "expect_column_values_to_be_between"),
}


def warned(findings):
    return sorted((f.check.table, f.check.name) for f in findings)


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """Day 11 has a warning from a learned check, a suite, quarantine, a dbt test and a whole table."""
    shop = Workspace(tmp_path_factory.mktemp("warned") / "shop")
    shop.source(learned={"scale": "warn", "drift": "off"}, quarantine_up_to="10%")
    shop.suite("raw.orders", at_most("amount", 1000, severity="warning"))
    shop.model("marts.lines", LINES)
    shop.dbt_tests("lines", amount=[{"not_null": {"config": {"severity": "warn"}}}])
    shop.model("marts.total", "select max(amount) as top from {{ source('raw', 'orders') }}")
    shop.suite("marts.total", at_most("top", 1000, severity="warning"))
    for n in range(1, 11):
        shop.deliver(n, *((100 * n + i, 100 + i + n % 3) for i in range(60)))
    shop.deliver(11, *((1100 + i, 100 * (100 + i)) for i in range(58)), "1198,", "1199,x")
    shop.run(1, 10)
    (outcome,) = shop.run(11).days
    assert (outcome.status, warned(outcome.findings)) == ("published", sorted(EVERY_KIND))
    return shop


@pytest.fixture
def shop(shop, published):
    shop.become_copy_of(published)
    return shop


def edit_lines(shop):
    file = shop.root / "dbt_project/models/marts/lines.sql"
    file.write_text(file.read_text().replace("_day, id,", "_day, id + 0 as id,"))


@pytest.mark.slow
def test_they_outlast_reruns_that_rebuild_nothing_something_or_everything(shop):
    results = [shop.run(11)]
    edit_lines(shop)
    results += [shop.run(11), shop.run(11, force=True), shop.run(11, force=True), shop.run(10, 11)]
    assert [statuses(result)[-1] for result in results] == list("upppu")
    assert [warned(result.days[-1].findings) for result in results] == [sorted(EVERY_KIND)] * 5
    assert results[1].release.warnings == len(EVERY_KIND)
    assert results[-1].days[0].findings == ()


@pytest.mark.slow
def test_reports_show_them(shop):
    for command in (("run", "shop"), ("status",)):
        assert shop.cli(*command, "--date", day(11)).stdout.count("warning ") == len(EVERY_KIND)
    (rerun,) = json.loads(shop.cli("run", "shop", "--date", day(11), "--json").stdout)["days"]
    (status,) = json.loads(shop.cli("status", "--date", day(11), "--json").stdout)["pipelines"]
    for findings in (rerun["findings"], status["warnings"]):
        assert {(finding["table"], finding["check"]) for finding in findings} == EVERY_KIND


@pytest.mark.slow
def test_a_held_rerun_shows_those_of_the_tables_that_it_left_alone(shop):
    shop.suite("marts.lines", at_most("amount", 1000))
    (outcome,) = shop.run(11).days
    assert outcome.status == "held"
    assert warned(f for f in outcome.findings if not f.holds) == sorted(EVERY_KIND)


@pytest.mark.slow
def test_they_go_once_the_check_or_the_data_is_corrected(shop):
    shop.suite("raw.orders")
    shop.dbt_tests("lines")
    left = {(table, check) for table, check in warned(shop.run(11).days[0].findings)}
    assert left == {
        ("raw.orders", "scale"),
        ("raw.orders", "type"),
        ("marts.total", "expect_column_values_to_be_between"),
    }
    shop.deliver(11, *((1100 + i, 100 + i) for i in range(60)))
    assert [warned(shop.run(11).days[0].findings) for _ in range(2)] == [[], []]
