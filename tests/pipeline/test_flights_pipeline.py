DAY = "2013-01-01"
FLIGHT = {
    "year": 2013, "month": 1, "day": 1, "hour": 9, "minute": 0, "time_hour": "2013-01-01 14:00:00Z",
    "carrier": "AA", "flight": 1, "tailnum": "N1", "origin": "JFK", "dest": "LAX", "distance": 2475,
    "sched_dep_time": 900, "dep_time": 900, "dep_delay": 0,
    "sched_arr_time": 1200, "arr_time": 1200, "arr_delay": 0, "air_time": 330,
}  # fmt: skip


def test_a_bad_file_is_held_and_its_correction_reaches_the_marts(lake):
    lake.deliver("airlines", DAY, [{"carrier": "AA", "name": "American Airlines"}])
    lake.deliver("airports", DAY, [{"faa": "LAX", "name": "Los Angeles"}])
    lake.deliver("planes", DAY, [{"tailnum": "N1", "seats": 180}])

    lake.deliver("flights", DAY, [FLIGHT | {"origin": "BOS"}])
    (day,) = lake.run("flights", DAY).days
    assert day.status == "held"
    assert [finding.check.column for finding in day.findings if finding.holds] == ["origin"]

    lake.deliver("flights", DAY, [FLIGHT, FLIGHT | {"flight": 2, "arr_delay": 40}])
    lake.publish("flights", DAY)
    assert lake.rows("select destination_name, flights, on_time_rate from marts.route_performance") == [
        {"destination_name": "Los Angeles", "flights": 2, "on_time_rate": 0.5}
    ]
