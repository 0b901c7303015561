"""The column lineage of a dbt model."""

from collections.abc import Mapping, Sequence

from headwater.lineage.columns import ColumnLineage, opaque
from headwater.project.tables import Table
from headwater.records.database import Database


def model_lineage(
    database: Database,
    table: Table,
    sql: str,
    inputs: Mapping[str, Mapping[str, str]],
    outputs: Sequence[str],
) -> ColumnLineage:
    """`inputs` has the columns and types of each table that the model reads, itself included."""
    return opaque(inputs, outputs)
