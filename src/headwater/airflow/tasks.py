"""The tasks of a pipeline's DAG: one for each stage, and one that publishes."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from os import PathLike
from typing import TYPE_CHECKING, Any

from airflow.sdk import Param, get_current_context, task
from airflow.sdk.exceptions import AirflowException, AirflowFailException

from headwater.project.errors import HeadwaterError, TransientError

if TYPE_CHECKING:
    from headwater.api import Project

log = logging.getLogger("airflow.task.headwater")


def run_parameters() -> dict[str, Param]:
    """The DAG's `params`: the fields of its trigger form."""
    day: dict[str, Any] = {"type": ["null", "string"], "format": "date"}
    return {
        "date": Param(None, **day, title="Day", description="Left empty, the run's logical date decides."),
        "to": Param(None, **day, title="Last day", description="Runs a range, with both ends included."),
        "force": Param(False, type="boolean", title="Rebuild even if nothing changed"),
    }


def pipeline_tasks(pipeline: str, project: str | PathLike[str]) -> Any:
    """Add a pipeline's tasks to the current DAG. `project` is any path in it. Returns the last task.

    A failed gate does not stop the stages, so that a held day shows all its findings at once.
    """

    @task
    def stage(through: str, resume: str | None) -> str:
        with _request(project) as (opened, first, last, force):
            run_id, findings = opened.stage(pipeline, through, first, last, force=force, resume=resume)
        for finding in findings:
            log.log(logging.ERROR if finding.holds else logging.WARNING, "%s %s", finding, finding.detail)
        return run_id

    @task
    def publish(resume: str) -> int | None:
        with _request(project) as (opened, first, last, force):
            result = opened.run(pipeline, first, last, force=force, resume=resume)
        problems = {"held": list[str](), "waiting": list[str]()}
        for day in result.days:
            log.info("%s %s", day.day, day.status)
            found = [f for f in day.findings if f.holds or day.status == "waiting"]
            problems.get(day.status, []).extend(f"{day.day} is {day.status}: {finding}" for finding in found)
        if problems["held"]:
            raise AirflowFailException("\n".join(problems["held"]))
        if problems["waiting"]:
            raise AirflowException("\n".join(problems["waiting"]))  # retried, as the files may yet come
        return result.release.number if result.release else None

    staged: Any = None
    for name in ("ingest", "spark", "dbt"):
        staged = stage.override(task_id=name)(name, staged)
    return publish(staged)


@contextmanager
def _request(path: str | PathLike[str]) -> "Iterator[tuple[Project, date, date, bool]]":
    from headwater.airflow.dates import days_of_run
    from headwater.api import Project

    context = get_current_context()
    run, params = context["dag_run"], context["params"]
    try:
        project = Project(path, progress=log.info)
        days = days_of_run(run.run_type, run.logical_date, run.run_after, params, project.settings.timezone)
        yield project, *days, bool(params.get("force"))
    except TransientError:
        raise
    except HeadwaterError as error:
        raise AirflowFailException(str(error)) from None
