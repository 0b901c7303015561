"""What all of a project's verbs share."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING

from headwater.api import following
from headwater.lake.store import Lake
from headwater.project.errors import TransientError
from headwater.project.settings import load_settings
from headwater.state import history
from headwater.state.history import Version
from headwater.state.runs import Parent

if TYPE_CHECKING:
    from headwater.execute.context import RunContext

Day = date | str


class Base:
    def __init__(
        self,
        path: str | PathLike[str] = ".",
        *,
        progress: Callable[[str], None] | None = None,
        parent: Parent | None = None,
    ) -> None:
        self.settings, self.parent = load_settings(path), parent
        self.progress = progress or (lambda message: None)

    def _number(self, version: Version) -> int:
        return history.resolve(self._lake.database, version, self.settings.timezone)

    @cached_property
    def _lake(self) -> Lake:
        return Lake(self.settings)

    @contextmanager
    def _context(self) -> Iterator[RunContext]:
        from headwater.execute.context import RunContext

        try:
            with RunContext(self.settings, self._lake, self.parent) as context:
                yield context
        except OSError as error:
            raise TransientError(str(error)) from error

    @contextmanager
    def _publishing(self, *, dry_run: bool = False, reads_project: bool = True) -> Iterator[RunContext]:
        """The tools for a verb that may publish or hold days. What follows releases then catches up."""
        with self._context() as context:
            if reads_project and not dry_run:
                following.announce(context)
            yield context
        if not dry_run:
            following.catch_up(self.settings, self._lake)
