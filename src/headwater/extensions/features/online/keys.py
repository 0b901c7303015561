"""Converts entity keys and times from any type that a caller gives. The store's writer uses the same code."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Context, Decimal
from time import time_ns
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from headwater.extensions.features.timelines import View
from headwater.lake.schemas import is_number, parse_type
from headwater.project.errors import UsageError

Moment = datetime | date | str

_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_DIGITS = 80  # more than any of DuckDB's fixed types has
_TRUTHS = {"true": "true", "t": "true", "1": "true", "false": "false", "f": "false", "0": "false"}


class EntityKeys:
    """Makes one view's store keys.

    A key is text that DuckDB can cast to the column's type, or a JSON list of them.
    """

    def __init__(self, view: View) -> None:
        self._view = view
        self._columns = [(name, _speller(kind, view.timezone)) for name, kind in view.entity.items()]

    def of(self, request: Mapping[str, Any]) -> str | None:
        """Return a request's key, or None if any of its columns is null, which matches nothing."""
        parts = []
        for name, spell in self._columns:
            value = request[name] if name in request else self._in_any_case(request, name)
            try:
                parts.append(None if value is None else spell(value))
            except (ValueError, TypeError, ArithmeticError, LookupError):
                if not _is_missing(value):
                    kind = self._view.entity[name]
                    raise UsageError(f"The value given for {name} cannot be read as {kind}.") from None
                parts.append(None)
        if len(parts) == 1:
            return parts[0]
        return None if None in parts else json.dumps(parts, ensure_ascii=False)

    def of_rows(self, columns: Sequence[Sequence[Any]]) -> list[str]:
        """Return the key of each row, given the entity's columns in the view's types and without nulls."""
        spelled = [
            list(map(spell, values)) for (_, spell), values in zip(self._columns, columns, strict=True)
        ]
        if len(spelled) == 1:
            return spelled[0]
        return [json.dumps(parts, ensure_ascii=False) for parts in zip(*spelled, strict=True)]

    def parts(self, key: str) -> list[str]:
        return [key] if len(self._columns) == 1 else list(json.loads(key))

    def _in_any_case(self, request: Mapping[str, Any], name: str) -> Any:
        for given, value in request.items():
            if given.lower() == name.lower():
                return value
        raise UsageError(f"{self._view.name} is looked up by {name}, which the request does not have.")


def microseconds(at: Moment, timezone: str) -> int:
    """Return a time as microseconds since 1970.

    A date means its first moment, and a time with no offset is in `timezone`. Where the clocks change, it is read
    as `extensions.features.timelines.asked_at` reads it.
    """
    try:
        return _instant(at, timezone, max if _is_day(at) else min)
    except (ValueError, TypeError, OverflowError):
        raise UsageError("'at' is not a time. Write one as 2013-01-31T06:00 or 2013-01-31T11:00Z.") from None


def now() -> int:
    return time_ns() // 1000


def moment(microseconds: int) -> datetime:
    return _EPOCH + microseconds * _MICROSECOND


def _instant(value: Any, timezone: str, pick: Callable[[Iterable[int]], int] = max) -> int:
    at = _datetime(value)
    if at.tzinfo:
        return (at - _EPOCH) // _MICROSECOND
    # Where the clocks change, DuckDB takes the later of the two readings.
    return pick((at.replace(tzinfo=ZoneInfo(timezone), fold=n) - _EPOCH) // _MICROSECOND for n in (0, 1))


def _is_day(at: Moment) -> bool:
    return len(at) <= len("2013-01-31") if isinstance(at, str) else not isinstance(at, datetime)


def _datetime(value: Any) -> datetime:
    if _is_missing(value):
        raise ValueError
    if isinstance(value, datetime):
        return value
    return datetime.combine(value, time()) if isinstance(value, date) else datetime.fromisoformat(str(value))


def _speller(kind: str, timezone: str) -> Callable[[Any], str]:
    """Return the function that writes a value of this SQL type as canonical text."""
    match parse_type(kind).id:
        case "float":
            import numpy as np

            return lambda value: str(np.float32(float(value) + 0.0))
        case "double":
            return lambda value: repr(float(value) + 0.0)
        case "boolean":
            return lambda value: _TRUTHS[str(value).lower()]
        case "uuid":
            return lambda value: str(UUID(str(value)))
        case "blob":
            return _blob
        case "date":
            return lambda value: _local(value, timezone).isoformat().removesuffix("T00:00:00")
        case "timestamp with time zone":
            return lambda value: moment(_instant(value, timezone)).isoformat()
        case name if name.startswith("timestamp"):
            return lambda value: _local(value, timezone).isoformat()
        case name if is_number(kind) or name == "uhugeint":
            return _number
        case "list" | "array" | "struct" | "map":
            return str
    return _text


def _number(value: Any) -> str:
    if type(value) is int:
        return str(value)
    number = Decimal(str(value))
    if not number.is_finite() or abs(number.adjusted()) > _DIGITS:
        raise ValueError
    return f"{number.normalize(Context(_DIGITS)):f}" if number else "0"


def _text(value: Any) -> str:
    if type(value) is not str and (
        _is_missing(value) or isinstance(value, float | list | tuple | dict | bytes)
    ):
        raise TypeError
    text = str(value)
    text.encode()  # a lone surrogate, as JSON can carry, is a ValueError here and not the store's
    return text


def _blob(value: Any) -> str:
    content = bytes.fromhex(value) if isinstance(value, str) else memoryview(value)
    return "".join(f"\\x{byte:02x}" for byte in content)


def _local(value: Any, timezone: str) -> datetime:
    at = _datetime(value)
    return at.astimezone(ZoneInfo(timezone)).replace(tzinfo=None) if at.tzinfo else at


def _is_missing(value: Any) -> bool:
    """Return whether a value is one of pandas' nulls: NA, NaT or NaN."""
    return type(value).__name__ in ("NAType", "NaTType") or (isinstance(value, float) and value != value)
