from datetime import date, datetime

import pytest

from headwater.airflow.dates import days_of_run

NEW_YORK = "America/New_York"


@pytest.mark.parametrize(
    ("run_type", "logical", "fired", "zone", "expected"),
    [
        ("scheduled", "2024-03-05T06:00Z", "2024-03-05T06:00Z", "UTC", 4),
        ("scheduled", "2024-03-05T02:00Z", "2024-03-05T02:00Z", NEW_YORK, 3),
        ("scheduled", "2024-03-04T00:00Z", "2024-03-05T00:00Z", "UTC", 4),
        ("manual", "2024-03-05T00:00Z", "2025-01-01T00:00Z", NEW_YORK, 5),
        ("manual", "2024-03-05T23:00-05:00", "2025-01-01T00:00Z", NEW_YORK, 5),
        ("manual", None, "2024-03-05T12:00Z", "UTC", 4),
        ("backfill", "2024-03-05T06:00Z", "2024-03-05T06:00Z", "UTC", 5),
    ],
)
def test_the_day_of_a_run(run_type, logical, fired, zone, expected):
    days = days_of_run(
        run_type, logical and datetime.fromisoformat(logical), datetime.fromisoformat(fired), {}, zone
    )
    assert days == (date(2024, 3, expected),) * 2


def test_the_trigger_form_decides_over_the_logical_date():
    now = datetime.fromisoformat("2025-01-01T00:00Z")
    form = {"date": "2024-03-01", "to": "2024-03-09"}
    assert days_of_run("manual", now, now, form, "UTC") == (date(2024, 3, 1), date(2024, 3, 9))
