"""The column lineage of the flights example. See tests/library/lineage/links.py for how links are written."""

import pytest

import headwater
from headwater.api.template import write_project
from tests.library.lineage.links import capture, written

OUTCOMES = {
    "flights": "",
    "cancelled": "fct_flights.status:C",
    "diverted": "fct_flights.status:C",
    "on_time": "fct_flights.arrival_delay_minutes:C",
    "on_time_rate": "fct_flights.arrival_delay_minutes:C",
    "mean_departure_delay_minutes": "fct_flights.departure_delay_minutes:A",
}
COLUMNS = {
    "clean.flights": {
        "flight_id": "flights.carrier:T flights.flight:T flights.time_hour:T",
        "carrier": "flights.carrier",
        "flight_number": "flights.flight",
        "tailnum": "flights.tailnum",
        "origin": "flights.origin",
        "dest": "flights.dest",
        "status": "flights.arr_delay:C flights.dep_time:C",
        "scheduled_hour": "flights.time_hour",
        "scheduled_local_hour": "flights.hour",
        "scheduled_departure_at": "flights.minute:T flights.time_hour:T",
        "departed_at": "flights.dep_delay:T flights.minute:T flights.time_hour:T",
        "departure_delay_minutes": "flights.dep_delay",
        "arrival_delay_minutes": "flights.arr_delay",
        "air_time_minutes": "flights.air_time",
        "distance_miles": "flights.distance",
        "_day": "flights._day",
        "_row_id": "flights._row_id",
    },
    "clean.weather": {
        "airport": "weather.origin",
        "observed_hour": "weather.time_hour",
        "temperature_celsius": "weather.temp:T",
        "wind_kph": "weather.wind_speed:T",
        "gust_kph": "weather.wind_gust:T",
        "precipitation_mm": "weather.precip:T",
        "visibility_km": "weather.visib:T",
        "conditions": "weather.precip:C weather.temp:C weather.visib:C weather.wind_gust:C weather.wind_speed:C",
        "_day": "weather._day",
        "_row_id": "weather._row_id",
    },
    "seeds.territory_airports": {
        "airport": "",
        "airport_name": "",
        "timezone": "",
    },
    "staging.stg_airlines": {
        "carrier": "airlines.carrier",
        "airline_name": "airlines.name",
    },
    "staging.stg_airports": {
        "airport": "airports.faa",
        "airport_name": "airports.name:T",
        "latitude": "airports.lat",
        "longitude": "airports.lon",
        "timezone": "airports.tzone",
    },
    "staging.stg_planes": {
        "tailnum": "planes.tailnum",
        "built_in": "planes.year",
        "manufacturer": "planes.manufacturer:C planes.manufacturer:T",
        "model": "planes.model",
        "seats": "planes.seats",
    },
    "marts.dim_airports": {
        "airport": "stg_airports.airport territory_airports.airport",
        "airport_name": "stg_airports.airport_name territory_airports.airport_name",
        "latitude": "stg_airports.latitude",
        "longitude": "stg_airports.longitude",
        "timezone": "stg_airports.timezone territory_airports.timezone",
    },
    "marts.fct_flights": {
        "flight_id": "flights.flight_id",
        "carrier": "flights.carrier",
        "flight_number": "flights.flight_number",
        "tailnum": "flights.tailnum",
        "origin": "flights.origin",
        "dest": "flights.dest",
        "status": "flights.status",
        "scheduled_local_hour": "flights.scheduled_local_hour",
        "scheduled_departure_at": "flights.scheduled_departure_at",
        "departed_at": "flights.departed_at",
        "departure_delay_minutes": "flights.departure_delay_minutes",
        "arrival_delay_minutes": "flights.arrival_delay_minutes",
        "air_time_minutes": "flights.air_time_minutes",
        "distance_miles": "flights.distance_miles",
        "airline_name": "stg_airlines.airline_name",
        "manufacturer": "stg_planes.manufacturer",
        "seats": "stg_planes.seats",
        "plane_age_years": "flights._day:T stg_planes.built_in:T",
        "conditions": "weather.conditions:T",
        "_day": "flights._day",
        "_row_id": "flights._row_id",
    },
    "marts.route_performance": {
        "origin": "fct_flights.origin",
        "dest": "fct_flights.dest",
        "destination_name": "dim_airports.airport_name",
        **OUTCOMES,
        "p90_arrival_delay_minutes": "fct_flights.arrival_delay_minutes:A",
        "carriers": "fct_flights.carrier:A",
        "scheduled_miles": "fct_flights.distance_miles:A",
    },
    "marts.weather_impact": {
        "airport": "fct_flights.origin",
        "conditions": "fct_flights.conditions",
        **OUTCOMES,
    },
    "marts.carrier_daily": {
        "_day": "fct_flights._day",
        "carrier": "fct_flights.carrier",
        "airline_name": "fct_flights.airline_name",
        **OUTCOMES,
        "on_time_rate_7_days": "fct_flights._day:W fct_flights.arrival_delay_minutes:C fct_flights.carrier:W",
    },
    "marts.airport_daily": {
        "_day": "fct_flights._day",
        "airport": "fct_flights.origin",
        **OUTCOMES,
        "min_temperature_celsius": "weather.temperature_celsius:A",
        "max_wind_kph": "weather.wind_kph:A",
        "precipitation_mm": "weather.precipitation_mm:A",
    },
}
ROWS = {
    "marts.dim_airports": "stg_airports.airport:F territory_airports.airport:F",
    "marts.fct_flights": "flights._day:J flights.carrier:J flights.origin:J flights.scheduled_hour:J flights.tailnum:J stg_airlines.carrier:J stg_planes.tailnum:J weather._day:J weather.airport:J weather.observed_hour:J",
    "marts.route_performance": "dim_airports.airport:J dim_airports.airport_name:G fct_flights.dest:G fct_flights.dest:J fct_flights.origin:G",
    "marts.weather_impact": "fct_flights.conditions:G fct_flights.origin:G",
    "marts.carrier_daily": "fct_flights._day:G fct_flights.airline_name:G fct_flights.carrier:G",
    "marts.airport_daily": "fct_flights._day:G fct_flights._day:J fct_flights.origin:G fct_flights.origin:J weather._day:G weather._day:J weather.airport:G weather.airport:J",
}


@pytest.mark.slow
def test_every_job_and_model(tmp_path, monkeypatch):
    write_project(tmp_path / "flights", example=True)
    project, lineages = headwater.open(tmp_path / "flights"), capture(monkeypatch)
    project.run("flights", "2013-01-01")
    first = {name: lineage for name, lineage in lineages.items() if not name.startswith("raw.")}
    assert {
        name: {column: written(links) for column, links in lineage.columns.items()}
        for name, lineage in first.items()
    } == COLUMNS
    assert {name: written(lineage.rows) for name, lineage in first.items() if lineage.rows} == ROWS
    assert all(
        lineage.row_logic and lineage.logic.keys() == lineage.columns.keys() for lineage in first.values()
    )

    project.run("flights", "2013-01-02")
    assert {name: lineages[name] for name in first} == first
