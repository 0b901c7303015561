"""Runs each real feed in its own order, with defaults, and counts the decisions that a person is asked for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path

from benchmarks.feeds.projects import PIPELINE, scaffold
from benchmarks.feeds.real_faults import REAL_FAULTS, RealFault
from benchmarks.feeds.sources import deliveries
from headwater.api import Project
from headwater.project.errors import UsageError
from headwater.state.findings import Finding, Severity
from headwater.state.outcomes import Outcome, Status

_FIRST_STRIDE, _LONGEST_STRIDE = 8, 32


@dataclass(frozen=True)
class Decision:
    """A held day that the operator had to look at."""

    day: date
    findings: tuple[Finding, ...]  # those that held it
    is_real: bool  # whether the day has a known fault


@dataclass
class Result:
    """What running one feed asked of its operator."""

    name: str
    days: int  # with a delivery
    decisions: list[Decision] = field(default_factory=list)
    stuck: list[date] = field(default_factory=list)  # days with a delivery that could not be published
    waiting: list[date] = field(default_factory=list)  # days with no delivery, that still wait for one
    warnings: dict[date, list[Finding]] = field(default_factory=dict)  # of each published delivery

    @property
    def faults(self) -> list[RealFault]:
        return REAL_FAULTS.get(self.name, [])

    @property
    def needless(self) -> list[Decision]:
        return [decision for decision in self.decisions if not decision.is_real]

    @property
    def missed(self) -> list[RealFault]:
        """The real faults for which no day was held."""
        held = [decision.day for decision in self.decisions]
        return [fault for fault in self.faults if fault.is_sure and not any(map(fault.covers, held))]

    @property
    def warnings_of_good_days(self) -> list[list[Finding]]:
        return [found for day, found in self.warnings.items() if not self.has_fault(day)]

    @property
    def repeated_warnings(self) -> int:
        """How many warnings on the staging model say again what one on its source said."""
        checks = ([finding.check for finding in found] for found in self.warnings.values())
        return sum(
            any(
                up.table.startswith("raw.") and (up.name, up.column) == (own.name, own.column)
                for up in of_day
            )
            for of_day in checks
            for own in of_day
            if not own.table.startswith("raw.")
        )

    def has_fault(self, day: date) -> bool:
        return any(fault.covers(day) for fault in self.faults)


def run(folder: Path, name: str, path: Path) -> Result:
    """Scaffold a feed in `folder`, and operate it from its first day to its last."""
    files = deliveries(path)
    return operate(scaffold(folder / name, name, files), name, sorted(files))


def operate(
    project: Project, name: str, days: Sequence[date], longest_stride: int = _LONGEST_STRIDE
) -> Result:
    """Run the days in order, and give each held day one plain approval before any later day is published.

    The result is that of running one day at a time, which a `longest_stride` of 1 does. It is quicker to
    stage several days, which publishes nothing, and then to run them up to the first that would be held.
    """
    result, latest = Result(name, len(days)), dict[date, Outcome]()
    first, stride = days[0], min(_FIRST_STRIDE, longest_stride)
    while first <= days[-1]:
        last, resume = min(first + timedelta(stride - 1), days[-1]), None
        if last > first:
            staged = project.stage(PIPELINE, "dbt", first, last)
            last = max(first, min([last, *(f.day or first for f in staged.findings if f.holds)]))
            resume = staged.run_id
        outcomes = project.run(PIPELINE, first, last, resume=resume).days
        latest |= {outcome.day: outcome for outcome in outcomes}
        held = [outcome.day for outcome in outcomes if outcome.status is Status.HELD and outcome.day >= first]
        for day in held:
            if latest[day].status is Status.HELD:
                findings = tuple(finding for finding in latest[day].findings if finding.holds)
                result.decisions.append(Decision(day, findings, result.has_fault(day)))
                latest |= {outcome.day: outcome for outcome in _approve(project, day)}
        # Holds come in spells, and days that are staged past one are wasted.
        stride = min((last - first).days + 1, _FIRST_STRIDE) if held else min(2 * stride, longest_stride)
        first = last + timedelta(1)
    for day, outcome in sorted(latest.items()):
        if day not in days:
            result.waiting += [day] if outcome.status is Status.WAITING else []
        elif outcome.status in (Status.HELD, Status.WAITING):
            result.stuck.append(day)
        else:
            result.warnings[day] = [f for f in outcome.findings if f.check.severity is Severity.WARNING]
    return result


def _approve(project: Project, day: date) -> Sequence[Outcome]:
    """Return what an approval ran, which is nothing if the day's findings cannot be approved."""
    try:
        return project.approve(PIPELINE, day, reason="Looked at, and accepted", user="operator").days
    except UsageError:
        return ()


def describe(result: Result) -> list[str]:
    """Return one feed's figures, and under them each decision, missed fault and stuck day."""
    lines = [f"{result.name}: {_figures([result])}"]
    for decision in result.decisions:
        first, more = decision.findings[0], len(decision.findings) - 1
        said = (
            f"{first.check.table} {first.check.name}: {first.message}{f' (and {more} more)' if more else ''}"
        )
        lines.append(f"  {'real    ' if decision.is_real else 'needless'} {decision.day} {said}")
    lines += [f"  not held {fault.first} {fault.what}" for fault in result.missed]
    return lines + [f"  stuck    {day}" for day in result.stuck]


def report(results: Iterable[Result]) -> None:
    """Print each result as it comes, and then the figures of them all."""
    done = []
    for result in results:
        print("\n".join(describe(result)), flush=True)
        done.append(result)
    print(f"all: {_figures(done)}")


def _figures(results: Sequence[Result]) -> str:
    days, needless = sum(r.days for r in results), sum(len(r.needless) for r in results)
    faults = sum(fault.is_sure for r in results for fault in r.faults)
    good = [len(found) for r in results for found in r.warnings_of_good_days]
    return (
        f"{days:,} days, {sum(len(r.decisions) for r in results)} decisions, "
        f"{needless} needless ({needless / days:.2%} of days), "
        f"{faults - sum(len(r.missed) for r in results)} of {faults} real faults held, "
        f"{sum(len(r.stuck) for r in results)} days stuck, "
        f"{sum(len(r.waiting) for r in results)} waiting with no file, "
        f"{sum(good) / max(len(good), 1):.2f} warnings a good day, "
        f"{sum(r.repeated_warnings for r in results)} repeated downstream"
    )
