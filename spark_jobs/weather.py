from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from headwater.spark import ids, job

KILOMETRES_PER_MILE = 1.609344
MILLIMETRES_PER_INCH = 25.4


@job(
    owner="meteorology",
    columns={
        "airport": {"description": "EWR, JFK or LGA."},
        "observed_hour": {"description": "The instant at which the hour begins."},
        "temperature_celsius": {"description": "Of the air."},
        "wind_kph": {"description": "The sustained wind."},
        "gust_kph": {"description": "Null when there were no gusts."},
        "precipitation_mm": {"description": "In that hour."},
        "visibility_km": {"description": "Reported up to 16.1."},
        "conditions": {"description": "snow or ice, low visibility, rain, strong wind or fair."},
    },
)
def weather(raw_weather: DataFrame) -> DataFrame:
    """One row per airport and hour, in metric units, with the conditions that slow an airport down."""
    is_wet = F.col("precip") > 0
    # The first that applies. Below 3 miles of visibility, approaches are flown on instruments.
    conditions = (
        F.when(is_wet & (F.col("temp") <= 34), "snow or ice")
        .when(F.col("visib") < 3, "low visibility")
        .when(is_wet, "rain")
        .when(F.greatest("wind_speed", "wind_gust") >= 30, "strong wind")
        .otherwise("fair")
    )
    return raw_weather.select(
        F.col("origin").alias("airport"),
        F.col("time_hour").alias("observed_hour"),
        _tenths((F.col("temp") - 32) / 1.8).alias("temperature_celsius"),
        _tenths(F.col("wind_speed") * KILOMETRES_PER_MILE).alias("wind_kph"),
        _tenths(F.col("wind_gust") * KILOMETRES_PER_MILE).alias("gust_kph"),
        _tenths(F.col("precip") * MILLIMETRES_PER_INCH).alias("precipitation_mm"),
        _tenths(F.col("visib") * KILOMETRES_PER_MILE).alias("visibility_km"),
        conditions.alias("conditions"),
        "_day",
        ids(raw_weather),
    )


def _tenths(value: Column) -> Column:
    """As a decimal, so that sums are exact and do not depend on the order of rows."""
    return (F.rint(value * 10).cast("decimal(6,0)") / 10).cast("decimal(5,1)")
