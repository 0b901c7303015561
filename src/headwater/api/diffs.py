"""Compares a table between two releases."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date

from headwater.access.errors import screening_errors
from headwater.access.local import local_access
from headwater.access.samples import MASK, mask_row
from headwater.api.keys import declared_key
from headwater.api.rows import Rows
from headwater.api.session import Session
from headwater.lake.column_changes import SchemaChange
from headwater.lake.diff import ChangedRow, Counts, Differ, DiffSamples
from headwater.lake.drafts import Draft
from headwater.lake.query import Query
from headwater.project.errors import UsageError
from headwater.project.settings import Settings
from headwater.state.history import Version


@dataclass(frozen=True)
class Diff:
    """How a table differs between the releases `before` and `after`: its columns, counts of rows, and samples."""

    table: str
    before: int
    after: int
    missing_from: int | None  # the release that lacks the table
    schema: tuple[SchemaChange, ...]
    key: tuple[str, ...]  # empty when whole rows are compared
    key_from: str | None  # what gave the key, such as "the contract"
    days: tuple[date, ...] | None  # the days that were compared, or None if the whole table was
    counts: Counts
    samples: DiffSamples
    rows: Rows = field(repr=False, compare=False)  # all that differ, masked as the samples are
    branch: str | None = None  # the branch that was compared, which lies over the release `after`


def diff(settings: Settings, table: str, a: Draft, b: Draft, key: Sequence[str], samples: int) -> Diff:
    """Compare a table in `a` and `b`. A column is masked if it is personal under its old name or its new one."""
    differ = Differ.between(table, a, b)
    columns, origin = (differ.key_of(key), "the request") if key else declared_key(differ, table, b, a)
    access = local_access(settings, b.lake.database)
    names = differ.earlier_names
    personal = access.masked(table, {*names, *names.values()})
    masked = {name for name, earlier in names.items() if personal & {name, earlier}}

    @contextmanager
    def masked_rows() -> Iterator[Query]:
        with screening_errors(access, table), differ.rows(columns, dict.fromkeys(masked, MASK)) as query:
            yield query

    with screening_errors(access, table):
        counts, shown = differ.summary(columns, samples)
    return Diff(
        table,
        a.base.release,
        b.base.release,
        next((draft.base.release for draft in (a, b) if table not in draft.heads), None),
        differ.schema_changes,
        columns,
        origin,
        None if differ.days is None else tuple(differ.days),
        counts,
        _masked(shown, masked),
        Rows(settings, masked_rows),
    )


def table_diff(
    session: Session,
    table: str,
    a: Version | None,
    b: Version,
    branch: str | None,
    key: Sequence[str],
    samples: int,
) -> Diff:
    """Compare a table in release `a` with release `b` or a branch. For a branch, `a` defaults to the one under it."""
    if a is None and branch is None:
        raise UsageError("Name the release to compare with, or a branch.")
    after = session.shown(b, branch)
    before = session.published(after.base.release if a is None else a)
    return replace(diff(session.settings, table, before, after, key, samples), branch=branch)


def _masked(samples: DiffSamples, masked: set[str]) -> DiffSamples:
    added, removed = (
        tuple(mask_row(row, masked) for row in rows) for rows in (samples.added, samples.removed)
    )
    changed = (
        ChangedRow(*(mask_row(side, masked) for side in (r.key, r.before, r.after))) for r in samples.changed
    )
    return DiffSamples(added, removed, tuple(changed))
