"""Outside UTC, the operations that read the session's zone are compared with Apache Spark where the clocks change."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql.connect import functions as F

from headwater.spark.sail.operations import listing
from tests.library.spark.engines import FAILED, UNLISTED, Engines
from tests.library.spark.test_sail_operations import OPERATIONS

pytestmark = [pytest.mark.slow, pytest.mark.needs("java")]

# Clocks that change at 02:00, at midnight, by half an hour, and by a whole day.
CHANGES = {
    "America/New_York": ["2024-03-10", "2024-11-03", "2099-07-01"],
    "America/Sao_Paulo": ["2018-11-04", "2018-02-18"],
    "America/Havana": ["2024-11-03"],
    "Australia/Lord_Howe": ["2024-04-07", "2024-10-06"],
    "Pacific/Apia": ["2011-09-24", "2012-04-01"],
}
AT_MIDNIGHT = ("America/Sao_Paulo", "America/Havana", "Pacific/Apia")


def write_times(path, walls, zone):
    instants = [wall.replace(tzinfo=ZoneInfo(zone), fold=n).astimezone(UTC) for wall in walls for n in (0, 1)]
    walls = [wall for wall in walls for _ in (0, 1)]
    columns = {"at": instants, "wall": walls, "day": [w.date() for w in walls], "text": list(map(str, walls))}
    pq.write_table(pa.table({"id": range(len(walls)), **columns}), path)
    return path


def local_values(rows):
    at, wall, day, text = map(F.col, ("at", "wall", "day", "text"))
    instants = [
        at,
        F.timestamp_seconds(F.unix_seconds(at)),
        F.coalesce(F.lit(datetime(2024, 11, 3, 6, 30, tzinfo=UTC)), at),
        F.when(F.col("id") % 2 == 0, F.timestamp_seconds(F.unix_seconds(at))).otherwise(at),
        *(column.cast("timestamp") for column in (text, F.concat(text, F.lit("Z")))),
        F.to_timestamp(text),
        F.to_timestamp(text, "yyyy-MM-dd HH:mm:ss"),
    ]
    values = [
        reading
        for time in (*instants, wall)
        for reading in (
            *(part(time) for part in (F.hour, F.minute, F.second, F.to_date, F.dayofweek)),
            time.cast("string"),
            F.date_format(time, "yyyy-MM-dd HH:mm"),
            time >= "2024-03-10 03:00:00",
        )
    ]
    values += [*map(F.unix_seconds, instants), at.cast("date") == day, at.cast("date") == "2024-11-03"]
    return rows.select("id", *(value.alias(f"v{n}") for n, value in enumerate(values)))


def midnight_values(rows):
    at, day = F.col("at"), F.col("day")
    values = [F.unix_seconds(day.cast("timestamp")), F.hour(day), at >= day, F.unix_seconds(F.least(at, day))]
    return rows.select("id", *(value.alias(f"v{n}") for n, value in enumerate(values)))


@pytest.mark.parametrize("zone", CHANGES)
def test_sail_answers_as_spark_does_while_the_clocks_change(tmp_path, zone):
    midnights = map(datetime.fromisoformat, CHANGES[zone])
    walls = [midnight + timedelta(minutes=15 * n) for midnight in midnights for n in range(-8, 20)]
    engines = Engines(write_times(tmp_path / "times.parquet", walls, zone), timezone=zone)
    found = engines.on_sail(local_values)
    assert found not in (FAILED, UNLISTED), engines.why
    assert found == engines.on_spark(local_values)
    # Sail fails on a midnight that the clocks skip or repeat, which leaves it to Spark.
    if (found := engines.on_sail(midnight_values)) != FAILED or zone not in AT_MIDNIGHT:
        assert found == engines.on_spark(midnight_values)
        assert {o for o in (*OPERATIONS, *listing().casts.values()) if o.is_local} <= engines.used


@pytest.mark.parametrize("year", [1850, 2150])
def test_a_year_whose_rules_sail_may_not_know_is_left_to_spark(tmp_path, year):
    zone, wall = "America/New_York", datetime.fromisoformat(f"{year}-07-01 00:30")
    engines = Engines(write_times(tmp_path / "times.parquet", [wall], zone), timezone=zone)
    for value in (F.hour("at"), *(F.col(name).cast("timestamp") for name in ("day", "text"))):
        assert engines.on_sail(lambda rows, value=value: rows.select(value.alias("v"))) == FAILED
