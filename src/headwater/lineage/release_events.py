"""The OpenLineage events that report releases."""

from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from headwater.lake.drafts import Draft, Published
from headwater.lake.publish import Commit
from headwater.lineage.datasets import Datasets
from headwater.lineage.emitter import Emitter, EventFields, JobRun
from headwater.state.runs import Run


class ReleaseEvents:
    """A commit listener that stores each release's events with it, and then sends them through `sender`."""

    def __init__(self, sender: Emitter) -> None:
        self._sender = sender
        self._steps: list[tuple[Emitter, JobRun, Commit]] = []
        self._events: list[EventFields] = []

    def prepare(self, base: Published, commits: Sequence[tuple[Run, Commit]]) -> None:
        settings, database = base.lake.settings, base.lake.database
        self._events = []
        self._steps = [
            (Emitter(settings, database, run, commit.release.parent), _publication(base, commit), commit)
            for run, commit in commits
        ]

    def record(self, connection: sa.Connection) -> None:
        self._events = [
            event
            for emitter, step, commit in self._steps
            for event in (
                emitter.promoted(step, commit.changes, connection, to_send=self._sender.sends)
                if commit.release.branch
                else emitter.atomic(step, connection)
            )
        ]

    def committed(self) -> None:
        events, self._events = self._events, []
        self._sender.send(events)


def _publication(base: Published, commit: Commit) -> JobRun:
    release, draft = commit.release, Draft(base)
    for change in commit.changes:
        if change.removed:  # events cannot express a removal, so report a full refresh of what remains
            draft.apply(change)
            change = replace(
                change,
                written=tuple(draft.partitions(change.table, draft.days(change.table))),
                full_refresh=True,
            )
        draft.apply(change)
    datasets = Datasets(base.lake.settings.name, draft)
    outputs = [datasets.output(change.table, change.written, release.number) for change in draft.changes()]
    return JobRun(f"publish.{release.pipeline or release.kind}", "headwater", outputs=outputs)
