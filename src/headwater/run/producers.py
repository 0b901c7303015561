"""Asks the right tool for a table's rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import duckdb

from headwater.lake import duck
from headwater.lake.state import Draft
from headwater.project.days import shift
from headwater.project.errors import StepError
from headwater.project.tables import DAY, Grain, Stage, Table
from headwater.records.findings import Finding
from headwater.records.table_days import DataFile, TableDay
from headwater.run.planner import Task
from headwater.run.tools import Tools


@dataclass
class Output:
    """Rows that are ready to be written. What was rejected is known only once they have been."""

    connection: duck.Connection
    query: str
    sql: str | None = None
    changes: tuple[tuple[DataFile, ...], str] | None = None
    findings: list[Finding] = field(default_factory=list)
    rejected: str | None = None


def inputs_of(tasks: Sequence[Task]) -> dict[str, list[TableDay]]:
    """What a batch of tasks reads between them."""
    merged: dict[str, dict[object, TableDay]] = {}
    for task in tasks:
        for name, parts in task.inputs.items():
            merged.setdefault(name, {}).update((part.day, part) for part in parts)
    return {name: list(parts.values()) for name, parts in merged.items()}


def parents_of(table: Table) -> list[str]:
    return [source.table for source in table.inputs if source.table != table.name]


@contextmanager
def produce(tools: Tools, draft: Draft, table: Table, tasks: Sequence[Task]) -> Iterator[Output]:
    producer = {Stage.INGEST: _ingest, Stage.SPARK: _spark, Stage.DBT: _dbt}[table.stage]
    try:
        with producer(tools, draft, table, tasks) as output:
            yield output
    except duckdb.Error as error:
        raise duck.explain(error, f"{table.file}: ") from error


@contextmanager
def _ingest(tools: Tools, draft: Draft, table: Table, tasks: Sequence[Task]) -> Iterator[Output]:
    from headwater.ingest.load import Load

    source = tools.definitions.sources[table.name]
    load = Load(tools.lake, source, tools.settings.timezone, {task.day: task.arrival.files for task in tasks})
    output = Output(tools.connection, load.query(tools.connection), findings=load.findings)
    try:
        yield output
    except duckdb.Error as error:
        raise (load.failure or error) from None
    finally:
        tools.connection.unregister("delivered")
    output.rejected = load.rejected_rows(tools.connection)


@contextmanager
def _spark(tools: Tools, draft: Draft, table: Table, tasks: Sequence[Task]) -> Iterator[Output]:
    inputs = {name: (draft.schema(name, parts), parts) for name, parts in inputs_of(tasks).items()}
    with tools.scratch() as folder:
        query = tools.jobs.run(table, inputs, tasks[0].day, folder)
        daily = table.grain is Grain.DAILY
        yield Output(tools.connection, _own_days(tools.connection, query, table, tasks) if daily else query)


def _own_days(connection: duck.Connection, query: str, table: Table, tasks: Sequence[Task]) -> str:
    """A job's rows for the days being built. Those for its look-back are dropped; others are an error."""
    days = [task.day for task in tasks]
    lookback = max((source.lookback_days or 0 for source in table.inputs), default=0)
    kind = duck.columns_of(connection, query).get(DAY)
    if kind is None and not (table.independent_days or lookback):
        return f"select *, date '{days[0]}' as {DAY} from ({query})"
    if kind != "DATE":
        raise StepError(
            f"{table.file} sees several days, so it must return the date column {DAY}", structural=True
        )
    seen = duck.day_list(sorted({shift(day, -back) for day in days for back in range(lookback + 1)}))
    if connection.execute(f"from ({query}) where {DAY} is null or {DAY} not in {seen} limit 1").fetchall():
        raise StepError(f"{table.file} returned rows whose {DAY} is null, or is not a day that it was given")
    return f"from ({query}) where {DAY} in {duck.day_list(days)}"


@contextmanager
def _dbt(tools: Tools, draft: Draft, table: Table, tasks: Sequence[Task]) -> Iterator[Output]:
    from headwater.dbt.builder import Earlier

    inputs, earlier = inputs_of(tasks), None
    if table.name in draft.heads and (own := inputs.get(table.name)):
        files = [file for part in own for file in part.files]
        earlier = Earlier(tools.lake.select(own, draft.schema(table.name, own)), files)
    relations = draft.relations(parents_of(table), inputs)
    with tools.models.build(table, [task.day for task in tasks], relations, earlier) as built:
        yield Output(built.connection, built.query, built.sql, built.changes)
