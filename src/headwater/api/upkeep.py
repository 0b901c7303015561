"""Rolls the lake back, maintains it and verifies its files."""

from __future__ import annotations

from datetime import timedelta
from typing import TYPE_CHECKING

from headwater.api import following
from headwater.api.session import Session
from headwater.project.calendars import parse_duration
from headwater.project.errors import UsageError
from headwater.state.history import Version

if TYPE_CHECKING:
    from headwater.maintenance.maintain import Maintenance
    from headwater.maintenance.rollback import Rollback
    from headwater.maintenance.verification.report import Verification


def rollback(session: Session, release: Version, reason: str, user: str | None, *, dry_run: bool) -> Rollback:
    from headwater.holds.decisions import decided_now
    from headwater.maintenance.rollback import roll_back

    decision = decided_now(user, reason, rejects=True)
    with session.publishing(dry_run=dry_run, reads_project=False) as context:
        done = roll_back(context, session.release_number(release), decision, dry_run=dry_run)
        if done.release and not dry_run:
            following.rewrite_exports(context, done.release.number - 1)
        return done


def maintain(session: Session, retention: timedelta | str | None, *, dry_run: bool) -> Maintenance:
    from headwater.maintenance.maintain import maintain

    if retention is None:
        retention = session.settings.retention
    try:
        span = retention if isinstance(retention, timedelta) else parse_duration(retention)
    except ValueError as error:
        raise UsageError(str(error)) from None
    with session.publishing(dry_run=dry_run, reads_project=False) as context:
        return maintain(context, span, session.progress, dry_run=dry_run)


def verify(session: Session, *, mend: bool) -> Verification:
    from headwater.maintenance.verification import mending

    with session.context() as context:
        found = mending.verify(context, session.progress)
    if found.is_whole or not mend:
        return found
    with session.publishing(reads_project=False) as context:
        return mending.mend(context, found, session.progress)
