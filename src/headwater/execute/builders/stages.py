"""Chooses the builder for a table."""

from dataclasses import replace

from headwater.execute.builders.builder import Builder
from headwater.execute.builders.dbt import DbtBuilder
from headwater.execute.builders.ingest import IngestBuilder
from headwater.execute.builders.spark import SparkBuilder
from headwater.project.tables import Stage, Table, TableKind

BUILDERS: dict[Stage, type[Builder]] = {
    Stage.INGEST: IngestBuilder,
    Stage.SPARK: SparkBuilder,
    Stage.DBT: DbtBuilder,
}


def as_built(table: Table) -> Table:
    """Return a table as its builder sees it. A merge source's delivery is loaded and checked as a daily one's is."""
    return replace(table, kind=TableKind.DAILY, inputs=()) if table.is_merge else table
