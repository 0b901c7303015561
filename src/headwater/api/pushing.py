"""Pushes rows to a source, and lets a query read them as live.NAME before a run has loaded them."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date, datetime
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from headwater.api.session import Session
from headwater.lake import duck
from headwater.lake.drafts import Draft
from headwater.lake.tokens import Token
from headwater.project.contracts import Source, source_of
from headwater.project.days import parse_day
from headwater.project.errors import UsageError
from headwater.project.settings import Settings
from headwater.project.tables import LIVE

if TYPE_CHECKING:
    from headwater.state.pushes import Receipt


class NotPushed(UsageError):
    """No source of that name takes pushes."""


def push(session: Session, source: str, rows: Any, day: date | str | None, key: str | None) -> Receipt:
    from headwater.ingest.pushing.accepting import PushRequest, accept
    from headwater.ingest.pushing.encoding import json_lines

    found, timezone = _pushed_source(session.settings, source), session.settings.timezone
    if day and found.contract.day_from:
        raise UsageError(
            f"{found.table.name} takes each row's day from {found.contract.day_from}, so give no date."
        )
    on = parse_day(day) if day else datetime.now(ZoneInfo(timezone)).date()
    return accept(session.lake, found, timezone, PushRequest(json_lines(rows), on, bool(day), key))


def live_relations(
    settings: Settings, draft: Draft | None, connection: duck.Connection, tokens: Sequence[Token]
) -> duck.Relations:
    """Return the SQL behind each live.NAME that a query reads. `draft` is None if the query is not of the present."""
    names = {
        table.name
        for before, schema, dot, table in zip(tokens, tokens[1:], tokens[2:], tokens[3:], strict=False)
        if (schema.name, dot.text) == (LIVE, ".")
        # An alias can be called live too.
        and (before.text in ("from", "join") or source_of(settings, f"raw.{table.name}"))
    }
    if not names:
        return {}
    if draft is None:
        raise UsageError(f"{LIVE}.* is the present, so it cannot be read with --as-of, --held or --branch.")
    from headwater.ingest.pushing.live import live_query

    return {
        f"{LIVE}.{name}": live_query(connection, draft, _pushed_source(settings, name), settings.timezone)
        for name in names
    }


def _pushed_source(settings: Settings, name: str) -> Source:
    found = source_of(settings, f"raw.{name.rpartition('.')[2]}")
    if found is None or name.rpartition(".")[0] not in ("", "raw", found.table.pipeline):
        raise NotPushed(f"There is no source '{name[:100]}'.")
    if not found.contract.push:
        raise NotPushed(
            f"{found.table.name} takes no pushes. Its contract needs 'push: true' in place of 'path'."
        )
    return found
