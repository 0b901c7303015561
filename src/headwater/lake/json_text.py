"""SQL that writes values as JSON. DuckDB's own has NaN, which is not JSON, and makes 1.10 into 1.1."""

import json
from collections.abc import Iterable

from duckdb.sqltypes import DuckDBPyType

from headwater.lake.duck import literal
from headwater.lake.schemas import is_number, nested

_NAIVE = ("timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns")


def json_object(members: Iterable[tuple[str, str, DuckDBPyType]], depth: int = 0) -> str:
    """Return SQL for a JSON object. Each member is a name, an expression for its value, and its type."""
    pieces: list[str] = []
    for name, value, kind in members:
        key = f"{', ' if pieces else '{'}{json.dumps(name, ensure_ascii=False)}: "
        pieces += [literal(key), _or_null(value, kind, depth)]
    return f"concat({', '.join(pieces) or literal('{')}, '}}')"


def json_value(value: str, kind: DuckDBPyType, depth: int = 0) -> str:
    """Return SQL for a value as JSON text. NULL stays NULL."""
    item, text = f"__item{depth}", f"{value}::varchar"
    match kind.id:
        case "list" | "array":
            return _joined("[]", value, item, _or_null(item, nested(kind)[0][1], depth + 1))
        case "map":
            content = _or_null(f"{item}.value", nested(kind)[1][1], depth + 1)
            entry = f"concat(to_json({item}.key::varchar), ': ', {content})"
            return _joined("{}", f"map_entries({value})", item, entry)
        case "struct":
            members = ((name, f"({value})[{literal(name)}]", child) for name, child in nested(kind))
            return f"if({value} is null, null, {json_object(members, depth)})"
        case "tuple":
            items = (
                _or_null(f"({value})[{at}]", child, depth)
                for at, (_, child) in enumerate(kind.children, 1)
                if isinstance(child, DuckDBPyType)
            )
            return f"if({value} is null, null, concat('[', concat_ws(', ', {', '.join(items)}), ']'))"
        case "float" | "double":
            return f"""case when isfinite({value}) then {text} when isnan({value}) then '"nan"' else {_quoted(text)} end"""
        case "decimal" if len({size for _, size in kind.children}) == 1:
            return f"replace({text}, '.', '0.')"  # with no room for a whole part, DuckDB writes .5
        case "timestamp with time zone":
            local = rf"regexp_replace({text}, '([-+]\d\d)$', '\1:00')"
            chosen = f"if({is_shown_in_utc(value)}, {utc_text(value)} || ':00', {local})"
            return _quoted(f"if(isfinite({value}), replace({chosen}, ' ', 'T'), {text})")
        case name if name in _NAIVE:
            return _quoted(f"replace({text}, ' ', 'T')")
        case "date" | "time" | "uuid":
            return _quoted(text)
        case "blob":
            return _quoted(f"lower(hex({value}))")
    if kind.id in ("boolean", "uhugeint", "bignum") or is_number(str(kind)):
        return text
    # JSON held in a column is written as a string, since DuckDB lets NaN into that too.
    plain = f"{text} || ''" if str(kind) == "JSON" else text
    return f"to_json({plain})::varchar"


def is_shown_in_utc(instant: str) -> str:
    """Return an SQL condition for showing an instant in UTC.

    It holds if the connection's zone is UTC, or if the local time might lie outside the years 1 to 9999.
    """
    usual = f"{instant} between timestamptz '0001-01-02 00:00:00+00' and timestamptz '9999-12-31 00:00:00+00'"
    return f"(current_setting('TimeZone') = 'UTC' or not {usual})"


def utc_text(instant: str) -> str:
    return f"make_timestamp(epoch_us({instant}))::varchar || '+00'"


def _or_null(value: str, kind: DuckDBPyType, depth: int) -> str:
    return f"coalesce({json_value(value, kind, depth)}, 'null')"


def _quoted(text: str) -> str:
    return f"""'"' || {text} || '"'"""


def _joined(brackets: str, items: str, item: str, text: str) -> str:
    joined = f"array_to_string(list_transform({items}, lambda {item}: {text}), ', ')"
    return f"'{brackets[0]}' || {joined} || '{brackets[1]}'"
