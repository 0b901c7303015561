"""A contract's columns and their types."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, field_validator, model_validator

from headwater.project.documents import Document, listed
from headwater.project.errors import suggest
from headwater.project.settings import TimeZone

SQL_TYPES = {
    "text": "VARCHAR",
    "integer": "INTEGER",
    "bigint": "BIGINT",
    "double": "DOUBLE",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "timestamp": "TIMESTAMP WITH TIME ZONE",
    "timestamp_ntz": "TIMESTAMP",
    "json": "JSON",
}
MAX_DEPTH = 32
_TYPES = (*SQL_TYPES, "list", "struct")
_DECIMAL = re.compile(r"decimal\((\d+),(\d+)\)")
_OTHER_NAMES = {"string": "text", "varchar": "text", "int": "bigint", "float": "double", "bool": "boolean"}
_OTHER_NAMES |= {"array": "list", "object": "struct", "datetime": "timestamp"}


@lru_cache(4096)
def header_key(name: str) -> str:
    """Return a column's name in the form that headers are matched by, ignoring case, padding and word separators."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


class Column(Document, frozen=True):
    """One column of a contract: its type, and how delivered text is read as that type."""

    type: str
    required: bool = False  # a row must have a value
    description: str = ""
    aliases: tuple[str, ...] = ()  # other names that deliveries use for it
    tags: tuple[str, ...] = ()
    format: Annotated[tuple[str, ...], BeforeValidator(listed)] = ()
    timezone: TimeZone | None = None
    dates: Literal["day_first", "month_first"] | None = None
    decimal: Literal[".", ","] | None = None
    unit: Annotated[tuple[str, ...], BeforeValidator(listed)] = ()  # the spellings of one unit
    null_values: tuple[str, ...] = ()
    since: date | None = None  # deliveries for earlier days may lack it
    optional: bool = False  # any delivery may lack it
    items: "Column | None" = None  # the type of a list's items
    columns: "dict[str, Column]" = {}  # the fields of a struct

    @model_validator(mode="before")
    @classmethod
    def _allow_bare_type(cls, value: Any) -> Any:
        if isinstance(value, dict) and re.fullmatch(r"decimal\(\d+", str(value.get("type"))):
            raise ValueError('quote a decimal type inside braces: {type: "decimal(12,2)"}.')
        return {"type": value} if isinstance(value, str) else value

    @field_validator("format")
    @classmethod
    def _sound_formats(cls, formats: tuple[str, ...]) -> tuple[str, ...]:
        for form in (form for form in formats if form not in ("epoch_seconds", "epoch_millis")):
            moment = datetime(2013, 11, 25, 17, 42, 51, tzinfo=UTC)
            try:
                read = datetime.strptime(moment.strftime(form), form)  # noqa: DTZ007
            except (ValueError, re.error):
                raise ValueError(f"'{form}' is not a strptime format, or uses a part twice.") from None
            if (read.year, read.month) != (2013, 11) or ("%p" in form) != ("%I" in form):
                raise ValueError(f"'{form}' must have a year, %m for the month, and %I if it has %p.")
        return formats

    @field_validator("unit")
    @classmethod
    def _sound_units(cls, units: tuple[str, ...]) -> tuple[str, ...]:
        for unit in units:
            if not re.fullmatch(r"[^-+\u2212()\d\s.,](.*\S)?", unit):
                raise ValueError(
                    f"'{unit}' is not a unit. Give the sign or word beside the number, such as $."
                )
        return units

    @field_validator("type")
    @classmethod
    def _known_type(cls, value: str) -> str:
        name = value.lower().replace(" ", "")
        if match := _DECIMAL.fullmatch(name):
            if not max(int(match[2]), 1) <= int(match[1]) <= 38:
                raise ValueError("a decimal has 1 to 38 digits, and no more than that after the point.")
        elif name not in _TYPES:
            hint = suggest(_OTHER_NAMES.get(name, name), _TYPES)
            raise ValueError(f"'{value}' is not one of {', '.join(_TYPES)}, decimal(p,s).{hint}")
        return name

    @model_validator(mode="after")
    def _settings_fit_type(self) -> Self:
        if (self.format or self.dates) and not self.is_temporal:
            raise ValueError(
                f"'{'format' if self.format else 'dates'}' applies to date and timestamp columns."
            )
        if self.format and self.dates:
            raise ValueError("'format' already gives the order of day and month, so remove 'dates'.")
        if (self.unit or self.decimal) and not self.is_number:
            raise ValueError(f"'{'unit' if self.unit else 'decimal'}' applies to number columns.")
        if self.timezone and self.type != "timestamp":
            raise ValueError("'timezone' applies to timestamp columns, and a timestamp_ntz has no zone.")
        if (self.type == "list") != (self.items is not None):
            raise ValueError("a list, and only a list, gives the type of its 'items'.")
        if (self.type == "struct") != bool(self.columns):
            raise ValueError("a struct, and only a struct, has 'columns'.")
        if any(inner.required for inner in self.parts.values()):
            raise ValueError("'required' applies to top-level columns.")
        if self.depth > MAX_DEPTH:
            raise ValueError(f"types nest at most {MAX_DEPTH} deep. Use the type json for the rest.")
        spellings(self.columns)
        return self

    @property
    def parts(self) -> "dict[str, Column]":
        """The columns nested in this one, by the suffix that each adds to its path: `[]` or `.name`."""
        return {"[]": self.items} if self.items else {f".{name}": c for name, c in self.columns.items()}

    @property
    def depth(self) -> int:
        return 1 + max((inner.depth for inner in self.parts.values()), default=0)

    @property
    def sql_type(self) -> str:
        if self.items:
            return f"{self.items.sql_type}[]"
        if self.columns:
            fields = ('"' + name.replace('"', '""') + f'" {c.sql_type}' for name, c in self.columns.items())
            return f"STRUCT({', '.join(fields)})"
        return SQL_TYPES.get(self.type) or self.type.upper()

    @property
    def is_number(self) -> bool:
        return self.is_whole or self.type == "double" or self.type.startswith("decimal")

    @property
    def is_whole(self) -> bool:
        return self.type in ("integer", "bigint")

    @property
    def is_temporal(self) -> bool:
        return self.type in ("date", "timestamp", "timestamp_ntz")

    def is_expected_on(self, day: date) -> bool:
        """Return whether a delivery that lacks this column is at fault."""
        return not self.optional and (self.since is None or day >= self.since)


def spellings(columns: Mapping[str, Column]) -> dict[str, str]:
    """Return the column that each header or key stands for, by its `header_key`.

    An alias may tell two columns apart by case or separators alone, as `e` and `E` in JSON. Their exact
    spellings are then listed too, so look a title up as it is written before trying its key.
    """
    names: dict[str, str] = {}
    exact: dict[str, str] = {}
    for name, column in columns.items():
        claims = [(names, header_key(name), name), *((exact, s, s) for s in (name, *column.aliases))]
        for claimed, key, spelling in claims:
            if (owner := claimed.setdefault(key, name)) != name:
                raise ValueError(f"'{spelling}' would match both '{owner}' and '{name}'.")
    owners = {header_key(spelling): name for spelling, name in exact.items()} | names
    shared = {header_key(s) for s, name in exact.items() if owners[header_key(s)] != name}
    return owners | {s: name for s, name in exact.items() if header_key(s) in shared}


def walk(columns: Mapping[str, Column], prefix: str = "") -> Iterator[tuple[str, Column]]:
    """Yield every column at every depth, with a path such as 'lines[].price'."""
    for name, column in columns.items():
        yield prefix + name, column
        yield from walk(column.parts, prefix + name)
