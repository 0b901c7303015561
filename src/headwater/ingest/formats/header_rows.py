"""Recognises headers that continue below their first row, with units, types or a second level of titles."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from headwater.ingest.formats.shapes import (
    BLANK,
    TEXT,
    Rows,
    filled,
    is_word,
    is_year,
    shape_of,
    value_columns,
)
from headwater.project.columns import header_key

_MOST_ROWS = 4
_PERIOD = re.compile(r"(?i)time([ _]period)?|year|period|date")
_UNIT = re.compile(
    r"(?i)[(\[{].*[)\]}]|[%‰°$€£¥#].{0,7}|[^\W\d]{1,4}[23²³]?/[^\W\d]{1,4}[23²³]?"
    r"|[kcmµμn]?(m[23²³]?|g|l|s|v|w|wh|hz)|[khm]?pa|m?bar|psi|deg(rees?)?[ _]?[a-z]*|pp[mb]|rpm|mph|lbs?|ft|sec|min"
    r"|usd|eur|gbp|percent|units?|utc|[ymd]{2,4}([-/.][ymd]{2,4}){2}.*|hh:mm.*"
    r"|string|text|int(eger)?|float|double|number|numeric|date(time)?|bool(ean)?"
)


def joined(rows: Rows, known: Collection[str]) -> list[str]:
    """Return the titles of a header of several rows.

    A column keeps the title in the first row. One that is shared, by being repeated or by the empty cells after it,
    is joined to those below, as in `Sales Q1`. Whichever of the two is among the `known` keys is taken first.
    """
    width = max(map(len, rows))
    levels = [[*(cell.strip() for cell in row), *[""] * (width - len(row))] for row in rows]
    own = list(levels[0])
    for depth, level in enumerate(levels[:-1]):
        for at in range(1, width):
            is_in_group = all(upper[at] == upper[at - 1] for upper in levels[:depth])
            if not level[at] and is_in_group and levels[depth + 1][at] and levels[depth + 1][at - 1]:
                level[at] = level[at - 1]
    uses, titles = Counter(levels[0]), []
    for top, parts in zip(own, zip(*levels, strict=True), strict=True):
        whole = " ".join(dict.fromkeys(filter(None, parts)))
        usual = top if top and uses[top] == 1 else whole
        titles.append(next((title for title in (whole, top) if header_key(title) in known), usual))
    return titles


def rows_under(header: Sequence[str], below: Rows) -> tuple[int, bool]:
    """Return how many of the rows below a header look like more of it, and whether that is beyond doubt."""
    if below and _names_only_the_rows(header, below[0]):
        return 1, True
    is_grouped = has_groups(header)
    count = 0
    while count < min(_MOST_ROWS, len(below) - 1) and _has_only_titles(below[count], is_grouped=is_grouped):
        count += 1
    typed = value_columns(below[count:]) if count else set()
    verdicts = []
    for row in below[:count]:
        if (is_sure := _judge(row, typed, is_grouped=is_grouped)) is None:
            break
        verdicts.append(is_sure)
    return len(verdicts), all(verdicts)


def has_groups(header: Sequence[str]) -> bool:
    """Return whether any title but the first is empty or repeated."""
    return len(set(filled(header[1:]))) < len(header[1:])


def _names_only_the_rows(header: Sequence[str], row: Sequence[str]) -> bool:
    """Whether this is a cross table's corner, where `Year` labels the columns and the cell below labels the rows."""
    years = filled(header[1:])
    is_corner = bool(_PERIOD.fullmatch(header[0].strip()) and years) and all(is_year(t[:4]) for t in years)
    return is_corner and is_word(row[0]) and not filled(row[1:])


def is_row_of_groups(row: Sequence[str], header: Sequence[str]) -> bool:
    """Return whether the row above a header tells its repeated titles apart."""
    titles, both = filled(header), filled(joined([row, header], ()))
    is_level = len(row) == len(header) and len(filled(row)) > 1
    return is_level and len(set(titles)) < len(titles) and len(set(both)) == len(both)


def _has_only_titles(row: Sequence[str], *, is_grouped: bool) -> bool:
    may_have_years = is_grouped and not row[0].strip()
    return all(is_word(cell) or _is_mark(cell) or (may_have_years and is_year(cell)) for cell in filled(row))


def _is_mark(cell: str) -> bool:
    return shape_of(cell) == BLANK or (shape_of(cell) == TEXT and bool(_UNIT.fullmatch(cell)))


def _judge(row: Sequence[str], typed: set[int], *, is_grouped: bool) -> bool | None:
    """Return whether a row with no values is surely part of the header, or None if it may well be a record.

    A record may have a word such as "absent" where numbers are due, but hardly a unit, or a different word in each.
    """
    cells = {at: cell.strip() for at, cell in enumerate(row) if shape_of(cell) != BLANK}
    words = {cell for at, cell in cells.items() if at in typed}
    if words and all(map(_UNIT.fullmatch, words)):
        return True
    if len(words) < 2 or (not is_grouped and 2 * len(typed & cells.keys()) < len(typed)):
        return None
    return is_grouped or len(words) > 2 or 0 in typed or 0 not in cells
