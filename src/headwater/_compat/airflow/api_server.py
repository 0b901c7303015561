"""What the pages use of Airflow's API server: its logins, its rights, and its records of DAGs and runs."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Annotated, Any

import sqlalchemy as sa
from airflow.api.common.trigger_dag import trigger_dag
from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.base_user import BaseUser
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.api_fastapi.auth.tokens import get_signing_key
from airflow.api_fastapi.core_api.security import get_user
from airflow.configuration import conf
from airflow.exceptions import DagNotFound, DagRunAlreadyExists
from airflow.models import DagModel, DagRun, DagTag, TaskInstance
from airflow.utils.session import create_session
from airflow.utils.types import DagRunTriggeredByType
from fastapi import Depends

User = Annotated[BaseUser, Depends(get_user)]


class NotStarted(Exception):
    """Airflow refused to start a run."""


@dataclass(frozen=True)
class Dag:
    """A DAG, as Airflow's database has it."""

    id: str
    team: str | None = None
    paused: bool = False
    broken: bool = False  # its file is gone, or cannot be imported


@dataclass(frozen=True)
class DagRunInfo:
    """A DAG run, with the state of each of its tasks."""

    dag: str
    id: str
    state: str
    conf: dict[str, Any]
    user: str | None
    asked_at: datetime
    ended_at: datetime | None
    tasks: dict[str, str | None]  # their states


def dags_folder() -> str:
    return conf.get_mandatory_value("core", "dags_folder")


@cache
def secret() -> bytes:
    """Return the API server's signing key."""
    return get_signing_key("api", "secret_key").encode()


def roles(user: BaseUser) -> tuple[str, ...]:
    """Return a user's roles, teams and groups.

    Auth managers share no interface for this. The simple one has `role` and `teams`, and FAB has `roles`.
    """
    given = [getattr(user, "role", None), *getattr(user, "teams", ()), *getattr(user, "roles", ())]
    given += (role for group in getattr(user, "groups", ()) for role in getattr(group, "roles", [group]))
    return tuple(str(getattr(role, "name", role)) for role in given if role)


def may_read(user: BaseUser, dag: Dag | None) -> bool:
    """Return whether the user may read a DAG or, given none, list DAGs."""
    return get_auth_manager().is_authorized_dag(method="GET", user=user, details=_details(dag))


def may_edit(user: BaseUser, dag: Dag | None) -> bool:
    """Return whether the user may edit a DAG and start its runs or, given none, do so for every DAG."""
    allows, details = get_auth_manager().is_authorized_dag, _details(dag)
    return allows(method="PUT", user=user, details=details) and allows(
        method="POST", access_entity=DagAccessEntity.RUN, user=user, details=details
    )


def dags_by_tag(prefix: str) -> dict[str, list[Dag]]:
    """Return the DAGs that have a tag with this prefix, by the rest of the tag."""
    query = (
        sa.select(
            DagTag.name, DagModel.dag_id, DagModel.is_paused, DagModel.is_stale, DagModel.has_import_errors
        )
        .join_from(DagTag, DagModel)
        .where(DagTag.name.startswith(prefix))
    )
    with create_session() as session:
        rows = session.execute(query).all()
        teams = DagModel.get_dag_id_to_team_name_mapping([row.dag_id for row in rows], session=session)
    found = defaultdict(list)
    for tag, name, paused, stale, failing in rows:
        found[tag.removeprefix(prefix)].append(Dag(name, teams.get(name), paused, bool(stale or failing)))
    return dict(found)


def trigger(dag: Dag, user: BaseUser, settings: dict[str, Any]) -> str:
    """Start a run of a DAG in the user's name, and return its id."""
    try:
        with create_session() as session:
            run = trigger_dag(
                dag.id,
                triggered_by=DagRunTriggeredByType.UI,
                triggering_user_name=user.get_name(),
                conf=settings,
                session=session,
            )
            assert run is not None
            return run.run_id
    except (DagNotFound, DagRunAlreadyExists, ValueError) as error:
        raise NotStarted(str(error)) from None


def find_run(dag: str, run_id: str) -> DagRunInfo | None:
    with create_session() as session:
        run = session.scalar(sa.select(DagRun).where(DagRun.dag_id == dag, DagRun.run_id == run_id))
        if run is None:
            return None
        tasks = session.execute(
            sa.select(TaskInstance.task_id, TaskInstance.state)
            .where(TaskInstance.dag_id == dag, TaskInstance.run_id == run_id)
            .order_by(TaskInstance.priority_weight.desc(), TaskInstance.task_id)
        )
        states = {task.task_id: task.state for task in tasks}
        user = run.triggering_user_name
        return DagRunInfo(
            dag, run_id, run.state, dict(run.conf or {}), user, run.run_after, run.end_date, states
        )


def _details(dag: Dag | None) -> DagDetails | None:
    return DagDetails(id=dag.id, team_name=dag.team) if dag else None
