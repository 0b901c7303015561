"""Stores a run's OpenLineage events, and sends them on to any transport that the user configured."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from enum import Enum
from functools import cache, cached_property
from typing import Any

import attr
import sqlalchemy as sa
import yaml
from openlineage.client import OpenLineageClient
from openlineage.client import facet_v2 as facets
from openlineage.client.event_v2 import InputDataset, Job, OutputDataset, RunEvent, RunState
from openlineage.client.event_v2 import Run as EventRun
from openlineage.client.generated.base import JobFacet, RunFacet
from openlineage.client.uuid import generate_new_uuid

from headwater.lineage import branch_events
from headwater.lineage.derivations import DatasetNaming
from headwater.lineage.events import Received, receive
from headwater.lineage.own_facets import PRODUCER
from headwater.lineage.store import store
from headwater.project.errors import StepError
from headwater.project.settings import Settings, environment_value, has_environment
from headwater.state.database import Database
from headwater.state.partitions import Change
from headwater.state.runs import Parent, Run

log = logging.getLogger(__name__)

# An event that is made into a `RunEvent` only to be sent, since that checks its time and ids all over again.
EventFields = dict[str, Any]
_SCHEMA_URL = "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent"


@dataclass
class JobRun:
    """One run of an OpenLineage job. The code that runs the step fills in what it read and wrote."""

    job: str
    tool: str
    run_id: str = field(default_factory=lambda: str(generate_new_uuid()))
    inputs: Sequence[InputDataset] = ()
    outputs: Sequence[OutputDataset] = ()
    sql: str | None = None
    failure: str | None = None


class Emitter:
    """Emits the events of one run and its steps: stores each through the database's buffer, and sends it."""

    def __init__(self, settings: Settings, database: Database, run: Run, parent: Parent | None) -> None:
        self._settings, self._database, self._run, self._parent = settings, database, run, parent
        self._whole_run = JobRun(
            f"run.{run.pipeline or ('branch' if run.branch else 'upkeep')}", "headwater", run.id
        )

    def run_started(self) -> None:
        self._emit(RunState.START, self._whole_run)

    def run_ended(self, failure: str | None = None) -> None:
        self._whole_run.failure = failure
        self._end(self._whole_run)

    @contextmanager
    def step(self, step: JobRun) -> Iterator[JobRun]:
        """Emit START, and then COMPLETE or FAIL as the block ends."""
        self._emit(RunState.START, step)
        try:
            yield step
        except BaseException as error:
            step.failure = error.summary if isinstance(error, StepError) else type(error).__name__
            raise
        finally:
            self._end(step)

    def atomic(self, step: JobRun, connection: sa.Connection) -> list[EventFields]:
        """Store a step's events in the step's own transaction, and return them to `send` after it commits."""
        events = [
            self._event(RunState.START, replace(step, outputs=())),
            self._event(RunState.COMPLETE, step),
        ]
        self._store(connection, [*map(_received, events)])
        return events

    def promoted(
        self, step: JobRun, changes: Sequence[Change], connection: sa.Connection, *, to_send: bool
    ) -> list[EventFields]:
        """Do as `atomic` for the step that publishes a branch, end its run, and show production all its events.

        Its builds' events are read back only if they are `to_send`.
        """
        branch_events.drop_superseded(connection, self._run.id, changes)
        built = branch_events.bodies(connection, self._run.id) if to_send else []
        branch_events.reveal(connection, self._naming, self._run.id)
        published, ended = self.atomic(step, connection), self._event(RunState.COMPLETE, self._whole_run)
        self._store(connection, [_received(ended)])
        return [*map(_as_fields, built), *published, ended]

    @property
    def sends(self) -> bool:
        """Whether a transport is configured, and has not failed."""
        self.send([])
        return self._client is not None

    def close(self) -> None:
        if client := self.__dict__.get("_client"):
            client.close(10)

    def _end(self, step: JobRun) -> None:
        self._emit(RunState.FAIL if step.failure else RunState.COMPLETE, step)

    def _emit(self, state: RunState, step: JobRun) -> None:
        event = self._event(state, step)
        self._database.buffer.add(self._store_unpublished, [_received(event)])
        self.send([event])

    def _event(self, state: RunState, step: JobRun) -> EventFields:
        namespace = self._settings.name
        run_facets: dict[str, RunFacet] = {}
        if parent := (self._parent_of_run if step is self._whole_run else self._parent_of_steps):
            run_facets["parent"] = parent
        if step.failure:
            message = facets.error_message_run.ErrorMessageRunFacet
            run_facets["errorMessage"] = message(step.failure, "python", producer=PRODUCER)
        job_facets: dict[str, JobFacet] = {"jobType": _job_type(step.tool)}
        if step.sql:
            job_facets["sql"] = facets.sql_job.SQLJobFacet(step.sql, dialect="duckdb", producer=PRODUCER)
        return {
            "eventType": state,
            "eventTime": datetime.now(UTC).isoformat(),
            "run": {"runId": step.run_id, "facets": run_facets},
            "job": {"namespace": namespace, "name": step.job, "facets": job_facets},
            "inputs": list(step.inputs),
            "outputs": list(step.outputs),
        }

    @cached_property
    def _parent_of_run(self) -> RunFacet | None:
        return _parent_facet(self._parent, self._parent) if self._parent else None

    @cached_property
    def _parent_of_steps(self) -> RunFacet:
        own = Parent(self._settings.name, self._whole_run.job, self._run.id, "")
        return _parent_facet(own, self._parent or own)

    def _store_unpublished(self, connection: sa.Connection, events: Sequence[Received]) -> None:
        self._store(connection, events, self._run.id if self._run.branch else None)

    def _store(
        self, connection: sa.Connection, events: Sequence[Received], branch: str | None = None
    ) -> None:
        started = {each.run_id for each in events if each.event.event_type == "START"} - {self._run.id}
        store(connection, self._naming, events, started, branch)

    @property
    def _naming(self) -> DatasetNaming:
        return DatasetNaming.of_project(self._settings.name)

    def send(self, events: Sequence[EventFields]) -> None:
        """Send events to the configured transport, if any. After one failure, no more are sent."""
        try:
            if client := self._client:
                for event in events:
                    client.emit(_run_event(event))
        except Exception as error:
            # A lineage server that is down must not stop the data, nor cost a timeout for every event.
            # The error's text can hold the server's address with its credentials.
            log.warning("Events are stored but not sent: the transport raised %s.", type(error).__name__)
            self._client = None

    @cached_property
    def _client(self) -> OpenLineageClient | None:
        if self._run.branch:  # nothing outside may see a branch
            return None
        # Left unconfigured, OpenLineage's client would print every event.
        config = self._settings.root / "openlineage.yml"
        if config.is_file() and not environment_value("OPENLINEAGE_CONFIG"):
            return OpenLineageClient(config=yaml.safe_load(config.read_bytes()))
        configured = has_environment("OPENLINEAGE_URL", "OPENLINEAGE_CONFIG", "OPENLINEAGE__TRANSPORT")
        return OpenLineageClient() if configured else None


def _parent_facet(parent: Parent, top: Parent) -> RunFacet:
    spec = facets.parent_run
    root = spec.Root(spec.RootRun(top.run_id), spec.RootJob(top.namespace, top.job))
    return spec.ParentRunFacet(
        spec.Run(parent.run_id), spec.Job(parent.namespace, parent.job), root=root, producer=PRODUCER
    )


@cache
def _job_type(tool: str) -> JobFacet:
    return facets.job_type_job.JobTypeJobFacet("BATCH", tool.upper(), producer=PRODUCER)


def _run_event(event: EventFields) -> RunEvent:
    fields = {**event, "run": EventRun(**event["run"]), "job": Job(**event["job"])}
    return RunEvent(**fields, producer=PRODUCER)


def _as_fields(body: str) -> EventFields:
    """Return a stored event in the form in which it is sent. Its facets stay plain documents."""
    event = json.loads(body)
    return {
        **{name: event[name] for name in ("eventTime", "run", "job")},
        "eventType": RunState(event["eventType"]),
        "inputs": [InputDataset(**dataset) for dataset in event["inputs"]],
        "outputs": [OutputDataset(**dataset) for dataset in event["outputs"]],
    }


def _received(event: EventFields) -> Received:
    return receive({**event, "producer": PRODUCER, "schemaURL": _SCHEMA_URL}, plain=_plain)


def _plain(part: Any) -> object:
    """Return one part of an event as OpenLineage's `Serde` does, which takes ten times as long."""
    if names := _field_names(part.__class__):
        return {name: value for name in names if (value := getattr(part, name)) is not None}
    return part.value if isinstance(part, Enum) else str(part)


@cache
def _field_names(kind: type) -> tuple[str, ...]:
    return tuple(attr.fields_dict(kind)) if attr.has(kind) else ()
