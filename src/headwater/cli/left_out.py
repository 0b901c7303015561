"""Text about the files, rows and days that a pipeline's tables lack."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from datetime import date
from typing import TYPE_CHECKING

from headwater.cli.terminal import printable, style
from headwater.project.days import describe_days
from headwater.project.phrases import count, date_arguments, some

if TYPE_CHECKING:
    from headwater.intake.backlog import LeftOut

_SENTENCES = {
    "not_loaded": "{source} has deliveries that are not loaded, for {days}",
    "changed": "{source} has changed since it was loaded, for {days}",
    "skipped": "never run: {days}",
    "no_day": "{source} cannot tell the days of {details}",
    "new_snapshot": "{source} has changed: {details}. The next new day takes it; --refetch gives it to published days",
    "unreachable": "{source} could not be looked at: {details}",
}


def left_out_lines(pipeline: str, found: Sequence[LeftOut]) -> Iterator[str]:
    reused = [item for item in found if item.cause == "not_asked"]
    missing = [item for item in found if item not in reused]
    if reused:
        yield style(f"  {printable(_reuse_sentence(reused))}", fg="yellow")
    for item in missing:
        sentence = _SENTENCES[item.cause].format(
            source=item.source, days=_days(item.days), details=some(item.details)
        )
        yield style(f"  {printable(sentence)}", fg="yellow")
    if days_left := sorted({day for item in missing for day in item.days}):
        yield f"  To take them: headwater run {pipeline} {date_arguments(days_left[0], days_left[-1])}"


def _reuse_sentence(reused: Sequence[LeftOut]) -> str:
    """Say, once for all databases and APIs, that the run read their kept deliveries."""
    sources = some(item.source for item in reused)
    days = _days({day for item in reused for day in item.days})
    return f"Used the data fetched earlier for {sources} ({days}). To fetch it again, add --refetch."


def _days(days: Collection[date]) -> str:
    return f"{count(len(days), 'day')}: {some(describe_days(days).split(', '), 20)}"
