"""Stores events and indexes them, so that a lineage query reads only what it needs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from typing import Any

import sqlalchemy as sa

from headwater.lineage.derivations import DatasetNaming, Derivation, derive, is_own
from headwater.lineage.events import Dataset, Event, Received, parse_event
from headwater.project.code import digest
from headwater.state import codec, schema
from headwater.state.database import Database, insert_missing, take_turns
from headwater.state.prepared import Prepared

SharedRows = dict[sa.Table, list[dict[str, Any]]]

_SHARED = (schema.lineage_names, schema.lineage_aliases, schema.lineage_edges)  # their rows name no run
_RUNS_AT_ONCE = 500
_EVENTS = schema.events.c
_OF_RUNS = (
    sa.select(_EVENTS.run_id, _EVENTS.digest, _EVENTS.body)
    .where(_EVENTS.run_id.in_(sa.bindparam("runs", expanding=True)))
    .order_by(_EVENTS.id)
)
# The rows that a run's later events replace.
_UNINDEXING = {
    table: Prepared(
        sa.delete(table).where(*(column == sa.bindparam(column.name) for column in table.primary_key))
    )
    for table in (schema.lineage_builds, schema.lineage_versions)
}


def store(
    connection: sa.Connection,
    naming: DatasetNaming,
    received: Iterable[Received],
    new_runs: Set[str] = frozenset(),
    branch: str | None = None,
) -> int:
    """Store and index events, and return how many were new. Their order does not affect the index.

    `new_runs` are the ids of runs that are known to have no stored event. With `branch`, which is the id of a
    branch's run, only that branch sees the events.
    """
    unique = {item.key: item for item in received}
    # A run is indexed from all its events, so two that come at once must see each other.
    take_turns(connection, "events")
    earlier = _bodies_by_run(connection, list({item.run_id for item in unique.values()} - new_runs))
    new = [item for key, item in unique.items() if key not in earlier[item.run_id]]
    runs: dict[str, list[Event]] = defaultdict(list)
    for item in new:
        runs[item.run_id].append(item.event)
    index, outdated = _Index(naming), _Index(naming)
    for run_id, events in runs.items():
        if known := [parse_event(body) for body in earlier[run_id].values()]:
            outdated.add_run(run_id, known)
        index.add_run(run_id, [*known, *events])
    replaced = outdated.rows()
    for table, statement in _UNINDEXING.items():
        statement.execute_many(
            connection, [{c.name: row[c.name] for c in table.primary_key} for row in replaced[table]]
        )
    bodies = [{"digest": item.key, "run_id": item.run_id, "body": item.body} for item in new]
    for table, rows in {schema.events: bodies, **index.rows()}.items():
        if branch and table in schema.BRANCHED:
            insert_missing(connection, table, [{**row, "branch": branch} for row in rows])
        elif not branch or table is schema.documents:
            insert_missing(connection, table, rows)
    return len(new)


def shared_rows(connection: sa.Connection, naming: DatasetNaming, run_ids: Sequence[str]) -> SharedRows:
    """Return the names, aliases and edges that the stored events of some runs give."""
    index = _Index(naming)
    for run_id, bodies in _bodies_by_run(connection, run_ids).items():
        index.add_run(run_id, [parse_event(body) for body in bodies.values()])
    return {table: rows for table, rows in index.rows().items() if table in _SHARED}


def stored_events(database: Database) -> list[str]:
    """Return every event as JSON, in the order of arrival."""
    query = sa.select(_EVENTS.body).where(database.sees(schema.events)).order_by(_EVENTS.id)
    return [row.body for row in database.rows(query)]


def _bodies_by_run(connection: sa.Connection, run_ids: Sequence[str]) -> dict[str, dict[str, str]]:
    """Return the stored events of some runs, by run and digest."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for start in range(0, len(run_ids), _RUNS_AT_ONCE):
        for row in connection.execute(_OF_RUNS, {"runs": run_ids[start : start + _RUNS_AT_ONCE]}):
            found[row.run_id][row.digest] = row.body
    return found


class _Index:
    """The rows by which some runs are indexed. Most names and edges come up many times, and are listed once."""

    def __init__(self, naming: DatasetNaming) -> None:
        self._naming = naming
        self._names, self._aliases = set[tuple[str, str]](), set[tuple[str, str]]()
        self._edges = set[tuple[str, str]]()
        self._derivations: dict[str, str] = {}
        self._builds: list[dict[str, Any]] = []
        self._versions: list[dict[str, Any]] = []

    def rows(self) -> dict[sa.Table, list[dict[str, Any]]]:
        return {
            schema.lineage_names: [{"dataset": key, "name": name} for key, name in self._names],
            schema.lineage_aliases: [{"dataset": key, "alias": alias} for key, alias in self._aliases],
            schema.lineage_edges: [{"input": read, "output": written} for read, written in self._edges],
            schema.documents: [{"digest": key, "body": body} for key, body in self._derivations.items()],
            schema.lineage_builds: self._builds,
            schema.lineage_versions: self._versions,
        }

    def add_run(self, run_id: str, events: Sequence[Event]) -> None:
        """Index one run. Its events are merged: one may name inputs, and another outputs."""
        naming, events = self._naming, sorted(events, key=lambda event: event.order)
        inputs = [dataset for event in events for dataset in event.inputs]
        outputs: dict[str, list[Dataset]] = defaultdict(list)
        for event in events:
            for dataset in (*event.inputs, *event.outputs, *filter(None, [event.dataset])):
                self._add_names(dataset)
            for dataset in event.outputs:
                outputs[naming.key(dataset)].append(dataset)
        last, failed = events[-1], any(event.event_type in ("FAIL", "ABORT") for event in events)
        nominal = (e.run.facets.nominal_time for e in events if e.run and e.run.facets)
        day = next(
            (n.nominal_start_time for n in nominal if n and n.nominal_start_time), last.event_time
        ).date()
        job = last.job.name if last.job else ""
        for key, mentions in outputs.items():
            own = [mention.output_facets for mention in reversed(mentions) if mention.output_facets]
            build = next((facets.build for facets in own if facets.build), None)
            release = next((facets.release for facets in own if facets.release), None)
            stamp = {"dataset": key, "run_id": run_id, "time": last.event_time.timestamp()}
            if release:
                number = release.release * is_own(key)
                shown = {**stamp, "writer": "", "release": number, "afresh": release.full_refresh}
                self._versions += ({**shown, "day": on, "version": v} for on, v in release.versions.items())
                continue
            if not build and not failed:
                shown = {**stamp, "writer": job, "release": 0, "afresh": False}
                self._versions.append({**shown, "day": day, "version": run_id})
            built = {
                **stamp,
                "derivation": self._add_derivation(key, derive(naming, job, inputs, mentions, build)),
            }
            versions = build.versions if build else {day: run_id}
            self._builds += ({**built, "day": on, "version": version} for on, version in versions.items())
            for traced in (m.facets.column_lineage for m in mentions if m.facets and m.facets.column_lineage):
                sources = (source for output in traced.fields.values() for source in output.input_fields)
                self._names.update((naming.key(source), source.name) for source in sources)

    def _add_derivation(self, key: str, derivation: Derivation) -> str:
        """Add how a dataset was derived, and return the derivation's digest."""
        body = codec.dump(derivation)
        self._derivations[stored_as := digest(body)] = body
        self._edges.update((name, key) for name in derivation.inputs)
        return stored_as

    def _add_names(self, dataset: Dataset) -> None:
        key = self._naming.key(dataset)
        self._names.add((key, dataset.name))
        for other in (
            dataset.facets.symlinks.identifiers if dataset.facets and dataset.facets.symlinks else ()
        ):
            alias = self._naming.key(other)
            self._names.add((alias, other.name))
            self._aliases.update([(key, alias), (alias, key)])
