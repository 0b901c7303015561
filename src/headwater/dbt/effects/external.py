"""Builds a model of dbt-duckdb's `external` materialization, and writes its file only after the release.

The build writes the file to a scratch folder and reads it back, so the table has the rows and types that plain dbt's
readers get.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from dbt.artifacts.resources.types import ModelLanguage
from dbt.context.providers import generate_runtime_model_context

from headwater.dbt.effects.external_rows import MODEL_ROWS, POSITION, READ_BACK, rows_to_write
from headwater.dbt.effects.guard import StatementGuard
from headwater.dbt.invocation import Invocation
from headwater.dbt.nodes import table_name
from headwater.lake import duck

EXTERNAL = "external"


@contextmanager
def redirected(node: Any, invocation: Invocation, guard: StatementGuard, scratch: Path) -> Iterator[None]:
    """Make a build write the node's file under `scratch`, and then turn the view that it leaves into a table."""
    location = _location(generate_runtime_model_context(node, invocation.config, invocation.manifest))
    with TemporaryDirectory(dir=scratch) as folder, guard.diverting(location, Path(folder)):
        node.config["location"] = _in_folder(folder, location)
        node.config["plugin"], node.config["glue_register"] = None, False
        yield
        name = duck.quote_table(table_name(node))
        invocation.adapter.execute(
            f"create or replace temp table external_rows as from {name}; drop view {name};"
            f"create table {name} as from external_rows; drop table external_rows"
        )


@contextmanager
def writing_published_rows(
    node: Any, invocation: Invocation, guard: StatementGuard, scratch: Path
) -> Iterator[None]:
    """Make a compiled node that is run after the release write the rows of its published table to its file."""
    context = generate_runtime_model_context(node, invocation.config, invocation.manifest)
    adapter, published = invocation.adapter, duck.quote_table(table_name(node))
    location, options = _location(context), context["render_write_options"](context["config"])
    write_options = adapter.external_write_options(location, options)
    file_format = context["external_read_format"](context["config"], options)
    if file_format == "parquet" and adapter.external_read_location(location, options) == location:
        # One Parquet file keeps its types, so the published rows are the model's own.
        node.compiled_code, node.language = f"select * from {published}", ModelLanguage.sql
        yield
        return

    def read_back(connection: duck.Connection) -> None:
        columns = list(duck.columns_of(connection, f"from {MODEL_ROWS}"))
        with TemporaryDirectory(dir=scratch) as folder:
            file = _in_folder(folder, location)
            connection.execute(f"copy {MODEL_ROWS} to {duck.literal(file)} ({write_options})")
            files, config = adapter.external_read_location(file, options), _with_position(node.config.extra)
            reader = context["external_read_function"](files, file_format, config, options, columns)
            connection.execute(f"create temp table {READ_BACK} as from {reader}")

    def replace_rows(connection: duck.Connection, built: str) -> None:
        connection.execute(f"create temp table {MODEL_ROWS} as select *, rowid as {POSITION} from {built}")
        read_back(connection)
        connection.execute(f"create or replace table {built} as {rows_to_write(connection, published)}")
        if not connection.execute(f"from {built} limit 1").fetchall():
            connection.execute(f"insert into {built} default values")  # as dbt-duckdb marks an empty file
        connection.execute(f"drop table {MODEL_ROWS}; drop table {READ_BACK}")

    with guard.before_exporting(replace_rows):
        yield


def _location(context: dict[str, Any]) -> str:
    default = context["external_location"](context["this"], context["config"])
    return str(context["render"](context["config"].get("location", default=default)))


def _in_folder(folder: str, location: str) -> str:
    """Return a scratch path with the same file name, whose extension decides the format and the compression."""
    return str(Path(folder, PurePosixPath(location).name))


def _with_position(config: dict[str, Any]) -> dict[str, Any]:
    """Return a model's settings with POSITION added to any read options that list the file's columns."""
    return config | {
        name: {**options, "columns": {**options["columns"], POSITION: "bigint"}}
        for name, options in config.items()
        if name.endswith("_read_options") and isinstance(options.get("columns"), dict)
    }
