"""Reads JSON documents and JSON Lines. Numbers keep every digit."""

import re
from collections.abc import Iterable, Iterator
from datetime import date, time
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import Any

import simplejson

from headwater.ingest.formats import batches
from headwater.ingest.formats.batches import Batch, Layout
from headwater.ingest.formats.plain_json import PLAIN_BYTES, read_plain
from headwater.ingest.problems import BadFile
from headwater.project.columns import header_key

MAX_DOCUMENT_SIZE = 256 * 2**20
RECORDS_PER_BATCH = 20_000
SURROGATE = re.compile("[\ud800-\udfff]")  # half of a pair, which UTF-8 cannot hold
_VALUE = re.compile(r"\S")


class _RepeatedKey(ValueError):
    """An object is valid JSON, but parsers disagree on which of a key's two values it has."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        for key, value in pairs:
            if value is not found[key] and to_json(value) != to_json(found[key]):
                raise _RepeatedKey("an object has the same key twice, with different values")
    return found


def _number(text: str) -> Decimal:
    try:
        return Decimal(text)
    except ArithmeticError:
        raise ValueError("a number's exponent is too large") from None


_DECODER = simplejson.JSONDecoder(parse_float=_number, object_pairs_hook=_object, allow_nan=True)


def parse_json(text: str) -> Any:
    """Parse one JSON value, with fractions as Decimals. Raises ValueError for anything else."""
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def to_json(value: Any) -> str:
    return simplejson.dumps(
        value, use_decimal=True, allow_nan=True, ensure_ascii=False, encoding=None, default=_as_text
    )


def escaped(text: str) -> str:
    """Return text with each half of a surrogate pair written as JSON's escape for it."""
    return text.encode(errors="backslashreplace").decode()


def at_path(document: Any, path: str) -> Any:
    """Return the value at a dotted path, such as 'data.items', or None if there is none."""
    for key in path.split("."):
        document = document.get(key) if isinstance(document, dict) else None
    return document


def records_of(document: Any, path: str | None) -> list[Any]:
    if path is None:
        return document if isinstance(document, list) else [document]
    records = at_path(document, path)
    if not isinstance(records, list):
        raise BadFile("format", f"has no list at '{path}', where the contract's 'records' points")
    return records


def wrapped_lists(document: Any, prefix: str = "") -> Iterator[str]:
    """Yield the dotted paths at which a document has a list of objects."""
    for key, value in document.items() if isinstance(document, dict) else ():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            yield prefix + key
        yield from wrapped_lists(value, f"{prefix}{key}.")


def read_json(path: Path, layout: Layout) -> Iterator[Batch]:
    plain = 0
    for batch in _plain_start(path, layout):
        plain += batch.size
        yield batch
    rest = documents(path, layout, skip=plain)
    records = chain.from_iterable(_records(document, layout) for document in rest)
    while chunk := list(islice(records, RECORDS_PER_BATCH)):
        yield batch_of(chunk, layout)


def _plain_start(path: Path, layout: Layout) -> Iterator[Batch]:
    """Yield batches from Arrow's fast reader, up to the first block of lines that it cannot read exactly."""
    if layout.plain and layout.records is None and (layout.encoding or "utf-8") == "utf-8":
        with path.open("rb") as file:
            while batch := read_plain(file.read(PLAIN_BYTES) + file.readline(PLAIN_BYTES), layout.plain):
                yield batch


def batch_of(records: list[Any], layout: Layout) -> Batch:
    """Turn records into columns. One that is not an object is malformed."""
    malformed = {
        n: r.line if isinstance(r, Unreadable) else r
        for n, r in enumerate(records)
        if not isinstance(r, dict)
    }
    rows = [{} if n in malformed else record for n, record in enumerate(records)] if malformed else records
    header = list(dict.fromkeys(chain.from_iterable(rows)))
    columns = {key: [row.get(key) for row in rows] for key in header[: batches.MAX_COLUMNS + 1]}
    if len(columns) == len(header):
        header = list(columns := _under_one_spelling(columns, layout))
    return Batch(list(map(escaped, header)), list(columns.values()), len(rows), malformed, keyed=True)


def _under_one_spelling(columns: dict[str, list[Any]], layout: Layout) -> dict[str, list[Any]]:
    """Merge the columns that are spellings of one key, as after a producer's upgrade, unless one record has both."""
    found: dict[str, list[Any]] = {}
    first: dict[str, str] = {}
    for key, cells in columns.items():
        name = (
            layout.titles.get(key) or layout.titles.get(header_key(key)) if layout.titles else header_key(key)
        )
        kept = first.setdefault(name, key) if name else key
        if kept != key and all(a is None or b is None for a, b in zip(found[kept], cells, strict=True)):
            found[kept] = [b if a is None else a for a, b in zip(found[kept], cells, strict=True)]
        else:
            found[key] = cells
    return found


class Unreadable:
    """A line that cannot be read as a record."""

    def __init__(self, line: str, *, repeats_a_key: bool = False) -> None:
        self.line, self.repeats_a_key = line, repeats_a_key


def _records(document: Any, layout: Layout) -> list[Any]:
    if isinstance(document, Unreadable):
        return [document]
    is_envelope = layout.titles and isinstance(document, dict) and layout.records is None
    if is_envelope and not any(header_key(key) in layout.titles for key in document):
        for path in wrapped_lists(document):
            raise BadFile(
                "format", f"has its records inside an object. Set 'records: {path}' in the contract"
            )
    return records_of(document, layout.records)


def documents(path: Path, layout: Layout, skip: int = 0) -> Iterator[Any]:
    """Yield a file's JSON values.

    If the first line is a whole object, the file is JSON Lines, and its first `skip` lines are left out.
    """
    encoding = layout.encoding or batches.encoding_of(path)
    try:
        with path.open(encoding=encoding, newline="\n") as file:
            lines = filter(str.strip, iter(lambda: file.readline(MAX_DOCUMENT_SIZE + 1), ""))
            first = next(lines, "").removeprefix("\ufeff")
            record = _line(first) if first.lstrip().startswith("{") else None
            if isinstance(record, dict) or _is_first_of_lines(record, layout):
                yield from [] if skip else [record]
                yield from map(_line, islice(lines, max(skip - 1, 0), None))
            elif path.stat().st_size > MAX_DOCUMENT_SIZE:
                raise _too_large()
            else:
                file.seek(0)
                yield from _values(file.read().removeprefix("\ufeff"))
    except UnicodeError:
        raise batches.undecodable(encoding, path) from None


def _is_first_of_lines(record: Any, layout: Layout) -> bool:
    """Whether a first line that repeats a key is one bad record, and not the start of a bad document."""
    if not (isinstance(record, Unreadable) and record.repeats_a_key and layout.records is None):
        return False
    try:
        return not any(wrapped_lists(simplejson.loads(record.line, allow_nan=True)))
    except (ValueError, RecursionError):
        return False


def _line(line: str) -> Any:
    if len(line) > MAX_DOCUMENT_SIZE:
        raise _too_large()
    try:
        return parse_json(line)
    except ValueError as error:
        return Unreadable(line.rstrip("\r\n"), repeats_a_key=isinstance(error, _RepeatedKey))


def _values(text: str) -> Iterable[Any]:
    at = 0
    while start := _VALUE.search(text, at):
        try:
            value, at = _DECODER.raw_decode(text, start.start())
        except simplejson.JSONDecodeError as error:
            raise BadFile(
                "format", f"is not valid JSON at line {error.lineno}, column {error.colno}"
            ) from None
        except RecursionError:
            raise BadFile("limit", "is nested too deeply") from None
        except ValueError as error:
            raise BadFile("format", f"cannot be read as JSON: {error}") from None
        yield value


def _too_large() -> BadFile:
    return BadFile(
        "limit", "is one JSON document of over 256 MiB. Deliver it as JSON Lines, which has no limit"
    )


def _as_text(value: Any) -> str:
    if isinstance(value, bytes | memoryview):
        return value.hex()
    return value.isoformat() if isinstance(value, date | time) else str(value)
