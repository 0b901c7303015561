"""One request by a user who is logged in: the project, and what they may see and do in it."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse
from sqlalchemy.exc import OperationalError

from headwater._compat.airflow import api_server
from headwater._compat.airflow.api_server import Dag, User
from headwater.access.rights import Access
from headwater.access.screening import screen
from headwater.api.views.overview import PipelineSummary, pipeline_summaries
from headwater.api.views.reader import Reader, open_reader
from headwater.project.errors import TransientError, UsageError
from headwater.project.policies import Person
from headwater.project.settings import environment_value
from headwater.web.forgery import token_for
from headwater.web.rendering import Links, render

_TAG = "headwater:"  # followed by the pipeline's name, on each DAG that runs one


def project_reader() -> Reader:
    return open_reader(Path(environment_value("HEADWATER_PROJECT") or api_server.dags_folder()))


class _Visit:
    """A logged-in user's request. A route that takes a `Visit` is given one by FastAPI."""

    def __init__(self, request: Request, user: User, reader: Reader, access: Access) -> None:
        self.request, self.user, self.links = request, user, Links(request)
        self.reader, self.access = reader, access

    @cached_property
    def dags(self) -> dict[str, list[Dag]]:
        return api_server.dags_by_tag(_TAG)

    @cached_property
    def pipelines(self) -> list[PipelineSummary]:
        """The pipelines that the user may read."""
        scheduled = (name for name, dags in self.dags.items() if not all(dag.broken for dag in dags))
        return [found for found in pipeline_summaries(self.reader, scheduled) if self.may_read(found.name)]

    def sees(self, name: str, tags: Iterable[str] = ()) -> bool:
        """Whether the user may know that a dataset exists. `tags` are those of one outside the lake."""
        return self.access.sees(name, tags)

    def may_read(self, pipeline: str) -> bool:
        return any(api_server.may_read(self.user, dag) for dag in self._governing_dags(pipeline))

    def may_edit(self, pipeline: str) -> bool:
        return any(api_server.may_edit(self.user, dag) for dag in self._governing_dags(pipeline))

    def must_read(self, *pipelines: str) -> None:
        for pipeline in pipelines:
            if not self.may_read(pipeline):
                raise HTTPException(403, f"This needs the right to read the DAG of the pipeline {pipeline}.")

    def must_read_tables(self, tables: Iterable[str]) -> None:
        self.must_read(*{pipeline for table in tables for pipeline in self.reader.pipelines_of(table)})

    def must_read_target(self, target: str) -> set[str]:
        """Require the right to read the pipelines that build a table or `table.column`, and return them."""
        pipelines = self.reader.pipelines_of(self.reader.graph.find(target)[0])
        self.must_read(*pipelines)
        return pipelines

    def must_edit(self, pipeline: str) -> None:
        if not self.may_edit(pipeline):
            raise HTTPException(403, f"This needs the right to edit the DAG of the pipeline {pipeline}.")

    def dag(self, pipeline: str) -> Dag | None:
        """Return the DAG that runs a pipeline. One that the user may edit, and that works, is preferred."""
        dags = self.dags.get(pipeline, [])
        dags = [dag for dag in dags if api_server.may_edit(self.user, dag)] or dags
        return min(dags, key=lambda dag: (dag.broken, dag.paused, dag.id != pipeline, dag.id), default=None)

    def runnable(self, pipeline: str) -> Dag:
        """Return the pipeline's DAG, or refuse the request if the user cannot start it."""
        self.must_edit(pipeline)
        dag = self.dag(pipeline)
        if dag is None or dag.broken:
            raise HTTPException(409, f"Airflow has no working DAG for the pipeline {pipeline}.")
        return dag

    def start(self, pipeline: str, settings: dict[str, Any]) -> RedirectResponse:
        """Trigger the pipeline's DAG, and go to the page that follows the run."""
        dag = self.runnable(pipeline)
        try:
            run_id = api_server.trigger(dag, self.user, settings)
        except api_server.NotStarted as error:
            raise UsageError(f"Airflow did not start {dag.id}: {error}") from None
        except OperationalError:
            raise TransientError(
                f"Airflow's database was busy, so {dag.id} was not started. Try again."
            ) from None
        return RedirectResponse(self.links.page("pipelines", pipeline, "runs", dag.id, run_id), 303)

    def show(self, template: str, **values: Any) -> HTMLResponse:
        """Render a page. Its values are screened by the access policies here, so that no route can forget to."""
        settings, values = self.reader.settings, screen(self.access, values)
        common = {"project": settings.name, "zone": settings.timezone, "token": token_for(self.user)}
        return render(self.request, template, 200, visit=self, **common, **values)

    def _governing_dags(self, pipeline: str) -> list[Dag]:
        """Return the DAGs whose rights apply to a pipeline.

        A pipeline without one gets a name that no DAG can have, so only rights to all DAGs count.
        """
        return self.dags.get(pipeline) or [Dag(_TAG + pipeline)]


def _admit(request: Request, user: User) -> _Visit:
    if not api_server.may_read(user, None):
        raise HTTPException(403, "Headwater's pages need the right to read DAGs.")
    reader = project_reader().seen_by(Person(user.get_name(), api_server.roles(user)))
    return _Visit(request, user, reader, reader.access)


Visit = Annotated[_Visit, Depends(_admit)]
