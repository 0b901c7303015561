"""Formats counts and lists for messages."""

from collections.abc import Iterable
from datetime import date


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(things: Iterable[object], at_most: int = 5) -> str:
    """Return a list as 'a, b and 3 more'. It never says '1 more', where the name would take no more room."""
    names = list(map(str, things))
    rest = len(names) - at_most
    return f"{', '.join(names[:at_most])} and {rest:,} more" if rest > 1 else ", ".join(names)


def date_arguments(first: date, last: date) -> str:
    """Return the command line's options for the days from `first` to `last`."""
    return f"--date {first}" if last <= first else f"--from {first} --to {last}"
