"""Moves rows that fail a check from a table's new partitions to its quarantine table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date

from headwater.checks.row_split import RowSplit
from headwater.lake import duck
from headwater.lake.places import DELIVERY_OF_ROW, with_place
from headwater.lake.store import Lake
from headwater.project.row_ids import ROW_ID
from headwater.project.tables import DAY, REASON, UNPARSED, Stage, Table, TableKind, quarantine_name
from headwater.state import deliveries
from headwater.state.findings import Finding, Severity
from headwater.state.partitions import Partition
from headwater.state.pushes import REJECTED


class Quarantine:
    """Collects the failing rows of one batch, and writes them as partitions of the quarantine table.

    `schema_for` gives the key of the schema under which to write some columns.
    """

    def __init__(
        self,
        lake: Lake,
        connection: duck.Connection,
        table: Table,
        schema_for: Callable[[dict[str, str]], str],
    ) -> None:
        self._lake, self._connection, self._table, self._schema_for = lake, connection, table, schema_for
        self._name = quarantine_name(table.name)
        self._taken: list[str] = []  # queries for the rows taken out so far

    def take_out(self, partitions: Mapping[date, Partition], split: RowSplit) -> dict[date, Partition]:
        """Keep the failing rows for `write`, and return the partitions rewritten without them."""
        lake, table, days = self._lake, self._table, split.days
        failing = f"failing_rows_{len(self._taken)}"
        self._connection.execute(f"create or replace temp table {failing} as {split.failing}")
        self._taken.append(f"from {failing}")
        files = lake.write(
            self._connection, split.passing, table.name, partitions[days[0]].schema, days, table.kind
        )
        remove_files(lake, [partitions[day] for day in days])
        return {**partitions, **{day: replace(partitions[day], files=files.get(day, ())) for day in days}}

    def write(
        self, partitions: Mapping[date, Partition], rejected: Sequence[Partition]
    ) -> dict[date, Partition]:
        """Write the rows that a builder rejected and those taken out, and return the quarantine's partitions.

        A table that allows quarantine gets one for every day, even if it is empty.
        """
        lake, table = self._lake, self._table
        queries = [lake.select(rejected, lake.schema(rejected[0].schema))] if rejected else []
        queries += self._taken
        if not partitions or not (queries or table.quarantine_up_to):
            return {}
        query, days = self._all_rows(partitions, queries), list(partitions)
        key = self._schema_for(duck.columns_of(self._connection, query))
        files = lake.write(self._connection, query, self._name, key, days, table.kind) if queries else {}
        return {
            day: Partition(
                self._name, day, key, files.get(day, ()), partition.code, version=partition.version
            )
            for day, partition in partitions.items()
            if day in files or table.quarantine_up_to
        }

    def weigh(self, finding: Finding, share: float) -> Finding:
        """Point a finding at its quarantined rows. It only warns if `share`, of its day's rows, is within the limit."""
        limit = self._table.quarantine_up_to
        conditions = [f"{DAY} = '{finding.day}'"] if self._table.kind is TableKind.DAILY else ["true"]
        conditions += [f"{ROW_ID} in ({', '.join(map(str, finding.row_ids))})"] if finding.row_ids else []
        finding = replace(
            finding, sample_query=f"from {duck.quote_table(self._name)} where {' and '.join(conditions)}"
        )
        if share <= limit + 1e-12 or finding.check.name == REJECTED:
            check = replace(finding.check, severity=Severity.WARNING)
            return replace(finding, check=check, remark=f"Moved to {self._name}")
        over = f"{share:.1%} of rows would be quarantined, and the limit is {limit * 100:g}%"
        return replace(finding, remark=over) if limit else finding

    def _all_rows(self, partitions: Mapping[date, Partition], queries: Sequence[str]) -> str:
        """Return the union of the queries, with the quarantine table's columns, for the days of `partitions`."""
        lake, table = self._lake, self._table
        schema = lake.schema(next(iter(partitions.values())).schema)
        added = (REASON, UNPARSED) if table.stage is Stage.INGEST else (REASON,)
        nulls = ", ".join(f"null::varchar as {name}" for name in added)
        query = " union all by name ".join([f"select *, {nulls} from ({lake.select([], schema)})", *queries])
        if any(field.name == ROW_ID and field.type == "BIGINT" for field in schema.fields):
            query = self._with_place(query)
        if table.kind is TableKind.DAILY:
            query = f"from ({query}) where {DAY} in {duck.day_list(partitions)}"
        return query

    def _with_place(self, query: str) -> str:
        """Add columns for the file and the record that each row came from."""
        ids = self._connection.execute(
            f"select distinct {DELIVERY_OF_ROW} from ({query}) where {ROW_ID} > 0"
        ).fetchall()
        return with_place(query, deliveries.lookup(self._lake.database, (number for (number,) in ids)))


def remove_files(lake: Lake, partitions: Sequence[Partition]) -> None:
    """Delete the files of partitions that will never be staged."""
    if paths := [file.path for partition in partitions for file in partition.files]:
        lake.storage.remove(paths)
