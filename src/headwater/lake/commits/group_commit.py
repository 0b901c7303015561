"""Validates the runs that wait, and publishes all that can be in one transaction."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from openlineage.client.event_v2 import RunEvent

from headwater.lake.commits import requests
from headwater.lake.commits.ordering import serial_order
from headwater.lake.commits.requests import CommitRequest, Queued, QueueState
from headwater.lake.drafts import Draft, Published
from headwater.lake.publish import Commit, publishing
from headwater.lake.store import Lake
from headwater.lineage.datasets import Datasets
from headwater.lineage.emitter import Emitter, JobRun
from headwater.project.settings import Settings
from headwater.state import approvals, outcomes, releases, runs


@dataclass
class Verdicts:
    """A run in neither list waits for one that has a claim."""

    passed: list[CommitRequest] = field(default_factory=list)  # in their serial order
    turned_back: list[Queued] = field(default_factory=list)


def validate(lake: Lake, queue: Sequence[Queued]) -> Verdicts:
    """`queue` is in order of rank."""
    log = releases.read_write_sets_after(lake.database, min(entry.proposal.base for entry in queue))
    verdicts, claims, valid = Verdicts(), list[Queued](), list[Queued]()
    for entry in queue:
        own, base = entry.proposal.read_write_set, entry.proposal.base
        if entry.state is QueueState.WAITING:
            if any(number > base and own.conflicts_with(other) for number, other in log.items()):
                verdicts.turned_back.append(entry)
            elif not any(claim.proposal.read_write_set.conflicts_with(own) for claim in claims):
                valid.append(entry)
                continue
        if entry.has_a_claim:
            claims.append(entry)
    order = serial_order(
        [entry.proposal.read_write_set for entry in valid],
        [entry.proposal.restarts for entry in valid],
        spared=0 if valid and valid[0].has_a_claim else None,
    )
    verdicts.passed = [valid[position].proposal for position in order]
    verdicts.turned_back += (entry for position, entry in enumerate(valid) if position not in order)
    return verdicts


def commit(settings: Settings, lake: Lake, verdicts: Verdicts) -> list[RunEvent]:
    """Returns the releases' events, whose sending need not keep others waiting."""
    base = Published(lake, only={change.table for passed in verdicts.passed for change in passed.changes})
    landings, events = list[Commit](), list[tuple[Emitter, JobRun]]()
    for passed in verdicts.passed:
        if passed.release:
            release = replace(
                passed.release, number=base.release + len(landings) + 1, published_at=datetime.now(UTC)
            )
            landings.append(Commit(release, passed.changes, passed.read_write_set))
            emitter = Emitter(settings, lake.database, passed.run, release.parent)
            events.append((emitter, publication(settings, base, landings[-1])))
    with publishing(base, landings) as connection:
        for passed in verdicts.passed:
            approvals.lapse(connection, passed.lapsing)
            approvals.record(connection, passed.decisions)
            outcomes.record(connection, passed.run.id, passed.outcomes)
        runs.finish(connection, [passed.run.id for passed in verdicts.passed])
        requests.turn_back(connection, verdicts.turned_back)
        return [event for emitter, step in events for event in emitter.atomic(step, connection)]


def publication(settings: Settings, base: Published, landing: Commit) -> JobRun:
    release, draft = landing.release, Draft(base)
    for change in landing.changes:
        if change.removed:  # lineage knows no removal, so it is told of all the days that remain
            draft.apply(change)
            change = replace(
                change,
                written=tuple(draft.partitions(change.table, draft.days(change.table))),
                full_refresh=True,
            )
        draft.apply(change)
    datasets = Datasets(settings.name, draft)
    outputs = [datasets.output(change.table, change.written, release.number) for change in draft.changes()]
    return JobRun(f"publish.{release.pipeline or release.kind}", "headwater", outputs=outputs)
