"""Builds GX's Data Docs from the suites and their stored results.

The site has no login, so it holds only what the access policies let everyone see.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from headwater.access.public import PublicAccess
from headwater.checks.data_docs import DocsEntry, Result, write_site
from headwater.checks.expectations import Expectation, build_expectation, import_custom_expectations
from headwater.checks.parameters import fill
from headwater.checks.suites import FOLDER, Rule, SuiteSource
from headwater.execute.context import RunContext
from headwater.ingest.delivered import DeliveredSource
from headwater.project.errors import ProjectError
from headwater.project.phrases import count
from headwater.project.policies import load_policies
from headwater.state.validations import Validation, latest_validations, observed_values

_StoredSuite = dict[tuple[str, str | None], list[tuple[Expectation, DocsEntry]]]


def build_site(context: RunContext, folder: Path, first: date, last: date) -> Path:
    """Write the site with the results from `first` to `last`, and return its index page."""
    rules, database = context.definitions.rules, context.lake.database
    import_custom_expectations(context.settings.root)
    access = PublicAccess(context.settings, database, load_policies(context.settings.root))
    suites = {
        table: [_entry(access, build_expectation(table, rule), rule) for rule in own]
        for table, own in sorted(rules.items())
        if access.sees(table)
    }
    stored: dict[tuple[str, str], _StoredSuite] = {}
    results = []
    for validation in latest_validations(database):
        table, day = validation.table, validation.day
        if table not in suites or not validation.assertions or (day and not first <= day <= last):
            continue
        if (table, validation.code) not in stored:
            code = context.lake.documents.get(dict, validation.code)
            stored[table, validation.code] = _stored_suite(access, table, code, _source_of(context, table))
        failed = not all(assertion.passed for assertion in validation.assertions)
        observed = observed_values(database, validation) if failed else {}
        entries = list(_judged(access, validation, stored[table, validation.code], observed))
        results.append(Result(table, str(day or "whole"), validation.time, entries))
    return write_site(folder, context.settings.name, suites, results)


def _source_of(context: RunContext, table: str) -> SuiteSource | None:
    source = context.definitions.sources.get(table)
    return DeliveredSource(source, context.settings.timezone) if source else None


def _stored_suite(
    access: PublicAccess, table: str, code: dict[str, str], source: SuiteSource | None
) -> _StoredSuite:
    """Return the expectations of a suite as it was stored with a result, in order, by their name and columns."""
    found: _StoredSuite = defaultdict(list)
    for file, text in code.items():
        for config in json.loads(text) if file.startswith(f"{FOLDER}/") and not file.endswith(".py") else ():
            parameters = config.pop("parameters", {})
            rule = Rule(config, file, parameters=parameters, source=source)
            try:
                expectation = build_expectation(table, rule)
            except ProjectError:
                return {}  # without it, the rest could not be matched with their results
            alike = found[expectation.check.name, expectation.check.column]
            if all(other.check.rule != expectation.check.rule for other, _ in alike):
                alike.append((expectation, _entry(access, expectation, rule)))
    return found


def _judged(
    access: PublicAccess, validation: Validation, suite: _StoredSuite, observed: dict[str, float]
) -> Iterator[DocsEntry]:
    """Yield the entries of one stored validation, each with its verdict and what was observed."""
    remaining = {key: iter(alike) for key, alike in suite.items()}
    for assertion in validation.assertions:
        expectation, entry = next(remaining.get((assertion.name, assertion.column), iter(())), (None, None))
        seen: float | str | None = None
        if assertion.failed_rows and access.shows_counts(validation.table):
            seen = f"{count(assertion.failed_rows, 'row')} failed"
        elif expectation and not _is_masked(access, expectation):
            seen = observed.get(expectation.check.rule)
        entry = entry or _described(assertion.name, assertion.column)
        yield replace(entry, passed=assertion.passed, observed=seen)


def _entry(access: PublicAccess, expectation: Expectation, rule: Rule) -> DocsEntry:
    """Return an expectation as the site shows it. One that could quote a masked value is only named."""
    if rule.name:
        return _described(rule.name, expectation.check.column)
    if _is_masked(access, expectation):
        return _described(f"{expectation.kind}, whose arguments are masked", expectation.check.column)
    arguments: dict[str, Any] = fill(rule.config.get("kwargs", {}), rule.parameters)
    arguments = {key: value for key, value in arguments.items() if key in expectation.gx.__fields__}
    if isinstance(arguments.get("row_condition"), str):
        arguments["condition_parser"] = "pandas"  # which GX shows whole, and does not parse
    return DocsEntry(expectation.kind, arguments, rule.config.get("description"), rule.config.get("notes"))


def _described(text: str, column: str | None) -> DocsEntry:
    """Return an entry that shows only this text. GX needs a valid expectation behind it, and any will do."""
    if column:
        return DocsEntry("expect_column_to_exist", {"column": column}, f"{column}: {text}")
    return DocsEntry("expect_table_row_count_to_be_between", {"min_value": 0}, text)


def _is_masked(access: PublicAccess, expectation: Expectation) -> bool:
    """Return whether an expectation could quote a masked value. A query or a custom one could read any column."""
    table = expectation.check.table
    if not expectation.is_core or hasattr(expectation.gx, "unexpected_rows_query"):
        return access.masks_any(table)
    return access.masks(table, [*expectation.columns, *expectation.condition_columns])
