"""The verbs of the lake's history and upkeep."""

from __future__ import annotations

import getpass
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from headwater.api import following
from headwater.api.base import Base
from headwater.project.calendars import parse_duration
from headwater.project.errors import UsageError
from headwater.state import history, releases
from headwater.state.history import LATEST, Version
from headwater.state.releases import Release

if TYPE_CHECKING:
    from headwater.maintenance.maintain import Maintenance
    from headwater.maintenance.rollback import Rollback
    from headwater.maintenance.verification.report import Verification


class Upkeep(Base):
    def releases(self, limit: int | None = None) -> list[Release]:
        """Newest first, those that have expired included."""
        return releases.newest_first(self._lake.database, limit)

    def tags(self) -> dict[str, int]:
        return history.tags(self._lake.database)

    def tag(self, name: str, release: Version = LATEST) -> int:
        """Name a release, which keeps it for good. Returns its number."""
        from headwater.maintenance.tags import add_tag

        return add_tag(self._lake.database, name, release, self.settings.timezone)

    def untag(self, name: str) -> int:
        from headwater.maintenance.tags import remove_tag

        return remove_tag(self._lake.database, name)

    def rollback(
        self, release: Version, *, reason: str = "", user: str | None = None, dry_run: bool = False
    ) -> Rollback:
        """Publish an earlier release's state as a new release, and hold the days that this undoes."""
        from headwater.holds.decisions import Decision
        from headwater.maintenance.rollback import roll_back

        decision = Decision(user or getpass.getuser(), reason, datetime.now(UTC), rejects=True)
        with self._publishing(dry_run=dry_run, reads_project=False) as context:
            done = roll_back(context, self._number(release), decision, dry_run=dry_run)
            if done.release and not dry_run:
                following.rewrite_exports(context, done.release.number - 1)
            return done

    def drop(self, table: str, *others: str) -> Release:
        """Take out tables whose files were deleted from the project, as a release that can be rolled back."""
        from headwater.maintenance.dropping import drop

        with self._publishing() as context:
            return drop(context, [name.lower() for name in (table, *others)])

    def maintain(self, *, retention: timedelta | str | None = None, dry_run: bool = False) -> Maintenance:
        """Expire releases, sweep the files that nothing needs, and compact small ones.

        `retention`, such as "7d", stands in for the one in headwater.yml.
        """
        from headwater.maintenance.maintain import maintain

        if retention is None:
            retention = self.settings.retention
        try:
            span = retention if isinstance(retention, timedelta) else parse_duration(retention)
        except ValueError as error:
            raise UsageError(str(error)) from None
        with self._publishing(dry_run=dry_run, reads_project=False) as context:
            return maintain(context, span, self.progress, dry_run=dry_run)

    def verify(self, *, mend: bool = False) -> Verification:
        """Find the lost and damaged files of every kept release and held day. With `mend`, make them again.

        What cannot be made as it was, such as after a change of code, is repaired in a new release, and reported.
        """
        from headwater.maintenance.verification import mending

        with self._context() as context:
            found = mending.verify(context, self.progress)
        if found.is_whole or not mend:
            return found
        with self._publishing(reads_project=False) as context:
            return mending.mend(context, found, self.progress)
