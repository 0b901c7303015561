"""Makes a table or a view of the failing rows of each test that has `store_failures`.

It is built and released as a model is, so it never shows a held day's rows, and masks and `forget` apply to it.
"""

from typing import Any

from dbt.flags import get_flags

from headwater.dbt.nodes import Nodes, file_of, table_name
from headwater.dbt.reading.node_code import NodeCode, config_text
from headwater.project.errors import ProjectError
from headwater.project.learning import Tuning
from headwater.project.tables import LIVE, QUARANTINE, Input, Stage, Table, TableKind


def storing_tests(nodes: Nodes) -> list[Any]:
    """Return the tests that store their failures, by their own setting or else by dbt's flag."""
    usual = get_flags().STORE_FAILURES
    tests = nodes.tests()
    return [t for t in tests if (usual if t.config.store_failures is None else t.config.store_failures)]


def failures_table(nodes: Nodes, code: NodeCode, test: Any) -> Table:
    """Return the definition of the table or view that holds a test's failing rows."""
    file, kind = file_of(test), test.config.store_failures_as or "table"
    if kind not in ("table", "view"):
        raise ProjectError(
            f"{file}: {test.name}: store_failures_as is table, view or ephemeral, not '{kind}'."
        )
    if test.schema.lower() in (QUARANTINE, LIVE):
        raise ProjectError(f"{file}: {test.name}: the schema '{test.schema}' is Headwater's. Use another.")
    if code.of_session() or code.settings_for_rows or code.paths_read(test):
        kind = "table"  # readers would run a view's SQL without these
    own = code.of(test) | {"settings": "{}", f"{file} config": config_text(test, materialized=kind)}
    return Table(
        name=table_name(test),
        stage=Stage.DBT,
        kind=TableKind.WHOLE,
        materialization=kind,
        file=file,
        code=own,
        inputs=tuple(map(Input, dict.fromkeys(nodes.tables_read(test)))),
        learned=Tuning.model_validate("off"),
        description=test.description or f"The rows that fail the dbt test {test.name}.",
        tags=tuple(test.tags),
    )
