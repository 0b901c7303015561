"""Builds a model of dbt-duckdb's `external` materialization without touching its location.

The file is written to a scratch folder and read back, so the table has the rows and types that plain dbt's
readers get. The real file is written from the published table, after the release.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from dbt.context.providers import generate_runtime_model_context

from headwater.dbt.effects.guard import StatementGuard
from headwater.dbt.invocation import Invocation
from headwater.dbt.nodes import table_name
from headwater.lake import duck

EXTERNAL = "external"


@contextmanager
def redirected(node: Any, invocation: Invocation, guard: StatementGuard, scratch: Path) -> Iterator[None]:
    """Have the node write under `scratch` meanwhile, and then turn the view that it leaves into a table."""
    context = generate_runtime_model_context(node, invocation.config, invocation.manifest)
    default = context["external_location"](context["this"], context["config"])
    location = context["render"](context["config"].get("location", default=default))
    with TemporaryDirectory(dir=scratch) as folder, guard.diverting(location, Path(folder)):
        # The name's extension decides the format and the compression.
        node.config["location"] = str(Path(folder, PurePosixPath(location).name))
        node.config["plugin"], node.config["glue_register"] = None, False
        yield
        name = duck.quote_table(table_name(node))
        invocation.adapter.execute(
            f"create or replace temp table external_rows as from {name}; drop view {name};"
            f"create table {name} as from external_rows; drop table external_rows"
        )
