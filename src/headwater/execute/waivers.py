"""Applies approvals to findings: for those bytes and that code, and no further."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import reduce
from operator import or_

from headwater.intake.intake import Intake
from headwater.lake.drafts import Draft
from headwater.project.days import ALL_DAYS
from headwater.project.graph import Graph
from headwater.project.tables import Stage, TableKind
from headwater.state.approvals import Approval
from headwater.state.findings import LEARNED, MAX_MARKS, REJECTED, Finding
from headwater.state.partitions import Partition


class Waivers:
    def __init__(self, graph: Graph, standing: Mapping[int, Approval], intake: Intake) -> None:
        self._graph = graph
        self.approvals = {n: a for n, a in standing.items() if a.finding.check.table in graph.tables}
        self._outdated = {
            number
            for number, approval in self.approvals.items()
            for source, now in intake.contents(approval.day).items()
            if approval.contents.get(source, now) != now
        }

        valid = {n: a for n, a in self.approvals.items() if n not in self._outdated and not a.rejects}
        # An approval of a day that a person had held serves once, or it would also waive the next rollback.
        self.overrulings = {n: a for n, a in valid.items() if a.finding.check.name == REJECTED}
        self._waiving = {n: a for n, a in valid.items() if n not in self.overrulings}

    @property
    def in_force(self) -> list[Approval]:
        return list(self._waiving.values())

    def rejections(self, pipeline: str, days: Sequence[date]) -> dict[date, Approval]:
        """Of these days, those that were rejected with the bytes and the code that they still have."""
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
        """The staged parts that would bring back a snapshot or code that was rolled back, with that rollback."""
        records = {
            (name, a.undone[name], a.contents.get(name)): a
            for a in self.approvals.values()
            for name in a.undone
        }
        for (name, code, content), record in records.items():
            head = draft.base.heads.get(name)
            is_new_code = name in record.reverted and (head is None or head.code != code)
            for part in draft.staged.get(name, {}).values():
                is_snapshot = (
                    part.content == content
                    and self._graph[name].kind is TableKind.DATED
                    and [found.content for found in Draft(draft.base).read(name, last=part.day)] != [content]
                )
                if part.code == code and (is_new_code or is_snapshot):
                    yield record, part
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
        day = None if found.day == ALL_DAYS else found.day
        finding = replace(found, day=day, code=self._graph.full_code(found.check.table))
        if finding.holds and finding.approvable and (used := self._covering(finding)):
            return replace(finding, approved=True), used
        return finding, []

    def _covering(self, finding: Finding) -> list[int]:
        """The approvals that between them waive the finding; none if it is new in any way."""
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
        """Approvals that a release leaves with nothing to waive, lest they excuse a later fault."""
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
        """Whether the same failure comes up again on later days, because the check sees their history."""
        table = self._graph[finding.check.table]
        if finding.check.rule == LEARNED:
            return False
        if finding.day is None or finding.check.name == "unique":
            return True
        return table.stage is not Stage.INGEST and table.kind is not TableKind.DAILY
