"""Holds the days that a rollback undoes. Otherwise the next run would find their files and publish them again."""

from collections import defaultdict
from dataclasses import replace
from datetime import date

from headwater.holds.decisions import Decision, rejection
from headwater.lake.drafts import Draft
from headwater.project.intervals import Interval
from headwater.project.tables import TableKind
from headwater.state import approvals, deliveries, outcomes, partitions, releases
from headwater.state.approvals import Approval
from headwater.state.findings import REJECTED, Check, Finding, Severity
from headwater.state.outcomes import Outcome, Status
from headwater.state.partitions import Partition

PipelineDay = tuple[str, date]


class UndoneDays:
    """What a rollback means for each day. `work_out` fills in the outcomes, rejections and lapsing decisions."""

    def __init__(self, after: Draft, restores: int, decision: Decision) -> None:
        self._before, self._after, self._decision = Draft(after.base), after, decision
        self._database, self._restores = after.lake.database, restores
        self.outcomes: list[Outcome] = []
        self.rejections: list[Approval] = []
        self.lapsing: list[int] = []

    def work_out(self) -> None:
        """Decide which days the rollback holds, and which it brings back."""
        database, restores = self._database, self._restores
        self._held = {(o.pipeline, o.day): o for o in outcomes.unsettled(database) if o.status is Status.HELD}
        self._standing = approvals.standing(database)
        self._sources = self._sources_by_pipeline()
        # The tables that were published with each day since.
        since: dict[PipelineDay, set[str]] = defaultdict(set)
        brought: set[PipelineDay] = set()
        for release in releases.after(database, restores):
            made = outcomes.of_run(database, release.run_id)
            # A promotion brought no day. Rejecting each pipeline's last keeps its code from coming back unasked.
            for outcome in {each.pipeline: each for each in made}.values() if release.branch else made:
                if outcome.status in (Status.PUBLISHED, Status.PARTIAL):
                    since[outcome.pipeline, outcome.day].update(change.table for change in release.tables)
                    if not release.branch:
                        brought.add((outcome.pipeline, outcome.day))
        # What an earlier rollback put back was published by no run since.
        owners = {name: pipeline for pipeline, names in self._sources.items() for name in names}
        for partition in partitions.only_in(database, self._after.base.release, restores):
            if partition.table in owners and partition.release <= restores:
                since[owners[partition.table], partition.day].add(partition.table)
                brought.add((owners[partition.table], partition.day))
        self._bring_back()
        for key in sorted(since):
            self._hold(*key, sorted(since[key]), was_brought=key in brought)

    def _bring_back(self) -> None:
        """Publish again the days that an earlier rollback undid and this one restores, and end their rejections."""
        for number, record in self._standing.items():
            held = self._held.get((record.pipeline, record.day))
            if not record.undone:
                continue
            now = {name: self._after.read(name, Interval.of(record.day)) for name in record.undone}
            if all(
                partitions
                and partitions[0].code == record.undone[name]
                and partitions[0].content == record.contents.get(name, "")
                for name, partitions in now.items()
            ) and any(
                partitions != self._before.read(name, Interval.of(record.day))
                for name, partitions in now.items()
            ):
                self.lapsing.append(number)
                if held and held.contents == record.contents:
                    last = outcomes.last_settled(self._database, record.pipeline, [record.day]).values()
                    warnings = tuple(finding for outcome in last for finding in outcome.findings)
                    self.outcomes.append(Outcome(record.pipeline, record.day, Status.PUBLISHED, warnings))

    def _hold(self, pipeline: str, day: date, tables: list[str], *, was_brought: bool) -> None:
        """Reject and hold a day that was published with these tables, if the rollback takes its rows away."""
        before, after = self._before, self._after
        standing = [
            partition for name in self._sources[pipeline] for partition in before.read(name, Interval.of(day))
        ]
        snapshots = [
            partition for partition in standing if before.heads[partition.table].kind is TableKind.DATED
        ]
        own = [partition for partition in standing if partition.day == day and partition not in snapshots]
        if not own and any(
            a.undone and (a.pipeline, a.day) == (pipeline, day) for a in self._standing.values()
        ):
            return  # an earlier rollback has taken the day out
        lost = [
            partition
            for name in tables
            for partition in before.read(name, Interval.of(day))
            if self._is_lost(partition)
        ]
        undone = {
            partition.table: partition.code
            for partition in lost
            if before.heads[partition.table].materialization != "quarantine"
        }
        # Of a pipeline that goes altogether, no other code is left to protect.
        remains = any(partition.table in after.heads for partition in standing)
        reverted = tuple(
            name
            for name in undone
            if remains and (name not in after.heads or after.heads[name].code != undone[name])
        )
        if not reverted and not any(partition.day == day or partition in snapshots for partition in lost):
            return
        loaded = [*own, *snapshots]
        contents = {partition.table: partition.content for partition in loaded}
        # A source that was removed from the project is still published, so one that took part is named.
        named = min(undone, key=lambda name: (name not in contents, name))
        finding = Finding(Check(named, None, REJECTED, Severity.ERROR), "", day)
        who = (self._decision.reason, self._decision.user, self._decision.at)
        self.rejections.append(
            Approval(pipeline, day, finding, contents, *who, rejects=True, undone=undone, reverted=reverted)
        )
        if not was_brought:
            return  # it stays published, as it was before the promotion
        if (pipeline, day) in self._held:
            return  # for a newer delivery, which must stay there to be approved, or is now back
        files = {p.table: deliveries.in_order(self._database, p.deliveries) for p in loaded}
        staged = tuple(
            partition for partition in lost if self._before.heads[partition.table].kind is not TableKind.WHOLE
        )
        self.outcomes.append(
            Outcome(
                pipeline,
                day,
                Status.HELD,
                (rejection(self.rejections[-1]),),
                files,
                contents,
                tuple(replace(partition, release=0) for partition in staged),
                tuple(self._before.heads[partition.table] for partition in staged),
            )
        )

    def _is_lost(self, partition: Partition) -> bool:
        restored = self._after.partition(partition.table, partition.day)
        return restored is None or restored.version != partition.version

    def _sources_by_pipeline(self) -> dict[str, list[str]]:
        """Return each pipeline's sources from the release log, so that a rollback works while the project is broken."""
        names = [
            name for name, head in sorted(self._before.heads.items()) if head.materialization == "source"
        ]
        latest = [
            partition
            for name in names
            for partition in self._before.partitions(name, self._before.days(name)[-1:])
        ]
        made = releases.numbered(self._database, {partition.release for partition in latest})
        found = defaultdict(list)
        for partition in latest:
            release = made[partition.release]
            own = (change.pipeline for change in release.tables if change.table == partition.table)
            found[release.pipeline or next(own, "")].append(partition.table)
        return found
