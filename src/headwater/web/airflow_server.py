"""All that the pages use of Airflow's API server, none of which is its public interface."""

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
from sqlalchemy.exc import OperationalError

from headwater.project.errors import TransientError, UsageError
from headwater.project.policies import Person

TAG = "headwater:"

User = Annotated[BaseUser, Depends(get_user)]


@dataclass(frozen=True)
class Dag:
    id: str
    team: str | None = None
    paused: bool = False
    broken: bool = False  # its file is gone, or cannot be imported


@dataclass(frozen=True)
class DagRunInfo:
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
    return get_signing_key("api", "secret_key").encode()


def person(user: BaseUser) -> Person:
    """Auth managers have no common way to tell roles. The simple one has `role` and `teams`, and FAB `roles`."""
    given = [getattr(user, "role", None), *getattr(user, "teams", ()), *getattr(user, "roles", ())]
    given += (role for group in getattr(user, "groups", ()) for role in getattr(group, "roles", [group]))
    return Person(user.get_name(), tuple(str(getattr(role, "name", role)) for role in given if role))


def may_read(user: BaseUser, dag: Dag | None) -> bool:
    """With no DAG, whether the user may list them."""
    return get_auth_manager().is_authorized_dag(method="GET", user=user, details=_details(dag))


def may_edit(user: BaseUser, dag: Dag | None) -> bool:
    """And start its runs. With no DAG, whether the user may do so for all."""
    allows, details = get_auth_manager().is_authorized_dag, _details(dag)
    return allows(method="PUT", user=user, details=details) and allows(
        method="POST", access_entity=DagAccessEntity.RUN, user=user, details=details
    )


def dags_by_pipeline() -> dict[str, list[Dag]]:
    query = (
        sa.select(
            DagTag.name, DagModel.dag_id, DagModel.is_paused, DagModel.is_stale, DagModel.has_import_errors
        )
        .join_from(DagTag, DagModel)
        .where(DagTag.name.startswith(TAG))
    )
    with create_session() as session:
        rows = session.execute(query).all()
        teams = DagModel.get_dag_id_to_team_name_mapping([row.dag_id for row in rows], session=session)
    found = defaultdict(list)
    for tag, name, paused, stale, failing in rows:
        found[tag.removeprefix(TAG)].append(Dag(name, teams.get(name), paused, bool(stale or failing)))
    return dict(found)


def trigger(dag: Dag, user: BaseUser, settings: dict[str, Any]) -> str:
    """Returns the run's id."""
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
        raise UsageError(f"Airflow did not start {dag.id}: {error}") from None
    except OperationalError:
        raise TransientError(
            f"Airflow's database was busy, so {dag.id} was not started. Try again."
        ) from None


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
