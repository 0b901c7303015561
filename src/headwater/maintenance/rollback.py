"""Publishes an earlier release's state again. It refers to the files that are there, and copies none."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date

from headwater.execute.context import RunContext
from headwater.holds.decisions import Decision
from headwater.lake.commits.requests import CommitRequest
from headwater.lake.drafts import Draft, Published
from headwater.maintenance.runs import commit_request, maintenance_run, publish
from headwater.maintenance.undone_days import UndoneDays
from headwater.state import partitions
from headwater.state.outcomes import Outcome
from headwater.state.partitions import Change, Partition, TableHead
from headwater.state.releases import Release, ReleaseKind


@dataclass(frozen=True)
class Rollback:
    """The result of a rollback."""

    restores: int  # the release whose state it publishes
    release: Release | None  # None if the lake is in that state already. After a dry run, its number is 0.
    # The days that it holds, and those that an earlier rollback held and it brings back.
    days: tuple[Outcome, ...]


def roll_back(context: RunContext, number: int, decision: Decision, *, dry_run: bool) -> Rollback:
    """Publish the state of release `number` as a new release, and hold the days that this undoes."""
    tried: list[CommitRequest] = []
    with maintenance_run(context, needs=number) as run:

        def make_request() -> CommitRequest:
            target, draft = Published(context.lake, number), Draft(Published(context.lake))
            for change in _changes(draft.base, target):
                draft.apply(change)
            request = commit_request(run, draft, ReleaseKind.ROLLBACK, context.parent)
            if request.release:
                days = UndoneDays(draft, number, decision)
                days.work_out()
                release = replace(
                    request.release, restores=number, user=decision.user, reason=decision.reason
                )
                request = replace(
                    request,
                    read_write_set=replace(request.read_write_set, reads_all=True),
                    release=replace(release, days=tuple(sorted({outcome.day for outcome in days.outcomes}))),
                    outcomes=tuple(days.outcomes),
                    lapsing=tuple(days.lapsing),
                    decisions=tuple(days.rejections),
                )
            tried[:] = [request]
            return request

        release = make_request().release if dry_run else publish(context.lake, make_request)
    return Rollback(number, release, tried[0].outcomes)


def _changes(now: Published, target: Published) -> list[Change]:
    wanted, unwanted = _only_in(target, now), _only_in(now, target)
    changes = [Change(name, None) for name in now.heads if name not in target.heads]
    for name, old in target.heads.items():
        current = now.heads.get(name)
        if current is None or (current.kind, current.view_sql is None) != (old.kind, old.view_sql is None):
            partitions = target.partitions(name, target.days(name))
            changes.append(
                Change(name, replace(old, metadata_location=None), tuple(partitions), full_refresh=True)
            )
            continue
        head = _restored(now, old, current)
        written = tuple(
            partition
            for day, partition in wanted[name].items()
            if not _is_same(partition, unwanted[name].get(day))
        )
        removed = tuple(day for day in unwanted[name] if day not in wanted[name])
        if written or removed or head != current:
            changes.append(Change(name, head, written, removed))
    return changes


def _only_in(one: Published, other: Published) -> dict[str, dict[date, Partition]]:
    found: dict[str, dict[date, Partition]] = defaultdict(dict)
    for partition in partitions.only_in(one.lake.database, one.release, other.release):
        found[partition.table][partition.day] = partition
    return found


def _restored(now: Published, old: TableHead, current: TableHead) -> TableHead:
    """Return the old head with the current `last_id`.

    Column ids must never be reused, or a column added later would show the values of one that was rolled back.
    """
    lake = now.lake
    schema = lake.schema(old.schema)
    schema = replace(schema, last_id=max(schema.last_id, lake.schema(current.schema).last_id))
    return replace(old, schema=lake.documents.keep(schema), metadata_location=current.metadata_location)


def _is_same(partition: Partition, other: Partition | None) -> bool:
    """Return whether two partitions differ at most in their files, as after compaction. The compacted files stay."""
    return other is not None and replace(other, files=partition.files) == partition
