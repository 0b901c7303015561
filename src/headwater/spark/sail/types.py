"""Apache Spark's types, under the names that its SQL gives them, and its rules for combining them."""

import re
from collections.abc import Callable, Sequence

MAX_PRECISION = 38
VOID = "void"  # the type of a bare null
_DIGITS = {"int": 10, "bigint": 20}
_NUMBERS = ("int", "bigint", "decimal", "double")  # each widens to the next
_DECIMAL = re.compile(r"decimal\((\d+),(\d+)\)")
# Lists of anything else, such as doubles, are only passed along.
_LISTS = ("array<bigint>", "array<string>")


def family(kind: str) -> str:
    """Return the name under which the list of operations knows a type."""
    return "decimal" if _DECIMAL.fullmatch(kind) else "array" if kind in _LISTS else kind


def is_number(kind: str) -> bool:
    return family(kind) in _NUMBERS


def digits(kind: str) -> tuple[int, int]:
    """Return the precision and scale of a decimal, or of the decimal that holds an integer type."""
    found = _DECIMAL.fullmatch(kind)
    return (int(found[1]), int(found[2])) if found else (_DIGITS[kind], 0)


def decimal(precision: int, scale: int) -> str | None:
    """Return the type, or None if Spark would have to drop digits to fit it."""
    return f"decimal({precision},{scale})" if precision <= MAX_PRECISION else None


def common(kinds: Sequence[str]) -> str | None:
    """Return the type to which Spark widens these, or None if that is not listed."""
    known = set(kinds) - {VOID}
    families = set(map(family, known))
    if len(known) <= 1:
        return next(iter(known), None)
    if families == {"date", "timestamp"}:
        return "timestamp"
    if not all(map(is_number, known)):
        return None
    widest = max(families, key=_NUMBERS.index)
    if widest != "decimal":
        return widest
    scale = max(scale for _, scale in map(digits, known))
    return decimal(max(p - s for p, s in map(digits, known)) + scale, scale)


def _sum(kinds: Sequence[str], _: object) -> str | None:
    (p1, s1), (p2, s2) = map(digits, kinds)
    return decimal(max(p1 - s1, p2 - s2) + max(s1, s2) + 1, max(s1, s2))


def _product(kinds: Sequence[str], _: object) -> str | None:
    """Return the type of a product of decimals.

    One that is cut to 38 digits is listed only if it is rounded too, since only then is its size checked.
    """
    (p1, s1), (p2, s2) = map(digits, kinds)
    precision, scale = _fitted(p1 + p2 + 1, s1 + s2)
    return decimal(precision, scale) if precision == p1 + p2 + 1 or scale < s1 + s2 <= MAX_PRECISION else None


def _quotient(kinds: Sequence[str], _: object) -> str | None:
    (p1, s1), (p2, s2) = map(digits, kinds)
    places = max(6, s1 + p2 + 1)
    precision, scale = _fitted(p1 - s1 + s2 + places, places)
    return decimal(precision, scale) if s1 <= scale < MAX_PRECISION - 1 else None


def _fitted(precision: int, scale: int) -> tuple[int, int]:
    """Return a precision and scale within 38 digits. Spark gives up decimal places to fit, down to six."""
    if precision <= MAX_PRECISION:
        return precision, scale
    return MAX_PRECISION, max(MAX_PRECISION - precision + scale, min(scale, 6))


def _rounded(kinds: Sequence[str], places: object) -> str | None:
    precision, scale = digits(kinds[0])
    kept = min(scale, int(str(places)))
    return decimal(min(precision - scale + 1 + kept, MAX_PRECISION), kept)


def _total(kinds: Sequence[str], _: object) -> str | None:
    precision, scale = digits(kinds[0])
    return decimal(precision + 10, scale)


def _mean(kinds: Sequence[str], _: object) -> str | None:
    """Return the type of a mean of decimals. Up to 11 digits it is not listed, as Spark rounds through doubles."""
    precision, scale = digits(kinds[0])
    return decimal(precision + 4, scale + 4) if 11 < precision <= MAX_PRECISION - 10 else None


# Each takes the arguments' types, and the last argument if that is a literal.
RULES: dict[str, Callable[[Sequence[str], object], str | None]] = {
    "array": lambda kinds, _: f"array<{kinds[0]}>",
    "element": lambda kinds, _: kinds[0].removeprefix("array<").removesuffix(">"),
    "same_lists": lambda kinds, _: kinds[0] if len(set(kinds)) == 1 else None,
    "decimal_sum": _sum,
    "decimal_product": _product,
    "decimal_quotient": _quotient,
    "decimal_rounded": _rounded,
    "decimal_total": _total,
    "decimal_mean": _mean,
}
