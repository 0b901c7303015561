"""Traces rows back to their delivered records, or forward, without the values that the caller may not see."""

from dataclasses import replace

from headwater.access.errors import screening_errors
from headwater.api.session import Session
from headwater.extensions.provenance.answers import Why
from headwater.extensions.provenance.questions import why, why_forward
from headwater.extensions.provenance.screening import screen_why
from headwater.project.errors import UsageError
from headwater.state.history import Version


def trace_rows(
    session: Session,
    table: str,
    where: str,
    column: str | None,
    as_of: Version,
    offset: int,
    limit: int | None,
    *,
    forward: bool,
    branch: str | None = None,
) -> Why:
    if offset < 0 or (limit is not None and limit < 0):
        raise UsageError("An offset and a limit cannot be negative.")
    if forward and column:
        raise UsageError("--forward follows whole records. For a column, use `lineage --down`.")
    draft = session.shown(as_of, branch)
    access = session.access(draft)
    with screening_errors(access, table):
        if forward:
            found = why_forward(draft, table, where, offset, limit)
        else:
            found = why(draft, table, where, column, offset, limit)
    return replace(screen_why(access, found), branch=branch)
