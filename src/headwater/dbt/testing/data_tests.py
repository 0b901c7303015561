"""Reads a dbt project's data tests from its manifest."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from dbt.flags import get_flags

from headwater.dbt.nodes import Nodes, table_name
from headwater.dbt.outline import DataTest
from headwater.dbt.reading.node_code import NodeCode
from headwater.dbt.testing.constraints import constraint_tests
from headwater.state.findings import Check, Severity

_BUILTIN = ("not_null", "accepted_values", "relationships", "unique")


def data_tests(nodes: Nodes, code: NodeCode) -> tuple[DataTest, ...]:
    """Return the project's tests, and those that stand in for constraints."""
    built, overridden = nodes.built(), overridden_macros(nodes.manifest)
    tests = (node for node in nodes.tests() if built or any(nodes.tables_read(node)))
    return (
        *(_test(nodes, code, node, built, overridden) for node in tests),
        *(_skipped(nodes, node, lacks, built) for node, lacks in _lacking_nodes(nodes) if built),
        *(test for node in built if node.resource_type == "model" for test in constraint_tests(nodes, node)),
    )


def warnings_are_errors() -> bool:
    """Return whether dbt's flags make a test's warning an error."""
    flags = get_flags()
    return bool(flags.WARN_ERROR or flags.WARN_ERROR_OPTIONS.includes("LogTestResult"))


def overridden_macros(manifest: Any) -> set[str]:
    """Return the names of the project's and its packages' macros, without the prefix that dispatch looks for."""
    own = (macro for macro in manifest.macros.values() if macro.package_name not in ("dbt", "dbt_duckdb"))
    return {re.sub("^(default|duckdb)__", "", macro.name) for macro in own}


def _test(nodes: Nodes, code: NodeCode, node: Any, built: list[Any], overridden: Collection[str]) -> DataTest:
    # A test that reads no table still has to run, so it is attached to one of the models.
    tables = tuple(dict.fromkeys(nodes.tables_read(node))) or (max(map(table_name, built)),)
    metadata = getattr(node, "test_metadata", None)
    subject = _subject(nodes, node)
    severity = Severity.ERROR if node.config.severity.lower() == "error" else Severity.WARNING
    name = metadata.name if metadata else node.name
    may_warn = severity is Severity.WARNING or node.config.warn_if != node.config.error_if
    strictness = {"warn_error": "true"} if may_warn and warnings_are_errors() else {}
    return DataTest(
        id=node.unique_id,
        check=Check(subject or tables[-1], getattr(node, "column_name", None), name, severity, node.name),
        tables=tables,
        code={f"{node.name}: {key}": text for key, text in (code.of(node) | strictness).items()},
        builtin=name if subject and _is_builtin(nodes, node, subject, overridden) else None,
        where=node.config.where,
    )


def _lacking_nodes(nodes: Nodes) -> Iterator[tuple[Any, tuple[str, ...]]]:
    """Yield each test that names a node which does not exist, with those names. dbt warns of these."""
    manifest: Any = nodes.manifest
    if get_flags().WARN_ERROR_OPTIONS.silenced("NodeNotFoundOrDisabled"):
        return
    for test in manifest.nodes.values():
        if test.resource_type == "test" and not test.config.enabled:
            scope = manifest.metadata.project_name, test.package_name
            found = {
                r.name: manifest.resolve_ref(test, r.name, r.package, r.version, *scope) for r in test.refs
            }
            sources = {f"{of}.{name}": manifest.resolve_source(of, name, *scope) for of, name in test.sources}
            if lacks := tuple(name for name, node in (found | sources).items() if node is None):
                yield test, lacks


def _skipped(nodes: Nodes, test: Any, lacks: tuple[str, ...], built: list[Any]) -> DataTest:
    """Return a test that only reports the missing nodes for which dbt skips it."""
    table = next(nodes.tables_read(test), None) or max(map(table_name, built))
    check = Check(table, None, test.name, Severity.WARNING, test.name)
    return DataTest(test.unique_id, check, (table,), code={}, lacks=lacks)


def _is_builtin(nodes: Nodes, test: Any, subject: str, overridden: Collection[str]) -> bool:
    """Return whether a test is one of dbt's four generic tests, unchanged, so that its failures can be split by day."""
    metadata, column = test.test_metadata, test.column_name
    inlined = {name for p in nodes.parents(test) if p.is_ephemeral for name in nodes.tables_read(p)}
    return (
        metadata.namespace is None
        and metadata.name in _BUILTIN
        and f"test_{metadata.name}" not in overridden
        and not (test.config.where and "get_where_subquery" in overridden)
        and test.config.fail_calc == "count(*)"
        and column is not None
        and metadata.kwargs.get("column_name") == column
        and "{{" not in column
        # Given one day of the table, a parent that is made from it and others would lack rows.
        and not {subject} < inlined
    )


def _subject(nodes: Nodes, test: Any) -> str | None:
    """Return the table under which a generic test is declared, or None for a singular test or an ephemeral model."""
    if attached := getattr(test, "attached_node", None):
        return None if nodes[attached].is_ephemeral else table_name(nodes[attached])
    model = getattr(test, "test_metadata", None) and test.test_metadata.kwargs.get("model")
    named = re.search(r"source\('(.+?)', '(.+?)'\)", model or "")
    sources = (
        s for s in nodes.manifest.sources.values() if named and (s.source_name, s.name) == named.groups()
    )
    return next(map(table_name, sources), None)
