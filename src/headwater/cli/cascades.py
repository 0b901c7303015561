"""Diagnoses, impacts and repairs, for people."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from datetime import date
from math import isclose
from typing import TYPE_CHECKING

from headwater.cli.common import printable
from headwater.cli.results import table_lines
from headwater.cli.terminal import style
from headwater.project.days import ALL_DAYS, describe_days
from headwater.project.phrases import count, some
from headwater.project.row_ids import ID_COLUMNS
from headwater.project.tables import DAY

if TYPE_CHECKING:
    from headwater.diagnose.causes import Cause
    from headwater.diagnose.diagnosis import Diagnosis
    from headwater.diagnose.impact import Impact, Reached
    from headwater.lake.compare import ColumnChange, Comparison
    from headwater.plan.tasks import PlannedTable

_DIFF_LINES, _COLUMNS_NAMED = 30, 4
_DIFF_COLOURS = {"+": "green", "-": "red"}


def diagnosis_lines(diagnosis: Diagnosis) -> Iterator[str]:
    symptom = f"{_name(diagnosis.table, diagnosis.column)} on {diagnosis.day}"
    short = f"There {'is' if diagnosis.days_compared == 1 else 'are'} {count(diagnosis.days_compared, 'earlier day')} to compare with"
    if not diagnosis.causes and diagnosis.too_little_history:
        yield style(f"Too little history to diagnose {symptom}.", bold=True)
        yield f"{short}, and it takes a week of them to know what is usual."
        return
    if not diagnosis.causes:
        yield style(f"Nothing changed that bears on {symptom}.", bold=True)
        yield (
            f"In the {count(len(diagnosis.tables), 'table')} behind it, no code for it was edited and no profile "
            f"left its usual range since {diagnosis.compared_from}. --days looks further back."
        )
        return
    best, *others = diagnosis.causes
    yield f"{symptom}{', which is held' if diagnosis.held else ''}\n"
    yield from _cause_lines(best)
    if others:
        yield "\nLess likely:"
        yield from (f"  {printable(str(cause))}" for cause in others)
    if diagnosis.too_little_history:
        yield f"\n{short}, which is too little history to be sure of an earlier or smaller cause."
    dates = _date_options(best.since, best.until)
    yield "" if best.convincing else "\nThis may be ordinary variation. If you find it to be a fault:"
    if best.release is not None or not diagnosis.held:
        yield f"{'What it reached:':<21}headwater impact {shlex.quote(_name(best.table, best.column))} {dates}"
    corrected = (
        "file" if best.kind == "data" and best.deliveries else "code" if best.kind == "code" else "cause"
    )
    yield f"Fix the {corrected}, then:".ljust(21) + f"headwater repair {best.table} {dates}"


def _cause_lines(cause: Cause) -> Iterator[str]:
    subject = _name(cause.table, cause.column) if cause.column else f"the rows of {cause.table}"
    heading = "Cause" if cause.convincing else "Possible cause, on weak evidence"
    yield style(f"{heading}: {subject}, since {cause.since} ({cause.kind})", bold=True)
    first, *rest = printable(cause.evidence).split("; ")
    yield f"  {'Change':<10}{first}"
    yield from (f"  {'':<10}{line}" for line in rest)
    if cause.until > cause.since:
        yield f"  {'Until':<10}{cause.until}"
    yield from (f"  {'Delivery':<10}{printable(file)}" for file in cause.deliveries[:5])
    if cause.examples:
        yield f"  {'Examples':<10}{printable(cause.examples)}"
    yield (
        f"  {'Published':<10}in release {cause.release}"
        if cause.release
        else f"  {'Held':<10}on {cause.since}"
    )
    for user, reason in dict.fromkeys((note.user, note.reason) for note in cause.approvals):
        days = describe_days(n.day for n in cause.approvals if (n.user, n.reason) == (user, reason))
        yield f"  {'Approved':<10}{days} by {printable(user)}: {printable(reason)}"
    diff = printable((cause.diff or "").expandtabs()).splitlines()
    for at, line in enumerate(diff[:_DIFF_LINES]):
        yield f"  {'' if at else 'Code':<10}{style(line, fg=_DIFF_COLOURS.get(line[:1]))}"
    if len(diff) > _DIFF_LINES:
        yield f"  {'':<10}and {count(len(diff) - _DIFF_LINES, 'more line')}, which --json has"
    names = [_name(step.table, step.column) if step.column else f"{step.table} (rows)" for step in cause.path]
    for at, (name, step) in enumerate(zip(names, cause.path, strict=True) if len(names) > 1 else ()):
        change = style(printable(step.change), dim=True) if at and step.change else ""
        yield f"  {'' if at else 'Path':<10}{'→ ' if at else '  '}{name:<{max(map(len, names))}}  {change}".rstrip()


def impact_lines(impact: Impact) -> Iterator[str]:
    name = _name(impact.table, impact.column)
    if impact.held:
        yield style(
            f"{name} is held on {describe_days(impact.held)}, so that version has reached nothing.", bold=True
        )
        yield "If the fault is in a version that was published, name a release that has it with --release."
    if not (days := [day for day in impact.days if day not in impact.held]):
        return
    fault = f"{name} on {describe_days(days)}"
    if not impact.tables:
        yield f"No release has {fault}, so it has reached nothing."
        return
    reached = (
        f"{'reached' if impact.mended_in else 'has reached'} {count(len(impact.tables) - 1, 'other table')}"
    )
    mended = f", until release {impact.mended_in} replaced it" if impact.mended_in else ""
    yield style(f"A fault in {fault} {reached}{mended}.\n", bold=True)
    rows = [(found.table, _days(found), _columns(found)) for found in impact.tables]
    yield from table_lines(("table", "days", "columns"), rows)
    first, last = impact.releases[0], impact.releases[-1]
    yield f"\n{'Releases':<11}{first if first == last else f'{first} to {last}'}"
    for at, model in enumerate(found for found in impact.tables if found.is_model):
        versions = f", as trained through {describe_days(model.versions)}" if model.versions else ""
        yield f"{'' if at else 'Models':<11}{model.table}{versions}"
    for at, exposure in enumerate(impact.exposures):
        yield printable(
            f"{'' if at else 'Exposures':<11}{exposure.name} ({exposure.kind}) {exposure.url}".rstrip()
        )
    for at, (owner, names) in enumerate(impact.owners.items()):
        yield printable(f"{'' if at else 'Owners':<11}{owner}: {', '.join(names)}")


def _days(found: Reached) -> str:
    return "the whole table" if found.whole else describe_days(found.days)


def _columns(found: Reached) -> str:
    names = [name for name in found.columns if name not in (DAY, *ID_COLUMNS)]
    return "all" if found.every_column else some(names or found.columns, _COLUMNS_NAMED)


def plan_lines(table: str, plan: Sequence[PlannedTable]) -> Iterator[str]:
    if not plan:
        yield f"Nothing to repair: {table} has the same files, code and inputs as when it was built."
        if table.startswith("raw."):
            yield "If it comes from a database or an API, --refetch asks again for old days."
        return
    yield from plan_table(plan)


def plan_table(plan: Sequence[PlannedTable]) -> Iterator[str]:
    rows = [(step.table, describe_days(step.days) or "the whole table", step.why) for step in plan]
    yield from table_lines(("rebuild", "days", "because"), rows)


def change_lines(changes: Sequence[Comparison]) -> Iterator[str]:
    rows = []
    for change in (change for change in changes if change.changed):
        days = "the whole table" if change.changed == (ALL_DAYS,) else describe_days(change.changed)
        if change.rows_before is None:
            rows.append((change.table, days, f"built anew, with {count(change.rows_after, 'row')}"))
            continue
        resized = change.rows_before != change.rows_after
        columns = [column for column in change.columns if not resized or _moved_apart(change, column)]
        differences = [f"rows: {change.rows_before:,} → {change.rows_after:,}"] if resized else []
        differences += map(_column_change, columns[:_COLUMNS_NAMED])
        if others := columns[_COLUMNS_NAMED:]:
            differences.append(some((column.column for column in others), _COLUMNS_NAMED))
        for at, difference in enumerate(differences or ["values moved between rows"]):
            rows.append(("", "", difference) if at else (change.table, days, difference))
    yield from table_lines(("changed", "days", "what"), rows) if rows else ()
    if same := [c.table for c in changes if not c.changed and not c.table.startswith("quarantine.")]:
        yield f"Came out the same: {', '.join(same)}"
    yield ""


def _moved_apart(change: Comparison, column: ColumnChange) -> bool:
    """Every sum moves with the number of rows, so then only a mean that moved is news."""
    if not (column.before and column.after and change.rows_before and change.rows_after):
        return False
    means = float(column.before) / change.rows_before, float(column.after) / change.rows_after
    return not isclose(*means, rel_tol=0.25)


def _column_change(change: ColumnChange) -> str:
    if change.before is None or change.after is None or change.before == change.after:
        return change.column
    before, after = (
        f"{sum:,}" if isinstance(sum, int) else f"{sum:,.2f}" for sum in (change.before, change.after)
    )
    return f"sum of {change.column}: {before} → {after}"


def _name(table: str, column: str | None) -> str:
    return printable(f"{table}.{column}" if column else table)


def _date_options(first: date, last: date) -> str:
    return f"--date {first}" if last <= first else f"--from {first} --to {last}"
