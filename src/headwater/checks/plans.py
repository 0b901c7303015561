"""Fits an expectation to a table's columns, and chooses the engine that gives the verdict of GX on pandas.

A core expectation runs on DuckDB only for the column types and arguments for which the two are known to agree.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time
from enum import Enum, auto
from typing import Any

from headwater.checks import conditions
from headwater.checks.conditions import PandasExpression, find_column
from headwater.checks.expectations import ON_COLUMN_NAMES, Expectation
from headwater.checks.impossible_values import refuse_impossible_values
from headwater.checks.kinds import ACROSS_COLUMNS, ON_ORDER
from headwater.checks.regexes import for_duckdb
from headwater.checks.suites import COLUMN_ARGUMENTS, OWN_COLUMNS
from headwater.checks.values import WHOLE, Family, Mismatch, family_of, typed
from headwater.lake.schemas import parse_type
from headwater.project.errors import StepError

_BOUNDS = ("min_value", "max_value")
# Expectations, by a part of their names.
_ON_ANY_TYPE = re.compile(r"_null|row_count|s_to_be_unique$|unique_value|like_pattern|^unexpected_rows")
_SQL_ONLY = re.compile(r"like_pattern|^unexpected_rows")
_ON_NUMBERS = re.compile(r"column_(mean|median|stdev|sum)_to_be_between|multicolumn_sum|z_scores")
_ON_TEXT = re.compile(r"regex|value_lengths")
_NEEDS_EVERY_VALUE = re.compile(r"to_(contain|equal)_set")
_DATE_LIKE = re.compile(r"\s*\d{4}")


class Route(Enum):
    """How an expectation is run. Each of the last three falls back on the next only for the reasons given."""

    COLUMN_TYPE = auto()  # read from the table's schema
    COLUMN_NAMES = auto()  # by GX, once for all days
    # GX's SQL engine on DuckDB, for all days at once. Not possible if GX needs queries of its own, or the scan fails.
    ONE_SCAN = auto()
    # The same, a day at a time. Not possible if a metric has no SQL form, or DuckDB refuses values that pandas takes.
    SQL_BY_DAY = auto()
    PANDAS_BY_DAY = auto()


@dataclass(frozen=True)
class ExpectationPlan:
    """An expectation, fitted to the columns of one table."""

    expectation: Expectation
    columns: tuple[str, ...]  # those that it checks, as the table spells them
    hidden: tuple[str, ...] = ()  # those of Headwater's own columns that it does not see
    where: str | None = None  # its row condition, as SQL
    expressions: tuple[PandasExpression, ...] = ()  # the parts of the condition that pandas evaluates first
    # The GX expectation for each engine that may judge it, without the row condition.
    on_sql: Any = None
    on_pandas: Any = None
    types: Mapping[str, str] = field(default_factory=dict)

    @property
    def route(self) -> Route:
        """The fastest route that gives the verdict of GX on pandas."""
        if self.expectation.type_names is not None:
            return Route.COLUMN_TYPE
        if self.expectation.kind in ON_COLUMN_NAMES:
            return Route.COLUMN_NAMES
        if self.on_sql is None:
            return Route.PANDAS_BY_DAY
        # GX accepts a row condition for this one expectation, and then ignores it.
        drops_condition = self.where and self.expectation.kind == "expect_column_pair_values_to_be_in_set"
        must_narrow_rows_first = self.expressions or self.hidden or drops_condition
        return Route.SQL_BY_DAY if must_narrow_rows_first else Route.ONE_SCAN

    @property
    def reads_text(self) -> bool:
        """Whether it looks at values as text, as a regular expression or a length does."""
        return bool(_ON_TEXT.search(self.expectation.kind))

    @property
    def has_pandas_form(self) -> bool:
        return self.on_pandas is not None and not _SQL_ONLY.search(self.expectation.kind)


def plan_for(expectation: Expectation, types: Mapping[str, str], zone: str) -> ExpectationPlan:
    """Fit an expectation to a table, whose DuckDB types are `types`. Raises StepError if it does not fit."""
    gx, hidden = expectation.gx, _hidden(expectation, types)
    if expectation.kind in ON_COLUMN_NAMES:
        return ExpectationPlan(expectation, (), hidden, on_sql=gx, types=types)
    types = {**types, **{stand_in.name: stand_in.type for stand_in in expectation.stand_ins}}
    spelt = {name: find_column(expectation.judged_as.get(name, name), types) for name in expectation.columns}
    gx = gx.copy(
        update={key: _respelt(getattr(gx, key), spelt) for key in COLUMN_ARGUMENTS if getattr(gx, key, None)}
    )
    plan = ExpectationPlan(
        expectation, tuple(spelt[name] for name in expectation.columns), hidden, None, (), gx, gx, types
    )
    if condition := expectation.condition:
        parts = {p.result: p for p in conditions.leaves(condition) if isinstance(p, PandasExpression)}
        plan = replace(
            plan, where=conditions.to_sql(condition, types, zone), expressions=tuple(parts.values())
        )
    if not expectation.is_core:
        return plan
    families = [family_of(types[name]) for name in plan.columns]
    if expectation.parses_times and Family.TEXT in families:
        problem = "GX no longer has parse_strings_as_datetimes. Give the column a date or timestamp type"
        raise StepError(problem, structural=True)
    refuse_impossible_values(gx, expectation.columns, families)
    arguments = _typed_arguments(gx, families, zone)
    on_sql = _for_sql(plan, families, arguments)
    return replace(
        plan,
        on_sql=None if on_sql is None else gx.copy(update=on_sql),
        on_pandas=gx.copy(update=_with_midnights(arguments) if Family.DATE in families else arguments),
    )


def _hidden(expectation: Expectation, types: Mapping[str, str]) -> tuple[str, ...]:
    """Return those of Headwater's own columns that an expectation on the whole table must not see."""
    if expectation.kind in ON_COLUMN_NAMES:
        named = expectation.named_own_columns
    elif query := getattr(expectation.gx, "unexpected_rows_query", None):
        named = tuple(re.findall(r"\w+", query.lower()))
    else:
        return ()
    return tuple(name for name in OWN_COLUMNS if name in types and name not in named)


def _respelt(names: Any, spelt: Mapping[str, str]) -> Any:
    return spelt.get(names, names) if isinstance(names, str) else [spelt.get(name, name) for name in names]


def _typed_arguments(gx: Any, families: list[Family], zone: str) -> dict[str, Any]:
    """Return the bounds and sets of values, with each value as one of its column's type where it can be."""

    def fitted(value: Any, place: int = 0) -> Any:
        with suppress(Mismatch):
            return typed(value, families[place], zone)
        return value

    arguments: dict[str, Any] = {}
    if families and families[0].has_date:
        arguments |= {key: fitted(getattr(gx, key)) for key in _BOUNDS if hasattr(gx, key)}
    if getattr(gx, "value_set", None) is not None:
        arguments["value_set"] = [fitted(value) for value in gx.value_set]
    if getattr(gx, "value_pairs_set", None) is not None:
        arguments["value_pairs_set"] = [(fitted(a), fitted(b, 1)) for a, b in gx.value_pairs_set]
    return arguments


def _with_midnights(value: Any) -> Any:
    """Return a value with each date in it as its midnight, which is how pandas holds a date."""
    if isinstance(value, dict):
        return {key: _with_midnights(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_with_midnights, value))
    return datetime.combine(value, time()) if type(value) is date else value


def _for_sql(
    plan: ExpectationPlan, families: list[Family], arguments: dict[str, Any]
) -> dict[str, Any] | None:
    """Return the arguments with which SQL agrees with pandas, or None if there are none."""
    kind, gx = plan.expectation.kind, plan.on_sql
    if _ON_ANY_TYPE.search(kind):
        return {}
    if len(families) == 0 or Family.OTHER in families:
        return None
    family, is_one_family = families[0], len(set(families)) == 1
    if "regex" in kind:
        return _regexes(gx, plan.types[plan.columns[0]])
    if "value_set" in arguments:
        if _NEEDS_EVERY_VALUE.search(kind) and plan.types[plan.columns[0]].startswith("DECIMAL"):
            return None
        return _value_set(kind, arguments["value_set"], family)
    if pairs := arguments.get("value_pairs_set"):
        fit = all(v is None or _fits(v, f) for pair in pairs for v, f in zip(pair, families, strict=True))
        return arguments if fit else None
    if ON_ORDER.search(kind) and (family is Family.NUMBER or family.has_date):
        bounds = (arguments.get(key, getattr(gx, key)) for key in _BOUNDS)
        return arguments if all(bound is None or _fits(bound, family) for bound in bounds) else None
    if ACROSS_COLUMNS.search(kind):
        # In SQL, GX lets two nulls pass `or_equal`.
        passes_nulls = getattr(gx, "or_equal", False) and gx.ignore_row_if == "neither"
        return {} if is_one_family and not passes_nulls else None
    if _ON_NUMBERS.search(kind):
        return {} if is_one_family and family is Family.NUMBER else None
    return {} if "value_lengths" in kind and family is Family.TEXT else None


def _regexes(gx: Any, kind: str) -> dict[str, Any] | None:
    """Return the arguments with their patterns rewritten for DuckDB, or None if that cannot be done exactly."""
    # DuckDB and Python write these types alike.
    if family_of(kind) is not Family.TEXT and parse_type(kind).id not in (*WHOLE, "decimal", "date"):
        return None
    if hasattr(gx, "regex"):
        return {"regex": pattern} if (pattern := for_duckdb(gx.regex)) else None
    patterns = [for_duckdb(pattern) for pattern in gx.regex_list]
    return {"regex_list": patterns} if all(patterns) else None


def _value_set(kind: str, values: list[Any], family: Family) -> dict[str, Any] | None:
    """Return the set of values to give the SQL engine, or None if it would treat them otherwise than pandas."""
    fitting = [value for value in values if _fits(value, family)]  # the rest match no row
    if len(fitting) < len(values) and _NEEDS_EVERY_VALUE.search(kind):
        return None
    # In SQL, GX turns text that looks like a date into one before it looks for distinct values.
    if "distinct" in kind and any(isinstance(value, str) and _DATE_LIKE.match(value) for value in fitting):
        return None
    return {"value_set": list(dict.fromkeys(fitting))} if fitting else None


def _fits(value: Any, family: Family) -> bool:
    """Return whether a value is of a column's family of types, and is not NaN."""
    kinds: dict[Family, tuple[type, ...]] = {
        Family.NUMBER: (int, float),
        Family.TEXT: (str,),
        Family.BOOLEAN: (bool,),
        Family.DATE: (date,),
        Family.TIME: (time,),
    }
    return type(value) in kinds.get(family, (datetime,)) and value == value
