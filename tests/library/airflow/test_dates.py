"""Which day a run takes, with the runs that Airflow's own timetables and serialization would make."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pendulum
import pytest
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, AssetOrTimeSchedule, CronTriggerTimetable, MultipleCronTriggerTimetable
from airflow.serialization.serialized_objects import DagSerialization
from airflow.timetables.base import DagRunInfo

from headwater.airflow import pipeline_tasks
from headwater.airflow.dates import days_of_run

NEW_YORK = "America/New_York"
ZONES = ["UTC", NEW_YORK, "Pacific/Auckland", "Asia/Kolkata", "America/Santiago", "America/Nuuk"]
LATER = datetime.fromisoformat("2025-06-01T12:00Z")


def at(text, zone="UTC"):
    return pendulum.parse(text, tz=zone)


def day_of(logical, run_after, zone):
    first, last = days_of_run(logical, run_after, {}, zone)
    assert first == last
    return first


def day_of_run(run, zone):
    return day_of(run.logical_date, run.run_after, zone)


@pytest.fixture
def scheduled(tmp_path):
    """Makes a pipeline's DAG, as the scheduler reads it from its database."""

    def make(zone, schedule="0 6 * * *", **settings):
        (tmp_path / "headwater.yml").write_text(f"timezone: {zone}\n")
        with DAG("shop", schedule=schedule, **settings) as dag:
            (
                EmptyOperator(task_id="before")
                >> pipeline_tasks("shop", tmp_path)
                >> EmptyOperator(task_id="after")
            )
        return DagSerialization.from_dict(DagSerialization.to_dict(dag))

    return make


@pytest.fixture
def set_clock(monkeypatch):
    def set_to(now):
        monkeypatch.setattr("airflow.timetables.trigger.utcnow", lambda: now.in_timezone("UTC"))
        monkeypatch.setattr(pendulum, "now", lambda zone="UTC": now.in_timezone(zone))

    return set_to


def next_run(dag, after=None):
    run = dag.next_dagrun_info(last_automated_run_info=after)
    assert all(task.start_date is None or task.start_date <= run.logical_date for task in dag.tasks)
    return run


@pytest.mark.parametrize(
    ("logical", "asked", "zone", "expected"),
    [
        ("2024-03-05T00:00Z", "2025-01-01T00:00Z", NEW_YORK, 5),  # a bare date
        ("2024-03-05T23:00-05:00", "2025-01-01T00:00Z", NEW_YORK, 5),
        ("2024-03-05T00:00+09:00", "2025-01-01T00:00Z", "Asia/Tokyo", 5),
        (None, "2024-03-05T12:00Z", "UTC", 4),  # set off by an asset, or by the API
        (None, "2024-03-05T02:00Z", NEW_YORK, 3),
        ("2024-03-05T12:00Z", "2024-03-05T12:01Z", "UTC", 4),  # the form, left as it is
        ("2024-03-05T02:00Z", "2024-03-05T02:01Z", NEW_YORK, 3),
        ("2024-03-05T22:00Z", "2024-03-05T22:01Z", "Asia/Tokyo", 5),
        ("2024-03-09T12:00Z", "2024-03-05T12:00Z", "UTC", 8),  # Airflow holds it until the 9th
        ("2024-03-05T06:00Z", "2024-03-05T06:00Z", "UTC", 4),  # scheduled by the released version
    ],
)
def test_the_day_of_a_run(logical, asked, zone, expected):
    assert day_of(logical and at(logical), at(asked), zone) == date(2024, 3, expected)


def test_the_trigger_form_decides_over_the_logical_date():
    form = {"date": "2024-03-01", "to": "2024-03-09"}
    assert days_of_run(LATER, LATER, form, "UTC") == (date(2024, 3, 1), date(2024, 3, 9))


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("in_utc", [True, False])
@pytest.mark.parametrize("cron", ["0 6 * * *", "@daily", "30 2 * * 1-5", "30 23 * * *", "0 */2 * * *"])
def test_one_logical_date_is_one_day_across_clock_changes(scheduled, zone, in_utc, cron):
    clocks = "UTC" if in_utc else zone
    dag = scheduled(zone, cron, start_date=at("2024-01-01", clocks))
    with DAG("stock", schedule=cron, start_date=at("2024-01-01", clocks)) as plain:
        stock = DagSerialization.from_dict(DagSerialization.to_dict(plain))
    for change in ("03-10", "03-31", "04-07", "09-08", "09-29", "11-03"):
        middle = at(f"2024-{change}")
        runs = list(dag.iter_dagrun_infos_between(middle.subtract(days=2), middle.add(days=3)))
        firings = stock.iter_dagrun_infos_between(runs[0].run_after.subtract(minutes=1), runs[-1].run_after)
        assert [run.run_after for run in runs] == [run.run_after for run in firings]
        assert len({run.logical_date for run in runs}) == len(runs)
        for run in runs:
            yesterday = run.run_after.astimezone(ZoneInfo(zone)).date() - timedelta(days=1)
            assert day_of_run(run, zone) == day_of(run.logical_date, LATER, zone) == yesterday


@pytest.mark.parametrize("zone", ZONES)
def test_a_backfill_takes_the_days_that_it_names(scheduled, zone):
    dag = scheduled(zone, start_date=at("2024-06-01", zone))
    runs = dag.iter_dagrun_infos_between(at("2024-03-08", zone), at("2024-03-12T23:59", zone))
    assert [day_of_run(run, zone).day for run in runs] == [8, 9, 10, 11, 12]


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("hour", ["00:10", "05:59", "06:00", "23:50"])
@pytest.mark.parametrize("start", ["2024-03-10", "2000-01-01", None])
def test_unpausing_takes_yesterday_at_any_hour(scheduled, set_clock, zone, hour, start):
    set_clock(now := at(f"2024-03-10T{hour}", zone))
    dag = scheduled(zone, default_args={"start_date": start and at(start, zone)} if start else {})
    first = next_run(dag)
    assert first.run_after <= now
    assert day_of_run(first, zone) == date(2024, 3, 9)
    second = next_run(dag, first)
    assert second.logical_date > first.logical_date
    if start:  # with none, the DAG's clock is UTC
        assert second.run_after == at("2024-03-10T06:00" if hour < "06" else "2024-03-11T06:00", zone)


def test_nothing_runs_before_the_start_date_and_catchup_begins_there(scheduled, set_clock):
    set_clock(at("2024-03-10T03:00"))
    assert next_run(scheduled("UTC", start_date=at("2024-03-10T04:00"))).run_after == at("2024-03-10T06:00")
    first = next_run(scheduled("UTC", start_date=at("2024-03-01"), catchup=True))
    assert (first.run_after, day_of_run(first, "UTC")) == (at("2024-03-01T06:00"), date(2024, 2, 29))


def test_the_first_run_after_an_upgrade_follows_the_last_one_before(scheduled, set_clock):
    set_clock(at("2024-03-10T12:00"))
    before = DagRunInfo.exact(at("2024-03-10T06:00"))
    after = next_run(scheduled("UTC", start_date=at("2024-01-01")), before)
    assert [day_of_run(run, "UTC").day for run in (before, after)] == [9, 10]
    assert after.run_after == at("2024-03-11T06:00")
    assert after.logical_date > before.logical_date


@pytest.mark.parametrize(
    "schedule",
    [
        timedelta(days=1),
        MultipleCronTriggerTimetable("0 6 * * *", "0 18 * * *", timezone="UTC"),
        AssetOrTimeSchedule(assets=[Asset("a")], timetable=CronTriggerTimetable("0 6 * * *", timezone="UTC")),
    ],
)
def test_other_schedules_date_their_runs_by_the_day_too(scheduled, schedule):
    run = next_run(scheduled("UTC", schedule, start_date=at("2024-03-10T06:00"), catchup=True))
    assert run.logical_date.date() == day_of_run(run, "UTC") == run.run_after.date() - timedelta(days=1)
