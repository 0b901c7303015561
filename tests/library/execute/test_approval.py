"""An approval waives the findings shown, for those bytes and that code."""

import pytest

from headwater.project.errors import UsageError
from tests.library.workspace import at_most, daily, day, errors, expect, statuses


@pytest.fixture
def held(shop):
    shop.source()
    shop.suite("raw.orders", at_most("amount", 100))
    shop.deliver(1, (1, 5), (2, 999))
    assert statuses(shop.run(1)) == "h"
    return shop


def test_it_publishes_the_day_on_the_record(held):
    result = held.approve(1)
    assert held.column("select amount from raw.orders") == [5, 999]
    assert [(note.user, note.reason) for note in held.project.releases()[0].approvals] == [("ada", "checked")]
    assert [finding.approved for finding in result.days[0].findings] == [True]
    assert statuses(held.run(1, force=True)) == "p"


def test_it_does_not_cover_other_bytes(held):
    held.deliver(1, (1, 5), (2, 998))
    assert statuses(held.approve(1)) == "h"


def test_it_does_not_cover_other_code(held):
    held.approve(1)
    held.source(key=["id"])
    assert statuses(held.run(1)) == "h"


def test_it_does_not_cover_another_day(held):
    held.approve(1)
    held.deliver(2, (1, 5), (2, 999))
    assert statuses(held.run(2)) == "h"


def test_it_works_from_the_kept_bytes(held):
    (held.root / "landing/orders/2024-01-01.csv").unlink()
    assert statuses(held.approve(1)) == "p"


def test_it_needs_a_held_day(held):
    with pytest.raises(UsageError, match="No day of shop is held on 2024-01-02"):
        held.approve(2)


def test_approved_unparsable_rows_go_to_quarantine_never_to_null(shop):
    shop.source()
    shop.deliver(1, (1, 5), (2, "2.7"), "3,4,5")
    assert statuses(shop.run(1)) == "h"
    shop.approve(1)
    assert shop.rows("select id, amount from raw.orders") == [(1, 5)]
    assert shop.rows("select _record, _unparsed from quarantine.raw_orders") == [
        (2, '{"amount": "2.7"}'),
        (3, '{"fields": ["3", "4", "5"]}'),
    ]
    shop.deliver(1, (1, 5))
    shop.run(1)
    assert shop.rows("from quarantine.raw_orders") == []


def test_a_missing_column_cannot_be_approved(shop):
    shop.source()
    shop.deliver(1, "1", header="id")
    shop.run(1)
    assert statuses(shop.approve(1)) == "h"


def test_a_crashed_step_cannot_be_approved(held):
    held.job("orders", "raw_orders", "raise ValueError('no')")
    held.run(1)
    assert statuses(held.approve(1)) == "h"


@pytest.mark.slow
@pytest.mark.parametrize("by", ["suite", "dbt"])
def test_an_approved_failure_in_a_whole_table_does_not_hold_later_days(shop, by):
    shop.source()
    shop.model("marts.orders", "select id, amount from {{ source('raw', 'orders') }}")
    if by == "suite":
        shop.suite("marts.orders", expect("column_values_to_not_be_null", column="amount"))
    else:
        shop.dbt_tests("orders", amount=["not_null"])
    shop.deliver(1, "1,")
    shop.deliver(2, (2, 5))
    shop.deliver(3, "3,")
    shop.run(1)
    shop.approve(1)
    assert statuses(shop.run(2, 3)) == "ph"
    # Once the approved failure is gone, its approval excuses no other.
    shop.deliver(1, (1, 5))
    assert statuses(shop.run(1)) + statuses(shop.run(3)) == "ph"


def test_uniqueness_compares_new_rows_with_all_history(shop):
    shop.source()
    shop.model("marts.lines", daily(independent_days=True) + "select * from {{ source('raw', 'orders') }}")
    for n, number in enumerate((1, 1, 3, 4, 3, 6), 1):
        shop.deliver(n, (number, 5))
    shop.run(1, 2)
    shop.dbt_tests("lines", id=["unique"])
    result = shop.run(3, 6)
    assert statuses(result) == "pphp"
    assert "(record 1 of 2024-01-05.csv)" in str(errors(result)[0])


def test_a_relationship_compares_new_rows_with_all_history(shop):
    shop.source()
    shop.source("refunds", optional=True)
    for name in ("orders", "refunds"):
        shop.model(
            f"marts.{name}", daily(independent_days=True) + f"select * from {{{{ source('raw', '{name}') }}}}"
        )
    shop.dbt_tests("refunds", id=[{"relationships": {"arguments": {"to": "ref('orders')", "field": "id"}}}])
    for n in (1, 2, 3, 4):
        shop.deliver(n, (n, 5))
    shop.deliver(2, (1, 5), name="refunds")
    shop.deliver(3, (4, 5), name="refunds")
    assert statuses(shop.run(1, 4)) == "pphp"
    assert statuses(shop.run(3)) == "p"


def test_a_dbt_tests_own_thresholds_decide(shop):
    shop.source()
    shop.model("marts.lines", daily(independent_days=True) + "select * from {{ source('raw', 'orders') }}")
    shop.dbt_tests("lines", amount=[{"not_null": {"config": {"error_if": ">1", "where": "id > 0"}}}])
    shop.deliver(1, "0,")
    shop.deliver(2, "1,")
    shop.deliver(3, "1,", "2,")
    result = shop.run(1, 3)
    assert (statuses(result), [len(outcome.findings) for outcome in result.days]) == ("pph", [0, 1, 1])


@pytest.mark.parametrize("published_before", [False, True])
def test_it_publishes_the_held_bytes_even_where_their_absence_would_do(shop, published_before):
    shop.source(optional=True)
    shop.suite("raw.orders", at_most("amount", 100))
    if published_before:
        shop.deliver(1, (1, 5))
        shop.run(1)
    file = shop.deliver(1, (1, 999))
    shop.run(1)
    file.unlink()
    shop.approve(1)
    assert shop.column("select amount from raw.orders") == [999]


def test_it_does_not_cover_another_value_that_comes_from_another_days_files(shop):
    shop.source()
    shop.job(
        "window",
        "raw_orders, day",
        "return raw_orders.agg(F.sum('amount').alias('total'), F.lit(day).alias('_day'))",
        lookback_days=1,
    )
    shop.suite("clean.window", at_most("total", 100))
    shop.deliver(1, (1, 60))
    shop.deliver(2, (2, 60))
    shop.run(1, 2)
    shop.approve(2)
    shop.deliver(1, (7, 60))
    assert statuses(shop.run(1)) == "p"
    shop.deliver(1, (1, 99))
    assert statuses(shop.run(1)) == "h"


@pytest.mark.slow
def test_it_does_not_cover_another_unexpected_value_in_a_whole_table(shop):
    shop.source()
    shop.model("marts.amounts", "select distinct amount from {{ source('raw', 'orders') }}")
    shop.suite(
        "marts.amounts", expect("column_distinct_values_to_be_in_set", column="amount", value_set=[10])
    )
    for n, amount in enumerate((20, 20, 30), 1):
        shop.deliver(n, (n, amount))
    shop.run(1)
    shop.approve(1)
    assert statuses(shop.run(2, 3)) == "ph"


def test_it_succeeds_though_the_failing_rows_differ_on_every_build(shop):
    shop.source()
    shop.model("marts.stamped", "select id, random() as noise from {{ source('raw', 'orders') }}")
    shop.write("dbt_project/tests/none.sql", "select * from {{ ref('stamped') }}")
    shop.deliver(1, (1, 5))
    shop.run(1)
    assert statuses(shop.approve(1)) == "p"


@pytest.mark.slow
@pytest.mark.parametrize("way_out", ["approve", "deliver", "edit"])
def test_a_rejected_day_stays_held_though_its_baseline_moves(shop, way_out):
    shop.source()
    for n in range(1, 10):
        shop.deliver(n, *((10 * n + i, (100 + i + n) * (50 if n > 7 else 1)) for i in range(40)))
    assert statuses(shop.run(1, 9)) == "ppppppphh"
    assert shop.cli("reject", "shop", "--date", day(9), "--reason", "in cents").exit_code == 0
    assert "in cents" in shop.cli("status").stdout
    assert statuses(shop.project.approve("shop", day(8), reason="new prices", new_normal=True)) == "p"
    assert [finding.check.name for finding in errors(shop.run(9))] == ["rejected"]
    if way_out == "deliver":
        shop.deliver(9, *((i, 5001 + 50 * i) for i in range(40)))
    if way_out == "edit":
        shop.source(key=["id"])
    assert statuses(shop.approve(9) if way_out == "approve" else shop.run(9)) == "p"
    decided = [(decision.reason, decision.rejects) for decision in shop.project.decisions("shop", day(9))]
    assert decided == [("in cents", True), ("checked", False)][: 1 + (way_out == "approve")]
