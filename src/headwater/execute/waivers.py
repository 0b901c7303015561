"""Applies people's approvals and rejections to a run's findings."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property, reduce
from operator import or_

from headwater.intake.intake import Intake
from headwater.lake.drafts import Draft
from headwater.project.graph import Graph
from headwater.project.intervals import Interval
from headwater.project.partitioning import Unpartitioned
from headwater.project.tables import Stage, TableKind
from headwater.state.approvals import Approval
from headwater.state.findings import LEARNED, MAX_MARKS, REJECTED, Finding
from headwater.state.partitions import Partition


class Waivers:
    """The decisions on record, by their numbers.

    Each holds only for the deliveries and the code that it was made on.
    """

    def __init__(self, graph: Graph, standing: Mapping[int, Approval], intake: Intake) -> None:
        self._graph, self._standing, self._intake = graph, standing, intake

    @cached_property
    def approvals(self) -> dict[int, Approval]:
        """The approvals and rejections on tables that still exist."""
        return {n: a for n, a in self._standing.items() if a.finding.check.table in self._graph.tables}

    @cached_property
    def overrulings(self) -> dict[int, Approval]:
        """The approvals of days that a person had held. Each serves once, or it would also waive the next rollback."""
        return {n: a for n, a in self._valid.items() if a.finding.check.name == REJECTED}

    @cached_property
    def _outdated(self) -> set[int]:
        """The decisions on days whose deliveries have changed since."""
        return {
            number
            for number, approval in self.approvals.items()
            for source, now in self._intake.contents(approval.day).items()
            if approval.contents.get(source, now) != now
        }

    @cached_property
    def _valid(self) -> dict[int, Approval]:
        return {n: a for n, a in self.approvals.items() if n not in self._outdated and not a.rejects}

    @cached_property
    def _waiving(self) -> dict[int, Approval]:
        return {n: a for n, a in self._valid.items() if n not in self.overrulings}

    @property
    def in_force(self) -> list[Approval]:
        """The approvals that can waive a finding."""
        return list(self._waiving.values())

    def rejections(self, pipeline: str, days: Sequence[date]) -> dict[date, Approval]:
        """Return the rejections of those of `days` that still have the deliveries and code that were rejected."""
        return {
            found.day: found
            for number, found in reversed(self.approvals.items())
            if found.rejects
            and number not in self._outdated
            and found.pipeline == pipeline
            and found.day in days
            and self._has_same_code(found)
        }

    def revivals(self, draft: Draft) -> Iterator[tuple[Approval, Partition]]:
        """Yield each rollback that the draft would undo, with a staged partition that has its snapshot or code."""
        records = {
            (name, a.undone[name], a.contents.get(name)): a
            for a in self.approvals.values()
            for name in a.undone
        }
        for (name, code, content), record in records.items():
            head = draft.base.heads.get(name)
            is_new_code = name in record.reverted and (head is None or head.code != code)
            for partition in draft.staged.get(name, {}).values():
                is_snapshot = (
                    partition.content == content
                    and self._graph[name].kind is TableKind.DATED
                    and [
                        found.content
                        for found in Draft(draft.base).read(name, Interval.through(partition.day))
                    ]
                    != [content]
                )
                if partition.code == code and (is_new_code or is_snapshot):
                    yield record, partition
                    break

    def _has_same_code(self, record: Approval) -> bool:
        graph = self._graph
        if record.undone:
            return all(
                name in graph.tables and graph.code(name) == code for name, code in record.undone.items()
            )
        return record.finding.code == graph.full_code(record.finding.check.table)

    def apply(self, found: Finding) -> tuple[Finding, list[int]]:
        """Return a finding as it is recorded, marked if it is approved, and the numbers of the approvals used."""
        day = None if found.day == Unpartitioned.KEY else found.day
        finding = replace(found, day=day, code=self._graph.full_code(found.check.table))
        if finding.holds and finding.approvable and (used := self._covering(finding)):
            return replace(finding, approved=True), used
        return finding, []

    def _covering(self, finding: Finding) -> list[int]:
        """Return the approvals that between them waive a finding, or none if it is new or worse in any way."""
        lasting = self._lasts(finding)
        same = {
            number: approval.finding
            for number, approval in self._waiving.items()
            if (approval.finding.check, approval.finding.code) == (finding.check, finding.code)
            and (lasting or approval.finding.day == finding.day)
        }
        no_worse = {
            number: shown
            for number, shown in same.items()
            if (finding.rows or 0) <= (shown.rows or 0) and finding.observed == shown.observed
        }
        if not finding.marks:
            return list(no_worse)
        # From the very same inputs, failures can differ only by a clock or by chance.
        if again := [number for number, shown in no_worse.items() if shown.inputs == finding.inputs]:
            return again
        approved = reduce(or_, (Counter(shown.marks) for shown in same.values()), Counter[int]())
        all_marked = len(finding.marks) < MAX_MARKS
        return list(same) if Counter(finding.marks) <= approved and (all_marked or no_worse) else []

    def lapsing(self, draft: Draft, days: Sequence[date], used: set[int]) -> list[int]:
        """Return the approvals that a release leaves with nothing to waive.

        They end, or they could excuse a later fault.
        """
        return [
            number
            for number, approval in self.approvals.items()
            if (number in self._outdated and approval.day in days)
            or (number in used and number in self.overrulings)
            or (
                number not in used
                and not approval.rejects
                and approval.finding.check.table in draft.staged
                and self._graph[approval.finding.check.table].kind is not TableKind.DAILY
                and self._lasts(approval.finding)
            )
        ]

    def _lasts(self, finding: Finding) -> bool:
        """Return whether the same failure will come up on later days too, because the check sees their history."""
        table = self._graph[finding.check.table]
        if finding.check.rule == LEARNED:
            return False
        if finding.day is None or finding.check.name == "unique":
            return True
        return table.stage is not Stage.INGEST and table.kind is not TableKind.DAILY
