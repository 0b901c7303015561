"""Releases, rollbacks and maintenance, as text and as JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

from rich.filesize import decimal as size

from headwater.cli.output import table_lines
from headwater.project.days import describe_days
from headwater.project.phrases import count
from headwater.state.outcomes import Status
from headwater.state.releases import Release

if TYPE_CHECKING:
    from headwater.maintenance.maintain import Maintenance
    from headwater.maintenance.rollback import Rollback
    from headwater.maintenance.usage import Usage


def release_lines(releases: Sequence[Release]) -> list[str]:
    rows = [
        (
            release.number,
            f"{release.published_at:%Y-%m-%d %H:%M:%S}Z",
            release.made_by,
            f"{(release.git_commit or '')[:8]}{'-dirty' if release.uncommitted else ''}",
            describe_days(release.days),
            len(release.tables),
            release.warnings,
            "expired" if release.expired else " ".join(release.tags),
            "; ".join(dict.fromkeys(_remarks(release))),
        )
        for release in releases
    ]
    names = ("release", "published", "by", "commit", "days", "tables", "warnings", "tags", "on the record")
    return table_lines(names, rows) if rows else ["Nothing is published yet."]


def rollback_document(result: Rollback) -> dict[str, Any]:
    return {
        "release": (result.release and result.release.number) or None,
        "restores": result.restores,
        "tables": result.release.tables if result.release else (),
        "days": [{"pipeline": day.pipeline, "date": day.day, "status": day.status} for day in result.days],
    }


def rollback_lines(result: Rollback) -> Iterator[str]:
    if not (release := result.release):
        yield f"The lake is already as it was in release {result.restores}."
        return
    done, tables = bool(release.number), count(len(release.tables), "table")
    yield f"{f'Release {release.number} puts' if done else 'This would put'} {tables} back as in release {result.restores}."
    days = sorted((day.status, day.pipeline, day.day) for day in result.days)
    for (status, pipeline), same in groupby(days, lambda day: day[:2]):
        state = "held" if status is Status.HELD else "published again"
        yield f"{pipeline}, {state if done else f'to be {state}'}: {describe_days(day for _, _, day in same)}"
    if done and any(day.status is Status.HELD for day in result.days):
        yield "A held day runs again once its files or code change, or when it is approved."
    if done:
        yield f"To undo this: headwater rollback {release.number - 1}"


def maintenance_lines(result: Maintenance) -> Iterator[str]:
    def did(done: str, planned: str) -> str:
        return f"Would {planned}" if result.dry_run else done

    for title, found in (("table", result.tables), ("layer", result.layers)):
        if found:
            yield from (*_usage_lines(title, found), "")
    yield f"{did('Expired', 'expire')} {count(len(result.expired), 'release')}, keeping {len(result.kept):,}."
    for name in result.expired_branches:
        yield f"{did('Expired', 'expire')} the idle branch {name}."
    if result.abandoned_runs:
        yield f"{did('Gave', 'give')} up on {count(result.abandoned_runs, 'unfinished run')}."
    yield f"{did('Swept', 'sweep')} {count(result.swept_files, 'file')}, {size(result.swept_bytes)}."
    for table in result.compacted:
        within = f", in release {result.release}" if result.release else ""
        yield f"{did('Compacted', 'compact')} {table.files:,} files of {table.table} into {table.into:,}{within}."
    if result.repointed:
        yield f"{did('Pointed', 'point')} Iceberg's catalog at the new place of {count(len(result.repointed), 'table')}."


def _usage_lines(title: str, found: Sequence[Usage]) -> list[str]:
    rows = [
        (
            u.name,
            u.files,
            u.bytes,
            u.latest_bytes,
            u.bytes - u.latest_bytes - u.metadata_bytes,
            u.metadata_bytes,
        )
        for u in found
    ]
    return table_lines((title, "files", "bytes", "latest rows", "other", "metadata"), rows)


def _remarks(release: Release) -> Iterator[str]:
    if release.user:
        yield f"{release.user}: {release.reason}" if release.reason else release.user
    yield from (f"{note.user} approved: {note.reason}" for note in release.approvals)
