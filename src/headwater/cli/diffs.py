"""A diff as text and as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from headwater.api.diffs import Diff
from headwater.cli.output import table_lines
from headwater.project.days import describe_days


def diff_document(diff: Diff) -> dict[str, Any]:
    return {
        "table": diff.table,
        "before": diff.before,
        "after": diff.after,
        **({"branch": diff.branch} if diff.branch else {}),
        "missing_from": diff.missing_from,
        "schema": [asdict(change) for change in diff.schema],
        "key": diff.key,
        "key_from": diff.key_from,
        "days": diff.days,
        **asdict(diff.counts),
        "samples": asdict(diff.samples),
    }


def diff_lines(diff: Diff) -> Iterator[str]:
    counts = diff.counts
    yield f"{diff.table}, from release {diff.before} to {f'the branch {diff.branch}' if diff.branch else diff.after}"
    if diff.missing_from and diff.branch:
        yield "  Only one of them has this table."
    elif diff.missing_from:
        yield f"  Release {diff.missing_from} has no such table."
    for change in () if diff.missing_from else diff.schema:
        detail = " -> ".join(filter(None, (change.before, change.after)))
        yield f"  Column {change.kind}: {'' if change.kind == 'renamed' else f'{change.column} '}{detail}"
    if diff.days:
        yield f"  Days compared: {describe_days(diff.days)}"
    if not (counts.added or counts.removed or counts.changed):
        yield f"  No row differs{' in the columns that both have' if diff.schema else ''}."
        return
    if diff.key:
        yield f"  Key: {', '.join(diff.key)} (from {diff.key_from})"
    elif not diff.missing_from:
        yield "  No key is declared, so a changed row counts as removed and added. Name one with --key."
    yield f"  Rows: {counts.added:,} added, {counts.removed:,} removed, {counts.changed:,} changed"
    if counts.repeated_keys:
        yield f"  Keys that repeat, whose rows count as removed and added: {counts.repeated_keys:,}"
    if counts.changed:
        yield from _section("Changed columns", ("column", "rows"), list(counts.columns.items()))
        cells = [
            (*row.key.values(), name, row.before[name], row.after[name])
            for row in diff.samples.changed
            for name in row.after
        ]
        title = _title("Changed", len(diff.samples.changed), counts.changed)
        yield from _section(title, (*diff.key, "column", "before", "after"), cells)
    for name, rows, total in (
        ("Added", diff.samples.added, counts.added),
        ("Removed", diff.samples.removed, counts.removed),
    ):
        if rows:
            yield from _section(_title(name, len(rows), total), list(rows[0]), [[*r.values()] for r in rows])


def _title(name: str, shown: int, total: int) -> str:
    return f"{name} rows" if shown == total else f"{name} rows, {shown} of {total:,} (--out FILE saves all)"


def _section(title: str, names: Sequence[str], rows: Sequence[Sequence[Any]]) -> Iterator[str]:
    yield f"\n{title}"
    yield from (f"  {line}" for line in table_lines(names, rows))
