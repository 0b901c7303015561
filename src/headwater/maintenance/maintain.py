"""The steps of `maintain`. Each is safe to repeat, so the next call finishes one that was interrupted."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from headwater.execute.context import RunContext
from headwater.lake.drafts import Draft, Published
from headwater.lake.publish import PUBLISHING, moved_tables, repoint
from headwater.maintenance.compaction import Compacted, compact, plan_compaction
from headwater.maintenance.expiry import expire, plan_expiry
from headwater.maintenance.runs import maintenance_run
from headwater.maintenance.sweep import sweep
from headwater.maintenance.usage import Usage, usage

MAINTAINING = "maintaining"


@dataclass(frozen=True)
class Maintenance:
    """What `maintain` did, or in a dry run would do."""

    dry_run: bool
    expired: tuple[int, ...]  # releases
    kept: tuple[int, ...]
    abandoned_runs: int
    expired_branches: tuple[str, ...]
    swept_files: int
    swept_bytes: int
    compacted: tuple[Compacted, ...]
    release: int | None  # the one with the compacted files
    repointed: tuple[str, ...]  # tables whose Iceberg metadata named the place that the lake was moved from
    tables: tuple[Usage, ...]  # after the sweep
    layers: tuple[Usage, ...]


def maintain(
    context: RunContext, retention: timedelta, progress: Callable[[str], None], *, dry_run: bool
) -> Maintenance:
    """Expire, sweep, repoint and compact. The steps that free space come before those that need some."""
    lake, database = context.lake, context.lake.database
    context.run_lock.lock_shared()
    with database.locks.hold(MAINTAINING):
        with database.locks.hold(PUBLISHING):
            expiry = plan_expiry(database, retention)
            if not dry_run:
                expire(database, expiry)
        progress("sweeping")
        swept = sweep(lake, expiry.kept, dry_run=dry_run, abandoned=expiry.abandoned)
        base, release = Published(lake), None
        moved, compacted = moved_tables(base), plan_compaction(Draft(base))
        files = swept.remaining
        if not dry_run:
            database.locks.tidy()
            if moved:
                with maintenance_run(context):
                    repoint(lake)
            if compacted:
                progress("compacting")
                release = compact(context)
            if moved or release:
                files = tuple(lake.storage.files())
        tables, layers = usage(database, files)
    return Maintenance(
        dry_run,
        expiry.releases,
        (*expiry.kept, *([release.number] if release else ())),
        len(expiry.abandoned) - len(expiry.branches),
        expiry.branches,
        len(swept.removed),
        sum(file.size for file in swept.removed),
        tuple(compacted),
        release.number if release else None,
        tuple(moved),
        tables,
        layers,
    )
