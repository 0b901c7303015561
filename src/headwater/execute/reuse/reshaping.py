"""Tells whether a table's code means what it did, after its inputs have gained, lost or retyped columns."""

import re

from headwater.dbt.lineage import model_lineage
from headwater.execute.reuse.bindings import Inputs
from headwater.execute.reuse.comparison import Reading
from headwater.lake import duck
from headwater.lake.drafts import Draft
from headwater.lineage.columns import ColumnLineage
from headwater.lineage.recorded import recorded_builds, recorded_sql
from headwater.plan.tasks import parents_of
from headwater.project.tables import Table
from headwater.state.partitions import Partition

# Jinja that can compile to other SQL when an input's columns change.
_LOOKS_AT_COLUMNS = re.compile(r"\badapter\s*\.\s*(?!dispatch|quote)|get_columns|\bgraph\s*[.\[]")


def means_the_same(
    connection: duck.Connection,
    draft: Draft,
    table: Table,
    old: Partition,
    lineage: ColumnLineage,
    reading: Reading,
) -> bool:
    """Return whether the inputs have the columns that `old` was built on, or others that its code cannot notice.

    A star would notice, and so would a name that now means something else. So a model's SQL is bound and traced
    again. Other code cannot be, without running it. Raises duckdb.Error if the SQL no longer binds.
    """
    before = _bind(connection, Draft(draft.base), table, reading.before)
    if (now := _bind(connection, draft, table, reading.now)) == before:
        return True
    if table.reads_itself or not lineage.row_logic or _LOOKS_AT_COLUMNS.search("".join(table.code.values())):
        return False
    database, version = draft.lake.database, old.built_as or old.version
    build = recorded_builds(database, table.name, [version]).get(version)
    if not (sql := build and recorded_sql(database, build.run_id)):
        return False
    outputs = duck.columns_of(connection, sql)
    if list(outputs.items()) != list(draft.lake.schema(old.schema).types.items()):
        return False
    traced = model_lineage(
        database, table, sql, {name: dict(own) for name, own in now.items()}, list(outputs)
    )
    return (traced.row_logic, traced.logic, traced.used()) == (
        lineage.row_logic,
        lineage.logic,
        lineage.used(),
    )


def _bind(
    connection: duck.Connection, draft: Draft, table: Table, inputs: Inputs
) -> dict[str, list[tuple[str, str]]]:
    """Make a table's inputs readable by their names. Returns the names and types of each one's columns, in order."""
    names = sorted(parents_of(table))
    duck.bind(connection, draft.relations(names, inputs))
    return {
        name: list(duck.columns_of(connection, f"from {duck.quote_table(name)}").items()) for name in names
    }
