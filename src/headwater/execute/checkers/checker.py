"""The interface of every check: a subject in, reports out.

The type of the subject says when a checker runs. In the order of an attempt, the types are WrittenBatch,
StagedStep, FinishedDraft and FinishedTable.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Generic, TypeVar

from headwater.checks.row_split import RowSplit
from headwater.execute.waivers import Waivers
from headwater.lake import duck
from headwater.lake.drafts import Draft
from headwater.plan.tasks import Task, inputs_of, parents_of
from headwater.project.tables import DAY, Table, TableKind
from headwater.state.findings import Check, Finding
from headwater.state.partitions import Partition


@dataclass(frozen=True)
class WrittenBatch:
    """Partitions of one table that are written and not yet staged, so their failing rows can still be quarantined.

    The findings must name their days. They are cached with the build.
    """

    draft: Draft
    table: Table
    tasks: Mapping[date, Task]
    partitions: Mapping[date, Partition]
    sql: str | None  # a view has no files, and is read through this

    @property
    def days(self) -> list[date]:
        """The days that can be checked, which leaves out those that had no delivery."""
        return [day for day, partition in self.partitions.items() if not partition.absent]

    def query(self, connection: duck.Connection, days: Sequence[date]) -> str:
        """Return a query for the rows of some days. A view's inputs are bound on `connection` for it."""
        lake, partitions = self.draft.lake, [self.partitions[day] for day in days]
        if not self.table.is_view:
            return lake.select(partitions, lake.schema(partitions[0].schema))
        inputs = inputs_of([self.tasks[day] for day in days])
        duck.bind(connection, self.draft.relations(parents_of(self.table), inputs))
        narrowed = f" where {DAY} in {duck.day_list(days)}" if self.table.kind is TableKind.DAILY else ""
        return f"from ({self.sql}\n){narrowed}"


@dataclass(frozen=True)
class StagedStep:
    """Partitions of one table that have just been staged. The tables that read them are not built yet."""

    draft: Draft
    table: Table
    days: tuple[date, ...]
    failing_days: frozenset[date]  # the days that the attempt has found fault with so far
    waivers: Waivers


@dataclass(frozen=True)
class FinishedDraft:
    """A draft in which everything that can be built is staged."""

    draft: Draft
    members: Collection[str]  # the tables that the run answers for, whether or not it built them


@dataclass(frozen=True)
class FinishedTable:
    """One table of a finished draft. Every table of the project takes its turn, built or not."""

    draft: Draft
    table: Table
    members: Collection[str]
    incomplete: frozenset[str]  # the tables with a partition that could not be built
    will_be_repeated: bool  # another attempt is sure to follow, so checks of all history can wait for it


Subject = TypeVar("Subject", WrittenBatch, StagedStep, FinishedDraft, FinishedTable)


@dataclass(frozen=True)
class Report:
    """A checker's findings, and what is needed to work out which day they hold."""

    findings: tuple[Finding, ...]
    # The table and day of the partition that alone explains the errors. If None, the run's days are
    # tried in smaller sets until those that fail stand alone.
    partition: tuple[str, date] | None = None
    # The days that the partition was compared with. If one of them is held, it is checked again without that day.
    baseline: tuple[date, ...] | None = None
    # Only for a WrittenBatch: all the checks that were run, for lineage, and the rows that failed them.
    checks: tuple[Check, ...] = ()
    split: RowSplit | None = None


class Checker(ABC, Generic[Subject]):
    """One kind of check. To add one, set `when`, implement `check`, and list the class in `registry.py`.

    A checker lasts for a whole run, and several attempts may give it the same partitions. Keep slow verdicts in
    the build cache.
    """

    when: type[Subject]

    def applies_to(self, table: Table) -> bool:
        """Return whether it has anything to check on a table."""
        return True

    @abstractmethod
    def check(self, subject: Subject) -> Sequence[Report]:
        """Check the subject, without changing it."""


def checkers_for(checkers: Iterable[Checker[Any]], subject: Subject) -> list[Checker[Subject]]:
    """Return the checkers that are due on a subject, in their order."""
    due = [checker for checker in checkers if isinstance(subject, checker.when)]
    return [each for each in due if isinstance(subject, FinishedDraft) or each.applies_to(subject.table)]
