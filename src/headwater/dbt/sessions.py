"""Chooses the session in which a node runs, so that dbt is loaded only once a node needs it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from headwater.dbt.outline import Outline
from headwater.dbt.plain.session import PlainSession
from headwater.lake.duck import Connection
from headwater.lake.store import Lake
from headwater.project.settings import Settings
from headwater.state.dbt_results import NodeResult

if TYPE_CHECKING:
    from headwater.dbt.session import DbtSession


class Sessions:
    """The sessions of one command. `open_dbt` returns dbt's, which its caller closes.

    A node that dbt runs may leave something in the database for later ones, such as a hook's macro. So from the
    first such node on, plain nodes run in dbt's database too.
    """

    def __init__(
        self, settings: Settings, lake: Lake, outline: Outline, open_dbt: Callable[[], DbtSession]
    ) -> None:
        self._settings, self._lake, self.outline, self._open_dbt = settings, lake, outline, open_dbt
        self._plain: PlainSession | None = None
        self._dbt: DbtSession | None = None

    def for_dbt(self) -> DbtSession:
        """Return the session for a node that dbt must compile or run."""
        if self._dbt is None:
            self._dbt = self._open_dbt()
            self.close()
        return self._dbt

    def for_plain(self) -> PlainSession:
        """Return the session for a plain node."""
        if self._dbt or not self.outline.plain_database:
            return self.for_dbt()
        self._plain = self._plain or PlainSession(self._settings, self._lake, self.outline.plain_database)
        return self._plain

    @property
    def traces(self) -> dict[str, NodeResult]:
        """The traces of the session that ran the last node."""
        session = self._dbt or self._plain
        return session.traces if session else {}

    @property
    def open_connection(self) -> Connection | None:
        """The connection of the session that ran the last node, if it has one yet."""
        session = self._dbt or self._plain
        return session.open_connection if session else None

    def close(self) -> None:
        if self._plain:
            self._plain.close()
            self._plain = None
