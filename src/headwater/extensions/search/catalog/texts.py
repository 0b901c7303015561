"""Others' text as an entry may hold it: of a bounded length, and with no login in an address."""

from headwater.project.addresses import with_public_addresses

_LONGEST = 10_000


def plain(value: object) -> str:
    """Empty for anything but text."""
    text = value[:_LONGEST].encode(errors="replace").decode() if isinstance(value, str) else ""
    if len(text) == _LONGEST:  # an address that is cut short could not be told from its login
        text = text.rpartition(" ")[0]
    return with_public_addresses(text.replace("\0", "")).strip()
