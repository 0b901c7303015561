"""The example's model of late arrivals, switched on."""

import shutil
from datetime import date

import pytest

from tests.library.example.test_flights import example, rows

WEEK = "2013-01-08", "2013-01-14"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    found = example(tmp_path_factory.mktemp("example") / "flights")
    root = found.settings.root
    shutil.copytree(root / "examples/late_arrival", root, dirs_exist_ok=True)
    monitor = root / "monitors/late_arrival.yml"
    monitor.write_text(
        monitor.read_text().replace("2013-01-07, to: 2013-02-03", "2013-01-02, to: 2013-01-07")
    )
    assert found.run("flights", "2013-01-01", WEEK[1]).settled
    return found


def test_a_range_builds_each_daily_table_at_once(project):
    started = []
    project.progress = started.append
    assert project.run("flights", "2013-01-12", WEEK[1], force=True).settled
    built = [line.partition(",")[0] for line in started]
    assert {"clean.flights", "marts.carrier_daily", "ml.late_arrival_predictions"} < set(built)
    assert len(built) == len(set(built)), built


@pytest.mark.slow
def test_each_flight_is_predicted_by_an_earlier_model_and_monitored(project):
    assert project.check().problems == ()
    counts = "select count(*), count(distinct flight_id), count(*) filter (model_version < _day)"
    ((flights,),) = rows(project, "select count(*) from marts.fct_flights where _day > '2013-01-01'")
    assert rows(project, f"{counts} from ml.late_arrival_predictions where _day > '2013-01-01'") == [
        (flights,) * 3
    ]
    (period,) = project.monitor("late_arrival").periods
    assert (period.first, period.through, period.labels) == (*map(date.fromisoformat, WEEK), period.rows)
    assert period.metrics["auc"] > 0.55


def test_the_macro_gives_what_a_training_set_does(project):
    asked = project.sql(
        "select flight_id, predicted_at, origin, carrier from ml.late_arrival_examples order by 1"
    )
    views = ["airport_weather", "airport_departures", "carrier_punctuality"]
    joined = project.training_set(views, asked, at="predicted_at").to_arrow()
    built = project.sql(f"select {', '.join(joined.column_names)} from ml.late_arrival_examples order by 1")
    assert joined.to_pylist() == built.to_pylist()
    assert all(column.null_count < len(built) / 5 for column in built.columns)


@pytest.mark.slow
def test_nothing_that_happens_after_a_prediction_changes_it(project):
    """Every flight that left from noon in New York on is made a cancelled one, with no tail number."""
    query = (
        "select * exclude (is_late) from ml.late_arrival_predictions "
        f"where _day = '{WEEK[1]}' and predicted_at <= '{WEEK[1]} 17:00Z' order by flight_id"
    )
    late = f"select count(*) filter (is_late) from ml.late_arrival_predictions where _day = '{WEEK[1]}'"
    before, late_before = rows(project, query), rows(project, late)
    file = project.settings.root / f"landing/flights/flights/flights_{WEEK[1]}.csv"
    header, *records = (line.split(",") for line in file.read_text().splitlines())
    for record in records:
        cells = dict(zip(header, record, strict=True))
        if cells["dep_time"] != "NA" and int(cells["dep_time"]) >= 1200:
            for name in ("dep_time", "dep_delay", "arr_time", "arr_delay", "air_time", "tailnum"):
                record[header.index(name)] = "NA"
    file.write_text("".join(",".join(record) + "\n" for record in (header, *records)))
    if not project.run("flights", WEEK[1]).settled:
        project.approve("flights", WEEK[1], reason="A storm")
    assert len(before) > 300 and rows(project, query) == before
    assert rows(project, late)[0][0] > late_before[0][0] + 300
