"""The function that looks for each learned check's signs."""

from collections.abc import Callable, Iterator

from headwater.checks.learned import drift
from headwater.checks.learned.history import ProfileHistory, Series, Sign
from headwater.checks.learned.signs import (
    categories,
    defaults,
    nulls,
    rows,
    scale,
    segments,
    text,
    times,
    volume,
)

_ON_ROWS = {"volume": volume.volume, "repeat": rows.repeat, "swap": rows.swap, "segment": segments.segment}
_ON_COLUMNS: dict[str, Callable[[ProfileHistory, Series, float], Iterator[Sign]]] = {
    "nulls": nulls.nulls,
    "default": defaults.default,
    "scale": scale.scale,
    "shift": times.shift,
    "garbled": text.garbled,
    "format": text.format_,
    "categories": categories.categories,
    "drift": drift.drift,
}


def signs_of(history: ProfileHistory, check: str) -> Iterator[Sign]:
    """Yield the signs that one check finds in a day."""
    if check in _ON_ROWS:
        yield from _ON_ROWS[check](history)
    elif history.today.rows:
        for series in history.to_check:
            if tolerance := history.tolerance(check, series.name):
                yield from _ON_COLUMNS[check](history, series, tolerance)
