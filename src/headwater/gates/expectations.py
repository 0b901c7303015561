"""Turns a rule into the GX expectation that it names."""

import json
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from great_expectations.expectations.expectation_configuration import ExpectationConfiguration
from great_expectations.expectations.registry import list_registered_expectation_implementations

from headwater.gates.suites import Rule, custom_modules
from headwater.project.code import digest
from headwater.project.errors import ProjectError, suggest
from headwater.records.findings import Check, Severity

_COLUMN_ARGUMENTS = ("column", "column_A", "column_B", "column_list")
_NOT_THE_RULE = (
    *_COLUMN_ARGUMENTS,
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
    gx: Any
    check: Check
    columns: tuple[str, ...]
    complaint: str  # completes "in 3 of 80 rows, ..."


def import_custom_expectations(root: Path) -> None:
    """Defining an expectation's class registers it with GX."""
    for path in custom_modules(root):
        file = path.relative_to(root)
        try:
            import_module(".".join(file.with_suffix("").parts))
        except (Exception, SystemExit) as error:
            raise ProjectError(f"{file.as_posix()}: {type(error).__name__}: {error}") from error


def build_expectation(table: str, rule: Rule) -> Expectation:
    kind, arguments = rule.config["type"], rule.config.get("kwargs", {})
    known = list_registered_expectation_implementations()
    if kind not in known:
        raise ProjectError(f"{rule.file}: '{kind}' is not an expectation.{suggest(kind, known)}")
    if kind in _NAME_ANOTHER_TABLE:
        raise ProjectError(
            f"{rule.file}: {kind} needs a second table, which a suite cannot read. Write a dbt test."
        )
    try:
        gx = ExpectationConfiguration(**{"kwargs": {}, **rule.config}).to_domain_obj()
    except Exception as error:
        raise ProjectError(f"{rule.file}: {kind}: {' '.join(str(error).split())}") from None
    named = (arguments[key] for key in _COLUMN_ARGUMENTS if key in arguments)
    columns = tuple(column for value in named for column in ([value] if isinstance(value, str) else value))
    severity = Severity.ERROR if gx.severity.value == "critical" else Severity.WARNING
    identity = digest(json.dumps([kind, arguments], sort_keys=True))
    check = Check(table, ", ".join(columns) or None, rule.name or kind, severity, identity)
    shown = ", ".join(
        f"{k}={_shorten(json.dumps(v))}" for k, v in arguments.items() if k not in _NOT_THE_RULE
    )
    return Expectation(
        gx, check, columns, rule.complaint or f"{check.column or 'the table'} fails {kind}({shown})"
    )


def _shorten(text: str) -> str:
    return text if len(text) <= _MAX_ARGUMENT_LENGTH else f"{text[:_MAX_ARGUMENT_LENGTH]}..."
