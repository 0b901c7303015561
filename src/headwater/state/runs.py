"""Runs, and the build cache that holds an unfinished run's work."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from typing import TypeVar

import sqlalchemy as sa

from headwater.project.days import OPEN_START
from headwater.state import codec, schema
from headwater.state.database import Database

T = TypeVar("T")


@dataclass(frozen=True)
class Parent:
    """The scheduler's run that started a Headwater run."""

    namespace: str
    job: str
    run_id: str  # in OpenLineage
    name: str  # in the scheduler


@dataclass(frozen=True)
class Run:
    """A request to build some days of a pipeline, with its options. It makes at most one release."""

    id: str
    pipeline: str
    days: tuple[date, ...]
    started_at: datetime
    force: bool = False  # build even what is unchanged
    approving: bool = False  # it was started to publish an approved day
    refetch: bool = False  # its sources are asked again for days whose deliveries are kept
    # The table that a repair rebuilds, with those downstream. On its `whole_days`, it builds the whole pipeline.
    repairs: str | None = None
    whole_days: tuple[date, ...] = ()
    retrains: bool = False  # what it repairs is a model, which gets a version for each of its days
    from_kept: bool = False  # a repair that reads kept deliveries only, and looks at no source
    # each stage is a process of its own, so it may be alive while nobody holds its lock
    in_stages: bool = False
    selected: tuple[str, ...] | None = None  # the tables that it is asked for, if not all of its pipeline's
    branch: str = (
        ""  # the branch that it builds. It then has no pipeline, and commits only when it is promoted.
    )

    @property
    def is_selective(self) -> bool:
        """Whether it is asked for only some of its pipeline's tables."""
        return self.selected is not None and not self.branch

    def takes_whole(self, day: date) -> bool:
        """Return whether the run builds the whole pipeline on this day, and not only what it repairs."""
        return self.repairs is None or day in self.whole_days


def begin(database: Database, run: Run, needs: int | None = None) -> None:
    """Record that a run has begun.

    Until it finishes, no release expires from the latest on, or from the one that it `needs`.
    """
    row = {"id": run.id, "pipeline": run.pipeline, "started": run.started_at.timestamp(), "finished": False}
    began_on = sa.select(sa.func.coalesce(sa.func.max(schema.releases.c.number), 0)).scalar_subquery()
    with database.transaction() as connection:
        connection.execute(
            sa.insert(schema.runs).values(**row, body=codec.dump(run), began_on=needs or began_on)
        )


def is_finished(database: Database, run_id: str) -> bool:
    return bool(database.rows(sa.select(1).where(schema.runs.c.id == run_id, schema.runs.c.finished)))


def in_progress(database: Database) -> list[tuple[Run, int]]:
    """Unfinished runs, each with the release that it began on."""
    query = sa.select(schema.runs.c.body, schema.runs.c.began_on).where(schema.runs.c.finished == sa.false())
    return [(codec.load(Run, body), began_on) for body, began_on in database.rows(query)]


def first_start(database: Database, pipeline: str) -> float:
    """Return when a pipeline's first run started, in seconds since 1970, or infinity if it has had none."""
    query = sa.select(sa.func.min(schema.runs.c.started)).where(schema.runs.c.pipeline == pipeline)
    return float(database.rows(query)[0][0] or "inf")


def first_day(database: Database, pipeline: str) -> date:
    """Return the earliest day that any run of a pipeline was asked for, or OPEN_START if it has had none."""
    found = database.records(Run, sa.select(schema.runs.c.body).where(schema.runs.c.pipeline == pipeline))
    return min((day for run in found for day in run.days[:1]), default=OPEN_START)


def later_releases(database: Database, run: Run) -> set[int]:
    """Return the releases of the pipeline's runs that started after this one."""
    runs, releases = schema.runs.c, schema.releases.c
    later = (runs.pipeline == run.pipeline) & (runs.started > run.started_at.timestamp())
    return {
        row.number
        for row in database.rows(sa.select(releases.number).where(releases.run_id == runs.id, later))
    }


def unfinished(database: Database, run_id: str) -> Run | None:
    query = sa.select(schema.runs.c.body).where(schema.runs.c.id == run_id, ~schema.runs.c.finished)
    return next(iter(database.records(Run, query)), None)


def finish(connection: sa.Connection, ids: Collection[str]) -> None:
    """Mark runs as finished, and delete their build caches, commit requests, and branches with their events."""
    connection.execute(sa.update(schema.runs).where(schema.runs.c.id.in_(ids)).values(finished=True))
    for table in (schema.staged, schema.proposals, schema.branches):
        connection.execute(sa.delete(table).where(table.c.run_id.in_(ids)))
    for table in schema.BRANCHED:
        connection.execute(sa.delete(table).where(table.c.branch.in_(ids)))
    # dbt's hooks wait for a release, and these runs will make none now.
    waiting = schema.pending_effects.c.run_id
    is_published = sa.exists().where(schema.releases.c.run_id == waiting)
    connection.execute(sa.delete(schema.pending_effects).where(waiting.in_(ids), ~is_published))


class BuildCache:
    """A run's finished pieces of work, by a digest of all that went into each.

    It is what lets a run try several sets of days, and pass from one Airflow task to the next,
    without building anything twice.
    """

    def __init__(self, database: Database, run: Run) -> None:
        self._database, self._run_id = database, run.id
        self._stored = self.in_database()
        self._records: dict[str, object] = {}
        self._news: dict[str, str] = {}

    def in_database(self) -> dict[str, str]:
        """Return all the entries that any process of the run has stored, serialised."""
        query = sa.select(schema.staged.c.key, schema.staged.c.body)
        return {
            r.key: r.body for r in self._database.rows(query.where(schema.staged.c.run_id == self._run_id))
        }

    def get(self, kind: type[T], key: str) -> T | None:
        if key in self._stored:
            self._records[key] = codec.load(kind, self._stored.pop(key))
        record = self._records.get(key)
        return record if isinstance(record, kind) else None

    def put(self, records: Mapping[str, object]) -> None:
        self._records.update(records)
        bodies = {key: codec.dump(record) for key, record in records.items()}
        self._news |= bodies
        rows = [{"run_id": self._run_id, "key": key, "body": body} for key, body in bodies.items()]
        self._database.add_buffered(schema.staged, rows)

    def news(self) -> dict[str, str]:
        """Return the entries put since the last call, serialised for the run's other processes to `take`."""
        self._database.buffer.flush()  # with the schemas, profiles and events that belong to them
        news, self._news = self._news, {}
        return news

    def take(self, entries: Mapping[str, str]) -> None:
        """Add the entries that another process of the run has put."""
        self._stored |= {key: body for key, body in entries.items() if key not in self._records}

    def __contains__(self, key: str) -> bool:
        return key in self._records or key in self._stored

    def clear(self) -> None:
        with self._database.transaction() as connection:
            connection.execute(sa.delete(schema.staged).where(schema.staged.c.run_id == self._run_id))
