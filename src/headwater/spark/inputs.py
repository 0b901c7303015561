"""Makes the DataFrames that a job is given from the lake's files."""

from collections.abc import Sequence

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from headwater._compat.pyspark.protocol import spark_schema
from headwater.lake import duck
from headwater.lake.encodings import encoded
from headwater.lake.schemas import Schema
from headwater.lake.store import Lake
from headwater.project.tables import Table
from headwater.spark.exchange import Exchange
from headwater.spark.faults import out_of_reach, summary_of, transient
from headwater.state.partitions import Partition


class InputReader:
    """Turns the partitions of a job's inputs into files and DataFrames that Spark can read."""

    def __init__(self, lake: Lake, connection: duck.Connection) -> None:
        self._lake, self._connection = lake, connection

    def require_rows(self, job: Table, name: str, frame: DataFrame, rows: int) -> None:
        """Raise a transient error unless the server sees all of an input's rows.

        Otherwise a server that cannot reach the lake would look like a job that fails or returns nothing.
        """
        try:
            seen = frame.count()
        except PySparkException as error:
            raise transient(error, job.file) or out_of_reach(job.file, summary_of(error)) from None
        if seen != rows:
            raise out_of_reach(job.file, f"It sees {seen:,} of the {rows:,} rows of {name}.")

    def paths(
        self, name: str, schema: Schema, partitions: Sequence[Partition], exchange: Exchange
    ) -> tuple[str, ...]:
        """Return the paths of Parquet files that hold an input's partitions in its current schema."""
        paths = [file.path for partition in partitions for file in partition.files]
        if paths and all(
            self._lake.schema(partition.schema) == schema for partition in partitions if partition.files
        ):
            return exchange.stored(paths)
        # Sail matches columns by name alone, so files of an earlier schema are rewritten for it.
        copy = exchange.workspace / f"{name}.parquet"
        self._connection.execute(f"copy ({self._stored(schema, partitions)}) to {duck.literal(copy)}")
        return exchange.offer(copy)

    def frame(self, spark: SparkSession, schema: Schema, paths: Sequence[str]) -> DataFrame:
        empty = self._connection.sql(self._stored(schema, [])).to_arrow_table()
        return spark.read.schema(spark_schema(empty.schema)).parquet(*paths)

    def _stored(self, schema: Schema, partitions: Sequence[Partition]) -> str:
        columns = ", ".join(
            f"{encoded(f, duck.quote(f.name))} as {duck.quote(f.name)}" for f in schema.fields
        )
        return f"select {columns} from ({self._lake.select(partitions, schema)})"
