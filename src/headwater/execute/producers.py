"""Asks the right tool for a table's rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date

import duckdb

from headwater.dbt.model_build import RecordedProvenance
from headwater.execute.context import RunContext
from headwater.execute.independence import check_look_back, check_model, days_given
from headwater.ingest.answers import latest_rows
from headwater.ingest.delivery_store import DeliveryStore
from headwater.lake import duck
from headwater.lake.drafts import Draft
from headwater.lake.encodings import encodings_for
from headwater.lake.schemas import Encoding
from headwater.lineage.columns import ColumnLineage
from headwater.plan.tasks import Task, inputs_of, parents_of
from headwater.project.errors import StepError
from headwater.project.graph import Graph
from headwater.project.tables import DAY, Stage, Table, TableKind
from headwater.spark.exchange import exchanging
from headwater.state.findings import Check, Finding, Severity
from headwater.state.partitions import DataFile


@dataclass
class Output:
    """Rows that are ready to be written. What was rejected is known only once they have been."""

    connection: duck.Connection
    query: str
    lineage: ColumnLineage
    sql: str | None = None
    changes: tuple[tuple[DataFile, ...], str] | None = None
    tracked: RecordedProvenance | None = None
    findings: list[Finding] = field(default_factory=list)
    rejected: str | None = None
    erased: Counter[date] = field(default_factory=Counter)  # delivered records that `forget` took out
    encodings: dict[str, Encoding] = field(default_factory=dict)  # that its values need
    engine: str = ""  # of a Spark job
    is_blank: bool = False  # a model that is not trained, so there is nothing to gate


@contextmanager
def produce(context: RunContext, draft: Draft, table: Table, tasks: Sequence[Task]) -> Iterator[Output]:
    producer = {Stage.INGEST: _ingest, Stage.SPARK: _spark, Stage.DBT: _dbt}[table.stage]
    files = [file for parts in inputs_of(tasks).values() for part in parts for file in part.files]
    context.lake.storage.check_cheaply(files)
    try:
        with producer(context, draft, table, tasks) as output:
            yield output
    except (duckdb.Error, StepError) as error:
        context.lake.storage.check(files)  # a damaged input is no fault of the day's
        if isinstance(error, StepError):
            raise
        raise duck.explain(error, f"{table.file}: ") from error


@contextmanager
def _ingest(context: RunContext, draft: Draft, table: Table, tasks: Sequence[Task]) -> Iterator[Output]:
    from headwater.ingest.lineage import source_lineage
    from headwater.ingest.load import Load

    source = context.definitions.sources[table.name]
    DeliveryStore(context.settings, context.lake, source).vouch_for(
        {f for task in tasks for f in task.arrival.files}
    )
    files = {task.day: task.arrival.files for task in tasks}
    lenient = replace(source, contract=source.contract.without_needing(tasks[0].arrival.may_lack))
    load = Load(context.lake, lenient, context.settings.timezone, files)
    query = latest_rows(load.query(context.connection), source.contract.key, files)
    output = Output(
        context.connection, query, source_lineage(source.contract), findings=load.findings, erased=load.erased
    )
    try:
        yield output
    except duckdb.Error as error:
        raise (load.failure or error) from None
    finally:
        context.connection.unregister("delivered")
    output.rejected = load.rejected_rows(context.connection)


@contextmanager
def _spark(context: RunContext, draft: Draft, table: Table, tasks: Sequence[Task]) -> Iterator[Output]:
    inputs = {name: (draft.schema(name, parts), parts) for name, parts in inputs_of(tasks).items()}
    given = days_given(context.definitions.graph, table)
    with exchanging(context.lake.storage, context.settings.spark_is_remote) as exchange:
        context.engines.jobs.expect_rows(sum(task.expected_rows for task in tasks))
        ran = context.engines.jobs.run(table, inputs, given, tasks[0].day, exchange)
        connection, query, verdict = context.connection, ran.query, ran.verdict
        if table.kind is TableKind.DAILY:
            check_look_back(table, given, verdict)
            in_batches = verdict.allows_batches(declared=table.independent_days)
            if len(tasks) > 1 and not in_batches:
                # Its plan differs from that of the day that was looked at. The batch will be split.
                raise StepError(f"{table.file} does not treat each of these days on its own")
            sees_one_day = not in_batches and not any(source.lookback_days for source in table.inputs)
            if sees_one_day and DAY not in duck.columns_of(connection, query):
                query = f"select *, date '{tasks[0].day}' as {DAY} from ({query})"
            query = _own_days(context.definitions.graph, connection, query, table, tasks)
        yield Output(connection, query, ran.lineage, engine=ran.engine)


def _own_days(
    graph: Graph, connection: duck.Connection, query: str, table: Table, tasks: Sequence[Task]
) -> str:
    """The rows of the days being built. Those of other days that were read are dropped; any others are an error."""
    if not duck.columns_of(connection, query).get(DAY, "").startswith(("DATE", "TIMESTAMP")):
        raise StepError(f"{table.file} must return the date column {DAY}", structural=True)
    query = f"select * replace ({DAY}::date as {DAY}) from ({query})"
    days = [task.day for task in tasks]
    reads = [read for task in tasks for read in task.reads if graph[read.table].has_rows_by_day]
    first, last = min([*days, *(read.first for read in reads)]), max([*days, *(read.last for read in reads)])
    outside = f"{DAY} is null or {DAY} not between '{first}' and '{last}'"
    if connection.execute(f"from ({query}) where {outside} limit 1").fetchall():
        raise StepError(f"{table.file} returned rows whose {DAY} is null, or is not a day that it was given")
    return f"from ({query}) where {DAY} in {duck.day_list(days)} and {DAY} >= '{table.begin}'"


@contextmanager
def _dbt(context: RunContext, draft: Draft, table: Table, tasks: Sequence[Task]) -> Iterator[Output]:
    from headwater.dbt.builder import Earlier

    inputs, earlier = inputs_of(tasks), None
    if table.name in draft.heads and (own := inputs.get(table.name)):
        files = [file for part in own for file in part.files]
        earlier = Earlier(context.lake.select(own, draft.schema(table.name, own)), files)
    relations = draft.relations(parents_of(table), inputs)
    with context.engines.models.build(table, [task.day for task in tasks], relations, earlier) as built:
        query = built.query
        check_model(context, draft, table, inputs, built.sql)
        if table.is_view:
            # Readers will run its SQL with nothing of dbt's session, such as a hook's macros.
            duck.bind(context.connection, {**relations, table.name: built.sql})
        elif table.kind is TableKind.DAILY:
            query = _own_days(context.definitions.graph, built.connection, query, table, tasks)
        read = {*relations.keys() & parents_of(table), *([table.name] if earlier else ())}
        schemas = {name: draft.schema(name, inputs.get(name, ())).types for name in sorted(read)}
        report = built.build.report(context.lake.database, built.connection, built.sql, schemas)
        output = Output(built.connection, query, report.lineage, built.sql, built.changes, report.provenance)
        output.findings, output.is_blank = list(report.findings), report.is_blank
        if not table.is_view:
            output.encodings = encodings_for(
                built.connection, query, duck.columns_of(built.connection, query)
            )
        early = Check(table.name, None, "begin", Severity.WARNING)
        output.findings += [
            Finding(early, f"it has no rows before its begin, {table.begin}", task.day)
            for task in tasks
            if task.day < table.begin
        ]
        yield output
