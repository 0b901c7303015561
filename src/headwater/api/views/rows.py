"""The data for the pages that list a table's rows, and that trace one row to its records."""

import hmac
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import duckdb

from headwater.access.conditions import condition
from headwater.api.views.reader import Reader
from headwater.api.views.tables import TableView
from headwater.extensions.provenance.answers import Why
from headwater.extensions.provenance.nodes import value_key
from headwater.extensions.provenance.questions import why
from headwater.extensions.provenance.screening import screen_why
from headwater.extensions.provenance.starts import NoRows
from headwater.lake import duck
from headwater.lake.drafts import Draft, Published
from headwater.lake.query import open_query
from headwater.project.errors import HeadwaterError, Refused, TransientError, UsageError
from headwater.project.row_ids import ROW_IDS
from headwater.project.tables import DAY, TableKind
from headwater.state import history, releases

ROWS_PAGE, RECORDS_PAGE = 25, 200
_KEY, _WHOLE = "__key", "__whole"
_FLOATS = ("FLOAT", "DOUBLE")


@dataclass(frozen=True)
class RowKey:
    """Identifies a row in a link, without revealing its masked values."""

    row: int  # a hash of its values, but for those that are masked or can differ between readings
    tiebreak: int | None = None  # tells apart rows that differ only in those


@dataclass(frozen=True)
class RowPage:
    """One page of a table's rows."""

    release: int
    day: date | None
    columns: list[str]
    rows: list[tuple[RowKey, dict[str, Any]]]  # each with the key by which to ask why
    more: bool


@contextmanager
def without_values() -> Iterator[None]:
    """Replace an error of DuckDB's, which may quote data, with one that does not."""
    try:
        yield
    except (NoRows, TransientError):
        raise
    except HeadwaterError as error:
        if not isinstance(error.__context__, duckdb.Error):
            raise
        raise HeadwaterError(
            "The query failed, and its error may quote data. The command line shows it."
        ) from None


@without_values()
def row_page(
    reader: Reader, table: TableView, day: date | None, column: str, value: str, page: int, secret: bytes
) -> RowPage:
    """Return a page of rows. With `column`, only the rows in which it reads as `value`.

    `secret` keeps masked values from being guessed from the rows' keys.
    """
    name, names = table.head.name, [name for name in table.schema.names if name != ROW_IDS]
    if table.grant.level != "data":
        raise Refused(f"Your access to {name} does not cover its rows.")
    day = (day or max(table.days, default=None)) if table.head.kind is TableKind.DAILY else None
    conditions = [_on(table, day)]
    if table.grant.rows:
        conditions.append(condition(table.grant.rows, reader.access.person.login))
    if column and value:
        if column not in names or column in table.masked:
            raise UsageError(f"{name} has no column '{column}' whose values may be searched.")
        conditions.append(f"{duck.quote(column)}::varchar = {duck.literal(value)}")
    shown = ", ".join(f"null as {duck.quote(n)}" if n in table.masked else duck.quote(n) for n in names)
    release = releases.latest_number(reader.database)
    keys = f"{_key(table)} as {_KEY}, {_whole_key(table) or 'null'} as {_WHOLE}"
    inner = f"select *, {keys} from {duck.quote_table(name)} where {' and '.join(conditions)}"
    order = ", ".join(map(str, range(3, len(names) + 3)))
    query = (
        f"select {_KEY}, {_WHOLE}, {shown} from ({inner}) order by {order}, 1, 2 "
        f"limit {ROWS_PAGE + 1} offset {(page - 1) * ROWS_PAGE}"
    )
    with open_query(Draft(Published(reader.lake, release)), query) as connection:
        found = connection.execute(query).fetchall()
    rows = [
        (RowKey(key, _tiebreak(secret, name, release, whole)), dict(zip(names, values, strict=True)))
        for key, whole, *values in found
    ]
    return RowPage(release, day, names, rows[:ROWS_PAGE], len(rows) > ROWS_PAGE)


@without_values()
def why_view(
    reader: Reader,
    table: TableView,
    key: RowKey,
    day: date | None,
    column: str | None,
    release: int | None,
    offset: int,
    secret: bytes,
) -> Why | None:
    """Return the records behind the row with this key, or None if the release has no such row."""
    reader.access.must_see_whole([table.head.name], "Provenance")
    number = history.resolve(reader.database, release or history.LATEST, reader.settings.timezone)
    name, draft = table.head.name, Draft(Published(reader.lake, number))
    where = f"{_on(table, day)} and {_key(table)} = {key.row}"
    if key.tiebreak is not None and (whole := _whole_key(table)):
        query = f"select distinct {whole} from {duck.quote_table(name)} where {where}"
        with open_query(draft, query) as connection:
            hashes = {
                _tiebreak(secret, name, number, own): own for (own,) in connection.execute(query).fetchall()
            }
        if key.tiebreak not in hashes:
            return None
        where += f" and {whole} = {hashes[key.tiebreak]}"
    try:
        found = why(draft, name, where, column, offset, RECORDS_PAGE)
    except NoRows:
        return None
    if found.rows != 1:
        first, *others = found.steps
        reason = f"{found.rows:,} rows cannot be told apart, and these are the records of them all"
        found = replace(found, steps=(replace(first, superset=reason), *others))
    return screen_why(reader.access, found)


def _on(table: TableView, day: date | None) -> str:
    return f"{DAY} = '{day}'" if day and table.head.kind is TableKind.DAILY else "true"


def _key(table: TableView) -> str:
    """Return SQL for a hash of a row's values.

    It leaves out masked values, which could be guessed from it, and a view's floats.
    """
    left_out = table.masked | _view_floats(table)
    return value_key(duck.quote(name) for name in table.schema.names if name not in left_out)


def _whole_key(table: TableView) -> str | None:
    """Return SQL for a hash of all of a row's values, with a view's floats rounded. None if `_key` has them all."""
    floats = _view_floats(table)
    values = (
        f"try_cast(round({duck.quote(name)}, 6) as float)" if name in floats else duck.quote(name)
        for name in table.schema.names
    )
    return value_key(values) if floats or table.masked else None


def _view_floats(table: TableView) -> set[str]:
    """Return a view's float columns, whose sums can differ between two readings. A stored table has none."""
    return {f.name for f in table.schema.fields if table.head.view_sql is not None and f.type in _FLOATS}


def _tiebreak(secret: bytes, table: str, release: int, whole: int | None) -> int | None:
    """Return a keyed hash of a row's whole hash, from which no masked value can be guessed."""
    if whole is None:
        return None
    return int.from_bytes(
        hmac.digest(secret, f"headwater row {table} {release} {whole}".encode(), "sha256")[:8]
    )
