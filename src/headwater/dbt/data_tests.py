"""Reads a dbt project's data tests from its manifest."""

import re
from typing import Any

from headwater.dbt.constraints import key_tests
from headwater.dbt.node_code import NodeCode
from headwater.dbt.nodes import Nodes, grain_of, table_name
from headwater.dbt.outline import DataTest
from headwater.project.tables import Grain
from headwater.records.findings import Check, Severity


def data_tests(nodes: Nodes, code: NodeCode) -> tuple[DataTest, ...]:
    """The project's tests, and those that stand in for the keys of its daily models."""
    built = nodes.built()
    tests = [n for n in nodes.manifest.nodes.values() if n.resource_type.value == "test"]
    daily = (n for n in built if n.config.materialized == "incremental" and grain_of(n.config) is Grain.DAILY)
    return (
        *(_test(nodes, code, node, built) for node in tests if built or any(nodes.tables_read(node))),
        *(test for node in daily for test in key_tests(node, table_name(node))),
    )


def _test(nodes: Nodes, code: NodeCode, node: Any, built: list[Any]) -> DataTest:
    # One that reads no table still has to run, so a model answers for it.
    tables = tuple(dict.fromkeys(nodes.tables_read(node))) or (max(map(table_name, built)),)
    metadata = getattr(node, "test_metadata", None)
    subject = _subject(nodes, node)
    is_builtin = (
        subject is not None
        and metadata is not None
        and metadata.namespace is None
        and metadata.name in ("not_null", "accepted_values", "relationships", "unique")
        and f"macro.dbt.test_{metadata.name}" in node.depends_on.macros
        and node.config.fail_calc == "count(*)"
        and node.column_name is not None
    )
    severity = Severity.ERROR if node.config.severity.lower() == "error" else Severity.WARNING
    name = metadata.name if metadata else node.name
    return DataTest(
        id=node.unique_id,
        check=Check(subject or tables[-1], getattr(node, "column_name", None), name, severity, node.name),
        tables=tables,
        code={f"{node.name}: {key}": text for key, text in code.of(node).items()},
        builtin=name if is_builtin else None,
        where=node.config.where,
    )


def _subject(nodes: Nodes, test: Any) -> str | None:
    """The table under which a generic test is declared."""
    if attached := getattr(test, "attached_node", None):
        return None if nodes[attached].is_ephemeral else table_name(nodes[attached])
    model = getattr(test, "test_metadata", None) and test.test_metadata.kwargs.get("model")
    named = re.search(r"source\('(.+?)', '(.+?)'\)", model or "")
    sources = (
        s for s in nodes.manifest.sources.values() if named and (s.source_name, s.name) == named.groups()
    )
    return next(map(table_name, sources), None)
