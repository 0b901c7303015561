"""The columns of the frames that a plan starts from."""

import json
from collections.abc import Sequence

from pyspark.sql.types import StructType

from headwater._compat.pyspark.protocol import Message
from headwater.spark.sail import types
from headwater.spark.sail.operations import listing
from headwater.spark.sail.values import NeedsSpark


def columns_of(step: str, node: Message, inputs: Sequence[tuple[str, ...]]) -> list[tuple[str, str]]:
    """Return each column's name and type. The only files that are listed are the job's own inputs."""
    if step == "range":
        if node.step != 1:
            raise NeedsSpark("a range with a step")
        return [("id", "bigint")]
    if step == "read":
        if tuple(node.data_source.paths) not in inputs:
            raise NeedsSpark("spark.read or spark.table")
        return _declared(node.data_source.schema)
    columns = _declared(node.schema)
    if any(types.family(kind) not in (*listing().orderable, "array") for _, kind in columns):
        raise NeedsSpark("createDataFrame with these types")
    return columns


def _declared(schema: str) -> list[tuple[str, str]]:
    if not schema.startswith("{"):
        raise NeedsSpark("createDataFrame without a schema")
    fields = StructType.fromJson(json.loads(schema)).fields
    return [(field.name, field.dataType.simpleString()) for field in fields]
