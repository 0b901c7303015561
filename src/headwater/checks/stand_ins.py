"""Columns that are computed for one expectation on a source, because it was written for the delivered file.

The contract renames columns and converts their values. A stand-in gives the expectation a column as
`pandas.read_csv` would have: as the delivered text, as numbers, or under the delivered name.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from headwater.lake import duck
from headwater.lake.places import DELIVERY_OF_ROW
from headwater.project.columns import Column
from headwater.project.row_ids import ROW_ID

DELIVERED_TEXT = "delivered_text"  # the temporary table of the text that stand-ins read
NOT_TEXT = "not text"  # the pandas type of a value that was delivered with a type of its own
_WHOLE = r"[-+]?[0-9]{1,38}(\.0*)?"


@dataclass(frozen=True)
class StandIn:
    """A computed column. Its SQL reads the table's rows as `stored`, and their text as `delivered`."""

    name: str
    sql: str
    type: str
    needs_text_of: str | None = None


def with_stand_ins(rows: str, stand_ins: Sequence[StandIn]) -> str:
    """Return a query for the rows and their stand-ins. DELIVERED_TEXT must have the text that they need."""
    if not stand_ins:
        return rows
    added = ", ".join(f"{each.sql} as {duck.quote(each.name)}" for each in stand_ins)
    query = f"select stored.*, {added} from ({rows}) stored"
    if any(each.needs_text_of for each in stand_ins):
        query += f" left join {DELIVERED_TEXT} delivered using ({ROW_ID}) order by {ROW_ID}"
    return query


def renamed(name: str, column: Column, alias: str) -> StandIn:
    """Return a column under another name."""
    return StandIn(alias, _stored(name), column.sql_type)


def as_text(name: str, column: Column, zone: str) -> StandIn:
    """Return a converted column as its delivered text, which is null wherever the stored value is.

    The stored value is written out where there is no text, and where pandas too would have read a number or a
    boolean. A decimal keeps its delivered digits.
    """
    stored, text = _stored(name), _delivered(name)
    written = f"{stored}::varchar"
    if column.type == "boolean":
        written = f"if({stored}, 'True', 'False')"
    elif column.type == "timestamp":
        written = f"timezone({duck.literal(column.timezone or zone)}, {stored})::varchar"
    elif column.parts:
        written = f"to_json({stored})::varchar"
    if column.type in ("boolean", "double") or column.is_whole:
        parses = _is_boolean(text) if column.type == "boolean" else _is_number(text)
        all_parse = f"bool_and({stored} is null or {parses}) over (partition by {DELIVERY_OF_ROW})"
        text = f"if({all_parse}, null, {text})"
    return StandIn(
        f"{name} as text", f"if({stored} is null, null, coalesce({text}, {written}))", "VARCHAR", name
    )


def as_number(name: str, otherwise: float | None = None) -> StandIn:
    """Return a text column as numbers. Text that is no number becomes `otherwise`, or else is an error."""
    stored = _stored(name)
    sql = f"{stored}::double"
    if otherwise is not None:
        sql = f"if({stored} is null, null, coalesce(try_cast({stored} as double), '{otherwise}'::double))"
    return StandIn(f"{name} as a number or {otherwise}", sql, "DOUBLE")


def as_normalized(name: str) -> StandIn:
    """Return a text column with one spelling for each number and boolean: that of `normalize`."""
    stored = _stored(name)
    sql = f"""case
        when regexp_full_match(trim({stored}), '{_WHOLE}') then split_part(trim({stored}), '.', 1)::hugeint::varchar
        when {_is_boolean(stored)} then lower({stored})
        else coalesce(try_cast({stored} as double)::varchar, {stored})
    end"""
    return StandIn(f"{name} normalized", sql, "VARCHAR")


def normalize(value: Any) -> str | None:
    """Return a suite's value as `as_normalized` spells it, so that 501 matches 00501."""
    if value is None:
        return None
    text = str(value)
    if re.fullmatch(_WHOLE, text.strip()):
        return str(int(text.partition(".")[0]))
    if text.lower() in ("true", "false"):
        return text.lower()
    try:
        return str(float(text))
    except ValueError:
        return text


def as_pandas_type(name: str, column: Column) -> StandIn:
    """Return, for each value, the type that pandas would read it as: int64, float64, bool, object, or null."""
    stored, is_text = _stored(name), column.type == "text"
    text = stored if is_text else _delivered(name)
    without_text = "int64" if column.is_whole else NOT_TEXT
    sql = f"""case
        when {stored} is null then null
        when {text} is null then '{without_text}'
        when regexp_full_match(trim({text}), '[-+]?[0-9]+') then 'int64'
        when {_is_number(text)} then 'float64'
        when {_is_boolean(text)} then 'bool'
        else 'object'
    end"""
    return StandIn(f"{name} type", sql, "VARCHAR", None if is_text else name)


def _stored(name: str) -> str:
    return f"stored.{duck.quote(name)}"


def _delivered(name: str) -> str:
    return f"delivered.{duck.quote(name)}"


def _is_number(text: str) -> str:
    return f"try_cast({text} as double) is not null"


def _is_boolean(text: str) -> str:
    return f"lower({text}) in ('true', 'false')"
