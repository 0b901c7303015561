"""Calls a project's Spark jobs on rows that a test gives."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import date
from itertools import count
from pathlib import Path

import pyarrow as pa

from headwater.execute.independence import check_look_back, days_given
from headwater.lake import duck
from headwater.lake.schemas import Schema
from headwater.lake.store import Lake
from headwater.project.code import project_imports
from headwater.project.contracts import Source, load_sources
from headwater.project.days import parse_day, shift
from headwater.project.errors import StepError, UsageError, suggest
from headwater.project.graph import Graph
from headwater.project.known_columns import job_columns, source_columns
from headwater.project.row_ids import ID_COLUMNS, ROW_ID, ROW_IDS
from headwater.project.settings import isolated, load_settings
from headwater.project.tables import DAY, Stage, Table, TableKind
from headwater.spark.discovery import load_jobs, parameter_name
from headwater.spark.exchange import exchanging
from headwater.spark.runner import JobOutput, JobRunner
from headwater.state.partitions import Partition
from headwater.testing.isolation import isolated_process
from headwater.testing.rows import GivenRows, Row, as_dicts, load_rows


class JobCaller:
    """The `run_job` fixture. It calls a job as a run does, with the same engine, settings and column types."""

    def __init__(
        self,
        sources: Mapping[str, Source],
        graph: Graph,
        lake: Lake,
        connection: duck.Connection,
        runner: JobRunner,
    ) -> None:
        self._sources, self._graph, self._lake = sources, graph, lake
        self._connection, self._runner = connection, runner

    def __call__(self, name: str, /, *, day: date | str = "2000-01-01", **inputs: GivenRows) -> list[Row]:
        """Return the rows of `clean.NAME` for a day, in the order of the input rows that they came from.

        Each input is passed under the name of the job's parameter, and is empty if it is left out.
        A row's `_day` is `day` unless it says otherwise, and its `_row_id` counts from 1 across the inputs.
        """
        job, on, row_ids = self._job(name), parse_day(day), count(1)
        tables = {parameter_name(read.table): read.table for read in job.inputs}
        for unknown in inputs.keys() - tables.keys():
            raise UsageError(f"{job.file} has no input '{unknown}'.{suggest(unknown, tables)}")
        given = {table: inputs.get(parameter, ()) for parameter, table in tables.items()}
        stored = {table: self._store(job, table, rows, on, row_ids) for table, rows in given.items()}
        lookbacks = days_given(self._graph, job)
        with exchanging(self._lake.storage, is_remote=False) as exchange:
            ran = self._runner.run(job, stored, lookbacks, on, exchange)
            query = ran.query
            if job.kind is TableKind.DAILY:
                check_look_back(job, lookbacks, ran.verdict)
                query = self._rows_of_day(job, ran, on)
            columns = list(duck.columns_of(self._connection, query))
            order = ", ".join(map(duck.quote, sorted(columns, key=lambda column: column not in ID_COLUMNS)))
            return list(self._connection.sql(f"from ({query}) order by {order}").to_arrow_table().to_pylist())

    def _job(self, name: str) -> Table:
        jobs = {
            table.name.removeprefix("clean."): table
            for table in self._graph.tables.values()
            if table.stage is Stage.SPARK
        }
        if (job := jobs.get(name := name.removeprefix("clean."))) is None:
            raise UsageError(f"No job builds clean.{name}.{suggest(name, jobs)}")
        return job

    def _store(
        self, job: Table, table: str, given: GivenRows, day: date, row_ids: Iterator[int]
    ) -> tuple[Schema, Sequence[Partition]]:
        """Write an input's rows to the lake, and return its schema and its one partition."""
        columns, rows = self._columns(table, given), as_dicts(table, given)
        for row, row_id in zip(rows, row_ids, strict=False):
            for column, default in {DAY: day, ROW_ID: row_id, ROW_IDS: [row_id]}.items():
                if column in columns:
                    row.setdefault(column, default)
        query = load_rows(self._connection, table, columns, rows)
        if job.kind is TableKind.DAILY and (lookback := days_given(self._graph, job).get(table)) is not None:
            first = shift(day, -lookback)
            if self._has_rows_outside(query, first, day):
                days = f"the days from {first} to {day}" if lookback else "that day"
                raise UsageError(
                    f"A run of {job.name} for {day} is given only {days} of {table}, and a row has another {DAY}. "
                    "Name the day to build with day=."
                )
        schema = Schema().evolve(columns)
        key = self._lake.documents.keep(schema)
        files = self._lake.write(self._connection, query, table, key, [day], TableKind.WHOLE)
        return schema, [Partition(table, day, key, files.get(day, ()))]

    def _columns(self, table: str, given: GivenRows = ()) -> Mapping[str, str]:
        """Return an input's column types: its contract's, or those of the job that builds it.

        Rows can decide a job's columns, as in a pivot, so a typed frame that is given for a job's table keeps its own.
        """
        if table in self._sources:
            return source_columns(self._sources[table])
        job = self._graph[table]
        if not isinstance(given, Sequence):
            self._connection.register("given_frame", pa.table(given))
            columns = duck.columns_of(self._connection, "from given_frame")
            return job_columns(job, columns | ({} if columns.keys() & ID_COLUMNS else {ROW_ID: "BIGINT"}))
        empty = {read.table: (Schema().evolve(self._columns(read.table)), ()) for read in job.inputs}
        return job_columns(job, self._runner.columns_for(job, empty, days_given(self._graph, job)))

    def _rows_of_day(self, job: Table, ran: JobOutput, day: date) -> str:
        """Return a query for the rows that a run would keep: those of the day being built, each with its `_day`."""
        query, lookback = ran.query, max(read.lookback_days or 0 for read in job.inputs)
        kind = duck.columns_of(self._connection, query).get(DAY, "")
        if not (kind or lookback or ran.verdict.allows_batches(declared=job.independent_days)):
            return f"select *, date '{day}' as {DAY} from ({query})"
        if not kind.startswith(("DATE", "TIMESTAMP")):
            raise StepError(f"{job.file} must return the date column {DAY}", structural=True)
        query = f"select * replace ({DAY}::date as {DAY}) from ({query})"
        if self._has_rows_outside(query, shift(day, -lookback), day):
            raise StepError(
                f"{job.file} returned rows whose {DAY} is null, or is not a day that it was given"
            )
        return f"from ({query}) where {DAY} = '{day}'"

    def _has_rows_outside(self, query: str, first: date, last: date) -> bool:
        outside = f"{DAY} is null or {DAY} not between '{first}' and '{last}'"
        return bool(self._connection.execute(f"from ({query}) where {outside} limit 1").fetchall())


@contextmanager
def job_caller(project: Path, scratch: Path) -> Iterator[JobCaller]:
    """Yield a caller of the jobs of the project at or above `project`. It writes only under `scratch`."""
    with isolated_process():
        settings = load_settings(project)
        sources = {source.table.name: source for source in load_sources(settings)}
        tables = [source.table for source in sources.values()]
        jobs = load_jobs(settings.root, tables)
        lake = Lake(isolated(replace(settings, root=scratch)))
        # The jobs are imported from where they are, so that tracebacks, breakpoints and coverage name their files.
        with (
            project_imports(settings.root, {file for job in jobs for file in job.code}),
            lake.connect() as connection,
            closing(JobRunner(settings, lake, connection)) as runner,
        ):
            yield JobCaller(sources, Graph.of([*tables, *jobs]), lake, connection, runner)
