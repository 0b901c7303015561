"""Tables that stand side by side in a text file or a sheet: applies `column_range`, or marks the doubt."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import pyarrow as pa

from headwater.ingest.formats.batches import Batch, Layout, rectangular
from headwater.ingest.formats.headers import has_values, untitled
from headwater.ingest.formats.shapes import filled
from headwater.project.column_range import letters_of, positions_in
from headwater.project.columns import header_key

_FEWEST_ROWS = 2  # by which two tables' heights differ


def within_range(table: Iterable[Batch], layout: Layout, left: int = 0) -> Iterator[Batch]:
    """Yield a table's batches cut to `column_range` or, if it is unset, with rows doubted that span two tables.

    `left` is the position on the sheet of their first column.
    """
    if layout.column_range:
        span = positions_in(layout.column_range)
        kept = slice(max(span.start - left, 0), max(span.stop - left, 0))
        yield from (_narrowed(batch, kept) for batch in table)
        return
    doubt = None
    for batch in table:
        if doubt is None and batch.size:
            doubt = _doubt(batch, layout, left)
        yield replace(batch, doubted=dict.fromkeys(range(batch.size), doubt)) if doubt else batch


def _narrowed(batch: Batch, kept: slice) -> Batch:
    """Return a batch with only these columns, and without the rows that have nothing in them."""
    header, is_text = batch.header[kept], batch.separator is not None
    values = [cells.to_pylist() if isinstance(cells, pa.Array) else cells for cells in batch.columns]
    rows = [list(batch.malformed.get(at, row))[kept] for at, row in enumerate(zip(*values, strict=True))]
    texts = batch.rows()
    blank = [at for at, row in enumerate(texts) if not filled(row[kept])]
    columns, malformed = rectangular(header, rows, None)
    others = ("\n".join(filled([*row[: kept.start], *row[kept.stop :]])) for row in (batch.header, *texts))
    return replace(
        batch,
        header=header,
        columns=[pa.array(cells, pa.string()) if is_text else list(cells) for cells in columns],
        malformed=malformed,
        outside=[*batch.outside, *filter(None, others)],
        gaps=sorted({*batch.gaps, *(at + 1 for at in blank)}),
    ).without(blank)


def _doubt(batch: Batch, layout: Layout, left: int) -> str:
    """Return why a batch's rows may each be parts of several records, or nothing."""
    is_used = [
        bool(title.strip() and title != untitled(at)) or has_values(cells[:1]) or has_values(cells)
        for at, (title, cells) in enumerate(zip(batch.header, batch.columns, strict=True))
    ]
    runs = (list(run) for used, run in groupby(range(len(is_used)), is_used.__getitem__) if used)
    blocks = [
        slice(run[0], run[-1] + 1) for run in runs if len(filled(batch.header[run[0] : run[-1] + 1])) > 1
    ]
    if len(blocks) < 2 or not layout.titles:
        return ""
    rows = [row for row in batch.rows() if len(filled(row)) > 1]
    bound = [b for b in blocks if any(header_key(title) in layout.titles for title in batch.header[b])]
    heights = [_height(rows, block) for block in bound]
    is_uneven = any(height and height + _FEWEST_ROWS <= len(rows) for height in heights)
    if not is_uneven and not any(_continues(batch.header, rows, blocks[0], block) for block in bound[1:]):
        return ""
    first, *others = (letters_of(range(block.start + left, block.stop + left)) for block in blocks)
    whole = letters_of(range(left, left + len(batch.header)))
    return (
        f"the row seems to run through tables that stand side by side ({', '.join([first, *others])}). Name one in "
        f"the contract, as in 'column_range: {first}', or if they are one table, set 'column_range: {whole}'"
    )


def _height(rows: Sequence[Sequence[str]], block: slice) -> int:
    """Return how many rows have values in a block of columns, if they are the first ones, and otherwise 0."""
    has_any = [bool(filled(row[block])) for row in rows]
    return sum(has_any) if all(has_any[: sum(has_any)]) else 0


def _continues(header: Sequence[str], rows: Sequence[Sequence[str]], first: slice, other: slice) -> bool:
    """Whether a block has the first one's titles, and is not about the same things row by row."""
    is_alike = list(map(header_key, header[first])) == list(map(header_key, header[other]))
    return is_alike and any(row[first][:1] != row[other][:1] for row in rows)
