"""On clean days and dirty ones, each expectation gives the verdict and failing rows of GX's pandas engine."""

import random
from datetime import date, datetime, timedelta

import great_expectations as gx
import pandas as pd
import pytest
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

from headwater.checks.expectations import build_expectation
from headwater.checks.frames import POSITION
from headwater.checks.judge import Judge
from headwater.checks.suites import Rule
from headwater.lake import duck

DAYS = [date(2024, 1, n) for n in (1, 2, 3, 4)]
ONLY_A = {"type": "comparison", "column": {"name": "kind"}, "operator": "==", "parameter": "a"}

CASES = [
    ("column_values_to_not_be_null", {"column": "amount"}),
    ("column_values_to_not_be_null", {"column": "amount", "mostly": 0.97}),
    ("column_values_to_not_be_null", {"column": "amount", "row_condition": ONLY_A}),
    ("column_values_to_be_null", {"column": "amount", "mostly": 0.05}),
    ("column_values_to_be_between", {"column": "amount", "min_value": 0, "max_value": 100}),
    ("column_values_to_be_between", {"column": "amount", "max_value": 100, "mostly": 0.99}),
    ("column_values_to_be_between", {"column": "amount", "max_value": 100, "row_condition": ONLY_A}),
    ("column_values_to_be_between", {"column": "Odd Name", "min_value": 0, "strict_min": True}),
    ("column_values_to_be_between", {"column": "at", "max_value": "2024-01-03T00:00:00"}),
    (
        "column_values_to_be_between",
        {"column": "amount", "max_value": 100, "row_condition": 'kind=="a"', "condition_parser": "pandas"},
    ),
    ("column_values_to_be_in_set", {"column": "kind", "value_set": ["a", "b"]}),
    ("column_values_to_not_be_in_set", {"column": "kind", "value_set": ["it's"]}),
    ("column_values_to_be_unique", {"column": "id"}),
    ("column_values_to_be_unique", {"column": "id", "row_condition": ONLY_A}),
    ("column_values_to_be_unique", {"column": "amount"}),
    ("column_values_to_be_increasing", {"column": "id"}),
    ("column_values_to_be_decreasing", {"column": "down"}),
    ("column_values_to_match_regex", {"column": "code", "regex": r"\d{3}"}),
    ("column_values_to_match_regex", {"column": "code", "regex": r"^\w+-\d+$"}),
    ("column_values_to_match_regex", {"column": "code", "regex": r"^(?!X)"}),
    ("column_values_to_not_match_regex", {"column": "code", "regex": "X"}),
    ("column_values_to_match_regex_list", {"column": "code", "regex_list": ["^A", "^B"], "match_on": "any"}),
    ("column_values_to_not_match_regex_list", {"column": "code", "regex_list": ["^X", "!"]}),
    ("column_value_lengths_to_be_between", {"column": "code", "min_value": 5, "max_value": 5}),
    ("column_value_lengths_to_equal", {"column": "code", "value": 5}),
    ("column_value_z_scores_to_be_less_than", {"column": "amount", "threshold": 2.5, "double_sided": True}),
    ("column_values_to_not_be_outliers", {"column": "amount"}),
    ("column_values_to_be_json_parseable", {"column": "payload"}),
    ("column_values_to_match_json_schema", {"column": "shape", "json_schema": {"type": "object"}}),
    ("column_values_to_be_dateutil_parseable", {"column": "when"}),
    ("column_values_to_match_strftime_format", {"column": "when", "strftime_format": "%Y-%m-%d"}),
    ("column_pair_values_a_to_be_greater_than_b", {"column_A": "high", "column_B": "amount"}),
    (
        "column_pair_values_a_to_be_greater_than_b",
        {"column_A": "high", "column_B": "amount", "ignore_row_if": "either_value_is_missing"},
    ),
    ("column_pair_values_to_be_equal", {"column_A": "id", "column_B": "twin"}),
    (
        "column_pair_values_to_be_in_set",
        {"column_A": "kind", "column_B": "high", "value_pairs_set": [("a", 101), ("b", 101)]},
    ),
    ("compound_columns_to_be_unique", {"column_list": ["id", "high"]}),
    ("multicolumn_sum_to_equal", {"column_list": ["id", "down"], "sum_total": 0}),
    ("multicolumn_values_to_be_equal", {"column_list": ["id", "twin"]}),
    ("select_column_values_to_be_unique_within_record", {"column_list": ["id", "high"]}),
    ("column_max_to_be_between", {"column": "amount", "max_value": 100}),
    ("column_min_to_be_between", {"column": "amount", "min_value": 0}),
    ("column_mean_to_be_between", {"column": "amount", "max_value": 60}),
    ("column_mean_to_be_between", {"column": "amount", "max_value": 70, "row_condition": ONLY_A}),
    ("column_median_to_be_between", {"column": "id", "max_value": 30}),
    ("column_stdev_to_be_between", {"column": "amount", "max_value": 40}),
    ("column_sum_to_be_between", {"column": "amount", "max_value": 3000}),
    (
        "column_quantile_values_to_be_between",
        {"column": "amount", "quantile_ranges": {"quantiles": [0.5, 1], "value_ranges": [[0, 99], [0, 100]]}},
    ),
    ("column_unique_value_count_to_be_between", {"column": "kind", "max_value": 2}),
    ("column_proportion_of_unique_values_to_be_between", {"column": "id", "min_value": 1}),
    ("column_proportion_of_non_null_values_to_be_between", {"column": "amount", "min_value": 1}),
    ("column_distinct_values_to_be_in_set", {"column": "kind", "value_set": ["a", "b"]}),
    ("column_distinct_values_to_contain_set", {"column": "kind", "value_set": ["it's"]}),
    ("column_distinct_values_to_equal_set", {"column": "kind", "value_set": ["a", "b"]}),
    ("column_most_common_value_to_be_in_set", {"column": "mode", "value_set": ["usual"]}),
    (
        "column_kl_divergence_to_be_less_than",
        {
            "column": "kind",
            "partition_object": {"values": ["a", "b"], "weights": [0.5, 0.5]},
            "threshold": 0.3,
        },
    ),
    ("table_row_count_to_be_between", {"max_value": 45}),
    ("table_row_count_to_equal", {"value": 40}),
]
ON_THE_SCHEMA = [
    ("column_to_exist", {"column": "id"}, True),
    ("column_to_exist", {"column": "nope"}, False),
    ("table_column_count_to_equal", {"value": 14}, True),
    ("table_column_count_to_be_between", {"max_value": 3}, False),
    ("table_columns_to_match_set", {"column_set": ["id", "kind"], "exact_match": False}, True),
    ("table_columns_to_match_ordered_list", {"column_list": ["id", "kind"]}, False),
    ("column_values_to_be_of_type", {"column": "id", "type_": "BIGINT"}, True),
    ("column_values_to_be_of_type", {"column": "id", "type_": "VARCHAR"}, False),
    ("column_values_to_be_in_type_list", {"column": "code", "type_list": ["VARCHAR", "TEXT"]}, True),
    ("column_type_to_be", {"column": "code", "type_": "VARCHAR"}, True),
]
# pandas has no such expectations, so each is given the pandas expectation that means the same.
SQL_ONLY = [
    ("column_values_to_match_like_pattern", {"like_pattern": "A%"}, "^A"),
    ("column_values_to_not_match_like_pattern", {"like_pattern": "X%"}, "^[^X]"),
    ("column_values_to_match_like_pattern_list", {"like_pattern_list": ["A%", "B%"]}, "^[AB]"),
    ("column_values_to_not_match_like_pattern_list", {"like_pattern_list": ["X%"]}, "^[^X]"),
]


def make_day(day, dirty):
    rng = random.Random(day.day)
    rows = []
    for n in range(70 if dirty else 40):
        bad = lambda: dirty and rng.random() < 0.15  # noqa: E731
        number = rng.choice([0, 1, 101]) if bad() else n
        rows.append({
            "id": number, "twin": n, "down": -n if not bad() else 5, "high": 101,
            "amount": rng.choice([None, float("nan"), -4.0, 900.0]) if bad() else rng.uniform(1, 99),
            "Odd Name": 0 if bad() else 1,
            "kind": "it's" if bad() else "ab"[n % 2],
            "mode": "odd" if dirty else "usual",
            "code": rng.choice(["X-1!", "Zoë-123", None]) if bad() else f"A-{100 + n}",
            "payload": "{" if bad() else "{}", "shape": "1" if bad() else "{}",
            "when": "soon" if bad() else "2024-01-05",
            "at": datetime(2024, 1, 1) + timedelta(days=9 * bad()),
            "_day": day,
        })  # fmt: skip
    return rows


@pytest.fixture(scope="module")
def frame():
    rows = pd.DataFrame([row for day in DAYS for row in make_day(day, dirty=day.day % 2 == 0)])
    return rows.assign(**{POSITION: rows.index})


@pytest.fixture(scope="module")
def on_duckdb(frame, tmp_path_factory):
    connection = duck.connect(tmp_path_factory.mktemp("scratch"))
    connection.register("frame", frame)
    # pandas hands NaN over as NULL, so some are put back.
    connection.execute(
        "create table rows as select * replace "
        "(case when amount is null and twin % 2 = 0 then 'NaN' else amount end as amount) from frame"
    )
    judge = Judge(connection, "UTC")

    def rows_of(days):
        return f"from rows where _day in {duck.day_list(days)}"

    def judged(kind, arguments, days):
        expectation = build_expectation("t", Rule({"type": kind, "kwargs": arguments}, "suite.json"))
        verdicts = judge.verdicts([expectation], rows_of, days)[expectation]
        failing = [day for day in days if verdicts[day].failed_rows]
        return verdicts, sorted(
            judge.failing_rows(expectation, rows_of, failing).to_pylist()
        ) if failing else []

    return judged


@pytest.fixture(scope="module")
def on_pandas(frame):
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    definition = (
        context.data_sources.add_pandas("p")
        .add_dataframe_asset("a")
        .add_batch_definition_whole_dataframe("b")
    )

    def judged(kind, arguments, day):
        expectation = ExpectationConfiguration(kind, arguments).to_domain_obj()
        batch = definition.get_batch({"dataframe": frame[frame._day == day]})
        return batch.validate(expectation, result_format="COMPLETE")

    return judged


def assert_same(ours, theirs):
    verdicts, failing = ours
    assert {result.success for result in theirs.values()} == {True, False}, "the case must tell days apart"
    for day, verdict in verdicts.items():
        assert verdict.error is None, verdict.error.detail
        assert verdict.success == theirs[day].success
        if verdict.failed_rows is not None:
            assert verdict.failed_rows == theirs[day].result["unexpected_count"]
        if verdict.observed is not None:
            assert verdict.observed == pytest.approx(theirs[day].result["observed_value"])
    assert failing == sorted(
        i for day in verdicts for i in theirs[day].result.get("unexpected_index_list") or []
    )


@pytest.mark.parametrize(("kind", "arguments"), CASES)
def test_verdicts_and_failing_rows(kind, arguments, on_duckdb, on_pandas):
    theirs = {day: on_pandas(f"expect_{kind}", arguments, day) for day in DAYS}
    assert_same(on_duckdb(f"expect_{kind}", arguments, DAYS), theirs)
    assert_same(on_duckdb(f"expect_{kind}", arguments, DAYS[1:2]), theirs)


@pytest.mark.parametrize(("kind", "arguments", "regex"), SQL_ONLY)
def test_like_patterns(kind, arguments, regex, on_duckdb, on_pandas):
    same = {"column": "code", "regex": regex}
    theirs = {day: on_pandas("expect_column_values_to_match_regex", same, day) for day in DAYS}
    assert_same(on_duckdb(f"expect_{kind}", {"column": "code", **arguments}, DAYS), theirs)


@pytest.mark.parametrize(("kind", "arguments", "holds"), ON_THE_SCHEMA)
def test_expectations_on_the_schema(kind, arguments, holds, on_duckdb):
    verdicts, _ = on_duckdb(f"expect_{kind}", arguments, DAYS)
    assert [(v.success, v.error) for v in verdicts.values()] == [(holds, None)] * len(DAYS)


def test_a_query_of_ones_own_sees_one_day_at_a_time(on_duckdb):
    query = "select 1 from {batch} having count(*) > 45"
    verdicts, _ = on_duckdb("unexpected_rows_expectation", {"unexpected_rows_query": query}, DAYS)
    assert [verdict.success for verdict in verdicts.values()] == [True, False, True, False]
