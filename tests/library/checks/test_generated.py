"""Every core expectation, with generated arguments, conditions and types, agrees with GX on pandas.

`--expectations N` sets the number of examples for each.
"""

import random
import re

import great_expectations as gx
import pandas as pd
import pytest
from great_expectations.execution_engine import PandasExecutionEngine
from great_expectations.execution_engine.pandas_batch_data import PandasBatchData
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration
from great_expectations.expectations.registry import (
    get_expectation_impl,
    list_registered_expectation_implementations,
)
from great_expectations.validator.validator import Validator

from headwater.checks.expectations import build_expectation
from headwater.checks.frames import POSITION
from headwater.checks.judge import Judge
from headwater.checks.suites import Rule
from headwater.lake import duck
from headwater.project.errors import ProjectError
from tests.library.checks.generated import DAYS, ZONE, Generator, as_frame, form, make_table

CORE = sorted(
    kind
    for kind in list_registered_expectation_implementations()
    if get_expectation_impl(kind).__module__.startswith(gx.__name__)
)
REFUSED = {
    "expect_query_results_to_match_comparison": {
        "base_query": "select 1",
        "comparison_data_source_name": "other",
        "comparison_query": "select 1",
    },
    "expect_table_row_count_to_equal_other_table": {"other_table_name": "raw.other"},
}
QUERY = "unexpected_rows_expectation"


@pytest.fixture(scope="module")
def connection(tmp_path_factory):
    connection = duck.connect(tmp_path_factory.mktemp("scratch"))
    connection.execute("set TimeZone = 'Asia/Kolkata'")  # neither UTC nor the project's
    return connection


def on_pandas(kind, arguments, frame):
    """GX's result, or None if it raises. pandas has no LIKE, so a pattern becomes a regular expression."""

    def as_regex(like):
        return "(?s)^" + re.escape(like).replace("%", ".*").replace("_", ".") + r"\Z"

    arguments = dict(arguments)
    if "most_common" in kind and arguments["column"] == "at":  # GX gives the mode in UTC, with no zone
        arguments["value_set"] = [value and value.tz_convert(None) for value in arguments["value_set"]]
    if "like_pattern" in arguments:
        arguments["regex"] = as_regex(arguments.pop("like_pattern"))
    if "like_pattern_list" in arguments:
        arguments["regex_list"] = list(map(as_regex, arguments.pop("like_pattern_list")))
    expectation = ExpectationConfiguration(kind.replace("like_pattern", "regex"), arguments).to_domain_obj()
    engine = PandasExecutionEngine()
    condition = getattr(expectation, "row_condition", None)
    if (
        condition and kind == "expect_column_pair_values_to_be_in_set"
    ):  # GX takes its condition, and ignores it
        engine.load_batch_data("batch", PandasBatchData(engine, frame))
        frame, engine = engine.get_domain_records({"row_condition": condition}), PandasExecutionEngine()
        expectation = expectation.copy(update={"row_condition": None})
    engine.load_batch_data("batch", PandasBatchData(engine, frame))
    validator = Validator(engine)
    validator.metrics_calculator.show_progress_bars = False
    with pd.option_context("mode.string_storage", "python"):
        (result,) = validator.graph_validate(
            [expectation.configuration], {"result_format": "COMPLETE", "catch_exceptions": True}
        )
    return result if result.success or result.result or "to_exist" in kind else None


def compare(connection, kind, seed):
    """Return how many days were compared."""
    rng = random.Random(f"{kind} {seed}")
    table, generator = make_table(rng), Generator(rng)
    arguments, fields = generator.arguments(kind), get_expectation_impl(kind).__fields__
    is_on_type = "type" in kind
    if "row_condition" in fields and rng.random() < 0.6 and not is_on_type:
        arguments = arguments | generator.condition()
    if "mostly" in fields and not is_on_type:
        arguments = arguments | generator.maybe(mostly=[0.3, 0.5, 0.8])
    written = form(arguments, "written")
    connection.register("generated", table)
    connection.execute("create or replace table rows as from generated")
    frame = as_frame(table)
    if is_on_type:  # pandas holds whole numbers as floats once one is missing
        frame["n"] = frame["n"].fillna(0).astype(int)
    if kind.endswith("in_type_list"):  # GX takes 'str' in a list only for text that is held as objects
        frame["s"] = frame["s"].fillna("").astype(object)

    def rows_of(days, more=""):
        return f"select *{more} from rows where _day in {duck.day_list(days)}"

    judge = Judge(connection, ZONE.key)
    expectation = build_expectation("t", Rule({"type": kind, "kwargs": written}, "suite.json"))
    verdicts = judge.verdicts([expectation], rows_of, DAYS)[expectation]
    failing = {}
    for day, verdict in verdicts.items():
        about = f"example {seed}, {day}: {written}"
        rows = frame[frame._day == pd.Timestamp(day)].drop(columns=["_day", "_row_id"])
        theirs = on_pandas(kind, form(arguments, "meant"), rows)
        if theirs is None or (is_on_type and rows.empty):
            continue
        assert verdict.error is None, f"{about}: {verdict.error} {verdict.error.detail}"
        assert verdict.success == theirs.success, f"{about}: {verdict} {theirs.result}"
        if verdict.observed is not None:
            assert verdict.observed == pytest.approx(theirs.result["observed_value"]), about
        # A type belongs to the whole column, so no row fails it alone.
        failing[day] = [] if is_on_type else theirs.result.get("unexpected_index_list") or []
        assert (verdict.failed_rows or 0) == len(failing[day]), about
    if days := [day for day in failing if failing[day]]:
        ours = judge.failing_rows(expectation, lambda some: rows_of(some, f", _row_id as {POSITION}"), days)
        assert sorted(ours.to_pylist()) == [n for day in days for n in failing[day]], (
            f"example {seed}: {written}"
        )
    return len(failing)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [kind for kind in CORE if kind not in (*REFUSED, QUERY)])
def test_verdicts_and_failing_rows(kind, connection, request):
    examples = request.config.getoption("--expectations")
    compared = sum(compare(connection, kind, seed) for seed in range(examples))
    assert compared >= examples * len(DAYS) / 2, "GX on pandas raised on most days"


@pytest.mark.parametrize("kind", REFUSED)
def test_the_rest_are_refused_by_name(kind):
    with pytest.raises(ProjectError, match=f"suite.json: {kind} needs a second table"):
        build_expectation("t", Rule({"type": kind, "kwargs": REFUSED[kind]}, "suite.json"))


def test_a_query_sees_the_rows_that_pandas_does(connection):
    table = make_table(random.Random(0))
    connection.register("generated", table)
    query = "select distinct * from (select small, flag from {batch} where x is not null)"
    expectation = build_expectation(
        "t", Rule({"type": QUERY, "kwargs": {"unexpected_rows_query": query}}, "")
    )
    verdicts = Judge(connection, ZONE.key).verdicts(
        [expectation], lambda days: f"from generated where _day in {duck.day_list(days)}", DAYS
    )[expectation]
    rows = as_frame(table).dropna(subset="x")[["small", "flag", "_day"]].drop_duplicates()
    assert [v.observed for v in verdicts.values()] == [(rows._day == pd.Timestamp(day)).sum() for day in DAYS]
