"""Opens the project inside an Airflow task, and reads what the DAG run asks for."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from os import PathLike
from typing import TYPE_CHECKING, Any

from airflow.sdk import Param, conf, get_current_context
from airflow.sdk.exceptions import AirflowFailException

from headwater.airflow.dates import days_of_run
from headwater.project.collector import seldom
from headwater.project.errors import HeadwaterError, TransientError
from headwater.project.settings import environment_value

if TYPE_CHECKING:
    from headwater.api import Project
    from headwater.state.runs import Parent

log = logging.getLogger("airflow.task.headwater")


def run_parameters() -> dict[str, Param]:
    """Return the DAG's `params`, which are the fields of its trigger form."""
    day: dict[str, Any] = {"type": ["null", "string"], "format": "date"}
    unset = "Left empty, it is the last complete day, or the day of an earlier logical date."
    return {
        "date": Param(None, **day, title="Day", description=unset),
        "to": Param(None, **day, title="Last day", description="Runs a range, with both ends included."),
        "force": Param(False, type="boolean", title="Rebuild even if nothing changed"),
        "refetch": Param(False, type="boolean", title="Ask databases and APIs again for old days"),
        "repair": Param(
            None,
            type=["null", "string"],
            title="Repair only this table",
            description="Such as raw.orders. What it reached is rebuilt too.",
        ),
    }


@dataclass(frozen=True)
class DagRequest:
    """What a DAG run asks for: its days and its options, with the open project."""

    project: "Project"
    first: date
    last: date
    scheduled: bool
    force: bool
    refetch: bool
    repair: str | None
    approved: bool  # it runs the held days whose approval is on record; it approves nothing

    @property
    def has_stages(self) -> bool:
        """Whether the work is split among the stages' tasks.

        Approvals and repairs are small, and have no files to wait for, so one task does all.
        """
        return not (self.repair or self.approved)


@contextmanager
def opened(path: str | PathLike[str]) -> Iterator["Project"]:
    """Open the project for a task. Of Headwater's errors, only a `TransientError` lets Airflow retry."""
    try:
        with seldom():
            from headwater.airflow.warm_project import WarmProject

            yield WarmProject(path, progress=log.info, parent=_parent(get_current_context()["dag_run"]))
    except TransientError:
        raise
    except HeadwaterError as error:
        raise AirflowFailException(str(error)) from None


@contextmanager
def request(path: str | PathLike[str]) -> Iterator[DagRequest]:
    """Open the project, and yield what the current DAG run asks for."""
    context = get_current_context()
    run = context["dag_run"]
    given = {**(run.conf or {}), **context["params"]}
    with opened(path) as project:
        days = days_of_run(run.logical_date, run.run_after, given, project.settings.timezone)
        yield DagRequest(
            project,
            *days,
            run.run_type == "scheduled",
            bool(given.get("force")),
            bool(given.get("refetch")),
            given.get("repair") or None,
            bool(given.get("approved")),
        )


def _parent(run: Any) -> "Parent":
    """Return the DAG run under the id that Airflow's OpenLineage provider gives it, even if that is not installed."""
    from openlineage.client.uuid import generate_static_uuid

    from headwater.state.runs import Parent

    namespace = conf.get("openlineage", "namespace", fallback="") or environment_value(
        "OPENLINEAGE_NAMESPACE"
    )
    namespace = namespace or "default"
    identity = f"{namespace}.{run.dag_id}.{run.clear_number}".encode()
    return Parent(
        namespace,
        run.dag_id,
        str(generate_static_uuid(run.logical_date or run.run_after, identity)),
        run.run_id,
    )
