"""Writes a contract for each source that a dbt project declares and the lake has no table for."""

import re
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import sqlalchemy as sa
import sqlglot
from pydantic import ValidationError
from sqlglot import exp

from headwater.authoring.duckdb_columns import TableDescription, with_allowed_names
from headwater.authoring.external_location import NoContract, from_root, read_location
from headwater.authoring.files import add_files, column_lines, comment, inline, require_name
from headwater.authoring.new_source import dag_file
from headwater.dbt.reading.unmapped_sources import DatabaseTable, UnmappedSource, unmapped_sources
from headwater.ingest.names import plain_name
from headwater.lake.duck import quote
from headwater.lake.schemas import parse_type
from headwater.plan.definitions import has_dbt
from headwater.project.contracts import Contract, contract_files
from headwater.project.documents import explain
from headwater.project.errors import UsageError
from headwater.project.phrases import some
from headwater.project.settings import Settings

# The type that DuckDB gives a SQLite column. The first pattern that matches the declared type decides.
_SQLITE_TYPES = {
    "INT": "BIGINT",
    "REAL|FLOA|DOUB|DEC|NUM": "DOUBLE",
    "^DATE$": "DATE",
    "^TIME|DATETIME": "TIMESTAMP",
}


@dataclass(frozen=True)
class WrittenContracts:
    """The contracts written for a dbt project's sources, and what the user must still do."""

    files: list[str]
    to_do: list[str]  # each starts with the name of the file that it is about


def write_contracts(settings: Settings, pipeline: str) -> WrittenContracts:
    """Write a contract in `pipeline` for each dbt source that has none, and a DAG if the pipeline is new."""
    require_name(pipeline)
    if not has_dbt(settings):
        raise UsageError("There is no dbt_project/dbt_project.yml to take sources from.")
    files: dict[str, str] = {}
    to_do: list[str] = []
    sources = unmapped_sources(settings)
    taken = {path.stem for path in contract_files(settings.root)} | {n for s in sources for n in s.names}
    for source in sources:
        name = next(iter(source.names), None) or _spare_name(source, taken)
        try:
            described = _describe(settings, source, f"landing/{pipeline}/{name}")
            if not source.names:
                described.to_do.append(f"Give {source.label} `meta: {{table: raw.{name}}}` in {source.file}.")
            files[file := f"sources/{pipeline}/{name}.yml"] = _contract(source, described)
        except NoContract as reason:
            to_do.append(f"{source.file}: {source.label} was given no contract, since {reason}.")
            continue
        taken.add(name)
        to_do += (f"{file}: {note}" for note in described.to_do)
    return WrittenContracts(
        add_files(settings.root, files | dag_file(settings, pipeline, None) if files else {}), to_do
    )


def _spare_name(source: UnmappedSource, taken: set[str]) -> str:
    """Return an unused table name for a source whose usual names are taken."""
    stem = "source_" + re.sub("[^a-z0-9]+", "_", source.label.lower())
    return next(name for n in range(1, len(taken) + 2) if (name := f"{stem}_{n}") not in taken)


def _describe(settings: Settings, source: UnmappedSource, landing: str) -> TableDescription:
    """Describe a source from its files or its database table, or else from the columns that dbt declares."""
    if source.location:
        with TemporaryDirectory() as scratch:
            described = read_location(settings, source.location, Path(scratch))
    elif source.table and (queried := _describe_table(settings, source.table)):
        described = queried
    else:
        described = TableDescription({"path": f"{landing}.csv"})
        described.to_do.append(f"Put its file at {landing}.csv, or say where it is with path, sql or http.")
    if not described.columns:
        _add_declared_columns(described, source)
    elif absent := [name for name in source.types if name.lower() not in map(str.lower, described.columns)]:
        described.to_do.append(f"dbt declares {some(absent)}, which the table does not have.")
    return described


def _describe_table(settings: Settings, table: DatabaseTable) -> TableDescription | None:
    """Describe a table of a database. Return None if the database's file is missing, or lacks the table."""
    name = quote(table.name) if table.engine == "sqlite" else f"{quote(table.schema)}.{quote(table.name)}"
    if table.engine not in ("duckdb", "sqlite") or re.match(r"\w{2,}:", table.path):
        # The contract names a variable, since the profile's own address may hold a password.
        variable = f"{plain_name(table.database).upper()}_URL"
        query = f"select * from {name.replace(chr(34), '`') if table.engine == 'mysql' else name}"
        to_do = [f"Set {variable} to the SQLAlchemy URL of the database {table.database}."]
        return TableDescription({"sql": {"url": f"${{{variable}}}", "query": query}}, to_do=to_do)
    if not (file := settings.dbt_project / Path(table.path).expanduser()).is_file():
        return None
    try:
        if table.engine == "sqlite":
            types = _sqlite_types(file, table.name)
        else:
            with duckdb.connect(file, read_only=True) as connection:
                name = f"{quote(file.name.split('.')[0])}.{name}"  # a schema may be named as the file is
                types = {
                    column: kind for column, kind, *_ in connection.execute(f"describe {name}").fetchall()
                }
    except (duckdb.CatalogException, sa.exc.NoSuchTableError):
        return None
    except (duckdb.Error, sa.exc.SQLAlchemyError) as error:
        raise NoContract(f"its database could not be read: {str(error).splitlines()[0]}") from None
    url = f"{table.engine}:///{from_root(settings, table.path)}"
    described = TableDescription({"sql": {"url": url, "query": f"select * from {name}"}})
    described.add_columns(types)
    return described


def _sqlite_types(file: Path, table: str) -> dict[str, str]:
    with sa.create_engine(
        sa.URL.create("sqlite", database=str(file)), poolclass=sa.NullPool
    ).connect() as database:
        columns = sa.inspect(database).get_columns(table)
    return {
        column["name"]: next(
            (to for key, to in _SQLITE_TYPES.items() if re.search(key, str(column["type"]))), "TEXT"
        )
        for column in columns
    }


def _add_declared_columns(described: TableDescription, source: UnmappedSource) -> None:
    if not source.types:
        raise NoContract(
            "neither its table nor its files could be read, and it declares no columns. List them, "
            "or give a file of its rows to `headwater new source`"
            + (f" under the name PIPELINE.{source.names[0]}" if source.names else "")
        )
    types = {name: declared and _duckdb_type(declared) for name, declared in source.types.items()}
    described.add_columns({name: kind or "VARCHAR" for name, kind in types.items()})
    described.to_do.append("It has only the columns that dbt declares. Add any others that the table has.")
    if untyped := [name for name, kind in types.items() if not kind]:
        described.to_do.append(f"Give a type to {some(untyped)}, where text is a guess.")


def _duckdb_type(declared: str) -> str | None:
    """Return the DuckDB type for a dbt `data_type`, which may be Snowflake's or BigQuery's, or None if unknown."""
    for dialect in (None, "snowflake", "bigquery"):
        try:
            return str(
                parse_type(exp.DataType.build(declared, dialect).sql("duckdb") if dialect else declared)
            )
        except (duckdb.Error, sqlglot.errors.SqlglotError):
            continue
    return None


def _contract(source: UnmappedSource, described: TableDescription) -> str:
    """Return the text of a source's contract. Raise NoContract if it would not be valid."""
    about = {"description": source.description, "owner": source.owner, "tags": list(source.tags)}
    settings: dict[str, Any] = {name: value for name, value in about.items() if value} | described.settings
    settings |= {"load": "snapshot", "allow_empty": True} | ({} if source.is_read else {"optional": True})
    if source.fresh_within:
        settings["fresh_within"] = _duration(source.fresh_within)
    notes = {
        name.lower(): n.model_dump(mode="json", exclude_defaults=True) for name, n in source.notes.items()
    }
    columns = with_allowed_names(
        {name: c | notes.get(name.lower(), {}) for name, c in described.columns.items()}
    )
    try:
        Contract.model_validate(settings | {"columns": columns})
    except ValidationError as error:
        raise NoContract(f"it would be refused: {explain(Contract, error.errors()[0]).rstrip('.')}") from None
    remarks = {
        "load": "  # models see the whole table as it is at each run, as under plain dbt",
        "optional": "  # nothing reads it yet, so no day waits for it",
    }
    lines = [
        comment(f"The dbt source {source.label}, which {source.file} declares."),
        *(comment(f"To do: {note}") for note in described.to_do),
        *(f"{name}: {inline(value)}{remarks.get(name, '')}" for name, value in settings.items()),
        "columns:",
        *column_lines(columns, {}),
    ]
    return "\n".join(lines) + "\n"


def _duration(span: timedelta) -> str:
    units = {"d": timedelta(days=1), "h": timedelta(hours=1), "m": timedelta(minutes=1)}
    return next(f"{span // unit}{letter}" for letter, unit in units.items() if not span % unit)
