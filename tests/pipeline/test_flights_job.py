from datetime import UTC, datetime


def test_a_flight_is_cancelled_diverted_or_arrived(run_job):
    # A row gives only the columns that matter here. The contract supplies the others, as nulls.
    rows = run_job(
        "flights",
        raw_flights=[
            {"dep_time": None},
            {"dep_time": 905, "arr_delay": None},
            {"dep_time": 905, "arr_delay": 0},
        ],
    )
    assert [row["status"] for row in rows] == ["cancelled", "diverted", "arrived"]


def test_a_late_flight_may_leave_on_the_next_day(run_job):
    # Due at 23:50 in New York, and gone at 00:20.
    flight = {"time_hour": "2013-01-01 23:00:00-05:00", "minute": 50, "dep_time": 20, "dep_delay": 30}
    (row,) = run_job("flights", day="2013-01-01", raw_flights=[flight])
    assert row["departed_at"] == datetime(2013, 1, 2, 5, 20, tzinfo=UTC)
    assert str(row["_day"]) == "2013-01-01"
