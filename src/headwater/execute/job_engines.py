"""Finds which engine each Spark job gets, and which published days Sail may have got wrong."""

from dataclasses import dataclass
from datetime import date

from headwater.execute.context import RunContext
from headwater.execute.independence import days_given
from headwater.lake.drafts import Draft
from headwater.lake.schemas import Schema
from headwater.project.code import digest
from headwater.project.known_columns import KnownColumns, job_columns, source_columns
from headwater.project.tables import Stage, Table
from headwater.spark.engines import SPARK, JobEngine
from headwater.state.documents import remembered


@dataclass(frozen=True)
class Unproved:
    """Days of a job that Sail built before its plans were checked, using an operation on which Spark can differ."""

    table: str
    days: tuple[date, ...]
    operation: str


def job_engines(context: RunContext, published: Draft, known: KnownColumns) -> list[JobEngine]:
    """Return each job's engine, and note in `known` the columns of those whose inputs it has.

    A job that follows one on Apache Spark is planned on that one's published columns, so that no JVM starts.
    """
    definitions, found = context.definitions, []
    schemas = {name: published.schema(name, ()) for name in published.heads}
    schemas |= {name: Schema().evolve(source_columns(source)) for name, source in definitions.sources.items()}
    for job in (table for table in definitions.graph.tables.values() if table.stage is Stage.SPARK):
        made: dict[str, str] = {}
        if context.settings.spark != "sail":
            found.append(JobEngine(job.name, SPARK, "HEADWATER_SPARK names it"))
        elif unknown := [source.table for source in job.inputs if source.table not in schemas]:
            found.append(JobEngine(job.name, None, f"the columns of {unknown[0]} are not known yet"))
        else:
            engine, made = _planned(context, job, schemas)
            found.append(engine)
            if made:
                schemas[job.name] = Schema().evolve(job_columns(job, made))
        is_sure = (
            made
            and all(known.get(s.table) for s in job.inputs)
            and not context.engines.jobs.fetched_rows(job)
        )
        known.note(job.name, schemas[job.name].types if is_sure else None)
    return found


def unproved_days(context: RunContext, published: Draft, job: Table) -> Unproved | None:
    """Return a job's unproved days, if it has any.

    A lake that is now used with Apache Spark is assumed to have been built with it, and so has none.
    """
    names = [source.table for source in job.inputs]
    if context.settings.spark != "sail" or not all(name in published.heads for name in names):
        return None
    partitions = published.partitions(job.name, published.days(job.name))
    if not (days := tuple(partition.day for partition in partitions if not partition.engine)):
        return None
    schemas = {name: published.schema(name, ()) for name in names}
    key = digest("engine", job.name, sorted(job.code.items()), schemas)
    engine = remembered(context.lake.database, JobEngine, key, lambda: _planned(context, job, schemas)[0])
    return Unproved(job.name, days, engine.at_risk) if engine.at_risk else None


def _planned(context: RunContext, job: Table, schemas: dict[str, Schema]) -> tuple[JobEngine, dict[str, str]]:
    inputs = {source.table: (schemas[source.table], ()) for source in job.inputs}
    return context.engines.jobs.engine_for(job, inputs, days_given(context.definitions.graph, job))
