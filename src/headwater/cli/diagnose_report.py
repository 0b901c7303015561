"""What `diagnose` prints."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

from headwater.cli.common import target_name
from headwater.cli.terminal import printable, style
from headwater.project.days import describe_days
from headwater.project.phrases import count, date_arguments

if TYPE_CHECKING:
    from headwater.diagnose.causes import Cause
    from headwater.diagnose.diagnosis import Diagnosis

_DIFF_LINES = 30
_DIFF_COLOURS = {"+": "green", "-": "red"}


def diagnosis_lines(diagnosis: Diagnosis) -> Iterator[str]:
    """Yield the best cause in full, the less likely ones, and the commands to run next."""
    symptom = f"{target_name(diagnosis.table, diagnosis.column)} on {diagnosis.day}"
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
    dates = date_arguments(best.since, best.until)
    yield "" if best.convincing else "\nThis may be ordinary variation. If you find it to be a fault:"
    if best.release is not None or not diagnosis.held:
        yield f"{'What it reached:':<21}headwater impact {shlex.quote(target_name(best.table, best.column))} {dates}"
    corrected = (
        "file" if best.kind == "data" and best.deliveries else "code" if best.kind == "code" else "cause"
    )
    yield f"Fix the {corrected}, then:".ljust(21) + f"headwater repair {best.table} {dates}"


def _cause_lines(cause: Cause) -> Iterator[str]:
    subject = target_name(cause.table, cause.column) if cause.column else f"the rows of {cause.table}"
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
    names = [
        target_name(step.table, step.column) if step.column else f"{step.table} (rows)" for step in cause.path
    ]
    for at, (name, step) in enumerate(zip(names, cause.path, strict=True) if len(names) > 1 else ()):
        change = style(printable(step.change), dim=True) if at and step.change else ""
        yield f"  {'' if at else 'Path':<10}{'→ ' if at else '  '}{name:<{max(map(len, names))}}  {change}".rstrip()
