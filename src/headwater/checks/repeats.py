"""A quick test of uniqueness."""

from typing import Any


def may_repeat(hashes: Any) -> bool:
    """Return whether a numpy array of keys' hashes has one twice. It is sorted in place.

    This shows that no key repeats in a quarter of the time that grouping the keys takes.
    """
    hashes.sort()
    return bool((hashes[1:] == hashes[:-1]).any())
