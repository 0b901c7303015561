"""The round of upkeep. Each step is whole in itself, so the next round finishes one that was cut short."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from headwater.lake.publish import PUBLISHING, moved_tables, repoint
from headwater.lake.state import Draft, Published
from headwater.run.tools import Tools
from headwater.upkeep.chores import chore
from headwater.upkeep.compaction import Compacted, compact, plan_compaction
from headwater.upkeep.expiry import expire, plan_expiry
from headwater.upkeep.sweep import sweep
from headwater.upkeep.usage import Usage, usage

MAINTAINING = "maintaining"


@dataclass(frozen=True)
class Maintenance:
    dry_run: bool
    expired: tuple[int, ...]  # releases
    kept: tuple[int, ...]
    abandoned_runs: int
    swept_files: int
    swept_bytes: int
    compacted: tuple[Compacted, ...]
    release: int | None  # the one with the compacted files
    repointed: tuple[str, ...]  # tables whose Iceberg metadata named the place that the lake was moved from
    tables: tuple[Usage, ...]  # after the sweep
    layers: tuple[Usage, ...]


def maintain(
    tools: Tools, retention: timedelta, progress: Callable[[str], None], *, dry_run: bool
) -> Maintenance:
    """What frees space comes before what needs some."""
    lake, database = tools.lake, tools.lake.database
    tools.presence.arrive()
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
                with chore(tools):
                    repoint(lake)
            if compacted:
                progress("compacting")
                release = compact(tools)
            if moved or release:
                files = tuple(lake.storage.files())
        tables, layers = usage(database, files)
    return Maintenance(
        dry_run,
        expiry.releases,
        (*expiry.kept, *([release.number] if release else ())),
        len(expiry.abandoned),
        len(swept.removed),
        sum(file.size for file in swept.removed),
        tuple(compacted),
        release.number if release else None,
        tuple(moved),
        tables,
        layers,
    )
