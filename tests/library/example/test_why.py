"""`why` on the example, against its delivered files."""

import csv

import pytest

from tests.library.example.test_flights import example


def delivered(project, source):
    with (project.settings.root / source.file).open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
def test_a_marts_cell_reaches_the_right_records_through_dbt_and_spark(tmp_path):
    project = example(tmp_path / "flights")
    project.run("flights", "2013-01-01", "2013-01-08")
    where = "_day = '2013-01-08' and carrier = 'AS'"
    for column, days in (("on_time", [8]), ("on_time_rate_7_days", range(2, 9))):
        why = project.why("marts.carrier_daily", where, column=column)
        found = [source for source in why.sources if source.table == "raw.flights"]
        files = {source.file: delivered(project, source) for source in found}
        assert (why.exact, [int(name[-6:-4]) for name in files]) == (True, list(days))
        assert [(source.file, source.record) for source in found] == [
            (name, number)
            for name, rows in files.items()
            for number, row in enumerate(rows, 1)
            if row["carrier"] == "AS"
        ]
        assert "arr_delay" in found[0].columns

    first = found[0]
    fed = project.why("raw.flights", f"_file = '{first.file}' and _record = {first.record}", forward=True)
    assert {step.table: step.rows for step in fed.steps}.items() >= {
        "marts.carrier_daily": 7,
        "marts.route_performance": 1,
    }.items()
    for table in ("fct_flights", "airport_daily", "route_performance", "weather_impact", "dim_airports"):
        assert project.why(f"marts.{table}", "true").exact, table
