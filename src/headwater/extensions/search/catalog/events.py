"""Adds to the catalog the datasets and jobs that other producers' OpenLineage events name."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

import sqlalchemy as sa
from pydantic import ValidationError

from headwater.extensions.search.catalog import facets
from headwater.extensions.search.catalog.outside import Revision, Sightings, overlaid, revise, stated
from headwater.lineage.derivations import DatasetNaming, is_own
from headwater.lineage.events import Event, Name, parse_event
from headwater.lineage.graph import LineageGraph
from headwater.project.addresses import public
from headwater.project.settings import Settings
from headwater.state import schema
from headwater.state.database import Database
from headwater.state.entries import Entry, EntryKind

_RUN = sa.select(schema.events.c.body).where(schema.events.c.run_id == sa.bindparam("run"))


def enter_runs(settings: Settings, database: Database, run_ids: Iterable[str]) -> None:
    """Update the catalog from all the stored events of these runs. Runs may come in any order, and more than once."""
    reader = _EventReader(settings.name, LineageGraph(database))
    runs = ([json.loads(row.body) for row in database.rows(_RUN, run=run)] for run in dict.fromkeys(run_ids))
    revisions = (revision for run in runs for revision in reader.revisions(run))
    revise(settings, database, revisions, keep_tags=True)


class _EventReader:
    """Turns one run's events into revisions of catalog entries."""

    def __init__(self, project: str, graph: LineageGraph) -> None:
        self._project, self._naming, self._graph = project, DatasetNaming.of_project(project), graph

    def revisions(self, documents: Sequence[Any]) -> Iterator[tuple[str, Revision]]:
        run = [(parse_event(json.dumps(document)), document) for document in documents]
        run.sort(key=lambda pair: pair[0].order)
        last = run[-1][0]
        if last.job and last.job.namespace == self._project and _is_headwaters(documents[0]):
            return
        at, types = last.event_time, {event.event_type for event, _ in run}
        took_effect = last.run is None or ("COMPLETE" in types and types.isdisjoint({"FAIL", "ABORT"}))
        updated = at if took_effect and last.run else None
        reads = sorted({self._name(dataset) for event, _ in run for dataset in event.inputs})
        said: dict[str, Entry] = {}
        gone: set[str] = set()

        def say(entry: Entry) -> None:
            entry = replace(entry, place=entry.name, created=run[0][0].event_time)
            said[entry.key] = overlaid(said.get(entry.key, entry), entry)

        for event, document in run:
            for dataset, given, is_written in _datasets(event, document):
                if is_own(name := self._name(dataset)):
                    continue
                entry = facets.described(name, EntryKind.TABLE, given)
                made_from = tuple(read for read in reads if read != name)
                say(replace(entry, reads=made_from, updated=updated) if is_written else entry)
                gone |= self._ended(name, given) if took_effect else set()
                # It may have been entered by its path, before an event gave its table's name.
                for alias in {public(key) for key in self._graph.aliases(self._naming.key(dataset))} - {name}:
                    yield EntryKind.TABLE.key(alias), _untold
            if event.job:
                job = facets.described(public(self._naming.key(event.job)), EntryKind.JOB, document["job"])
                say(replace(job, reads=tuple(reads), updated=updated))
        yield from ((key, partial(_told, entry, at)) for key, entry in said.items() if key not in gone)
        yield from ((key, partial(_dropped, at)) for key in gone)

    def _name(self, dataset: Name) -> str:
        return public(self._graph.canonical(self._naming.key(dataset)))

    def _ended(self, name: str, given: object) -> set[str]:
        names = {name} if facets.is_dropped(given) else set()
        with suppress(ValidationError):
            names |= {self._name(Name.model_validate(facets.earlier_name(given)))} - {name}
        return {EntryKind.TABLE.key(name) for name in names if not is_own(name)}


def _is_headwaters(document: Any) -> bool:
    from headwater.lineage.own_facets import PRODUCER

    return bool(document.get("producer") == PRODUCER)


def _datasets(event: Event, document: Any) -> Iterator[tuple[Name, object, bool]]:
    """Yield each dataset of an event, with its JSON and whether the job writes it."""
    for side, datasets in (("inputs", event.inputs), ("outputs", event.outputs)):
        for number, dataset in enumerate(datasets):
            yield dataset, document[side][number], side == "outputs"
    if event.dataset:
        yield event.dataset, document["dataset"], False


def _told(entry: Entry, at: datetime, seen: Sightings) -> Sightings:
    """Apply what an event says about an entry. For each field, the latest event wins."""
    if seen.dropped and at <= seen.dropped:
        return seen
    news = [part for part in stated(entry) if at >= seen.times.get(part, at)]
    latest = replace(Entry(entry.name, entry.kind), **{part: getattr(entry, part) for part in news})
    told = overlaid(seen.told or entry, replace(latest, created=entry.created))
    return replace(seen, told=told, times=seen.times | dict.fromkeys(news, at))


def _dropped(at: datetime, seen: Sightings) -> Sightings:
    if any(at < time for time in (*seen.times.values(), seen.dropped or at)):
        return seen
    is_back = seen.found and at < seen.found  # a crawl has found it since
    return replace(_untold(seen), dropped=at) if is_back else Sightings(dropped=at)


def _untold(seen: Sightings) -> Sightings:
    return replace(seen, told=None, times={})
