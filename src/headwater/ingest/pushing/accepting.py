"""Validates pushed lines against their contract, and stores both the accepted and the rejected ones."""

from codecs import BOM_UTF8
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property, reduce
from hashlib import sha256

import pyarrow as pa
import pyarrow.compute as pc

from headwater.ingest.erasing.scopes import Scopes
from headwater.ingest.formats.plain_json import tidy_lines
from headwater.ingest.formats.pushed import note_of, pack, rejected_line, sent_size
from headwater.ingest.problems import BadFile
from headwater.ingest.reader import FileReader, RecordBatch
from headwater.ingest.row_stream import days_of
from headwater.lake.store import Lake
from headwater.project.code import digest
from headwater.project.contracts import Contract, Source, lacks
from headwater.project.errors import UsageError
from headwater.state import pushes
from headwater.state.pushes import PersonErased, Receipt, Rejected

MAX_BYTES = 16 * 2**20
MAX_LINES = 100_000
# Days on which a run could find nothing to do with them, and which are a clock's mistake anyway.
_FIRST_DAY, _LAST_DAY = date(1900, 1, 1), date(9000, 1, 1)


class TooLarge(UsageError):
    """A push has more bytes or lines than one request may have."""


@dataclass(frozen=True)
class PushRequest:
    """One push: JSON Lines, the day they are for, and an optional idempotency key."""

    content: bytes
    day: date  # of the rows, unless the contract has `day_from`
    is_dated: bool = False  # the sender named that day
    key: str | None = None


def accept(lake: Lake, source: Source, timezone: str, request: PushRequest) -> Receipt:
    """Validate and store a push, and return its receipt. Lines about an erased person are rejected and not stored."""
    if len(request.content) > MAX_BYTES or (lines := _Lines(request.content)).count > MAX_LINES:
        raise TooLarge(f"Push up to {MAX_BYTES // 2**20} MB and {MAX_LINES:,} lines at once.")
    name, limit = source.table.name, source.contract.max_backlog_mb * 2**20
    key = request.key and digest(name, request.key)
    sent = digest(sha256(request.content).hexdigest(), request.is_dated and request.day)
    try:
        note, erasures_seen = _judge(lake, source, timezone, lines, request.day), 0
        while True:
            counts = lines.accepted()
            receipt = Receipt(sum(counts.values()), counts, lines.rejected(), sent)
            kept = {day: note + content for day, content in lines.kept().items()}
            new, size = [pack(*push) for push in kept.items()], sum(map(sent_size, kept.values()))
            with suppress(PersonErased):
                return pushes.accept(
                    lake.database, name, new, receipt, key, size=size, limit=limit, erasures=erasures_seen
                )
            erasures_seen = pushes.count_erasures(lake.database)
            _keep_out_the_erased(lake, source, timezone, lines, note)
    except BadFile as problem:
        raise UsageError(f"The request {problem}. Nothing was added.") from None


class _Lines:
    """The lines of one request, with each one's day and any reasons for rejecting it.

    A record's position counts only lines that are not blank. Splitting is lazy, since most requests never need it.
    """

    def __init__(self, content: bytes) -> None:
        self._given = content.removeprefix(BOM_UTF8).removesuffix(b"\n")
        self._tidy = tidy_lines(self._given)
        self.count = self._tidy or self._given.count(b"\n") + 1
        self.reasons: dict[int, list[str]] = defaultdict(list)
        self.days: list[date] = []  # each line's day, or just one if they all have it
        self.erased: set[int] = set()  # rejected, and not to be kept either

    @cached_property
    def content(self) -> bytes:
        return self._given if self._tidy else b"\n".join(self.records)

    @cached_property
    def records(self) -> list[bytes]:
        return list(filter(None, map(bytes.strip, self._given.split(b"\n"))))

    def accepted(self) -> dict[date, int]:
        """Return how many lines of each day were accepted."""
        if self._is_all_alike:
            return {self.days[0]: self._tidy}
        days = (self._day(position) for position in range(len(self.records)) if position not in self.reasons)
        return dict(sorted(Counter(days).items()))

    def kept(self) -> dict[date, bytes]:
        """Return the text to keep for each day."""
        if self._is_all_alike:
            return {self.days[0]: self._given + b"\n"}
        found = defaultdict(list)
        for position in range(len(self.records)):
            if position not in self.erased:
                found[self._day(position)].append(self.as_kept(position))
        return {day: b"\n".join([*own, b""]) for day, own in sorted(found.items())}

    def as_kept(self, position: int) -> bytes:
        line = self.records[position]
        return rejected_line(line, self.reasons[position]) if position in self.reasons else line

    def rejected(self) -> tuple[Rejected, ...]:
        numbered = enumerate(self._given.split(b"\n"), 1) if self.reasons else ()
        numbers = [number for number, line in numbered if line.strip()]
        return tuple(
            Rejected(numbers[position], tuple(self.reasons[position])) for position in sorted(self.reasons)
        )

    @property
    def _is_all_alike(self) -> bool:
        return bool(self._tidy) and len(self.days) == 1 and not self.reasons

    def _day(self, position: int) -> date:
        return self.days[position if len(self.days) > 1 else 0]


def _judge(lake: Lake, source: Source, timezone: str, lines: _Lines, day: date) -> bytes:
    """Set each line's day and reasons for rejection, and return the note of the conventions they were read by."""
    contract, first, days = source.contract, 0, []
    batches, conventions = FileReader(source, timezone, lake.scratch).read_request(lines.content)
    for rows in batches:
        if contract.day_from:
            days.append(_within_reason(days_of(rows.columns[contract.day_from], timezone)))
        for position, reason in _reasons(contract, rows, days[-1] if days else None):
            lines.reasons[first + position].append(reason)
        first += rows.size
    every = pa.chunked_array(days, pa.date32())
    lines.days = every.unique().drop_null().to_pylist() or [day]
    if len(lines.days) > 1:
        # A rejected line that has no day goes with its neighbour.
        lines.days = pc.fill_null_backward(pc.fill_null_forward(every)).to_pylist()
    return note_of(conventions)


def _reasons(contract: Contract, rows: RecordBatch, days: pa.Array | None) -> Iterator[tuple[int, str]]:
    for position, refusal in rows.refused.items():
        yield from ((position, reason) for _, reason in refusal.reasons)
    missing = {lacks(name): rows.columns[name] for name in contract.required}
    if days is not None and contract.day_from:
        missing[f"{contract.day_from} gives the row no day from {_FIRST_DAY.year} to {_LAST_DAY.year}"] = days
    if all(values.null_count for values in rows.columns.values()):
        any_value = reduce(pc.or_, (values.is_valid() for values in rows.columns.values()))
        missing["the row has no value for any of the contract's columns"] = pc.if_else(any_value, True, None)
    for reason, values in missing.items():
        positions = pc.indices_nonzero(values.is_null()).to_pylist() if values.null_count else ()
        yield from ((position, reason) for position in positions if position not in rows.refused)


def _within_reason(days: pa.Array) -> pa.Array:
    return pc.if_else(pc.and_(pc.greater_equal(days, _FIRST_DAY), pc.less(days, _LAST_DAY)), days, None)


def _keep_out_the_erased(lake: Lake, source: Source, timezone: str, lines: _Lines, note: bytes) -> None:
    """Reject the lines that are about a person who has been erased."""
    from headwater.ingest.erasing.scan import Scanner

    positions = [position for position in range(len(lines.records)) if position not in lines.erased]
    if positions and (marks := Scopes(lake).marks_of(source)):
        with lake.storage.workspace() as folder, lake.connect() as connection:
            (path := folder / "pushed.jsonl").write_bytes(note + b"\n".join(map(lines.as_kept, positions)))
            name = f"{pushes.folder(source.table.name, lines.days[0])}/{path.name}"
            found = Scanner(source, timezone, connection, lake.scratch).find(path, name, marks)
        if found.problem:
            raise found.problem
        for position in (positions[number - 1] for number in found.records):
            lines.reasons[position].append("the row is of a person who has been erased")
            lines.erased.add(position)
