"""Numbers as people write them."""

import re
from decimal import Decimal

# By decimal mark. The groups of thousands may be Indian, and are all parted by one sign.
_PATTERNS = {
    mark: re.compile(
        rf"(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}(?P<sep>[{other} '\u00a0\u202f\u2019])"
        r"(?:(?:[0-9]{3}(?P=sep))*|(?:[0-9]{2}(?P=sep))+)[0-9]{3})"
        rf"(?:[{mark}](?P<fraction>[0-9]*))?(?P<exponent>[eE][-+]?[0-9]{{1,17}})?"
    )
    for mark, other in ((".", ","), (",", "."))
}
_SIGNED = re.compile(r"[-\u2212](.+)|\((.+)\)|(.+)-|\+?(?P<positive>.+)", re.DOTALL)


def number_readings(text: str) -> dict[str, Decimal]:
    """What `text` means under each decimal mark with which it is a number."""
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
