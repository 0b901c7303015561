"""Turns a rule into the GX expectation that it names, or refuses it with the reason."""

import json
import re
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path
from typing import Any

from headwater._compat.great_expectations.expectations import (
    argument_names,
    from_configuration,
    is_core,
    registered_types,
)
from headwater.checks.condition_parsers import parse_condition
from headwater.checks.conditions import RowCondition, columns_in
from headwater.checks.parameters import fill
from headwater.checks.source_suites import SourceFitter
from headwater.checks.stand_ins import StandIn
from headwater.checks.suites import (
    COLUMN_ARGUMENTS,
    Rule,
    SuiteSource,
    columns_of,
    custom_modules,
    identity_of,
    own_columns_in,
)
from headwater.checks.type_names import type_test
from headwater.project.errors import ProjectError
from headwater.state.findings import Check, Severity

_ON_COLUMN_COUNT = ("expect_table_column_count_to_be_between", "expect_table_column_count_to_equal")
ON_COLUMN_NAMES = (
    *_ON_COLUMN_COUNT,
    "expect_column_to_exist",
    "expect_table_columns_to_match_ordered_list",
    "expect_table_columns_to_match_set",
)
_ON_TYPE = (
    "expect_column_type_to_be",
    "expect_column_values_to_be_in_type_list",
    "expect_column_values_to_be_of_type",
)
_NOT_THE_RULE = (
    *COLUMN_ARGUMENTS,
    "batch_id",
    "catch_exceptions",
    "result_format",
    "condition_parser",
    "severity",
)
_MAX_ARGUMENT_LENGTH = 80
# A gate has only its own table, which these would compare with itself.
_NAME_ANOTHER_TABLE = (
    "expect_query_results_to_match_comparison",
    "expect_table_row_count_to_equal_other_table",
)


@dataclass(frozen=True, eq=False)
class Expectation:
    """A GX expectation, with its row condition parsed and the check that its findings name."""

    gx: Any  # without its row condition
    check: Check
    columns: tuple[str, ...]
    complaint: str  # completes "in 3 of 80 rows, ..."
    condition: RowCondition | None = None
    named_own_columns: tuple[str, ...] = ()  # those of Headwater's columns that it lists or counts
    parses_times: bool = False  # whether it has GX 0.18's parse_strings_as_datetimes
    condition_columns: tuple[str, ...] = ()  # the table's columns that its condition reads
    # Only in a source's suite: the columns that are computed for it, and which replaces each checked column.
    source: SuiteSource | None = None
    stand_ins: tuple[StandIn, ...] = ()
    judged_as: dict[str, str] = field(default_factory=dict)

    @property
    def kind(self) -> str:
        return str(self.gx.expectation_type)

    @property
    def is_core(self) -> bool:
        """Whether GX itself defines it, as opposed to the project."""
        return is_core(self.kind)

    @property
    def type_names(self) -> list[str] | None:
        """The types that it allows, if it is a check of a column's type."""
        if self.kind not in _ON_TYPE:
            return None
        return [self.gx.type_] if hasattr(self.gx, "type_") else list(self.gx.type_list or ())


def import_custom_expectations(root: Path) -> None:
    """Import the project's custom expectations, which registers them with GX."""
    for path in custom_modules(root):
        file = path.relative_to(root)
        try:
            import_module(".".join(file.with_suffix("").parts))
        except (Exception, SystemExit) as error:
            raise ProjectError(f"{file.as_posix()}: {type(error).__name__}: {error}") from error


def build_expectation(table: str, rule: Rule) -> Expectation:
    """Return the expectation that a rule names. Raises ProjectError if it cannot be honoured."""
    kind = rule.config["type"]
    known = registered_types()
    if kind not in known:
        # The names all start alike, so only a very close one is a likely misspelling.
        guess = "".join(f" Did you mean '{name}'?" for name in get_close_matches(kind, known, 1, 0.95))
        raise ProjectError(
            f"{rule.file}: '{kind}' is not an expectation.{guess} "
            "If it is a custom one, copy its .py file into expectations/."
        )
    if kind in _NAME_ANOTHER_TABLE:
        raise ProjectError(
            f"{rule.file}: {kind} needs a second table, which a suite cannot read. Write a dbt test."
        )
    try:
        expectation = _build(table, rule)
        _refuse_unusable(expectation)
    except Exception as error:
        raise ProjectError(f"{rule.file}: {kind}: {' '.join(str(error).split())}") from None
    return expectation


def _build(table: str, rule: Rule) -> Expectation:
    kind, arguments = rule.config["type"], fill(rule.config.get("kwargs", {}), rule.parameters)
    fields = argument_names(kind)
    for_gx = {key: value for key, value in arguments.items() if key != "batch_id"}
    condition = None
    if "row_condition" in fields or not arguments.get("row_condition"):
        try:
            condition = parse_condition(
                for_gx.pop("row_condition", None), for_gx.pop("condition_parser", None)
            )
        except (ValueError, TypeError) as error:
            raise ValueError(f"row_condition: {error}") from None
    retired = "parse_strings_as_datetimes"
    parses_times = retired not in fields and bool(for_gx.pop(retired, False))
    columns, condition_columns = columns_of(arguments), tuple(columns_in(condition))
    labels, fitter = columns, rule.source and SourceFitter(rule.source)
    if fitter:
        for_gx = fitter.names(for_gx)
        columns, condition_columns = columns_of(for_gx), tuple(map(fitter.name, condition_columns))
        # Approvals are stored under a check's columns, so one that differs only in case keeps the suite's spelling.
        labels = tuple(a if a.lower() == b.lower() else b for a, b in zip(labels, columns, strict=True))
        condition = condition and fitter.condition(condition)
        if is_core(kind):
            for_gx = fitter.values(kind, columns, for_gx)
    gx = from_configuration({**rule.config, "kwargs": for_gx})
    severity = Severity.ERROR if gx.severity.value == "critical" else Severity.WARNING
    check = Check(table, ", ".join(labels) or None, rule.name or kind, severity, identity_of(kind, arguments))
    shown = ", ".join(
        f"{k}={_shorten(json.dumps(v, default=str))}" for k, v in arguments.items() if k not in _NOT_THE_RULE
    )
    subject = check.column or "the table"
    if fitter and fitter.judges_delivered_text:  # a sample shows the converted value, which may look right
        subject += ", as delivered,"
    complaint = rule.complaint or f"{subject} fails {kind}({shown})"
    own = own_columns_in(arguments)
    if kind in _ON_COLUMN_COUNT or "column_index" in arguments:
        own += rule.listed_own_columns
        complaint += "" if own else ", not counting _day and _row_id"
    expectation = Expectation(gx, check, columns, complaint, condition, own, parses_times, condition_columns)
    if not fitter:
        return expectation
    return replace(
        expectation, source=rule.source, stand_ins=(*fitter.stand_ins.values(),), judged_as=fitter.judged_as
    )


def _refuse_unusable(expectation: Expectation) -> None:
    """Raise ValueError for what GX accepts in a suite, and then ignores or fails on."""
    gx = expectation.gx
    if gx.windows:
        raise ValueError(
            "'windows' are worked out by GX Cloud. Give fixed bounds, or rely on the learned checks"
        )
    if (names := expectation.type_names) and not any(map(type_test, names)):
        raise ValueError(f"no type is called {' or '.join(names)}. Use the name in the contract, or DuckDB's")
    if not expectation.is_core:
        return
    for pattern in filter(None, [getattr(gx, "regex", None), *getattr(gx, "regex_list", ())]):
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"{pattern!r} is not a regular expression of Python's: {error}") from None


def _shorten(text: str) -> str:
    return text if len(text) <= _MAX_ARGUMENT_LENGTH else f"{text[:_MAX_ARGUMENT_LENGTH]}..."
