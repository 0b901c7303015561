"""A contract's `sheet`: a name, a pattern such as `2026-*`, or a list of them, in which `!Notes` leaves one out.

Excel allows neither `*` nor `?` in a sheet's name, so no name is taken for a pattern.
"""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import TypeAlias

SheetChoice: TypeAlias = str | tuple[str, ...]


def is_several(choice: SheetChoice | None) -> bool:
    return isinstance(choice, tuple) or _is_pattern(choice or "")


def wanted(choice: SheetChoice) -> list[str]:
    """Return the names and patterns that add sheets."""
    return [choice] if isinstance(choice, str) else [entry for entry in choice if not entry.startswith("!")]


def chosen(choice: SheetChoice, names: Sequence[str]) -> list[str]:
    """Return the chosen names in the order of the choice's entries, and within one pattern in their given order."""
    unwanted = [] if isinstance(choice, str) else [entry[1:] for entry in choice if entry.startswith("!")]
    found = dict.fromkeys(name for entry in wanted(choice) for name in names if matches(name, entry))
    return [name for name in found if not any(matches(name, entry) for entry in unwanted)]


def matches(name: str, entry: str) -> bool:
    return fnmatchcase(name, entry) if _is_pattern(entry) else name == entry


def may_overlap(one: SheetChoice | None, other: SheetChoice | None) -> bool:
    """Return whether two choices are the same, or may have a sheet in common."""
    if one is None or other is None:
        return one == other
    for plain, rest in ((one, other), (other, one)):
        if not any(map(_is_pattern, wanted(plain))):
            return bool(chosen(rest, wanted(plain)))
    return True


def _is_pattern(entry: str) -> bool:
    return "*" in entry or "?" in entry
