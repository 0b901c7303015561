"""What a run reports to whoever started it."""

from dataclasses import dataclass
from datetime import date

from headwater.execute import after_release
from headwater.holds.incidents import Incident
from headwater.intake.backlog import LeftOut
from headwater.lake.compare import Comparison
from headwater.project.errors import HeadwaterError
from headwater.state.findings import Finding
from headwater.state.outcomes import Outcome
from headwater.state.releases import Release


@dataclass(frozen=True)
class RunResult:
    """The result of a run: its release, and the outcome of each of its days."""

    run_id: str
    pipeline: str
    release: Release | None  # None if nothing changed
    days: tuple[Outcome, ...]
    learning: dict[str, int]  # tables with too little history for learned checks, and how many days they have
    changes: tuple[Comparison, ...] = ()  # of a repair: each stored table, before and after
    left_out: tuple[LeftOut, ...] = ()  # what its sources have for earlier days, and it did not take
    incidents: tuple[Incident, ...] = ()  # those of its days that are still open, with all their days
    waived: tuple[Finding, ...] = ()  # of an approval: the findings that it put on the record
    also_held: tuple[date, ...] = ()  # of an approval: the pipeline's held days that are not among its own
    without_delivery: tuple[date, ...] = ()  # those of its days that were not to wait, and had no delivery
    # Why dbt's hooks, or an external model's file, failed after the release. The next run tries them again.
    failed_hooks: tuple[str, ...] = ()
    promoted: Release | None = None  # the release in which it first took up a branch of the same code

    @property
    def settled(self) -> bool:
        """Whether no day is held or waiting."""
        return all(day.has_passed for day in self.days)

    def raise_for_hooks(self) -> None:
        """Raise an error if any of dbt's hooks failed after the release."""
        if self.failed_hooks:
            raise HeadwaterError(after_release.describe_failures(self.failed_hooks))


@dataclass(frozen=True)
class StageResult:
    """The result of building a run up to a stage, with nothing published."""

    run_id: str  # to resume by
    findings: tuple[Finding, ...]
    waiting: tuple[date, ...] = ()  # all of its days, if none has its files
