"""Updates the followers, which are the stores that extensions derive from releases, such as the search catalog.

Each follower records the last release that it has taken in, so it catches up after any failure.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from headwater.lake.store import Lake
from headwater.lineage import checkout_tags
from headwater.maintenance.erasure import ONLINE_STORE
from headwater.project.errors import reason_of
from headwater.project.extension_points import Follower, registered_followers
from headwater.project.settings import Settings
from headwater.state import declared_tags, followers, releases
from headwater.state.releases import ReleaseKind

if TYPE_CHECKING:
    from headwater.execute.context import RunContext

log = logging.getLogger("headwater")


def prepare(context: RunContext) -> None:
    """Let the followers read the project's files, before a command publishes from them."""
    record_tags(context, declared_tags.updated)  # a mistake in the project fails the command itself
    for follower in registered_followers():
        if follower.prepare:
            with _reported(follower.name):
                follower.prepare(context)


def add_tags(context: RunContext) -> None:
    """Store the project's new tags, so that the columns which it is about to publish are masked. None is removed."""
    record_tags(context, declared_tags.tightened)


def record_tags(context: RunContext, merge: declared_tags.Merge) -> None:
    """Store the tags that the project declares, so that they apply to every reader.

    Tags decide what the online store may hold, so a change marks it as behind.
    """
    database, tables = context.lake.database, context.definitions.graph.tables.values()
    if declared_tags.keep(database, tables, merge):
        checkout_tags.note(context.settings, database, tables)
        with (
            _reported(ONLINE_STORE),
            followers.locked(database, ONLINE_STORE),
            database.transaction() as connection,
        ):
            followers.mark_behind(connection, ONLINE_STORE)


def catch_up(settings: Settings, lake: Lake, *, but: Follower | None = None) -> None:
    """Advance each follower that is behind, except `but`. A failure is logged, not raised."""
    with _reported("followers"):
        wanted = [each for each in registered_followers() if each is not but]
        late = followers.behind(lake.database, [each.name for each in wanted])
        for follower in (each for each in wanted if each.name in late):
            with _reported(follower.name):
                advance(follower, settings, lake)


def rewrite_exports(context: RunContext, since: int) -> None:
    """Have dbt's hooks and external models write their files again, after the releases that follow `since`."""
    from headwater.execute import after_release

    with _reported("files that dbt's hooks write"):
        for release in releases.after(context.lake.database, since):
            if release.kind in (ReleaseKind.ROLLBACK, ReleaseKind.ERASURE):
                after_release.store_again(context, release)
        if failures := after_release.carry_out(context, lambda step: None):
            log.warning("%s", after_release.describe_failures(failures))


def advance(follower: Follower, settings: Settings, lake: Lake) -> None:
    """Bring one follower up to the latest release, under its lock."""
    with followers.locked(lake.database, follower.name):
        for lag in followers.behind(lake.database, [follower.name]).values():
            follower.advance(settings, lake, lag)
            followers.mark_caught_up(lake.database, follower.name, lag)


@contextmanager
def _reported(name: str) -> Iterator[None]:
    """Log an error and go on, since a release stands even if its followers fail."""
    try:
        yield
    except Exception as error:
        log.warning("The %s could not be updated, and will catch up later: %s", name, reason_of(error))
