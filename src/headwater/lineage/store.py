"""Stores events and indexes them, so that a lineage query reads only what it needs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy as sa

from headwater.lineage.derivations import DatasetNaming, derive, is_own
from headwater.lineage.events import Dataset, Event, Received
from headwater.project.code import digest
from headwater.state import codec, schema
from headwater.state.database import Database, insert_missing, take_turns

Rows = defaultdict[sa.Table, list[dict[str, Any]]]


def store(connection: sa.Connection, naming: DatasetNaming, received: Iterable[Received]) -> int:
    """Store and index events, and return how many were new. Their order does not affect the index."""
    runs: dict[str, dict[str, Received]] = defaultdict(dict)
    for item in received:
        runs[item.run_id][item.key] = item
    # A run is indexed from all its events, so two that come at once must see each other.
    take_turns(connection, "events")
    events, rows, added = schema.events, Rows(list), 0
    for run_id, items in runs.items():
        query = sa.select(events.c.digest, events.c.body).where(events.c.run_id == run_id)
        earlier = {row.digest: row.body for row in connection.execute(query)}
        if not (new := [item for key, item in items.items() if key not in earlier]):
            continue
        added += len(new)
        rows[events] += ({"digest": item.key, "run_id": run_id, "body": item.body} for item in new)
        known = [Event.model_validate_json(body) for body in earlier.values()]
        if written := {naming.key(output) for event in known for output in event.outputs}:
            for table in (schema.lineage_builds, schema.lineage_versions):
                connection.execute(
                    sa.delete(table).where(table.c.dataset.in_(written), table.c.run_id == run_id)
                )
        _index(rows, naming, run_id, [*known, *(item.event for item in new)])
    for table, found in rows.items():
        insert_missing(connection, table, found)
    return added


def stored_events(database: Database) -> list[str]:
    """Return every event as JSON, in the order of arrival."""
    return [row.body for row in database.rows(sa.select(schema.events.c.body).order_by(schema.events.c.id))]


def _index(rows: Rows, naming: DatasetNaming, run_id: str, events: Sequence[Event]) -> None:
    """Add one run's index rows to `rows`. Its events are merged: one may name inputs, and another outputs."""
    events = sorted(events, key=lambda event: event.order)
    inputs = [dataset for event in events for dataset in event.inputs]
    outputs: dict[str, list[Dataset]] = defaultdict(list)
    for event in events:
        for dataset in (*event.inputs, *event.outputs, *filter(None, [event.dataset])):
            _index_names(rows, naming, dataset)
        for dataset in event.outputs:
            outputs[naming.key(dataset)].append(dataset)
    last, failed = events[-1], any(event.event_type in ("FAIL", "ABORT") for event in events)
    nominal = (e.run.facets.nominal_time for e in events if e.run and e.run.facets)
    day = next((n.nominal_start_time for n in nominal if n and n.nominal_start_time), last.event_time).date()
    job = last.job.name if last.job else ""
    for key, mentions in outputs.items():
        own = [mention.output_facets for mention in reversed(mentions) if mention.output_facets]
        build = next((facets.build for facets in own if facets.build), None)
        release = next((facets.release for facets in own if facets.release), None)
        stamp = {"dataset": key, "run_id": run_id, "time": last.event_time.timestamp()}
        if release:
            shown = {
                **stamp,
                "writer": "",
                "release": release.release * is_own(key),
                "afresh": release.full_refresh,
            }
            rows[schema.lineage_versions] += (
                {**shown, "day": on, "version": version} for on, version in release.versions.items()
            )
            continue
        if not build and not failed:
            shown = {**stamp, "writer": job, "release": 0, "afresh": False}
            rows[schema.lineage_versions].append({**shown, "day": day, "version": run_id})
        derivation = derive(naming, job, inputs, mentions, build)
        body = codec.dump(derivation)
        rows[schema.documents].append({"digest": digest(body), "body": body})
        rows[schema.lineage_edges] += ({"input": name, "output": key} for name in derivation.inputs)
        rows[schema.lineage_builds] += (
            {**stamp, "day": on, "version": version, "derivation": digest(body)}
            for on, version in (build.versions if build else {day: run_id}).items()
        )
        for output in (m.facets.column_lineage for m in mentions if m.facets and m.facets.column_lineage):
            sources = {f for fields in output.fields.values() for f in fields.input_fields}
            rows[schema.lineage_names] += (
                {"name": name, "dataset": key} for name, key in {(s.name, naming.key(s)) for s in sources}
            )


def _index_names(rows: Rows, naming: DatasetNaming, dataset: Dataset) -> None:
    key = naming.key(dataset)
    aliases = dataset.facets.symlinks.identifiers if dataset.facets and dataset.facets.symlinks else ()
    for name in (dataset, *aliases):
        rows[schema.lineage_names].append({"name": name.name, "dataset": naming.key(name)})
    for alias in map(naming.key, aliases):
        rows[schema.lineage_aliases] += ({"dataset": key, "alias": alias}, {"dataset": alias, "alias": key})
