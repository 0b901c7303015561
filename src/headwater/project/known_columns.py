"""The columns that a project's tables will have, as far as they are known without building them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from headwater.project.contracts import Source
from headwater.project.row_ids import ROW_ID
from headwater.project.tables import DAY, Table, TableKind

Columns = Mapping[str, str]  # DuckDB's types, by name


@dataclass(frozen=True)
class KnownColumns:
    """Collects each table's expected columns while a project is checked, for the tables that read it."""

    published: Mapping[str, Columns]
    unchanged: Mapping[str, Columns]  # of the published tables, those that today's code built
    _noted: dict[str, Columns] = field(default_factory=dict)

    def note(self, table: str, columns: Columns | None) -> None:
        """Record the columns that a table's code gives.

        None means that they depend on the rows. The published columns are then used, if the code is unchanged.
        """
        if columns := columns or self.unchanged.get(table):
            self._noted[table] = columns

    def get(self, table: str) -> Columns | None:
        return self._noted.get(table)


def source_columns(source: Source) -> Columns:
    """Return the columns of a contract's table."""
    declared = {name: column.sql_type for name, column in source.contract.columns.items()}
    return declared | {DAY: "DATE", ROW_ID: "BIGINT"}


def job_columns(job: Table, planned: Columns) -> Columns:
    """Return the columns of a job's table, given those of the frame that it returns."""
    return {**planned, **({DAY: "DATE"} if job.kind is TableKind.DAILY else {})}
