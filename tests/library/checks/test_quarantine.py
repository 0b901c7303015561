"""Rows in = rows published + rows quarantined."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.library.workspace import at_most, daily, errors, expect, statuses

CUSTOM = """
from great_expectations.execution_engine import PandasExecutionEngine, SqlAlchemyExecutionEngine
from great_expectations.expectations.expectation import ColumnMapExpectation
from great_expectations.expectations.metrics import ColumnMapMetricProvider, column_condition_partial

class Round{engine}(ColumnMapMetricProvider):
    condition_metric_name = "column_values.round_{name}"

    @column_condition_partial(engine={engine}ExecutionEngine)
    def _condition(cls, column, **_):
        return column % {step} == 0

class ExpectRound{engine}(ColumnMapExpectation):
    map_metric = "column_values.round_{name}"
"""


def test_it_takes_every_failing_row_with_its_reason_and_place(shop):
    shop.source(quarantine_up_to="50%")
    shop.suite("raw.orders", at_most("amount", 700))
    shop.deliver(1, *((n, n) for n in range(1, 1001)))
    result = shop.run(1)
    assert statuses(result) == "p"
    assert str(result.days[0].findings[0]).endswith("Moved to quarantine.raw_orders")
    assert shop.column("select _record from quarantine.raw_orders") == list(range(701, 1001))
    assert shop.rows("select distinct _file, _reason from quarantine.raw_orders") == [
        ("landing/orders/2024-01-01.csv", "amount fails expect_column_values_to_be_between(max_value=700)")
    ]


def test_too_many_rows_hold_the_day(shop):
    shop.source(quarantine_up_to="25%")
    shop.suite("raw.orders", at_most("amount", 100))
    shop.deliver(1, (1, 1), (2, 1), (3, 1), (4, 999))
    shop.deliver(2, (1, 1), (2, 1), (3, "x"), (4, 999))
    result = shop.run(1, 2)
    assert statuses(result) == "ph"
    assert "50.0% of rows would be quarantined, and the limit is 25%" in str(errors(result)[0])
    assert shop.days("quarantine.raw_orders") == [1]


def test_statistics_are_judged_on_the_rows_that_remain(shop):
    shop.source(quarantine_up_to="50%")
    mean = expect("column_mean_to_be_between", column="amount", min_value=3, max_value=10)
    shop.suite("raw.orders", at_most("amount", 10), mean)
    shop.deliver(1, (1, 5), (2, 999))
    shop.deliver(2, (1, 1), (2, 11))
    assert statuses(shop.run(1, 2)) == "ph"


def test_warnings_and_tolerated_rows_stay(shop):
    shop.source(quarantine_up_to="100%")
    shop.suite("raw.orders", at_most("amount", 10, mostly=0.5), at_most("id", 1, severity="warning"))
    shop.deliver(1, (1, 5), (2, 999))
    shop.run(1)
    assert (shop.column("select id from raw.orders"), shop.rows("from quarantine.raw_orders")) == ([1, 2], [])


def test_jobs_and_models_can_opt_in(shop):
    shop.source()
    shop.job("orders", "raw_orders", "return raw_orders", quarantine_up_to="50%")
    shop.model(
        "marts.lines", daily(quarantine_up_to="50%") + "select id, _day from {{ source('clean', 'orders') }}"
    )
    shop.model(
        "marts.ids", "{{ config(meta={'quarantine_up_to': '50%'}) }} select id from {{ ref('lines') }}"
    )
    for table, limit in (("clean.orders", 3), ("marts.lines", 2), ("marts.ids", 1)):
        shop.suite(table, at_most("id", limit))
    shop.deliver(1, (1, 1), (2, 1), (3, 1), (4, 1))
    shop.run(1)
    tables = ("marts.ids", "quarantine.marts_ids", "quarantine.marts_lines", "quarantine.clean_orders")
    assert [shop.column(f"select id from {table}") for table in tables] == [[1], [2], [3], [4]]


def test_custom_expectations_on_either_engine_and_after_an_edit(shop):
    shop.source(quarantine_up_to="100%")
    shop.suite(
        "raw.orders", expect("round_sql_alchemy", column="id"), expect("round_pandas", column="amount")
    )
    shop.write("expectations/by_pandas.py", CUSTOM.format(engine="Pandas", name="pandas", step=10))
    shop.deliver(1, (10, 10), (15, 10), (20, 11))
    for step, kept in ((10, [10]), (5, [10, 15])):
        shop.write("expectations/by_sql.py", CUSTOM.format(engine="SqlAlchemy", name="sql", step=step))
        shop.run(1)
        assert shop.column("select id from raw.orders") == kept


@pytest.mark.slow
@settings(max_examples=20)
@given(
    st.lists(
        st.lists(st.tuples(st.integers(1, 6), st.sampled_from([1, 2, 999, "x", "", "1,1"])), max_size=6),
        min_size=1,
        max_size=3,
    )
)
def test_every_record_is_in_exactly_one_place(new_workspace, days):
    shop = new_workspace()
    shop.source(quarantine_up_to="100%", allow_empty=True, key=["id"])
    shop.suite("raw.orders", at_most("amount", 100))
    good, bad = [], []
    for n, rows in enumerate(days, 1):
        shop.deliver(n, *rows)
        readable = [number for number, amount in rows if amount not in ("x", "1,1")]
        for record, (number, amount) in enumerate(rows, 1):
            (good if amount in (1, 2, "") and readable.count(number) == 1 else bad).append((n, record))
    assert set(statuses(shop.run(1, len(days)))) == {"p"}
    assert shop.rows("select day(_day), _row_id % 10000000000 from raw.orders") == good
    assert shop.rows("select day(_day), _record from quarantine.raw_orders") == bad
