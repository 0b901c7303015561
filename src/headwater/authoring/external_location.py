"""Works out the contract that reads a dbt source's `external_location` as DuckDB does."""

import os
import re
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

import duckdb
import fsspec
import sqlglot
from sqlglot import exp

from headwater.authoring.duckdb_columns import TableDescription
from headwater.dbt.files_read import files_matching
from headwater.ingest.connectors.web_client import WebClient
from headwater.ingest.fetch_errors import RequestRefused, Unavailable
from headwater.lake import duck
from headwater.project.columns import header_key
from headwater.project.documents import listed
from headwater.project.settings import Settings

_FORMATS = {
    "csv": "csv",
    "tsv": "csv",
    "parquet": "parquet",
    "json": "json",
    "jsonl": "json",
    "ndjson": "json",
}
# The reader options that a contract has an equivalent for, or that change no row.
_SUPPORTED_OPTIONS = {
    *("header", "delim", "sep", "quote", "escape", "skip", "nullstr", "dateformat", "timestampformat"),
    *(
        "columns",
        "names",
        "column_names",
        "types",
        "dtypes",
        "column_types",
        "all_varchar",
        "normalize_names",
    ),
    *("decimal_separator", "encoding", "null_padding", "union_by_name", "compression", "new_line", "format"),
    *(
        "auto_detect",
        "auto_type_candidates",
        "sample_size",
        "parallel",
        "max_line_size",
        "maximum_object_size",
    ),
}
_OFF_BY_DEFAULT = ("filename", "ignore_errors", "file_row_number", "hive_partitioning")
_QUOTING = {'"': "standard", "": "standard", "\\": "backslash"}
_NONE = "(empty)"  # what sniff_csv returns for a setting that has no value


class NoContract(Exception):
    """Raised when no contract can read a source as DuckDB does. The message says why."""


@dataclass(frozen=True)
class _ReaderCall:
    """A call of one of DuckDB's file readers."""

    format: str
    path: str
    options: dict[str, str]  # each as SQL

    def call(self, path: str, function: str = "") -> str:
        options = "".join(f", {name} = {value}" for name, value in self.options.items())
        return f"{function or f'read_{self.format}'}({duck.literal(path)}{options})"


def read_location(settings: Settings, location: str, scratch: Path) -> TableDescription:
    """Return the contract settings and columns for a location. There are no columns if its files cannot be read."""
    with chdir(settings.dbt_project), duck.connect(scratch) as connection:
        reader = _parse(location)
        options = {name: _value(connection, sql) for name, sql in reader.options.items()}
        for name in (
            n for n in options if n not in _SUPPORTED_OPTIONS and (options[n] or n not in _OFF_BY_DEFAULT)
        ):
            raise NoContract(f"a contract has nothing like the option {name}")
        is_url = "://" in reader.path
        found = [] if is_url else files_matching(settings.dbt_project, reader.path)
        if options.get("hive_partitioning", True) and any(
            _has_partitions(reader.path, file) for file in found
        ):
            raise NoContract("a contract takes no columns from the names of folders")
        path = reader.path if is_url else from_root(settings, reader.path)
        description = TableDescription({"path": path, "format": reader.format})
        try:
            local = str(_download(reader.path, scratch)) if is_url else reader.path
            described = connection.execute(f"describe from {reader.call(local)}").fetchall()
            description.add_columns({name: kind for name, kind, *_ in described})
            if reader.format == "csv":
                _add_dialect(description, connection, reader, local, options)
        except (duckdb.Error, OSError, ImportError, ValueError, RequestRefused, Unavailable) as error:
            description.columns.clear()
            description.to_do.append(
                f"Its files could not be read ({type(error).__name__}), so its settings are a guess."
            )
    if reader.format == "json" or options.get("union_by_name"):
        description.columns = {
            name: column | {"optional": True} for name, column in description.columns.items()
        }
    return description


def _parse(location: str) -> _ReaderCall:
    """Parse a location, which is a path or a call such as `read_csv(...)`. Raise NoContract for anything else."""
    try:
        table = sqlglot.parse_one(f"select * from {location}", "duckdb").args["from_"].this
    except sqlglot.errors.SqlglotError:
        table = None
    if not isinstance(table, exp.Table):
        raise NoContract("its external_location is a query")
    if isinstance(call := table.this, exp.Identifier):
        suffixes = reversed(PurePosixPath(call.name.partition("?")[0].lower()).suffixes)
        if kind := next(filter(None, (_FORMATS.get(suffix[1:]) for suffix in suffixes)), None):
            return _ReaderCall(kind, call.name, {})
        raise NoContract("its files are not CSV, JSON or Parquet")
    function = call.sql("duckdb").partition("(")[0].lower()
    if not (kind := _FORMATS.get(re.sub("^read_|_auto$|_scan$", "", function))):
        raise NoContract(f"a contract has nothing like {function}()")
    path, *named = (
        [] if isinstance(call, exp.Anonymous) or not call.this else [call.this]
    ) + call.expressions
    path = path.expressions[0] if isinstance(path, exp.Array) and len(path.expressions) == 1 else path
    if not (path.is_string or isinstance(path, exp.Column)) or not all(
        isinstance(n, exp.Binary) for n in named
    ):
        raise NoContract("a contract takes one path or pattern")
    return _ReaderCall(kind, path.name, {n.this.name.lower(): n.expression.sql("duckdb") for n in named})


def _value(connection: duck.Connection, sql: str) -> Any:
    """Return the value of an option's SQL."""
    try:
        return connection.execute(f"select {sql}").fetchall()[0][0]
    except duckdb.Error:
        return sql.strip('"')  # DuckDB takes a bare word for text here


def _has_partitions(pattern: str, file: Path) -> bool:
    """Whether DuckDB finds a folder such as year=2024 in the path by which it opens a file."""
    opened = file if Path(pattern).is_absolute() else Path(os.path.relpath(file))
    return "=" in str(opened.parent)


def from_root(settings: Settings, path: str) -> str:
    """Convert a path that is relative to the dbt project into one that is relative to the project's root."""
    full = Path(os.path.normpath(settings.dbt_project / Path(path).expanduser()))
    is_outside = Path(path).expanduser().is_absolute() and not full.is_relative_to(settings.root)
    return (full if is_outside else Path(os.path.relpath(full, settings.root))).as_posix()


def _download(url: str, scratch: Path) -> Path:
    """Fetch the file at an address, or the first that matches it."""
    if url.startswith(("http://", "https://")):
        local = scratch / f"sample{''.join(PurePosixPath(urlsplit(url).path).suffixes)}"
        with WebClient({}) as client, client.answer(url, {}) as response, local.open("wb") as file:
            file.writelines(response.iter_content(2**20))
        return local
    files, pattern = fsspec.url_to_fs(url)
    first = min(files.glob(pattern))
    files.get_file(first, local := scratch / f"sample{''.join(PurePosixPath(first).suffixes)}")
    return local


def _add_dialect(
    description: TableDescription,
    connection: duck.Connection,
    reader: _ReaderCall,
    path: str,
    options: dict[str, Any],
) -> None:
    """Add the CSV settings that match how DuckDB reads the file.

    Headwater's own guesses that DuckDB does not make, such as finding a footer, are turned off.
    """
    told = {name: sql for name, sql in reader.options.items() if name not in ("auto_detect", "union_by_name")}
    sniffing = _ReaderCall("csv", path, told | {"force_match": "false"}).call(path, "sniff_csv")
    asked = "Delimiter, Quote, Escape, Comment, SkipRows, HasHeader, DateFormat, TimestampFormat"
    (found,) = connection.execute(f"select {asked} from {sniffing}").fetchall()
    separator, quote, escape, remark, skip, has_header, dates, times = (
        "" if v == _NONE else v for v in found
    )
    if remark or quote not in ('"', "") or escape not in _QUOTING or len(separator) != 1:
        raise NoContract("a contract cannot take its files' quotes, comments or separator")
    has_header = options.get("header", has_header and options.get("auto_detect", True))
    settings = description.settings
    settings |= {
        "separator": separator,
        "quoting": "none" if options.get("quote") == "" else _QUOTING[escape],
    }
    encoding = options.get("encoding", "utf-8")
    first_row = (
        f"from read_csv({duck.literal(path)}, header = false, all_varchar = true, null_padding = true, "
        f"skip = {skip}, delim = {duck.literal(separator)}, encoding = {duck.literal(encoding)}) limit 1"
    )
    titles = next(iter(connection.execute(first_row).fetchall()), ())
    # DuckDB takes given names by position, and makes up those that are missing or repeated.
    if has_header and [header_key(title or "") for title in titles] == list(
        map(header_key, description.columns)
    ):
        settings |= {"skip_rows": skip, "header_rows": 1}
    else:
        settings |= {"header": False, "skip_rows": int(skip) + bool(has_header)}
    settings |= {"footer": 0, "stacked_tables": "none", "decimal": options.get("decimal_separator", ".")}
    settings |= {"encoding": encoding} if "encoding" in options else {}
    settings |= {"null_values": listed(options["nullstr"])} if "nullstr" in options else {}
    settings |= {"short_rows": "pad"} if options.get("null_padding") else {}
    formats = {"date": dates} | dict.fromkeys(("timestamp", "timestamp_ntz"), times)
    for column in description.columns.values():
        if (form := formats.get(column["type"])) and not form.startswith("%Y-%m-%d"):
            column["format"] = form
