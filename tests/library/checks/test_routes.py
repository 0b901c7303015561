"""Which of GX's engines runs an expectation, and what an error there means."""

import duckdb
import pytest
from great_expectations.expectations import ExpectTableRowCountToBeBetween

from headwater.checks.expectations import build_expectation
from headwater.checks.judge import Judge
from headwater.checks.plans import Route, plan_for
from headwater.checks.suites import Rule
from headwater.lake import duck
from tests.library.workspace import day


def expectation(kind, **arguments):
    return build_expectation("t", Rule({"type": f"expect_{kind}", "kwargs": arguments}, "suite.json"))


def verdicts(found, *values):
    """The verdicts on a table with a day for each list of values."""
    rows = ", ".join(f"(date '{day(n)}', '{x}'::double)" for n, xs in enumerate(values, 1) for x in xs)
    days = [day(n + 1) for n in range(len(values))]

    def rows_of(days):
        return f"from (values {rows}) t(_day, x) where _day in {duck.day_list(days)}"

    with duckdb.connect() as connection:
        return list(Judge(connection, "UTC").verdicts([found], rows_of, days)[found].values())


@pytest.mark.parametrize(
    ("kind", "arguments", "route"),
    [
        ("column_values_to_be_of_type", {"column": "x", "type_": "str"}, Route.COLUMN_TYPE),
        ("column_to_exist", {"column": "x"}, Route.COLUMN_NAMES),
        ("column_values_to_match_regex", {"column": "x", "regex": "a+"}, Route.ONE_SCAN),
        (
            "column_values_to_not_be_null",
            {"column": "x", "row_condition": "x.str.len() > 1"},
            Route.SQL_BY_DAY,
        ),
        ("column_values_to_match_regex", {"column": "x", "regex": "a(?=b)"}, Route.PANDAS_BY_DAY),
    ],
)
def test_the_route_is_chosen_before_any_row_is_read(kind, arguments, route):
    assert plan_for(expectation(kind, **arguments), {"x": "VARCHAR"}, "UTC").route is route


def test_values_that_duckdb_refuses_go_to_pandas():
    found = verdicts(expectation("column_stdev_to_be_between", column="x", max_value=5), [1, 2], [1, "inf"])
    assert [(verdict.success, verdict.error) for verdict in found] == [(True, None), (False, None)]


def test_an_expectation_that_raises_fails_only_the_day_on_which_it_does(monkeypatch):
    def validate(self, metrics, *_):
        return {"success": 1 / (metrics["table.row_count"] - 1) > 0}

    monkeypatch.setattr(ExpectTableRowCountToBeBetween, "_validate", validate)
    passed, raised = verdicts(expectation("table_row_count_to_be_between", min_value=1), [1, 2], [1])
    assert passed.success
    assert raised.error.summary == "it raised ZeroDivisionError"
