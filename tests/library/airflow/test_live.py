"""The example under Airflow's real scheduler. It is slow to start, so one test goes through it all."""

import json
import os
import signal
from datetime import UTC, datetime

import psutil
import pytest

from headwater.project.days import last_complete_day
from tests.library.airflow.live import live_airflow, path_of, until
from tests.library.example.test_flights import contents, example

FOLLOWER = """
from airflow.sdk import DAG, task
from headwater.airflow import asset

with DAG("follower", schedule=[asset("marts.carrier_daily", __file__)], is_paused_upon_creation=False):
    task(task_id="follow")(lambda: None)()
"""
CALLER = """
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import DAG

with DAG("caller", is_paused_upon_creation=False):
    TriggerDagRunOperator(task_id="call", trigger_dag_id="flights", logical_date="2014-03-10")
"""
NOTIFIER = """
from pathlib import Path
from airflow.sdk import BaseNotifier

class Told(BaseNotifier):
    template_fields = ("text",)
    text = "{{ headwater.event }}: {{ headwater.summary }}"

    def notify(self, context):
        with Path(__file__).parents[1].joinpath("told.txt").open("a") as file:
            print(self.text, file=file)

"""
STAGES = dict.fromkeys(("ingest", "spark", "dbt", "publish", "verdict"), "success")


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


@pytest.mark.slow
def test_the_example_under_the_scheduler(tmp_path):
    direct, project = example(tmp_path / "direct"), example(tmp_path / "scheduled")
    root = project.settings.root
    dag = root / "dags/flights.py"
    edit(dag, "with DAG(", f"{NOTIFIER}with DAG(")
    edit(dag, "project=__file__", "project=__file__, notify=Told(), look_every=timedelta(seconds=3)")
    edit(dag, "minutes=10", "seconds=1")
    edit(root / "sources/flights/flights.yml", "key:", "fresh_within: 6h\nkey:")
    (root / "dags/follower.py").write_text(FOLLOWER)
    (root / "dags/caller.py").write_text(CALLER)
    with live_airflow(root) as airflow:
        up = psutil.Process(airflow.process.pid)
        it_listens_on_loopback_alone(up)
        a_scheduled_run_after_the_feeds_end_is_skipped(airflow)
        every_kind_of_run_agrees_on_the_day(airflow, project.settings.timezone)
        a_backfill_with_a_killed_task_gives_the_same_as_the_command_line(airflow, project, direct)
        a_range_holds_one_day_and_announces_the_others(airflow, project)
        a_day_waits_for_its_file(airflow, project)
        a_range_publishes_what_it_can_and_waits_for_the_rest(airflow, project)
        maintenance_is_scheduled_and_changes_no_table(airflow, project)
        children = up.children(recursive=True)
        up.send_signal(signal.SIGTERM)
        assert airflow.process.wait(90) == 0
        assert [child for child in children if child.is_running() and child.status() != "zombie"] == []


def maintenance_is_scheduled_and_changes_no_table(airflow, project):
    assert airflow.runs("headwater_maintenance", "scheduled")
    before = contents(project)
    with (project.settings.root / "headwater.yml").open("a") as settings:
        settings.write("retention: 0\n")
    assert airflow.finished(airflow.trigger("headwater_maintenance")) == {
        "maintain": "success",
        "crawl": "success",
    }
    assert project.releases()[-1].expired
    assert contents(project) == before


def it_listens_on_loopback_alone(up):
    sockets = [s for child in up.children(recursive=True) for s in sockets_of(child) if s.status == "LISTEN"]
    assert {found.laddr.ip for found in sockets} == {"127.0.0.1"}


def sockets_of(process):
    try:
        return process.net_connections()
    except psutil.NoSuchProcess:
        return []


def a_scheduled_run_after_the_feeds_end_is_skipped(airflow):
    (run,) = until(lambda: airflow.runs("flights", "scheduled"))
    assert set(airflow.finished(path_of(run)).values()) == {"skipped"}


def every_kind_of_run_agrees_on_the_day(airflow, zone):
    """These days are after the feed's end, so `ingest` stops at once and names the day."""

    def day_of(run):
        airflow.finished(path_of(run))
        return json.dumps(airflow.log(path_of(run), "ingest")).partition("so it has no ")[2][:10]

    def day_before(run):
        return str(last_complete_day(datetime.fromisoformat(run["run_after"]), zone))

    scheduled = airflow.runs("flights", "scheduled")[0]
    assert day_of(scheduled) == day_before(scheduled) == scheduled["logical_date"][:10]
    as_the_form_is = {"logical_date": datetime.now(UTC).isoformat(), "conf": {"date": None, "to": None}}
    manual = airflow.call("POST", "dags/flights/dagRuns", json=as_the_form_is)
    airflow.trigger("caller")
    assert day_of(manual) == day_before(manual)
    (called,) = until(lambda: airflow.runs("flights", "operator_triggered"))
    assert day_of(called) == "2014-03-10"


def a_backfill_with_a_killed_task_gives_the_same_as_the_command_line(airflow, project, direct):
    dates = {"from_date": "2013-01-01T00:00:00Z", "to_date": "2013-01-07T23:00:00Z"}
    airflow.call("POST", "backfills", json={"dag_id": "flights", **dates, "max_active_runs": 3})
    runs = list(map(path_of, airflow.runs("flights", "backfill")))
    assert len(runs) == 7

    def building():
        """A dbt task that has staged a table, and has more to build."""
        for run in runs:
            task = airflow.tasks(run).get("dbt")
            if task and task["state"] == "running" and "marts." in json.dumps(airflow.log(run, "dbt")):
                try:
                    os.kill(task["pid"], signal.SIGKILL)
                    return run
                except ProcessLookupError:
                    continue
        return None

    killed = until(building)
    assert [airflow.finished(run) for run in runs] == [STAGES] * 7
    assert airflow.tasks(killed)["dbt"]["try_number"] == 2
    direct.run("flights", "2013-01-01", "2013-01-07")
    assert contents(project) == contents(direct)
    assert len(project.releases()) == 7


def a_range_holds_one_day_and_announces_the_others(airflow, project):
    root = project.settings.root
    edit(root / "landing/flights/flights/flights_2013-01-09.csv", ",EWR,", ",XXX,")
    run = airflow.trigger("flights", date="2013-01-08", to="2013-01-10")
    assert airflow.finished(run) == STAGES | {"verdict": "failed"}
    assert airflow.tasks(run)["verdict"]["try_number"] == 1
    release = project.releases()[0]
    assert (release.number, [day.day for day in release.days]) == (8, [8, 10])

    said = [
        line["event"]
        for line in airflow.log(run, "verdict")
        if line.get("logger") == "airflow.task.headwater"
    ]
    assert said[0].startswith("2013-01-09 is held: raw.flights 2013-01-09: in 1 of 902 rows, origin fails")
    assert said[1].startswith("Likely cause: raw.flights.origin, since 2013-01-09")
    assert (root / "told.txt").read_text() == f"held: {said[0]}\n"

    # Airflow cannot list an event while a run that it triggered is queued, with no start date.
    until(lambda: all(run["start_date"] for run in airflow.runs("follower", "asset_triggered")))
    events = airflow.call("GET", "assets/events?limit=100&order_by=-timestamp")["asset_events"]
    updated = {event["uri"] for event in events if event["extra"]["release"] == 8}
    assert {"headwater://scheduled/flights", "headwater://scheduled/marts.carrier_daily"} <= updated
    assert airflow.runs("follower", "asset_triggered")
    parents = [event["run"]["facets"]["parent"] for event in project.events()[-2:]]
    assert parents[0]["root"]["job"]["name"] == parents[1]["job"]["name"] == "flights"
    assert parents[1]["run"]["runId"] == release.parent.run_id


def a_day_waits_for_its_file(airflow, project):
    root = project.settings.root
    file = root / "landing/flights/flights/flights_2013-01-11.csv"
    away = file.rename(root / "away")
    run = airflow.trigger("flights", date="2013-01-11")
    until(lambda: airflow.tasks(run)["ingest"]["state"] == "up_for_reschedule")
    assert [day.day.day for day in project.status().pipelines[0].waiting] == [11]
    until(lambda: json.dumps(airflow.log(run, "ingest")).count("no file matches") > 1)
    away.rename(file)
    assert airflow.finished(run) == STAGES
    assert (root / "told.txt").read_text().count("late: raw.flights is late") == 1


def a_range_publishes_what_it_can_and_waits_for_the_rest(airflow, project):
    root = project.settings.root
    file = root / "landing/flights/flights/flights_2013-01-13.csv"
    away = file.rename(root / "away")
    run = airflow.trigger("flights", date="2013-01-12", to="2013-01-14")
    until(lambda: airflow.tasks(run)["publish"]["state"] in ("up_for_reschedule", "success"))
    assert [day.day for day in project.releases()[0].days] == [12, 14]
    page = f"{airflow.url}/headwater/pipelines/flights/runs/flights/{run.rpartition('/')[2]}"
    assert "It publishes each waiting day when its files land" in airflow.session.get(page).text

    away.rename(file)
    assert airflow.finished(run) == STAGES
    assert [day.day for day in project.releases()[0].days] == [13]
    events = airflow.call("GET", "assets/events?limit=1&order_by=-timestamp")["asset_events"]
    assert events[0]["extra"] == {"release": project.releases()[0].number, "days": "2013-01-12 to 2013-01-14"}
