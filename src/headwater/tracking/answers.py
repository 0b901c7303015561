"""The result of a provenance query: a list that is counted at once, and listed a page at a time."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from html import escape
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from headwater.project.phrases import some
from headwater.tracking.graph import Spread
from headwater.tracking.operations import Operation
from headwater.tracking.prov import Prov

PAGE = 20


class Item(NamedTuple):
    """A cell in an answer. With no column it is a row, and with no row it is a column."""

    of: str | int  # the name of an input, or the number of the operation that made it
    row: int | None  # its position there
    column: Hashable = None
    relation: str = ""  # how it relates to what was asked about
    by: Operation | None = None  # what made it or, if it was removed, what removed it


class SpreadChange(NamedTuple):
    """A column's distribution before and after one operation."""

    operation: Operation
    column: Hashable
    before: Spread | None
    after: Spread | None


Entry = Item | Operation | SpreadChange


class Block(NamedTuple):
    """A group of entries that differ only in their row, with the function that exports one of them as PROV."""

    entry: Entry
    export: Callable[[Prov, int], None]
    rows: Any = None

    @property
    def numbers(self) -> Sequence[int]:
        return [0] if self.rows is None else self.rows


@dataclass(frozen=True, repr=False)
class Answer:
    """The entries that a query found. It can be iterated, indexed, paged, printed and exported."""

    title: str
    blocks: Sequence[Block]
    doubt: str = ""  # why it is only a superset; empty if it is exact
    start: int = 0
    limit: int | None = None

    @property
    def total(self) -> int:
        """How many entries there are on all pages."""
        return sum(len(block.numbers) for block in self.blocks)

    def page(self, number: int, size: int = PAGE) -> "Answer":
        """Return one page of the answer. Pages count from 1."""
        if number < 1 or size < 1:
            raise ValueError(f"There is no page {number} of size {size}. Both count from 1.")
        return replace(self, start=(number - 1) * size, limit=size)

    def __len__(self) -> int:
        left = max(self.total - self.start, 0)
        return left if self.limit is None else min(left, self.limit)

    def __iter__(self) -> Iterator[Entry]:
        for block, row in self._places():
            is_repeated = isinstance(block.entry, Item) and block.rows is not None
            yield block.entry._replace(row=row) if is_repeated else block.entry  # type: ignore[union-attr, call-arg]

    def __getitem__(self, position: int) -> Entry:
        return next(iter(replace(self, start=self.start + range(len(self))[position], limit=1)))

    def to_frame(self) -> Any:
        """Return the entries as a DataFrame."""
        return pd.DataFrame([_fields(entry) for entry in self], dtype=object)

    def to_prov(self) -> dict[str, Any]:
        """Return the answer as W3C PROV-JSON."""
        prov = Prov()
        prov.entity("answer", label=self.title, superset=self.doubt or None)
        for block, row in self._places():
            block.export(prov, row)
        return prov.document()

    def __repr__(self) -> str:
        head, rows, foot = self._shown()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        return "\n".join([head, *lines, *foot])

    def _repr_html_(self) -> str:
        head, rows, foot = self._shown()
        cells = (
            "".join(f'<{tag} style="text-align: left">{escape(text)}</{tag}>' for text in row)
            for row, tag in zip(rows, ["th", *["td"] * len(rows)], strict=False)
        )
        table = "".join(f"<tr>{row}</tr>" for row in cells)
        return f"<p><b>{escape(head)}</b></p><table>{table}</table>" + "".join(
            f"<p>{escape(n)}</p>" for n in foot
        )

    def _places(self) -> Iterator[tuple[Block, int]]:
        def after_start() -> Iterator[tuple[Block, int]]:
            skipped = self.start
            for block in self.blocks:
                yield from ((block, int(row)) for row in block.numbers[skipped:])
                skipped = max(skipped - len(block.numbers), 0)

        return islice(after_start(), self.limit)

    def _shown(self) -> tuple[str, list[list[str]], list[str]]:
        page = self if self.limit else self.page(1)
        fields = [_fields(entry) for entry in page]
        names = [
            name for name in {n: None for f in fields for n in f} if any(_text(f.get(name)) for f in fields)
        ]
        rows = [names, *([_text(each.get(name)) for name in names] for each in fields)] if fields else []
        foot = [f"This is a superset: {self.doubt}."] if self.doubt else []
        if fields and len(fields) < self.total:
            last, size = page.start + len(fields), page.limit or PAGE
            more = (
                f" Next: .page({last // size + 1}{'' if size == PAGE else f', {size}'})"
                if last < self.total
                else ""
            )
            foot.insert(0, f"{page.start + 1:,} to {last:,} of {self.total:,}.{more}")
        return f"{self.title}: {f'{self.total:,}' if self.total else 'none'}", rows, foot


def _fields(entry: Entry) -> dict[str, object]:
    if isinstance(entry, Item):
        of = entry.of if isinstance(entry.of, str) else f"#{entry.of}"
        place = {"relation": entry.relation, "of": of, "row": entry.row, "column": entry.column}
        return {**place, "operation": _titled(entry.by)}
    if isinstance(entry, Operation):
        rows = f"{entry.rows_before:,} to {entry.rows:,}" if entry.rows != entry.rows_before else None
        return {
            "operation": _titled(entry),
            "rows": rows,
            "removed": some(entry.removed),
            "code": entry.code,
        }
    before, after = (vars(spread) if spread else {} for spread in (entry.before, entry.after))
    measures = {name: _moved(before.get(name), after.get(name), entry) for name in before or after}
    return {
        "operation": f"#{entry.operation.number} {entry.operation.kind}",
        "column": entry.column,
        **measures,
    }


def _titled(operation: Operation | None) -> str | None:
    return f"#{operation.number} {operation}" if operation else None


def _moved(before: object, after: object, change: SpreadChange) -> str:
    old, new = _text(before), _text(after)
    return new if old == new or not change.before else f"{old or '-'} to {new or '-'}"


def _text(value: object) -> str:
    return "" if value is None else f"{value:.6g}" if isinstance(value, float | np.floating) else str(value)
