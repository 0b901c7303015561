"""Reads a dbt project's unit tests from its manifest."""

import json
import re
from collections.abc import Iterator
from typing import Any

from dbt.flags import get_flags

from headwater.dbt.nodes import Nodes, file_of, table_name
from headwater.dbt.outline import UnitTest
from headwater.dbt.reading.node_code import NodeCode
from headwater.project.code import digest
from headwater.project.row_ids import ROW_ID
from headwater.project.tables import DAY
from headwater.state.findings import UNIT_TEST, Check, Severity


def unit_tests(nodes: Nodes, code: NodeCode) -> tuple[UnitTest, ...]:
    """Return the enabled unit tests. One of a versioned model comes once for each version that it covers."""
    if "unit_test" in get_flags().EXCLUDE_RESOURCE_TYPES:
        return ()
    tests = (test for test in nodes.manifest.unit_tests.values() if test.config.enabled)
    return tuple(found for test in tests for found in _unit_test(nodes, code, test))


def _unit_test(nodes: Nodes, code: NodeCode, test: Any) -> Iterator[UnitTest]:
    model = nodes[test.depends_on.nodes[0]]
    # An ephemeral model has no table to hold, so a failure holds its readers, or else its inputs or any model.
    answering = [table_name(node) for node in _built_from(nodes, model)]
    answering = answering or [*nodes.tables_read(model)] or [*map(table_name, nodes.built())]
    # dbt has by now read the fixture files into these.
    definition = {name: test.to_dict().get(name) for name in ("given", "expect", "overrides")}
    written = json.dumps(definition, sort_keys=True, default=str)
    text = "\n".join([written, *(part for _, part in sorted(code.of(model).items()))])
    if answering:
        yield UnitTest(
            id=test.unique_id,
            check=Check(answering[0], None, test.versioned_name, Severity.ERROR, UNIT_TEST),
            file=file_of(test),
            answering=tuple(answering),
            inputs=tuple(dict.fromkeys(_typed_by(nodes, test, model))),
            code=digest(text),
            unnamed=tuple(
                name for name in (DAY, ROW_ID) if not re.search(rf"(\b|\\[nt]){name}\b", text, re.I)
            ),
        )


def _typed_by(nodes: Nodes, test: Any, model: Any) -> Iterator[str]:
    """Yield the tables from which a test's fixtures take their column types. A fixture in SQL needs none."""
    for given in (given for given in test.given if given.format != "sql"):
        name = given.input.strip()
        node = model if name == "this" else nodes.manifest.find_node_from_ref_or_source(name)
        if node and node.resource_type == "source":
            node = nodes.table_behind(node)
        if node and not node.is_ephemeral:
            yield table_name(node)


def _built_from(nodes: Nodes, model: Any) -> Iterator[Any]:
    """Yield the model itself or, if it is ephemeral, the models that it is inlined into."""
    if not model.is_ephemeral:
        yield model
        return
    node: Any
    for node in nodes.manifest.nodes.values():
        if node.resource_type in ("model", "snapshot") and model.unique_id in node.depends_on.nodes:
            yield from _built_from(nodes, node)
