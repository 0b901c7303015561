"""Fits an expectation that was written for a delivered file to the table that the contract makes of it.

Names become the contract's, and values are read as the contract reads their column. Where that is not enough,
the expectation is pointed at a stand-in.
"""

import math
import re
from dataclasses import replace
from datetime import date
from decimal import Decimal
from typing import Any

from headwater.checks import stand_ins
from headwater.checks.conditions import (
    IsNull,
    Junction,
    Not,
    OtherColumn,
    PandasExpression,
    Predicate,
    RowCondition,
)
from headwater.checks.kinds import ACROSS_COLUMNS, ON_ORDER
from headwater.checks.stand_ins import StandIn
from headwater.checks.suites import SuiteSource
from headwater.project.columns import header_key, spellings

_ON_TEXT = re.compile(r"regex|value_lengths|like_pattern|strftime|dateutil|json")
_ON_NUMBERS = re.compile(r"column_(mean|median|stdev|sum|quantile)|multicolumn_sum|z_scores|outliers")
_BOUNDS = ("min_value", "max_value")
_NUMBER = re.compile(r"[-+]?[0-9.]+(e[-+]?[0-9]+)?")
_SQL_WORD = re.compile(r"""'(?:[^']|'')*'|"((?:[^"]|"")+)"|(\w+)""")


class SourceFitter:
    """Fits the parts of one expectation, and collects the stand-ins that they need.

    Its methods raise ValueError for a value that the contract could read in two ways.
    """

    def __init__(self, source: SuiteSource) -> None:
        self._source, self._columns = source, source.contract.columns
        self.stand_ins: dict[str, StandIn] = {}
        self.judged_as: dict[str, str] = {}  # for a checked column, the stand-in that is judged in its place

    @property
    def judges_delivered_text(self) -> bool:
        """Whether a checked column is judged on its delivered text, and not on its stored value."""
        return any(self.stand_ins[n].needs_text_of for n in self.judged_as.values() if n in self.stand_ins)

    def name(self, given: str) -> str:
        """Return the column that a header of this name would load into, or the name if there is none."""
        known = spellings(self._columns)
        return known.get(given) or known.get(header_key(given)) or given

    def names(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Return the arguments with the contract's name for each column."""

        def fitted(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(fitted, value))
            return self.name(value) if isinstance(value, str) else value

        query = arguments.get("unexpected_rows_query")
        for quoted, word in _SQL_WORD.findall(query) if isinstance(query, str) else ():
            alias = quoted.replace('""', '"') or word
            taken = map(str.lower, [*self._columns, *self.stand_ins])
            if (name := self.name(alias)) in self._columns and alias.lower() not in taken:
                self._use(stand_ins.renamed(name, self._columns[name], alias))
        return {key: fitted(value) if key.startswith("column") else value for key, value in arguments.items()}

    def values(self, kind: str, names: tuple[str, ...], arguments: dict[str, Any]) -> dict[str, Any]:
        """Return a core expectation's arguments with values of their columns' types. `names` are its columns."""
        if not names or not all(name in self._columns for name in names):
            return arguments
        first, arguments = names[0], dict(arguments)
        texts = [name for name in names if self._is_text(name)]
        if _ON_TEXT.search(kind):
            column = self._columns[first]
            # On pandas, parsing a column of numbers as dates raises, and it should not pass here.
            if not ((column.type == "json" and "json" in kind) or (column.is_number and "dateutil" in kind)):
                self.judged_as[first] = self._as_text(first)
        elif isinstance(values := arguments.get("value_set"), list):
            self.judged_as[first], arguments["value_set"] = self._equal_to(first, values)
        elif (pairs := arguments.get("value_pairs_set")) and all(len(pair) == len(names) for pair in pairs):
            sides = [self._equal_to(name, [pair[n] for pair in pairs]) for n, name in enumerate(names)]
            self.judged_as |= {name: judged for name, (judged, _) in zip(names, sides, strict=True)}
            arguments["value_pairs_set"] = list(zip(*(values for _, values in sides), strict=True))
        elif ON_ORDER.search(kind):
            bounds = {key: arguments[key] for key in _BOUNDS if arguments.get(key) is not None}
            # GX takes a bound such as "10" for a number.
            if texts and any(_NUMBER.fullmatch(str(bound)) for bound in bounds.values()):
                # A row whose text is no number is put out of range, so that it fails by itself.
                beyond = math.inf if "max_value" in bounds else -math.inf
                self.judged_as[first] = self._use(
                    stand_ins.as_number(first, beyond if "values" in kind else None)
                )
            arguments |= {key: self._read(first, bound) for key, bound in bounds.items()}
        elif _ON_NUMBERS.search(kind) or (
            ACROSS_COLUMNS.search(kind) and any(self._columns[name].is_number for name in names)
        ):
            self.judged_as |= {name: self._use(stand_ins.as_number(name)) for name in texts}
        return arguments

    def condition(self, condition: RowCondition) -> RowCondition:
        """Return a row condition in the contract's names and types."""
        match condition:
            case Junction(operator, parts):
                return Junction(operator, tuple(map(self.condition, parts)))
            case Not(part):
                return Not(self.condition(part))
            case IsNull(column):
                return IsNull(self.name(column))
            case PandasExpression(text, columns):
                names = {key: self.name(column) for key, column in columns.items()}
                as_text = [key for key in names if re.search(rf"\b{key}\.str\b", text)]
                return PandasExpression(text, names | {key: self._as_text(names[key]) for key in as_text})
        return self._comparison(replace(condition, column=self.name(condition.column)))

    def _comparison(self, comparison: Predicate) -> Predicate:
        name, operator, other = comparison.column, comparison.operator, comparison.other
        if isinstance(other, OtherColumn):
            return replace(comparison, other=OtherColumn(self.name(other.name)))
        # A number in quotes matches nothing on pandas either. It is left for the condition's SQL to refuse.
        is_quoted = isinstance(other, str) and operator != "like" and _NUMBER.fullmatch(other)
        if name not in self._columns or (is_quoted and self._columns[name].is_number):
            return comparison
        if operator == "like":
            name = self._as_text(name)
        elif operator == "in":
            name, other = self._equal_to(name, other)
        elif operator in ("==", "=", "!=", "<>"):
            name, (other,) = self._equal_to(name, [other])
        elif self._is_text(name) and _is_number(other):
            name = self._use(stand_ins.as_number(name))
        else:
            other = self._read(name, other)
        return replace(comparison, column=name, other=other)

    def _equal_to(self, name: str, values: list[Any]) -> tuple[str, list[Any]]:
        """Return the column or stand-in to look for some values in, and those values as it holds them."""
        if self._is_text(name) and any(isinstance(value, int | float) for value in values):
            return self._use(stand_ins.as_normalized(name)), list(map(stand_ins.normalize, values))
        return name, [self._read(name, value) for value in values]

    def _read(self, name: str, value: Any) -> Any:
        """Return a value as the contract reads it, in the form that a suite has. One that it cannot read stays."""
        column = self._columns[name]
        if column.is_temporal:
            if not (isinstance(value, str) or _is_number(value)):
                return value
        elif not (isinstance(value, str) and (column.is_number or column.type == "boolean")):
            return value
        read = self._source.read_value(name, str(value))
        if isinstance(read, date):
            return read.isoformat()
        if isinstance(read, Decimal):
            return float(read)
        return value if read is None else read

    def _is_text(self, name: str) -> bool:
        return self._columns[name].type == "text"

    def _as_text(self, name: str) -> str:
        if name not in self._columns or self._is_text(name):
            return name
        return self._use(stand_ins.as_text(name, self._columns[name], self._source.timezone))

    def _use(self, stand_in: StandIn) -> str:
        self.stand_ins[stand_in.name] = stand_in
        return stand_in.name


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
