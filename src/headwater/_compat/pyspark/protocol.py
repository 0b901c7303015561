"""Plans and types as Spark Connect's client represents them."""

from typing import Any, cast

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.connect.types import proto_schema_to_pyspark_data_type
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType
from pyspark.util import PythonEvalType

Message = Any  # a protobuf message of Spark Connect's protocol
# The values of `eval_type` that mark a Python UDF as an aggregate.
AGGREGATING_UDFS = {kind for name, kind in vars(PythonEvalType).items() if "_AGG_" in name}


def plan_of(frame: DataFrame) -> Message:
    """Return the plan that running the frame would send."""
    return cast(Any, frame)._plan.plan(cast(Any, frame.sparkSession).client)


def type_name(data_type: Message) -> str:
    """Return the name that Spark's SQL gives a type of the protocol."""
    return str(proto_schema_to_pyspark_data_type(data_type).simpleString())


def spark_schema(schema: pa.Schema) -> StructType:
    """Convert an Arrow schema to Spark's. A timestamp without a zone stays without one."""
    return from_arrow_schema(schema, prefer_timestamp_ntz=True)


def arrow_schema(schema: StructType) -> pa.Schema:
    return to_arrow_schema(schema)
