"""Cleans outside text for the catalog: it is cut to a bounded length, and addresses lose their logins."""

from headwater.project.addresses import with_public_addresses

_LONGEST = 10_000


def plain(value: object) -> str:
    """Return a value as clean text, or "" if it is not a string."""
    text = value[:_LONGEST].encode(errors="replace").decode() if isinstance(value, str) else ""
    if len(text) == _LONGEST:  # an address that is cut short could not be told from its login
        text = text.rpartition(" ")[0]
    return with_public_addresses(text.replace("\0", "")).strip()
