"""Recognises total rows by their labels, and those at the top or in the middle of a table by their sums too."""

import math
import re
from collections.abc import Callable, Sequence
from itertools import pairwise

_TOTAL_WORDS = "totals?|totale|totaal|summe|gesamt|insgesamt|合計|合计"
# How the label of a table's last row starts. More words count there than among the records.
TOTAL_AT_END = re.compile(
    rf"(?i)\W*((grand|overall|report|sub)[- ]?)?({_TOTAL_WORDS}|sum|totalt|gesamt(summe|ergebnis)|summa|suma"
    r"|soma|somme|razem|celkem|toplam|yhteensä|итого|всего|总计|總計|総計|합계|कुल)(?!\w)"
)
_TOTAL_WITHIN = re.compile(rf"(?i)\W*((grand|sub)[- ]?)?({_TOTAL_WORDS}|zwischensumme|小計|小计)\W*")
_GROUPED = re.compile(r"\s*\d{1,3}(\.\d{3})+\s*")
_FEWEST_OTHERS = 8


def labelled_rows(labels: Sequence[str]) -> list[int]:
    """Return the positions of the cells that are no more than a word such as "Subtotal"."""
    words = {label for label in set(labels) if _TOTAL_WITHIN.fullmatch(label)}
    return [at for at, label in enumerate(labels) if label in words] if words else []


def add_up(rows: Sequence[int], cells: Sequence[str], number: Callable[[str], float]) -> bool:
    """Return whether these rows are subtotals of a column: each the sum of the rows above it, or each of those below.

    A row with no rows of its own, such as a grand total after a subtotal, is ignored.
    """
    values = list(map(number, cells))
    groups = [values[start + 1 : end] for start, end in pairwise((-1, *rows, len(values)))]
    for own in (groups[:-1], groups[1:]):
        pairs = [(values[row], group) for row, group in zip(rows, own, strict=True) if group]
        is_telling = any(sum(map(bool, group)) > 1 for _, group in pairs)
        if is_telling and all(math.isclose(total, math.fsum(group), rel_tol=1e-6) for total, group in pairs):
            return True
    return False


def towers(rows: Sequence[int], cells: Sequence[str], number: Callable[[str], float]) -> bool:
    """Return whether one of these rows is far larger than any other row, as a grand total over subtotals is."""
    if len(cells) < len(rows) + _FEWEST_OTHERS:
        return False
    # 505.275 among whole numbers has a thousands sign.
    is_grouped = all(_GROUPED.fullmatch(cell) for cell in cells if "." in cell)
    values = [number(cell.replace(".", "") if is_grouped else cell) for cell in cells]
    labelled = set(rows)
    others = [value for at, value in enumerate(values) if at not in labelled]
    return max(values[at] for at in rows) > 2.5 * max(others) > 0
