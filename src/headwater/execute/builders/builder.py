"""The interface of a builder: tasks in; files, schema, metrics and lineage out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import date

import duckdb

from headwater.dbt.model_build import RecordedProvenance
from headwater.execute.context import RunContext
from headwater.lake import duck
from headwater.lake.drafts import Draft
from headwater.lake.schemas import Encoding
from headwater.lineage.columns import ColumnLineage
from headwater.plan.tasks import Task, inputs_of
from headwater.project.errors import StepError
from headwater.project.graph import Graph
from headwater.project.tables import DAY, Table
from headwater.state.findings import Finding
from headwater.state.partitions import DataFile, Partition

_NOT_ITS_DAY = f"returned rows whose {DAY} is null, or is not a day that it was given"


@dataclass(frozen=True)
class BuildMetrics:
    """What an engine reports of a build, besides the rows and bytes that each file records."""

    engine: str = ""  # for a job: whether Sail or Apache Spark ran it
    erased: dict[date, int] = field(default_factory=dict)  # delivered records that `forget` took out


@dataclass(frozen=True)
class BuildOutput:
    """What a builder returns. It refers to nothing but files in the lake, so it can go to another process."""

    files: dict[date, tuple[DataFile, ...]]  # by partition; a view has no files
    schema: str  # the key of the schema that they were written under
    metrics: BuildMetrics
    lineage: ColumnLineage
    findings: tuple[Finding, ...] = ()
    sql: str | None = None  # for a dbt model: its compiled query
    provenance: str = ""  # for a tracked Python model: the path of its row provenance
    encodings: dict[str, Encoding] = field(default_factory=dict)  # by column, those that its values need
    is_blank: bool = False  # a regression model that is not trained yet, and so has nothing to check
    # For a source: the records that could not be read, in temporary files that the caller must remove.
    rejected: tuple[Partition, ...] = ()


@dataclass(frozen=True)
class OutputColumns:
    """The columns that an engine has computed, before any row is written."""

    types: dict[str, str]
    encodings: Mapping[str, Encoding]
    lineage: ColumnLineage
    collations: Mapping[str, str]


@dataclass(frozen=True)
class Target:
    """The key of the schema to write under, and the computed columns to leave out because they do not fit it."""

    schema: str
    left_out: tuple[str, ...] = ()


@dataclass
class EngineRows:
    """An engine's rows, as a query on its connection. They are valid only inside `Builder.build`.

    The other fields are those of BuildOutput. An engine may still set them after the rows have been written.
    """

    connection: duck.Connection
    query: str
    types: dict[str, str]  # of the query's columns
    lineage: ColumnLineage
    metrics: BuildMetrics = field(default_factory=BuildMetrics)
    findings: list[Finding] = field(default_factory=list)
    sql: str | None = None
    encodings: dict[str, Encoding] = field(default_factory=dict)
    is_blank: bool = False
    collations: dict[str, str] = field(default_factory=dict)
    is_computed: bool = False  # the query only reads a table that the engine has made
    rejected: tuple[Partition, ...] = ()
    # For an incremental model: the earlier files that it leaves as they are, and a query for its other rows.
    changes: tuple[tuple[DataFile, ...], str] | None = None
    tracked: RecordedProvenance | None = None


class Builder(ABC):
    """Builds one table's tasks on one engine, reading its inputs from a draft.

    To add an engine, implement `rows`, and list the class in `stages.py`.
    """

    def __init__(self, context: RunContext, draft: Draft, table: Table) -> None:
        self.context, self.draft, self.table = context, draft, table

    @abstractmethod
    def rows(self, tasks: Sequence[Task]) -> AbstractContextManager[EngineRows]:
        """Run the table's code, and keep its rows readable while they are written."""

    def build(self, tasks: Sequence[Task], choose_target: Callable[[OutputColumns], Target]) -> BuildOutput:
        """Compute the tasks' rows, and write them to new files. Raises StepError if the table's code fails.

        `choose_target` picks the schema once the columns are known, and may refuse them with a StepError.
        """
        lake = self.draft.lake
        read = [
            file for partitions in inputs_of(tasks).values() for each in partitions for file in each.files
        ]
        lake.storage.check_cheaply(read)
        try:
            with self.rows(tasks) as rows:
                target = choose_target(
                    OutputColumns(rows.types, rows.encodings, rows.lineage, rows.collations)
                )
                files = self._write(tasks, rows, target)
                provenance = rows.tracked.store(lake, rows.connection, target.schema) if rows.tracked else ""
        except (duckdb.Error, StepError) as error:
            lake.storage.check(read)  # a damaged input is reported as that, and does not hold the day
            if isinstance(error, StepError):
                raise
            if _NOT_ITS_DAY in str(error).partition("\n")[0]:  # later lines may quote the query
                raise StepError(f"{self.table.file} {_NOT_ITS_DAY}") from None
            raise duck.explain(error, f"{self.table.file}: ") from error
        return BuildOutput(
            files,
            target.schema,
            rows.metrics,
            rows.lineage,
            findings=tuple(rows.findings),
            sql=rows.sql,
            provenance=provenance,
            encodings=rows.encodings,
            is_blank=rows.is_blank,
            rejected=rows.rejected,
        )

    def _write(
        self, tasks: Sequence[Task], rows: EngineRows, target: Target
    ) -> dict[date, tuple[DataFile, ...]]:
        table, days = self.table, [task.day for task in tasks]
        if table.is_view:
            return dict.fromkeys(days, ())
        kept: tuple[DataFile, ...] = ()
        query = rows.query
        if target.left_out:
            query = f"select * exclude ({', '.join(map(duck.quote, target.left_out))}) from ({query})"
        elif rows.changes and tasks[0].inputs[table.name][0].schema == target.schema:
            kept, query = rows.changes
        names = rows.types if query == rows.query else None
        written = self.draft.lake.write(
            rows.connection,
            query,
            table.name,
            target.schema,
            days,
            table.kind,
            names,
            is_computed=rows.is_computed,
        )
        return {day: kept + written.get(day, ()) for day in days}


def own_days(
    graph: Graph, query: str, types: Mapping[str, str], table: Table, tasks: Sequence[Task]
) -> tuple[str, dict[str, str]]:
    """Narrow a daily table's query to the tasks' days, and return it with its types.

    Rows of the other days that were read are dropped. A row of any further day fails the query as it is written.
    """
    if not types.get(DAY, "").startswith(("DATE", "TIMESTAMP")):
        raise StepError(f"{table.file} must return the date column {DAY}", structural=True)
    days = [task.day for task in tasks]
    reads = [read for task in tasks for read in task.reads if graph[read.table].has_rows_by_day]
    first, last = min([*days, *(read.first for read in reads)]), max([*days, *(read.last for read in reads)])
    checked = f"if({DAY}::date between '{first}' and '{last}', {DAY}::date, error('{_NOT_ITS_DAY}')) as {DAY}"
    query = (
        f"select {', '.join(checked if name == DAY else duck.quote(name) for name in types)} from ({query})"
    )
    if len(days) <= (last - first).days or first < table.begin:
        query = f"from ({query}) where {DAY} in {duck.day_list(days)} and {DAY} >= '{table.begin}'"
    return query, {**types, DAY: "DATE"}
