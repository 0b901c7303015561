"""Finds the database and the table that a statement's target stands for."""

from typing import NamedTuple

from headwater.dbt.effects.attachments import Attachments
from headwater.dbt.effects.statements import Statement
from headwater.lake import duck

TEMP = "temp"
_TEMPORARY = "from information_schema.tables where table_catalog = 'temp' and lower(table_name) = ?"


class WriteTarget(NamedTuple):
    """The database and the table that a statement writes to."""

    database: str = ""  # empty if the statement writes to none
    name: str = ""  # with its schema


def resolve(connection: duck.Connection, statement: Statement, attachments: Attachments) -> WriteTarget:
    """Return a statement's target, filling in the database and the schema as DuckDB would."""
    parts = statement.target
    if not parts:
        return WriteTarget()
    if len(parts) > 2:
        return WriteTarget(parts[0], ".".join(parts[-2:]))
    if statement.is_temporary:
        return WriteTarget(TEMP, f"main.{parts[-1]}")
    ((database, schema),) = connection.execute(
        "select lower(current_database()), lower(current_schema())"
    ).fetchall()
    if len(parts) == 2:
        is_database = parts[0] in attachments.databases(connection)
        return (
            WriteTarget(parts[0], f"main.{parts[1]}")
            if is_database
            else WriteTarget(database, ".".join(parts))
        )
    may_be_temporary = statement.verb != "create" or statement.is_upkeep
    if may_be_temporary and connection.execute(_TEMPORARY, [parts[0]]).fetchall():
        return WriteTarget(TEMP, f"main.{parts[0]}")
    return WriteTarget(database, f"{schema}.{parts[0]}")
