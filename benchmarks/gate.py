"""A gate of 30 expectations on 5M flights, from a Parquet file to the verdicts."""

import duckdb
import great_expectations as gx
import pandas as pd

from benchmarks.timing import ROUNDS, flights_csv, report, timed
from headwater.checks.gate import Gate
from headwater.checks.suites import Rule
from headwater.lake import duck
from headwater.project.days import ALL_DAYS
from headwater.project.tables import Stage, Table, TableKind

RANGES = {
    "month": (1, 12), "day": (1, 31), "dep_time": (1, 2400), "arr_time": (1, 2400), "dep_delay": (-120, 1800),
    "arr_delay": (-120, 1800), "air_time": (10, 900), "distance": (1, 5500), "hour": (0, 23), "minute": (0, 59),
}  # fmt: skip
CARRIERS = ["9E", "AA", "AS", "B6", "DL", "EV", "F9", "FL", "HA", "MQ", "OO", "UA", "US", "VX", "WN", "YV"]
CHECKS = [
    *(
        ("column_values_to_be_between", {"column": c, "min_value": a, "max_value": b})
        for c, (a, b) in RANGES.items()
    ),
    *(
        ("column_values_to_not_be_null", {"column": c})
        for c in ("year", "carrier", "flight", "origin", "dest", "distance")
    ),
    ("column_values_to_not_be_null", {"column": "dep_time", "mostly": 0.9}),
    ("column_values_to_not_be_null", {"column": "tailnum", "mostly": 0.9}),
    ("column_values_to_be_in_set", {"column": "origin", "value_set": ["EWR", "JFK", "LGA"]}),
    ("column_values_to_be_in_set", {"column": "carrier", "value_set": CARRIERS}),
    ("column_values_to_match_regex", {"column": "tailnum", "regex": "^[A-Z][0-9A-Z]{4,5}$"}),
    ("column_value_lengths_to_equal", {"column": "dest", "value": 3}),
    ("column_values_to_be_unique", {"column": "id"}),
    ("column_pair_values_a_to_be_greater_than_b", {"column_A": "sched_dep_time", "column_B": "hour"}),
    ("column_mean_to_be_between", {"column": "distance", "min_value": 900, "max_value": 1200}),
    (
        "column_mean_to_be_between",
        {"column": "dep_delay", "min_value": 0, "max_value": 5},
    ),  # the one that fails
    ("column_stdev_to_be_between", {"column": "air_time", "min_value": 50, "max_value": 150}),
    ("column_max_to_be_between", {"column": "flight", "max_value": 9999}),
    ("column_min_to_be_between", {"column": "year", "min_value": 2013}),
    ("table_row_count_to_be_between", {"min_value": 1}),
]
SUITE = [{"type": f"expect_{kind}", "kwargs": arguments} for kind, arguments in CHECKS]


def main(folder):
    assert len(SUITE) == 30
    file = folder / "flights.parquet"
    csv = flights_csv(folder / "flights.csv", 15)
    duckdb.sql(
        f"copy (select row_number() over () as id, * from read_csv('{csv}', nullstr = 'NA')) to '{file}'"
    )

    def on_pandas():
        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = {"globally": False}
        asset = context.data_sources.add_pandas("pandas").add_dataframe_asset("flights")
        batch = asset.add_batch_definition_whole_dataframe("all").get_batch(
            {"dataframe": pd.read_parquet(file)}
        )
        suite = gx.ExpectationSuite("flights", expectations=SUITE)
        results = batch.validate(suite, result_format="BOOLEAN_ONLY").results  # its fastest format
        assert [r.expectation_config.kwargs["column"] for r in results if not r.success] == ["dep_delay"]

    def on_duckdb():
        table = Table("raw.flights", Stage.INGEST, TableKind.WHOLE, "source", "", {})
        with duck.connect(folder) as connection:
            rules = [Rule(config, "") for config in SUITE]
            found = Gate(folder, connection, "UTC").check(
                table, rules, lambda days: f"from '{file}'", [ALL_DAYS]
            )
        assert [finding.check.column for finding in found.findings] == ["dep_delay"]

    rounds = [(timed(on_pandas), timed(on_duckdb)) for _ in range(ROUNDS)]
    theirs, ours = zip(*rounds, strict=True)
    report("GX on pandas", theirs)
    report("Headwater", ours, theirs)
