"""SQL for sums that are the same to the last bit, in whatever order DuckDB's threads meet the rows.

Each term is scaled to a 64-bit integer, and integers add exactly.
"""

import math
from collections.abc import Iterable, Sequence

_BITS = 61


def number(value: float) -> str:
    """Return a float as a SQL literal. The exponent makes DuckDB read a double and not a decimal."""
    return f"({value:.17e})"


def exact_sum(term: str, bound: float) -> str:
    """Return SQL that sums `term` over the rows. `bound` must be at least the absolute value of any row's term."""
    scale = number(math.ldexp(1, _BITS - max(math.frexp(bound)[1], -900)))
    return f"sum((({term}) * {scale})::bigint)::double / {scale}"


def total(terms: Sequence[str]) -> str:
    """Return SQL that adds the terms. They are nested in halves, since DuckDB limits an expression's depth."""
    half = len(terms) // 2
    return f"({total(terms[:half])} + {total(terms[half:])})" if half else terms[0]


def numbers(values: Iterable[float]) -> str:
    """Return floats as a SQL list. It is cast from text, which DuckDB parses far faster than a list literal."""
    return f"('[{','.join(repr(float(value)) for value in values)}]'::double[])"
