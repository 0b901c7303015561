"""Lets a job name its inputs as tables, in `spark.sql("... from raw.orders")` and `spark.table("raw.orders")`."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.connect.readwriter import DataFrameReader

from headwater._compat.pyspark.patching import replaced
from headwater.project.errors import StepError
from headwater.spark.discovery import parameter_name

_SCHEMAS = ("raw", "clean")


@contextmanager
def named_inputs(spark: SparkSession, file: str, frames: Mapping[str, DataFrame]) -> Iterator[None]:
    """Within the block, resolve the inputs' table names to the job's frames.

    SQL reads them as temporary views, so nothing is written to a catalog that other sessions share.
    """
    run_sql, read_table = spark.sql, DataFrameReader.table

    def declared(table: str) -> DataFrame:
        if table not in frames:
            message = f"{file} reads {table}, so give its function the parameter {parameter_name(table)}"
            raise StepError(message, structural=True)
        return frames[table]

    def view_of(table: str) -> str:
        view = f"input_{parameter_name(table)}"
        declared(table).createOrReplaceTempView(view)
        return view

    def sql(sqlQuery: str, *arguments: Any, **options: Any) -> DataFrame:
        return run_sql(_with_views(sqlQuery, view_of), *arguments, **options)

    def table(reader: DataFrameReader, tableName: str) -> DataFrame:
        schema, _, name = tableName.lower().partition(".")
        return (
            declared(tableName.lower()).alias(name)
            if schema in _SCHEMAS and name
            else read_table(reader, tableName)
        )

    with replaced(spark, "sql", sql), replaced(DataFrameReader, "table", table):
        yield


def _with_views(text: str, view_of: Callable[[str], str]) -> str:
    """Return the query with a view in place of each input. The rest of its text is left as it is."""
    if not any(schema in text.lower() for schema in _SCHEMAS):
        return text
    import sqlglot
    from sqlglot import exp

    try:
        query = sqlglot.parse_one(text, dialect="spark")
    except sqlglot.errors.SqlglotError:
        return text  # Spark will say what is wrong with it
    edits = []
    for node in query.find_all(exp.Table, exp.Column):
        if node.text("db").lower() not in _SCHEMAS or node.args.get("catalog"):
            continue
        name = node.this if isinstance(node, exp.Table) else node.args["table"]
        start, end = node.args["db"].meta["start"], name.meta["end"] + 1
        if isinstance(node, exp.Table):
            view = view_of(f"{node.text('db')}.{name.name}".lower())
            edits.append((start, end, view if node.alias else f"{view} as `{name.name}`"))
        elif any(t.db == node.text("db") and t.name == name.name for t in query.find_all(exp.Table)):
            edits.append((start, end, f"`{name.name}`"))
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    return text
