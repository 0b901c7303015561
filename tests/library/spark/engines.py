"""Runs the same DataFrame code on Sail, behind its guard, and on Apache Spark."""

import math
from dataclasses import dataclass
from functools import cache

import pyarrow.parquet as pq
from pyspark.errors import PySparkException
from pyspark.sql.pandas.types import from_arrow_schema

from headwater._compat.pyspark.sessions import activate
from headwater.spark.sail.guard import FailedOnSail, SailGuard
from headwater.spark.sail.values import NeedsSpark
from headwater.spark.session import open_session

FAILED, UNLISTED = "failed", "unlisted"


@dataclass(frozen=True)
class Answer:
    columns: list  # each one's name and type
    rows: list


@cache
def session(engine, timezone="UTC"):
    return open_session(engine, timezone)


def answer(frame, *, in_order=False):
    """The types are those of the rows that came, and not those that the engine announced."""
    table = frame.toArrow()
    kinds = [
        field.dataType.simpleString() for field in from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
    ]
    assert kinds == [kind for _, kind in frame.dtypes]
    rows = [
        tuple(map(_exactly, row))
        for row in zip(*(column.to_pylist() for column in table.columns), strict=True)
    ]
    return Answer(list(zip(table.column_names, kinds, strict=True)), rows if in_order else sorted(rows))


def _exactly(value):
    """Tells -0.0 from 0.0 and 1.0 from 1.00, but not one NaN from another."""
    if isinstance(value, list):
        return f"[{', '.join(map(_exactly, value))}]"
    return (
        "NaN"
        if isinstance(value, float) and math.isnan(value)
        else repr(value)
        if isinstance(value, str)
        else str(value)
    )


class Engines:
    def __init__(self, *files, timezone="UTC"):
        self._timezone = timezone
        self._files = [str(file) for file in files]
        self.used = set()  # what has run on Sail without failing
        self.why = None  # the last refusal or failure

    def _frames(self, engine):
        spark = session(engine, self._timezone)
        activate(spark)
        schemas = (from_arrow_schema(pq.read_schema(file), prefer_timestamp_ntz=True) for file in self._files)
        return spark, [
            spark.read.schema(schema).parquet(file) for schema, file in zip(schemas, self._files, strict=True)
        ]

    def on_spark(self, job, **options):
        try:
            return answer(job(*self._frames("local")[1]), **options)
        except PySparkException as error:
            self.why = error
            return FAILED

    def on_sail(self, job, **options):
        spark, frames = self._frames("sail")
        guard = SailGuard([(file,) for file in self._files], "", {}, self._timezone)
        try:
            with guard.watching(spark):
                found = answer(job(*frames), **options)
        except (FailedOnSail, PySparkException) as error:
            self.why = getattr(error, "error", error)
            return FAILED
        except NeedsSpark as refusal:
            self.why = refusal
            return UNLISTED
        self.used |= guard.used
        return found
