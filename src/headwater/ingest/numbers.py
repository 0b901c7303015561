"""Parses numbers in the forms that people write: with thousands separators, signs and units."""

import re
from collections.abc import Sequence
from decimal import Decimal
from unicodedata import category

import pyarrow as pa
import pyarrow.compute as pc

# Units that are parts of a whole. Without its sign, 0.5 could be a half or half a percent.
RATIO_SIGNS = frozenset({"%", "\u2030"})

# By decimal mark. Digits may be grouped the Indian way, but all groups must use the same separator.
_PATTERNS = {
    mark: re.compile(
        rf"(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}(?P<sep>[{other} '\u00a0\u202f\u2019])"
        r"(?:(?:[0-9]{3}(?P=sep))*|(?:[0-9]{2}(?P=sep))+)[0-9]{3})"
        rf"(?:[{mark}](?P<fraction>[0-9]*))?(?(sep)|(?P<exponent>[eE][-+]?[0-9]{{1,17}})?)"
    )
    for mark, other in ((".", ","), (",", "."))
}
_SIGNED = re.compile(r"[-\u2212](.+)|\((.+)\)|(.+)-|\+?(?P<positive>.+)", re.DOTALL)
_SPACE = r"[\s\p{Zs}]*"
_KNOWN_UNIT = (
    r"[%\x{2030}]|[A-Z]{0,3}\p{Sc}|kr\.?|zł|Kč|Ft|Rs\.?|Fr\."
    r"|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR"
)


def without_unit(text: pa.Array, spellings: Sequence[str]) -> pa.Array:
    """Return the values with the unit taken from before or after each number, so that -$5 is -5."""
    unit = "|".join("".join(rf"\x{{{ord(letter):x}}}" for letter in spelling) for spelling in spellings)
    return pc.replace_substring_regex(text, _beside_number(unit), r"\1\3\4\6")


def units_in(text: pa.Array) -> set[str]:
    """Return the currencies and percent signs that stand beside numbers in these values."""
    found = pc.replace_substring_regex(text, _beside_number(_KNOWN_UNIT), r"\2\5")
    return set(found.filter(pc.not_equal(found, text)).unique().to_pylist())


def has_unit(text: str) -> bool:
    """Whether a value has digits and a currency or percent sign."""
    has_sign = any(letter in RATIO_SIGNS or category(letter) == "Sc" for letter in text)
    return has_sign and any(map(str.isdigit, text))


def _beside_number(unit: str) -> str:
    """Return Arrow's pattern for a number with this unit. Groups 2 and 5 are the unit, and the rest the number."""
    before = rf"([-+\x{{2212}}(]?){_SPACE}({unit}){_SPACE}([-+\x{{2212}}(]?[.,]?\d\PL*)"
    after = rf"(\PL*\d[.,]?\)?){_SPACE}({unit})([-)]?)"
    return rf"^{_SPACE}(?:{before}|{after}){_SPACE}$"


def number_readings(text: str) -> dict[str, Decimal]:
    """Return the value of `text` under each decimal mark that makes it a valid number."""
    signed = _SIGNED.fullmatch(text)
    if signed is None:
        return {}
    sign, digits = "" if signed["positive"] else "-", signed[signed.lastindex or 0]
    readings = {}
    for mark, pattern in _PATTERNS.items():
        if (match := pattern.fullmatch(digits)) and (match["whole"] or match["fraction"]):
            whole = match["whole"].replace(match["sep"] or " ", "")
            fraction = f".{match['fraction']}" if match["fraction"] else ""
            readings[mark] = Decimal(f"{sign}{whole}{fraction}{match['exponent'] or ''}")
    return readings
