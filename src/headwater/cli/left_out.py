"""Words for the files, rows and days that a pipeline's tables lack."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from headwater.cli.common import printable
from headwater.cli.terminal import style
from headwater.project.days import describe_days
from headwater.project.phrases import count, some

if TYPE_CHECKING:
    from headwater.intake.backlog import LeftOut

_SENTENCES = {
    "not_loaded": "{source} has deliveries that are not loaded, for {days}",
    "changed": "{source} has changed since it was loaded, for {days}",
    "skipped": "never run: {days}",
    "no_day": "{source} cannot tell the days of {details}",
    "new_snapshot": "{source} has changed: {details}. The next new day takes it; --refetch gives it to published days",
    "not_asked": "{source} was not asked again, as it is with --refetch, for {days}",
    "unreachable": "{source} could not be looked at: {details}",
}


def left_out_lines(pipeline: str, found: Sequence[LeftOut]) -> Iterator[str]:
    for item in found:
        days = f"{count(len(item.days), 'day')}: {some(describe_days(item.days).split(', '), 20)}"
        sentence = _SENTENCES[item.cause].format(source=item.source, days=days, details=some(item.details))
        yield style(f"  {printable(sentence)}", fg="yellow")
    if days_left := sorted({day for item in found if item.cause != "not_asked" for day in item.days}):
        first, last = days_left[0], days_left[-1]
        dates = f"--date {first}" if first == last else f"--from {first} --to {last}"
        yield f"  To take them: headwater run {pipeline} {dates}"
