"""Runs the dbt unit tests that have not yet passed with today's code and column types.

A pass is remembered in the database, and is no part of any table's code. So an edit to a unit test
rebuilds nothing, and a run in which nothing was edited starts none.
"""

from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, datetime

from headwater.dbt.outline import UnitTest
from headwater.execute.context import RunContext
from headwater.lake import duck
from headwater.lake.drafts import Draft
from headwater.project.code import digest
from headwater.state.documents import recall_many, remember
from headwater.state.findings import Finding
from headwater.state.runs import BuildCache


def failed_unit_tests(
    context: RunContext, cache: BuildCache, draft: Draft, tables: Collection[str]
) -> list[Finding]:
    """Return a finding for each failing unit test of these tables' models."""
    zone = context.settings.timezone
    tests = {
        digest(test.id, test.code, zone, *(draft.heads[name].schema for name in test.inputs)): test
        for test in context.definitions.outline.unit_tests
        if any(name in tables for name in test.answering) and all(map(draft.has, test.inputs))
    }
    passed = recall_many(context.lake.database, str, tests) if tests else {}
    findings = []
    for key, test in tests.items():
        if key in passed:
            continue
        if finding := cache.get(Finding, key) or _run(context, draft, test):
            cache.put({key: finding})
            findings.append(finding)
        else:
            remember(context.lake.database, {key: test.id})
    return findings


def _run(context: RunContext, draft: Draft, test: UnitTest) -> Finding | None:
    started = datetime.now(UTC)
    finding = context.engines.tester.run_unit_test(test, _empty_inputs(draft, test))
    context.dbt_log.add_test(test, started, [finding])
    return finding


def _empty_inputs(draft: Draft, test: UnitTest) -> duck.Relations:
    """A test that was written for plain dbt does not expect Headwater's own columns to come through `select *`."""
    relations = {}
    for name in test.inputs:
        schema = draft.schema(name, ())
        fields = tuple(field for field in schema.fields if field.name not in test.unnamed)
        relations[name] = draft.lake.select([], replace(schema, fields=fields or schema.fields))
    return relations
