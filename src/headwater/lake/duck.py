"""DuckDB connections, and the quoting that keeps names and values as text."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from uuid import uuid4

import duckdb

from headwater.project.errors import DamagedFile, StepError, TransientError

Connection = duckdb.DuckDBPyConnection

# Queries by table name, each after those that it reads.
Relations = Mapping[str, str]

_BYTES_PER_THREAD = 10**9
_DATA_FREE = (duckdb.BinderException, duckdb.ParserException, duckdb.CatalogException)
# Of an exception in a file system that is written in Python, DuckDB passes on only the text.
_RAISED_INSIDE = re.compile(
    rf"^(?:[\w.]+\.)?({TransientError.__name__}|{DamagedFile.__name__}): (.*)", re.MULTILINE
)
# DuckDB has no type of error for a lost or damaged file, and does not always say which file it was.
_TABLE_FILE = r"""["'][^\n]*?/(tables/[^/\n]+/[^/\n]+/data/[0-9a-f]{16}/[^"'\n]+\.parquet)["']"""
_LOST = re.compile(rf"No files found that match the pattern {_TABLE_FILE}")
_CHANGED = re.compile(
    rf"(?:Failed to read file|at end of file|bytes from file|error in file|Error: File) {_TABLE_FILE}"
)
_GARBLED = re.compile(
    r"^(?:[\w ]*Error: )*(TProtocolException|Out of buffer|Parquet file is likely corrupted|don't know what type"
    r"|Payload value bigger than allowed)"
)


def connect(scratch: Path, timezone: str = "UTC") -> Connection:
    connection = duckdb.connect()
    configure(connection, scratch, timezone)
    return connection


def configure(connection: Connection, scratch: Path, timezone: str) -> None:
    """Set a database's defaults. A time zone that a connection has set for itself still holds."""
    scratch.mkdir(parents=True, exist_ok=True)
    connection.execute(
        f"set global autoinstall_known_extensions = false; set global TimeZone = {literal(timezone)};"
        "set enable_progress_bar = false; set python_enable_replacements = false;"
        f"set global temp_directory = {literal(scratch / f'spill-{uuid4().hex}')}"
    )


@contextmanager
def in_zone(connection: Connection, timezone: str) -> Iterator[None]:
    """Have a connection read and write times in another zone until the block ends."""
    ((usual,),) = connection.execute("select current_setting('TimeZone')").fetchall()
    connection.execute(f"set session TimeZone = {literal(timezone)}")
    try:
        yield
    finally:
        connection.execute(f"set session TimeZone = {literal(usual)}")


def limit_memory(connection: Connection, size: str) -> None:
    """Set a database's memory limit to `size`, or if that is empty to a share of the machine.

    By default DuckDB fills 80% of the machine before it spills, and a run has two such databases beside Spark.
    """
    if not size:
        threads, whole = limits(connection)
        size = f"{min(max(threads, 2) * _BYTES_PER_THREAD, whole // 2)}B"
    connection.execute(f"set global memory_limit = {literal(size)}")


def limits(connection: Connection) -> tuple[int, int]:
    """Return the cores and the bytes of memory that a database may use. DuckDB heeds a container's limits."""
    query = "select current_setting('threads'), parse_formatted_bytes(current_setting('memory_limit'))"
    ((cores, memory),) = connection.execute(query).fetchall()
    return cores, memory


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_table(name: str) -> str:
    return ".".join(map(quote, name.split(".", 1)))


def literal(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"


def finite(number: str) -> str:
    """Return SQL for a number as a double, with null for infinities, NaN and values too large for statistics."""
    return f"case when abs({number}::double) < 1e100 then {number}::double end"


def day_list(days: Iterable[date]) -> str:
    return "(" + ", ".join(f"date '{day}'" for day in days) + ")"


def checksum(values: Iterable[str]) -> str:
    """Return an SQL aggregate that is equal for the same rows in any order, within one time zone."""
    # Hashed as text, because DuckDB hashes values that merely compare equal, such as 0.0 and -0.0, alike.
    return f"sum(hash(row({', '.join(values)})::varchar))"


def bind(connection: Connection, relations: Relations) -> None:
    """Define each relation as a view under its table's name."""
    for name, query in relations.items():
        connection.execute(
            f"create schema if not exists {quote(name.partition('.')[0])};"
            f"create or replace view {quote_table(name)} as {query}"
        )


def columns_of(connection: Connection, query: str) -> dict[str, str]:
    """Return the names and types of a query's columns, without running it."""
    relation = connection.sql(query)
    return dict(zip(relation.columns, map(str, relation.types), strict=True))


def has_table(connection: Connection, name: str) -> bool:
    """Return whether the connection's database has a stored table of this name. A view does not count."""
    found = (
        "from duckdb_tables() where lower(schema_name || '.' || table_name) = lower(?)"
        " and database_name = current_database()"  # a profile may attach another, with tables of the same names
    )
    return bool(connection.execute(found, [name]).fetchall())


def storage_fault(error: Exception) -> TransientError | None:
    """Return the storage error inside one that DuckDB raised or passed on through Arrow, or None."""
    text = str(error)
    if found := _RAISED_INSIDE.search(text):
        return (DamagedFile if found[1] == DamagedFile.__name__ else TransientError)(found[2])
    if found := _LOST.search(text):
        return DamagedFile.lost(found[1])
    if found := _CHANGED.search(text):
        return DamagedFile.changed(found[1])
    if found := _GARBLED.search(text):
        return DamagedFile(f"A Parquet file cannot be read ({found[1]}). {DamagedFile.MEND}")
    return None


def explain(error: duckdb.Error, where: str = "") -> StepError | TransientError:
    """Translate DuckDB's error: a TransientError if the machine is at fault, a StepError if the code or data is."""
    if fault := storage_fault(error):
        return fault
    if isinstance(error, duckdb.OutOfMemoryException):
        reason = str(error).splitlines()[0]
        return TransientError(f"{where}{reason}. A run may use more with HEADWATER_MEMORY, such as 16GB.")
    # The lake's own files were dealt with above, so a missing one is a file that the SQL names.
    if isinstance(error, _DATA_FREE) or "No files found that match" in str(error):
        return StepError(where + str(error).split("\n\nLINE")[0].expandtabs(2).rstrip(), structural=True)
    if isinstance(error, duckdb.IOException):
        return TransientError(where + str(error))
    return StepError(f"{where}DuckDB raised {type(error).__name__}", detail=str(error))
