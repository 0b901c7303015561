"""The flights example, on the real data."""

import json
import os
import subprocess
import sys
from datetime import UTC, date, datetime
from pathlib import Path

import pytest

import headwater
from headwater.api.template import write_project
from tests.library.workspace import TABLE_NAMES

pytestmark = pytest.mark.slow

BIN = Path(sys.executable).parent


def example(folder):
    write_project(folder, example=True)
    return headwater.open(folder)


def rows(project, query):
    with project.cursor(query) as cursor:
        return cursor.fetchall()


def contents(project):
    """Each table's types, and its rows in Arrow, which compares millions of values at once."""
    with project.cursor(TABLE_NAMES) as cursor:
        tables = {name: cursor.sql(f"from {name} order by all") for (name,) in cursor.fetchall()}
        assert len(tables) == 18
        return {name: (list(map(str, found.types)), found.to_arrow_table()) for name, found in tables.items()}


@pytest.fixture(scope="module")
def year(tmp_path_factory):
    """With its tables as the run left them."""
    project = example(tmp_path_factory.mktemp("year") / "flights")
    return project, project.run("flights", "2013-01-01", "2013-12-31"), contents(project)


def test_the_whole_year(year):
    project, result, _ = year
    # Holidays have up to a third fewer flights, and only warn. The last weather file stops at 18:00.
    held = {
        str(outcome.day): outcome.findings[0].check.name
        for outcome in result.days
        if outcome.status != "published"
    }
    assert held == {"2013-12-30": "volume"}
    assert project.approve("flights", "2013-12-30", reason="The readings end here").settled
    totals = (
        "select count(*), sum(distance_miles), count(*) filter (status = 'cancelled'), count(distinct _day)"
    )
    assert rows(project, f"{totals} from marts.fct_flights") == [(336_776, 350_217_607, 8_255, 365)]
    for mart in ("carrier_daily", "airport_daily", "route_performance", "weather_impact"):
        assert rows(project, f"select sum(flights) from marts.{mart}") == [(336_776,)]
    assert rows(project, "select origin, _day, round(wind_speed) from quarantine.raw_weather") == [
        ("EWR", date(2013, 2, 12), 1048)
    ]
    assert rows(project, "select count(*) from raw.weather") == [(26_115 - 1,)]
    assert "no file came" in str(result.days[-1].findings[0])

    # The quirks: unregistered planes, the day in UTC, midnight as 2400, and the hour that comes twice.
    quirks = "select count(*) filter (tailnum is not null and seats is null), count(*) filter (scheduled_departure_at::date <> _day)"
    assert rows(project, f"{quirks} from marts.fct_flights") == [(50_094, 38_444)]
    at_midnight = "select strftime(departed_at at time zone 'America/New_York', '%H%M'), count(*) from marts.fct_flights join raw.flights using (_row_id) where dep_time = 2400 group by 1"
    assert rows(project, at_midnight) == [("0000", 29)]
    twice = "select observed_hour from clean.weather join raw.weather w using (_row_id) where w._day = '2013-11-03' and hour = 1 and airport = 'JFK' order by 1"
    assert rows(project, twice) == [(datetime(2013, 11, 3, hour, tzinfo=UTC),) for hour in (5, 6)]

    again = project.run("flights", "2013-01-01", "2013-12-31")
    assert (again.release, {outcome.status for outcome in again.days}) == (None, {"unchanged"})


@pytest.mark.needs("java")
def test_apache_spark_gives_the_same_year_as_sail(year, tmp_path):
    (_, _, on_sail), on_spark = year, example(tmp_path / "spark")
    command = [BIN / "headwater", "run", "flights", "--from", "2013-01-01", "--to", "2013-12-31", "--json"]
    done = subprocess.run(
        command,
        cwd=tmp_path / "spark",
        env={**os.environ, "HEADWATER_SPARK": "local"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 3, done.stdout[:3000] + done.stderr
    assert json.loads(done.stdout)["release"] == 1
    assert contents(on_spark) == on_sail


def test_airflow_gives_the_same_as_run(tmp_path):
    direct, scheduled = example(tmp_path / "direct"), example(tmp_path / "scheduled")
    direct.run("flights", "2013-02-12")
    environment = {
        **os.environ,
        "AIRFLOW_HOME": str(tmp_path / "airflow"),
        "AIRFLOW__CORE__DAGS_FOLDER": str(tmp_path / "scheduled/dags"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
    }

    def airflow(*arguments):
        return subprocess.run([BIN / "airflow", *arguments], env=environment, capture_output=True, text=True)

    assert airflow("db", "migrate").returncode == 0
    done = airflow("dags", "test", "flights", "2013-02-12")
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr
    assert contents(scheduled) == contents(direct)

    file = tmp_path / "scheduled/landing/flights/flights/flights_2013-02-13.csv"
    file.write_text(file.read_text().replace(",EWR,", ",XXX,", 1))
    done = airflow("dags", "test", "flights", "2013-02-13")
    assert done.returncode == 1
    assert "2013-02-13 is held: raw.flights 2013-02-13: in 1 of 918 rows, origin fails" in done.stdout
    assert len(scheduled.releases()) == 1


def test_parsing_the_dag_loads_no_engine(tmp_path):
    script = """
import runpy, sys
from airflow.sdk import DAG
dags, leave = [], DAG.__exit__
DAG.__exit__ = lambda dag, *error: dags.append(dag) or leave(dag, *error)
runpy.run_path("dags/flights.py")
(dag,) = dags
assert [task.task_id for task in dag.topological_sort()] == ["ingest", "spark", "dbt", "publish", "verdict"]
assert not {"dbt", "great_expectations", "pyspark", "duckdb"} & set(sys.modules)
"""
    root = Path(__file__).parents[3]
    subprocess.run(
        [sys.executable, "-c", script],
        cwd=root,
        env={**os.environ, "AIRFLOW_HOME": str(tmp_path)},
        check=True,
    )


def test_the_demo_keeps_to_a_lake_of_its_own(tmp_path):
    elsewhere = {
        "HEADWATER_LAKE": str(tmp_path / "real"),
        "HEADWATER_DATABASE": f"sqlite:///{tmp_path}/real.db",
    }
    done = subprocess.run(
        [BIN / "headwater", "demo"],
        cwd=tmp_path,
        env={**os.environ, **elsewhere},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    story = (
        "2013-02-15 is held",
        "Cause: raw.flights.distance, since 2013-02-16 (data)",
        "where origin is 'JFK'",
        "route_planning (analysis)",
        "Came out the same: marts.airport_daily, marts.carrier_daily, marts.weather_impact",
        " 2475.0",
    )
    places = [done.stdout.rindex(line) for line in story]
    assert places == sorted(places)
    assert "distance is about 1.61x its usual level where origin is 'JFK'" in done.stdout
    assert [path.name for path in tmp_path.iterdir()] == [".headwater"]
