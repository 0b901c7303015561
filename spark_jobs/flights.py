from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from headwater.spark import ids, job


@job(
    owner="flight-operations",
    columns={
        "flight_id": {"description": "Carrier, flight number and scheduled hour in UTC."},
        "flight_number": {"description": "Unique only with the carrier and hour."},
        "status": {"description": "arrived, cancelled or diverted."},
        "scheduled_hour": {"description": "The instant at which the hour of departure begins."},
        "scheduled_local_hour": {"description": "0 to 23, on New York's clock."},
        "scheduled_departure_at": {"description": "When it should have left the gate."},
        "departed_at": {"description": "When it left the gate. Null if cancelled."},
        "departure_delay_minutes": {"description": "Negative if early. Null if cancelled."},
        "arrival_delay_minutes": {"description": "Negative if early. Null unless it arrived."},
        "air_time_minutes": {"description": "From take-off to landing."},
        "distance_miles": {"description": "Between the two airports."},
    },
)
def flights(raw_flights: DataFrame) -> DataFrame:
    """One row per scheduled flight, with its outcome, and with instants in place of clock times."""
    # dep_time is a clock time with no date: midnight is 2400, and a late flight may leave the next
    # day. The scheduled hour is an instant, so counting minutes from it is right in all those cases.
    scheduled = _plus_minutes(F.col("time_hour"), F.col("minute"))
    status = (
        F.when(F.col("dep_time").isNull(), "cancelled")
        .when(F.col("arr_delay").isNull(), "diverted")
        .otherwise("arrived")
    )
    return raw_flights.select(
        F.concat_ws(
            "-", "carrier", F.col("flight").cast("string"), F.date_format("time_hour", "yyyyMMddHH")
        ).alias("flight_id"),
        "carrier",
        F.col("flight").alias("flight_number"),
        "tailnum",
        "origin",
        "dest",
        status.alias("status"),
        F.col("time_hour").alias("scheduled_hour"),
        F.col("hour").alias("scheduled_local_hour"),
        scheduled.alias("scheduled_departure_at"),
        _plus_minutes(scheduled, F.col("dep_delay")).alias("departed_at"),
        F.col("dep_delay").alias("departure_delay_minutes"),
        F.col("arr_delay").alias("arrival_delay_minutes"),
        F.col("air_time").alias("air_time_minutes"),
        F.col("distance").alias("distance_miles"),
        "_day",
        ids(raw_flights),
    )


def _plus_minutes(instant: Column, minutes: Column) -> Column:
    return F.timestamp_seconds(F.unix_seconds(instant) + minutes * 60)
