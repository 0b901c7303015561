"""Prepares read-only queries of the lake."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, date, datetime
from functools import partial

from headwater.api.pushing import live_relations
from headwater.api.rows import Rows
from headwater.api.session import Session
from headwater.holds.held import as_held, held_days
from headwater.lake import duck
from headwater.lake.query import Query, prepare
from headwater.project.errors import UsageError, not_published
from headwater.project.tables import LIVE
from headwater.state import uses
from headwater.state.history import Version


def query_rows(
    session: Session,
    query: str,
    as_of: Version | None,
    held: date | None,
    branch: str | None = None,
    *,
    counted: bool,
) -> Rows:
    if held and as_of is not None:
        raise UsageError(
            "A held day lies over the latest release, so give --held or --as-of, not both. To compare with "
            "an earlier release, write TABLE at (version => 12) in the query."
        )
    if held and branch is not None:
        raise UsageError("A branch has no held days, so give --held or --branch, not both.")
    draft = session.shown(as_of, branch)
    draft, shown = as_held(draft.base, held_days(session.lake, None, [held])) if held else (draft, {})
    is_latest = not held and as_of is None and branch is None
    live = partial(live_relations, session.settings, draft if is_latest else None)
    counted &= branch is None  # trying a change out is no use of production's tables
    prepared = partial(prepare, draft, query, shown, session.release_number, live)
    return Rows(session.settings, partial(_counted, session, prepared) if counted else prepared)


def table_rows(session: Session, name: str, as_of: Version | None, branch: str | None) -> Rows:
    query = f"from {duck.quote_table(name)}"
    if name.lower().startswith(f"{LIVE}."):
        return query_rows(session, query, as_of, None, branch, counted=True)
    draft = session.shown(as_of, branch)
    if name.lower() not in draft.heads:
        raise not_published(name, draft.heads)
    prepared = partial(prepare, draft, query)
    return Rows(session.settings, prepared if branch else partial(_counted, session, prepared))


@contextmanager
def _counted(session: Session, prepared: Callable[[], AbstractContextManager[Query]]) -> Iterator[Query]:
    """Prepare a query, and record it as a use of its tables."""
    with prepared() as query:
        uses.record(session.lake.database, query.tables, datetime.now(UTC).date())
        yield query
