"""Pushed JSON Lines, as they are kept: each line as it came, with notes of how it was acknowledged.

    #{"columns": ["price"], "styles": {"price": [","]}}     the conventions of the lines that follow
    {"id": 1, "price": "1.234"}                             an accepted line
    #["id is not a valid bigint"]<tab>{"id": "x"}           a rejected line, after its reasons

An accepted line is an object, so it cannot pass for a note. Lines that were pushed before conventions were noted
have none, and are read like any other file.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import groupby
from operator import itemgetter
from typing import IO, Any

import pyarrow as pa

from headwater.ingest.formats.batches import MAX_COLUMNS, Batch, Conventions, Layout
from headwater.ingest.formats.json_records import RECORDS_PER_BATCH, Unreadable, batch_of, parse_json, to_json
from headwater.ingest.formats.plain_json import PLAIN_BYTES, read_plain
from headwater.project.columns import header_key
from headwater.state import codec
from headwater.state.pushes import Push

MAX_NESTING = 100  # far below what Python can parse or write, from any depth of its stack
_NOTE, _REJECTED, _NO_CONVENTIONS = b"#{", b"#[", b"#{}\n"
_REASONS = re.compile(rb"\n(#\[[^\t]*\t)")
_CODEC = "lz4"
_CELLS_PER_BATCH = 5_000_000  # reached when lines keep bringing new keys


def pack(day: date, lines: bytes) -> Push:
    """Return a push with its lines compressed, as the database stores it until it is sealed."""
    return Push(day, len(lines), pa.compress(lines, _CODEC, asbytes=True))


def unpack(push: Push) -> bytes:
    return bytes(pa.decompress(push.lines, push.size, _CODEC, asbytes=True))


def note_of(conventions: Conventions) -> bytes:
    """Return the line that a push starts with."""
    return b"#" + codec.dump(conventions).encode() + b"\n"


def rejected_line(line: bytes, reasons: Sequence[str]) -> bytes:
    return b"#" + json.dumps(reasons).encode() + b"\t" + line


def sent_size(push: bytes) -> int:
    """Return how many of a push's bytes are its sender's, as opposed to notes."""
    note = push.index(b"\n") + 1 if push.startswith(_NOTE) else 0
    return len(push) - note - sum(map(len, _REASONS.findall(push)))


def joined(pushes: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the pieces of one file of several pushes, in which neighbours of the same conventions share a note."""
    current = b""
    for push in pushes:
        if not push.startswith(_NOTE):
            push, current = _NO_CONVENTIONS + push, b""
        note = push[: push.index(b"\n") + 1]
        yield push[len(note) :] if note == current else push
        current = note


def read_request(content: bytes, layout: Layout) -> Iterator[Batch]:
    """Read the lines of a request, none of them blank. Each is one record, whatever it holds."""
    if batch := read_plain(content, layout.plain):
        return iter([batch])
    return _batches((_judged(line, layout) for line in content.split(b"\n") if line), layout)


def read_kept(file: IO[bytes], layout: Layout) -> Iterator[Iterator[Batch]]:
    """Read kept pushes, as one table for each note of conventions."""
    for (_, conventions), blocks in groupby(_blocks(file), itemgetter(0)):
        yield _table(map(itemgetter(1), blocks), conventions, layout)


def _blocks(file: IO[bytes]) -> Iterator[tuple[tuple[int, Conventions | None], bytes]]:
    """Yield runs of whole lines, each with the number and the conventions of the note above it."""
    number, conventions = 0, None
    while block := file.read(PLAIN_BYTES) + file.readline():
        unnoted, *noted = (b"\n" + block).split(b"\n" + _NOTE)
        if unnoted:
            yield (number, conventions), unnoted
        for section in noted:
            note, _, lines = section.partition(b"\n")
            number, conventions = number + 1, None if note == b"}" else codec.load(Conventions, b"{" + note)
            yield (number, conventions), lines


def _table(blocks: Iterator[bytes], conventions: Conventions | None, layout: Layout) -> Iterator[Batch]:
    for block in blocks:
        plain = read_plain(block, layout.plain)
        records = (_as_acknowledged(line, layout) for line in ([] if plain else block.split(b"\n")) if line)
        for batch in [plain] if plain else _batches(records, layout):
            yield replace(batch, conventions=conventions)


class _Rejected(Unreadable):
    """A line that is not to be published, with whatever could be read of it."""

    def __init__(self, line: str, reasons: list[str], record: dict[str, Any] | None = None) -> None:
        super().__init__(line)
        self.reasons, self.record = reasons, record or {}


def _as_acknowledged(line: bytes, layout: Layout) -> dict[str, Any] | Unreadable:
    if not line.startswith(_REJECTED):
        record = _parsed(line)
        # A new alias can make two of an accepted line's keys one column.
        return record if isinstance(record, dict) and not _misfit(record, layout) else Unreadable(_text(line))
    reasons, _, line = line[1:].partition(b"\t")
    if isinstance(found := _judged(line, layout), _Rejected):
        return _Rejected(found.line, json.loads(reasons))
    return _Rejected(to_json(found), json.loads(reasons), found)


def _judged(line: bytes, layout: Layout) -> dict[str, Any] | _Rejected:
    record = _parsed(line)
    if line.count(b"{") + line.count(b"[") > MAX_NESTING and _nests_too_deeply(record):
        return _Rejected(_text(line), [f"the row nests over {MAX_NESTING} levels, which is the limit"])
    if not isinstance(record, dict):
        reason = "the row is not a whole JSON object"
    elif not (reason := _misfit(record, layout)):
        return record
    # Written again where it can be, so that `forget` finds a name that the sender's JSON spelled in escapes.
    return _Rejected(_text(line) if record is None else to_json(record), [reason])


def _parsed(line: bytes) -> Any:
    try:
        return parse_json(line.decode())
    except ValueError:
        return None


def _text(line: bytes) -> str:
    return line.decode(errors="backslashreplace").rstrip("\r")


def _misfit(record: dict[str, Any], layout: Layout) -> str:
    """Return why an object cannot be one row, or nothing if it can."""
    if len(record) > MAX_COLUMNS:
        return f"the row has over {MAX_COLUMNS:,} keys, which is the limit"
    names = [
        layout.titles.get(key) or layout.titles.get(header_key(key))
        for key, value in record.items()
        if value is not None
    ]
    if len(known := list(filter(None, names))) > len(set(known)):
        return f"the row has two keys for {max(known, key=known.count)}"
    return ""


def _nests_too_deeply(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING):
        nested = (each for each in level if isinstance(each, dict | list))
        level = [inner for each in nested for inner in (each.values() if isinstance(each, dict) else each)]
    return any(isinstance(each, dict | list) for each in level)


def _batches(records: Iterable[dict[str, Any] | Unreadable], layout: Layout) -> Iterator[Batch]:
    """Yield records in batches that are small enough for lines that are each valid never to pass a limit together."""
    chunk, keys = list[Any](), set[str]()
    for record in records:
        own = _fields(record) if isinstance(record, dict | _Rejected) else {}
        keys.update(own)
        if (
            len(chunk) == RECORDS_PER_BATCH
            or len(keys) > MAX_COLUMNS
            or len(keys) * len(chunk) > _CELLS_PER_BATCH
        ):
            yield _batch(chunk, layout)
            chunk, keys = [], set(own)
        chunk.append(record)
    if chunk:
        yield _batch(chunk, layout)


def _batch(chunk: list[Any], layout: Layout) -> Batch:
    rejected = {at: found for at, found in enumerate(chunk) if isinstance(found, _Rejected)}
    batch = batch_of(list(map(_fields, chunk)), layout)
    return replace(
        batch,
        malformed=batch.malformed | {at: found.line for at, found in rejected.items()},
        rejected={at: found.reasons for at, found in rejected.items()},
    )


def _fields(record: Any) -> Any:
    return record.record if isinstance(record, _Rejected) else record
