"""Pushing rows to a source, and reading them as live.NAME."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from headwater.api.base import Base, Day
from headwater.lake import duck
from headwater.lake.drafts import Draft
from headwater.lake.tokens import Token
from headwater.project.contracts import Source, source_of
from headwater.project.days import parse_day
from headwater.project.errors import UsageError
from headwater.project.tables import LIVE

if TYPE_CHECKING:
    from headwater.state.pushes import Receipt


class NotPushed(UsageError):
    """No source of that name takes pushes."""


class Pushing(Base):
    def push(
        self,
        source: str,
        rows: bytes | str | Iterable[Mapping[str, Any]] | Any,
        *,
        day: Day | None = None,
        key: str | None = None,
    ) -> Receipt:
        """Add rows, as JSON Lines, dictionaries or a dataframe, to a source with `push: true`. Those accepted are durable.

        They belong to their `day_from`, or else to `day`, or else to today. With a `key`, a repeat adds nothing.
        """
        from headwater.ingest.pushing.accepting import PushRequest, accept
        from headwater.ingest.pushing.encoding import json_lines

        found, timezone = self._pushed(source), self.settings.timezone
        if day and found.contract.day_from:
            raise UsageError(
                f"{found.table.name} takes each row's day from {found.contract.day_from}, so give no date."
            )
        on = parse_day(day) if day else datetime.now(ZoneInfo(timezone)).date()
        return accept(self._lake, found, timezone, PushRequest(json_lines(rows), on, bool(day), key))

    def _pushed(self, name: str) -> Source:
        found = source_of(self.settings, f"raw.{name.rpartition('.')[2]}")
        if found is None or name.rpartition(".")[0] not in ("", "raw", found.table.pipeline):
            raise NotPushed(f"There is no source '{name[:100]}'.")
        if not found.contract.push:
            raise NotPushed(
                f"{found.table.name} takes no pushes. Its contract needs 'push: true' in place of 'path'."
            )
        return found

    def _live(
        self, draft: Draft | None, connection: duck.Connection, tokens: Sequence[Token]
    ) -> duck.Relations:
        """With no `draft`, the query is of a moment other than now."""
        names = {
            table.name
            for before, schema, dot, table in zip(tokens, tokens[1:], tokens[2:], tokens[3:], strict=False)
            if (schema.name, dot.text) == (LIVE, ".")
            # An alias can be called live too.
            and (before.text in ("from", "join") or source_of(self.settings, f"raw.{table.name}"))
        }
        if not names:
            return {}
        if draft is None:
            raise UsageError(f"{LIVE}.* is the present, so it cannot be read with --as-of or --held.")
        from headwater.ingest.pushing.live import live_query

        timezone = self.settings.timezone
        return {
            f"{LIVE}.{name}": live_query(connection, draft, self._pushed(name), timezone) for name in names
        }
