"""What the functions behind `Project` work with: the settings, the lake, and the context of a run."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from headwater.lake import branches
from headwater.lake.drafts import Draft, Published
from headwater.lake.store import Lake
from headwater.project.errors import TransientError, UsageError
from headwater.project.settings import Settings
from headwater.state import history
from headwater.state.history import LATEST, Version

if TYPE_CHECKING:
    from headwater.access.rights import Access
    from headwater.execute.context import RunContext
    from headwater.state.runs import Parent


@dataclass(frozen=True)
class Session:
    """A project's settings and open lake, for the length of one call."""

    settings: Settings
    lake: Lake
    parent: Parent | None
    progress: Callable[[str], None]

    def release_number(self, version: Version) -> int:
        """Return the number of the release that a number, a tag or a time names."""
        return history.resolve(self.lake.database, version, self.settings.timezone)

    def published(self, version: Version | None = None) -> Draft:
        """Return the lake as of a release, or as it is now, which may be before any release."""
        return Draft(Published(self.lake, None if version is None else self.release_number(version)))

    def shown(self, version: Version | None, branch: str | None) -> Draft:
        """Return the lake as a branch shows it or, with no branch, as `published` does."""
        if branch is None:
            return self.published(version)
        if version not in (None, LATEST):
            raise UsageError(
                "A branch lies over a release of its own, so name a branch or a release, not both."
            )
        return branches.load(self.lake.database, branch)[1].draft(self.lake)

    def access(self, draft: Draft | None = None) -> Access:
        """Return the access rights of whoever runs this process. Give the `draft` if it may be a branch's."""
        from headwater.access.local import local_access

        return local_access(self.settings, (draft.lake if draft else self.lake).database)

    @contextmanager
    def context(self) -> Iterator[RunContext]:
        """Open a context, which loads the project's code and the engines on demand."""
        from headwater.execute.context import RunContext

        try:
            with RunContext(self.settings, self.lake, self.parent) as context:
                yield context
        except OSError as error:
            raise TransientError(str(error)) from error

    @contextmanager
    def publishing(self, *, dry_run: bool = False, reads_project: bool = True) -> Iterator[RunContext]:
        """Open a context for work that may publish or hold days, and update the followers afterwards."""
        from headwater.api import following

        with self.context() as context:
            if reads_project and not dry_run:
                following.prepare(context)
            yield context
        if not dry_run:
            following.catch_up(self.settings, self.lake)
