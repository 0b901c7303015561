"""The report of a change as Markdown, for a pull request. Users' text is always in a code span, so it stays text."""

import re
from collections.abc import Iterable, Iterator

from headwater.api.previews.records import ChangeReport, TableReport
from headwater.api.previews.wording import (
    audience,
    column_changes,
    grouped,
    headline,
    next_step,
    summary,
    unchanged,
)
from headwater.cli.terminal import printable
from headwater.project.phrases import some

_LONGEST_TEXT, _NAMED = 300, 20
# In bytes. With the rest, they stay under the 65,536 characters that GitHub takes in a comment.
_ROOM_FOR_FINDINGS, _ROOM_FOR_TABLES, _ROOM_FOR_LISTS = 15_000, 35_000, 10_000


def report_markdown(report: ChangeReport) -> Iterator[str]:
    yield from (f"### Headwater: {_code(headline(report))}", "", summary(report), "")
    if findings := grouped(report.findings):
        labelled = (
            f"- {'**Error**' if finding.holds else 'Approved' if finding.approved else 'Warning'}: {_code(text)}"
            for finding, text in findings
        )
        yield from _within(labelled, _ROOM_FOR_FINDINGS)
    if report.differing:
        yield "| Table | Why | Added | Removed | Changed | Columns and sums |"
        yield "|---|---|--:|--:|--:|---|"
        yield from _within(map(_row, report.differing), _ROOM_FOR_TABLES)
    if lists := [*audience(report), *unchanged(report)]:
        items = (f"- {title}: {some(map(_code, names), _NAMED)}" for title, names in lists)
        yield from _within(items, _ROOM_FOR_LISTS)
    if step := next_step(report):
        yield _code(step)


def _row(table: TableReport) -> str:
    rows = table.rows
    figures = [f"{n:,}" for n in (rows.added, rows.removed, rows.changed)] if rows else [""] * 3
    details = "<br>".join(map(_code, filter(None, [table.remark, *column_changes(table)])))
    cells = [_code(table.name), f"{table.action}: {_code(table.because)}", *figures, details]
    # A table is split at each bare pipe, even inside a code span.
    return "| " + " | ".join(cell.replace("|", "\N{BROKEN BAR}") for cell in cells) + " |"


def _within(lines: Iterable[str], room: int) -> Iterator[str]:
    """Yield as many lines as fit, then how many did not, and then an empty line."""
    left_out = 0
    for line in lines:
        room -= len(line.encode()) + 1
        if room < 0:
            left_out += 1
        else:
            yield line
    if left_out:
        yield from ("", f"And {left_out:,} more, which `--json` lists.")
    yield ""


def _code(text: str) -> str:
    """Return text as a code span on one line, in which no markup, link or mention has any effect."""
    text = printable(" ".join(text.split()))
    text = text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
