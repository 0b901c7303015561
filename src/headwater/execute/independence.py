"""Works out whether a job or a model treats each day on its own, and checks its declarations against that."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import duckdb

from headwater import dbt
from headwater.dbt.model_build import build_class
from headwater.execute.context import RunContext
from headwater.lake.drafts import Draft
from headwater.lineage.tracing.reach import Independence, IndependenceVerdict
from headwater.lineage.tracing.version import tracer_version
from headwater.plan.tasks import Task, parents_of
from headwater.project.code import digest
from headwater.project.errors import StepError
from headwater.project.extension_points import registered
from headwater.project.graph import Graph
from headwater.project.phrases import count
from headwater.project.tables import Stage, Table, TableKind
from headwater.spark.exchange import exchanging
from headwater.state.documents import memoised
from headwater.state.partitions import Partition

PartitionsByTable = Mapping[str, Sequence[Partition]]


def runs_in_batches(context: RunContext, draft: Draft, table: Table, task: Task) -> bool:
    """Return whether several of a table's days may be built at once. `task` is any one of them."""
    if table.kind is not TableKind.DAILY or (
        table.stage is Stage.DBT and not build_class(table).allows_batches
    ):
        return False
    if table.stage is Stage.INGEST or table.is_view:
        return True
    try:
        if table.stage is Stage.SPARK:
            verdict = _job_verdict(context, draft, table, task)
        else:
            verdict = _model_verdict(
                context, draft, table, task.inputs, lambda: _compiled(context, draft, table, task)
            )
    except (StepError, duckdb.Error):  # building it will report the mistake
        verdict = IndependenceVerdict(Independence.OPAQUE)
    return verdict.allows_batches(declared=table.independent_days)


def days_given(graph: Graph, table: Table) -> dict[str, int]:
    """Return how many earlier days each daily input holds. Other inputs are the same for every day of a batch."""
    if table.stage is Stage.SPARK and table.kind is not TableKind.DAILY:  # it has them all, and no batches
        return {source.table: 0 for source in table.inputs if graph[source.table].kind is TableKind.DAILY}
    given = {}
    for name in {source.table for source in table.inputs}:
        sources = [source for source in table.inputs if source.table == name]
        if any(window is not None for window in graph.daily_windows(sources)):
            given[name] = max(source.lookback_days or 0 for source in sources)
    return dict(sorted(given.items()))


def check_look_back(table: Table, given: Mapping[str, int], verdict: IndependenceVerdict) -> None:
    """Raise StepError if a declared look-back is shorter than a window that the code reads."""
    for name, days in verdict.beyond.items():
        if given[name]:
            raise StepError(
                f"{table.file}: lookback_days is {given[name]}, but a window reads {count(days, 'earlier day')} "
                f"of {name}. Set lookback_days to {days}",
                structural=True,
            )


def check_model(context: RunContext, draft: Draft, table: Table, inputs: PartitionsByTable, sql: str) -> None:
    """Raise StepError if a model's SQL needs more days than it is given."""
    graph = context.definitions.graph
    given = days_given(graph, table)
    if not (given and table.is_view) and not any(given.values()):
        return
    verdict = _model_verdict(context, draft, table, inputs, lambda: sql)
    check_look_back(table, given, verdict)
    if table.is_view and verdict.independence is Independence.CROSSES:
        fix = "independent_days" if table.independent_days else "event_time"
        raise StepError(
            f"{table.file}: its SQL combines the rows of different days, so it cannot be read a day at a time. "
            f"Remove {fix}",
            structural=True,
        )
    for check in registered().look_back_checks:
        check(graph, table, given, sql)


def _job_verdict(context: RunContext, draft: Draft, table: Table, task: Task) -> IndependenceVerdict:
    """Analyse a job's plan for one day, without running it. Each batch's own plan is checked again when built."""
    given = days_given(context.definitions.graph, table)
    inputs = {name: (draft.schema(name, partitions), partitions) for name, partitions in task.inputs.items()}

    def plan() -> IndependenceVerdict:
        with exchanging(context.lake.storage, context.settings.spark_is_remote) as exchange:
            return context.engines.jobs.verdict(table, inputs, given, task.day, exchange)

    schemas = {name: schema.types for name, (schema, _) in inputs.items()}
    key = digest("independence", tracer_version(), table.name, sorted(table.code.items()), schemas, given)
    return memoised(context.lake.database, IndependenceVerdict, key, plan)


def _model_verdict(
    context: RunContext, draft: Draft, table: Table, inputs: PartitionsByTable, sql: Callable[[], str]
) -> IndependenceVerdict:
    """Analyse a model's SQL. `sql` is called only if the verdict is not cached."""
    if table.file.endswith(".py"):
        return IndependenceVerdict(Independence.OPAQUE)
    given = days_given(context.definitions.graph, table)
    names = sorted({source.table for source in table.inputs} & draft.heads.keys())
    schemas = {name: draft.schema(name, inputs.get(name, ())).types for name in names}

    def trace() -> IndependenceVerdict:
        from headwater.dbt.independence import sql_verdict

        return sql_verdict(table.dbt, table.code, sql(), schemas, given)

    version = tracer_version(Path(dbt.__file__).with_name("independence.py"))
    key = digest(
        "independence", version, table.name, context.definitions.graph.code(table.name), schemas, given
    )
    return memoised(context.lake.database, IndependenceVerdict, key, trace)


def _compiled(context: RunContext, draft: Draft, table: Table, task: Task) -> str:
    return context.engines.models.compile_day(
        table, task.day, draft.relations(parents_of(table), task.inputs)
    )
