"""Distinguishes the notes and legends under a table from its last records."""

import re
from collections.abc import Iterable, Sequence
from itertools import dropwhile

from headwater.ingest.formats.shapes import BLANK, TEXT, column_at, filled, shape_of

_RECORDS_COMPARED = 30
# "Source: ...", in any language, or one of the ways in which notes and the last lines of reports begin.
_LEAD_IN = re.compile(
    r"(?i)\W*[^\W\d][^:\uff1a]{0,30}(\uff1a|:(\s|$))|[*#©†‡]|[-_=]{5,}$|\(?\d+ (rows?|records?)\b"
    r"|\W*(notes?|special values?|copyright|generated|printed|exported|last updated|end of|page \d)\b"
)


def count_notes(rows: Sequence[Sequence[str]]) -> int:
    """Return how many of a table's last rows are notes. `rows` are its last ones, last first.

    Notes have a cell or two of text, where the records above have numbers or dates. One of them at least reads as
    prose or begins as notes do, which a last record that merely lacks its values does not.
    """
    count = next((n for n, row in enumerate(rows) if not may_be_a_note(row)), 0)
    records = rows[count : count + _RECORDS_COMPARED]
    if not count or not any(shape_of(cell) not in (TEXT, BLANK) for cell in records[0]):
        return 0
    plain = [n for n, row in enumerate(rows[:count]) if _reads_as_a_note(row, records)]
    return max(plain, default=-1) + 1


def is_one_cell_note(row: Sequence[str], above: Iterable[Sequence[str]], width: int) -> bool:
    """Return whether a row is one line of prose under a table whose own rows are fuller.

    Unlike `count_notes`, this needs no numbers or dates in the table. `above` are the rows above it, nearest first.
    """
    cells = filled(row)
    if len(cells) != 1 or not row[0].strip():
        return False
    has_lead_in = bool(_LEAD_IN.match(cells[0]))
    if not (has_lead_in or (len(cells[0].split()) > 5 and width > 2)):
        return False
    records = list(dropwhile(lambda cells: len(cells) == 1, filter(None, map(filled, above))))
    is_usual = all(_LEAD_IN.match(cells[0]) or len(cells[0].split()) > 5 for cells in records)
    return not is_usual and (has_lead_in or all(len(cells) > 1 for cells in records))


def first_words(row: Sequence[str]) -> str:
    """Return the words by which a contract can name a note: up to four, and nothing from its first number or colon on."""
    text = next((cell for cell in filled(row) if shape_of(cell) == TEXT), "")
    return " ".join(re.split(r"[\d:\uff1a]", text)[0].split()[:4])


def may_be_a_note(row: Sequence[str]) -> bool:
    """Return whether a row could be a note.

    It must have at most three cells or a lead-in, and no number or date other than a footnote's own number.
    """
    cells = filled(row)
    shapes = list(map(shape_of, cells))
    is_numbered = len(cells) == 2 and len(cells[0]) <= 2 and len(row) > 3 and len(cells[1].split()) > 3
    is_sparse = len(cells) <= 3 or bool(_LEAD_IN.match(cells[0]))
    return is_sparse and all(shape in (TEXT, BLANK, "address") for shape in shapes[is_numbered:])


def _reads_as_a_note(row: Sequence[str], records: Sequence[Sequence[str]]) -> bool:
    """Return whether a cell has a lead-in, or is prose, in a column whose records are not like that."""
    for at, cell in enumerate(row):
        for is_like in (_LEAD_IN.match, _is_prose):
            if is_like(cell.strip()) and not any(map(is_like, column_at(records, at))):
                return True
    return False


def _is_prose(text: str) -> bool:
    """Whether text reads as a sentence: over seven words or, in scripts without spaces, an ideographic full stop."""
    return len(text.split()) > 7 or "\u3002" in text
