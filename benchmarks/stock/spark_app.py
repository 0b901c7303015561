"""One of the example's jobs as a spark-submit application: spark-submit spark_app.py NAME DAY"""

import sys
from datetime import date
from importlib import import_module
from pathlib import Path

import yaml
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

ROOT = Path(__file__).parent
TYPES = {"text": "string", "integer": "int"}

name, day = sys.argv[1:]
columns = yaml.safe_load((ROOT / f"sources/flights/{name}.yml").read_text())["columns"]
kinds = {column: spec if isinstance(spec, str) else spec["type"] for column, spec in columns.items()}
schema = ", ".join(f"{column} {TYPES.get(kind, kind)}" for column, kind in kinds.items())

spark = SparkSession.builder.config(
    map={
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
        "spark.ui.enabled": "false",
    }
).getOrCreate()
raw = spark.read.csv(
    str(ROOT / f"landing/flights/{name}/{name}_{day}.csv"), schema, header=True, nullValue="NA"
)
raw = raw.withColumns({"_day": F.lit(date.fromisoformat(day)), "_row_id": F.monotonically_increasing_id()})
job = getattr(import_module(f"spark_jobs.{name}"), name)
job(raw).write.parquet(str(ROOT / f"clean/{name}/{day}"), mode="overwrite")
spark.stop()
