"""Works out the columns that sources and jobs have under today's code, for plain dbt to develop against."""

import json
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from headwater.execute.independence import days_given
from headwater.lake.drafts import Draft
from headwater.lake.schemas import Schema
from headwater.plan.definitions import declare_sources
from headwater.project.code import digest, project_imports
from headwater.project.errors import HeadwaterError
from headwater.project.files import written_whole
from headwater.project.graph import Graph
from headwater.project.known_columns import Columns, job_columns, source_columns
from headwater.project.settings import Settings
from headwater.project.tables import Stage, Table

if TYPE_CHECKING:
    from headwater.spark.runner import JobRunner


def expected_columns(settings: Settings, published: Draft) -> tuple[dict[str, Columns], dict[str, str]]:
    """Return the columns of each raw and clean table, and the reason for each unpublished job that has none."""
    sources, tables = declare_sources(settings)
    graph = Graph.of(tables)
    found, failures = {name: source_columns(source) for name, source in sources.items()}, dict[str, str]()
    with _JobColumnFinder(settings, graph, published) as finder:
        for job in (table for table in graph.tables.values() if table.stage is Stage.SPARK):
            before = published.schema(job.name, ()).types if job.name in published.heads else {}
            planned: Columns = {}
            try:
                planned = finder.columns(job, found)
            except HeadwaterError as error:
                failures |= {} if before else {job.name: str(error)}
            # Rows can give a job columns that it lacks on empty inputs.
            if columns := {**(job_columns(job, planned) if planned else {}), **before}:
                found[job.name] = columns
    return found, failures


class _JobColumnFinder(ExitStack):
    """Finds a job's columns by planning it on empty inputs. Spark is slow to start, so they are cached in files."""

    def __init__(self, settings: Settings, graph: Graph, published: Draft) -> None:
        super().__init__()
        self._settings, self._graph, self._published = settings, graph, published

    def columns(self, job: Table, known: Mapping[str, Columns]) -> Columns:
        """Return a job's columns, given those of its inputs.

        A published job that Sail cannot plan gets none, since its published columns spare us starting a JVM.
        """
        names = [source.table for source in job.inputs]
        if unknown := [name for name in names if name not in known]:
            raise HeadwaterError(f"the columns of {unknown[0]} are not known")
        is_published = job.name in self._published.heads
        key = digest(sorted(job.code.items()), [list(known[name].items()) for name in names])
        path = self._settings.state / "dbt" / "job_columns" / f"{job.name}.json"
        with suppress(FileNotFoundError, KeyError, ValueError):
            if (kept := dict(json.loads(path.read_bytes())[key])) or is_published:
                return kept
        inputs = {name: (Schema().evolve(known[name]), ()) for name in names}
        given = days_given(self._graph, job)
        if is_published:
            _, columns = self._runner.engine_for(job, inputs, given)
        else:
            columns = self._runner.columns_for(job, inputs, given)
        path.parent.mkdir(parents=True, exist_ok=True)
        with written_whole(path) as partial:
            partial.write_text(json.dumps({key: columns}), encoding="utf-8")
        return columns

    @cached_property
    def _runner(self) -> "JobRunner":
        from headwater.spark.runner import JobRunner

        settings, lake = replace(self._settings, spark="sail"), self._published.lake
        modules = {
            file for table in self._graph.tables.values() for file in table.code if file.endswith(".py")
        }
        self.enter_context(project_imports(settings.root, modules))
        return self.enter_context(closing(JobRunner(settings, lake, self.enter_context(lake.connect()))))
