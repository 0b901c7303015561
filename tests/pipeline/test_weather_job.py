from decimal import Decimal


def test_readings_become_metric(run_job):
    (row,) = run_job(
        "weather", raw_weather=[{"temp": 50, "wind_speed": 10, "wind_gust": None, "precip": 0.5}]
    )
    assert row["temperature_celsius"] == Decimal("10.0")
    assert row["wind_kph"] == Decimal("16.1")
    assert row["gust_kph"] is None
    assert row["precipitation_mm"] == Decimal("12.7")


def test_the_worst_condition_names_the_hour(run_job):
    # One call takes all the cases, since rows come back in the order in which they were given.
    cases = [
        ({"precip": 0.1, "temp": 34, "visib": 1}, "snow or ice"),
        ({"precip": 0.1, "temp": 35, "visib": 1}, "low visibility"),
        ({"precip": 0.1, "temp": 35, "visib": 3, "wind_speed": 40}, "rain"),
        ({"precip": 0, "wind_speed": 12, "wind_gust": 30}, "strong wind"),
        ({"precip": 0, "wind_speed": 12, "wind_gust": None}, "fair"),
    ]
    rows = run_job("weather", raw_weather=[reading for reading, _ in cases])
    assert [row["conditions"] for row in rows] == [expected for _, expected in cases]
