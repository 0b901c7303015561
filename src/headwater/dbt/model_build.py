"""What surrounds one build of a dbt model. An extension subclasses `ModelBuild` to take part in it."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import date
from typing import Protocol

from headwater.dbt.lineage import model_lineage
from headwater.lake import duck
from headwater.lake.store import Lake
from headwater.lineage.columns import ColumnLineage
from headwater.project.extension_points import registered
from headwater.project.tables import Table
from headwater.state.database import Database
from headwater.state.findings import Finding

InputColumns = Mapping[str, Mapping[str, str]]  # the columns and types of each table that a model reads


class RecordedProvenance(Protocol):
    """Which input rows each row came from, as recorded during a build."""

    def store(self, lake: Lake, connection: duck.Connection, schema: str) -> str:
        """Write it to the lake, for rows that are stored under `schema`, and return the file's path."""


@dataclass(frozen=True)
class BuildReport:
    """What is known of a built model, besides its rows."""

    lineage: ColumnLineage
    findings: tuple[Finding, ...] = ()
    is_blank: bool = False  # its rows are placeholders, so there is nothing to gate
    provenance: RecordedProvenance | None = None


class ModelBuild:
    """The plain build of a model, for one day or for a batch that starts at `day`."""

    allows_batches = True  # whether several days may be built at once
    epilogue = ""  # code to run after the model's compiled code

    def __init__(self, table: Table, day: date) -> None:
        self.table, self.day = table, day

    @staticmethod
    def fits(table: Table) -> bool:
        """Return whether this class builds the model."""
        return True

    def running(self) -> AbstractContextManager[object]:
        """Return the context in which dbt runs the model."""
        return nullcontext()

    def report(
        self, database: Database, connection: duck.Connection, sql: str, inputs: InputColumns
    ) -> BuildReport:
        """Describe the model once dbt has built it in `connection` from the compiled `sql`."""
        return BuildReport(model_lineage(database, self.table, sql, inputs, self.columns(connection)))

    def columns(self, connection: duck.Connection) -> list[str]:
        """Return the names of the built model's columns."""
        return list(duck.columns_of(connection, f"from {duck.quote_table(self.table.name)}"))


def build_class(table: Table) -> type[ModelBuild]:
    """Return the class that builds a model: an extension's if one fits, or else the plain one."""
    return next((build for build in registered().model_builds if build.fits(table)), ModelBuild)
