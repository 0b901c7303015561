"""Sums that are the same to the last bit in whatever order DuckDB's threads meet the rows.

Each term is scaled to a 64-bit integer, and integers add exactly.
"""

import math
from collections.abc import Iterable, Sequence

_BITS = 61


def number(value: float) -> str:
    """With an exponent, DuckDB reads a double and not a decimal."""
    return f"({value:.17e})"


def exact_sum(term: str, bound: float) -> str:
    """`bound` is at least the size of any row's term."""
    scale = number(math.ldexp(1, _BITS - max(math.frexp(bound)[1], -900)))
    return f"sum((({term}) * {scale})::bigint)::double / {scale}"


def total(terms: Sequence[str]) -> str:
    """Nested in halves, since DuckDB limits the depth of an expression."""
    half = len(terms) // 2
    return f"({total(terms[:half])} + {total(terms[half:])})" if half else terms[0]


def numbers(values: Iterable[float]) -> str:
    """A list, which DuckDB parses far faster from text."""
    return f"('[{','.join(repr(float(value)) for value in values)}]'::double[])"
