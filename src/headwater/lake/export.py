"""Writes a query's result as CSV, JSON or Parquet. DuckDB streams it, so its size does not matter."""

import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from duckdb.sqltypes import DuckDBPyType

from headwater.lake.duck import literal, quote
from headwater.lake.json_text import is_shown_in_utc, json_object, json_value, utc_text
from headwater.lake.query import Query
from headwater.lake.schemas import nested
from headwater.project.errors import HeadwaterError, UsageError
from headwater.project.files import written_whole

FORMATS = ("csv", "json", "parquet")

_OPTIONS = {
    "csv": "format csv, header",
    "json": "format csv, header false, quote '', escape '', prefix '[\n', new_line ',\n', suffix '\n]\n'",
    "parquet": "format parquet",
}
_CHUNK = 2**20

# A spreadsheet runs a cell that starts with one of = + - @, unless it is a number or a lone sign.
_FORMULA = r"^[\t\r\n]*[=+@-]"
_HARMLESS = r"[+-](([0-9][0-9,]*\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?%?)? *"
_TEXT_TYPES = ("varchar", "enum", "blob", "variant", "union", "interval")
_GUARDED = "headwater_guarded"  # a sequence, which counts the cells while they are written


@dataclass(frozen=True)
class Written:
    """What went into a file or a stream."""

    rows: int
    guarded: int = 0  # cells of a CSV that were given a leading ' so that a spreadsheet takes them as text


def to_file(query: Query, path: Path, form: str, *, exact: bool) -> Written:
    """Save the result. Unless `exact`, a CSV's cells that would run as formulas are guarded."""
    with saved(path) as partial:
        return _copy(query, str(partial), form, guard=form == "csv" and not exact)


@contextmanager
def saved(path: Path) -> Iterator[Path]:
    """Yield a path to write a user's file to atomically, and turn an OSError into a clear message."""
    try:
        with written_whole(path) as partial:
            yield partial
    except OSError as error:
        raise HeadwaterError(f"Cannot write {path}: {error.strerror}.") from None


def to_stream(query: Query, stream: BinaryIO, form: str) -> int:
    """Write the result to a stream, and return the number of rows."""
    # Through a pipe, since a stream may have no name, and to open /dev/stdout would empty a file behind `>>`.
    source, sink = os.pipe()

    def pass_on() -> None:
        with os.fdopen(source, "rb", buffering=0) as pipe:
            while chunk := pipe.read(_CHUNK):
                stream.write(chunk)
            stream.flush()

    with ThreadPoolExecutor(1) as pool:
        passing = pool.submit(pass_on)
        try:
            return _copy(query, f"/dev/fd/{sink}", form, guard=False).rows
        finally:
            os.close(sink)
            passing.result()  # if the stream failed, that is why DuckDB did


def _copy(query: Query, target: str, form: str, *, guard: bool) -> Written:
    if query.may_be_large:
        # To keep the files' order, DuckDB lets rows pile up to its memory limit. ORDER BY still holds.
        query.connection.execute("set preserve_insertion_order = false")
    relation, source = query.connection.sql(query.sql), f"({query.sql}\n)"
    if relation.type != "QUERY_RELATION":  # an EXPLAIN or a PIVOT, which has now run
        query.connection.register(source := "result", relation)
    columns = [
        (name, f"#{at}", kind)
        for at, (name, kind) in enumerate(zip(relation.columns, relation.types, strict=True), 1)
    ]
    if guard:
        query.connection.execute(f"create temp sequence {_GUARDED}")
        selected = ", ".join(
            f"{_guarded_cell(value, kind)} as {quote(_guarded_header(name))}" for name, value, kind in columns
        )
    elif form != "json":
        selected = ", ".join(
            f"{_written(value, kind, form)} as {quote(name)}" for name, value, kind in columns
        )
    elif len(set(relation.columns)) == len(columns):
        selected = json_object(columns)
    else:
        raise UsageError(
            "Two columns of the result have one name, and a JSON object keeps only one. Rename them."
        )
    options = f"{_OPTIONS[form]}, use_tmp_file false"
    copy = f"copy (select {selected} from {source}) to {literal(target)} ({options})"
    ((rows,),) = query.connection.execute(copy).fetchall()
    if not guard:
        return Written(rows)
    ((cells,),) = query.connection.execute(f"select nextval('{_GUARDED}') - 1").fetchall()
    return Written(rows, cells + sum(_guarded_header(name) != name for name in relation.columns))


def _guarded_header(name: str) -> str:
    return f"'{name}" if re.match(_FORMULA, name) and not re.fullmatch(_HARMLESS, name) else name


def _guarded_cell(value: str, kind: DuckDBPyType) -> str:
    if kind.id not in _TEXT_TYPES:
        return _written(value, kind, "csv")
    text = f"{value}::varchar"
    runs = f"regexp_matches({text}, '{_FORMULA}') and not regexp_full_match({text}, '{_HARMLESS}')"
    return f"case when {runs} then if(nextval('{_GUARDED}') > 0, '''' || {text}, null) else {text} end"


def _written(value: str, kind: DuckDBPyType, form: str) -> str:
    if form == "csv" and kind.id == "timestamp with time zone":
        return f"if(isfinite({value}) and {is_shown_in_utc(value)}, {utc_text(value)}, {value}::varchar)"
    if form == "csv":
        return json_value(value, kind) if nested(kind) else value
    # A sum of integers is a HUGEINT, which DuckDB would write as a double.
    exact = re.sub(r"\bU?HUGEINT(?=$|[,)\[])", "DECIMAL(38,0)", str(kind))
    return value if exact == str(kind) else f"cast({value} as {exact})"
