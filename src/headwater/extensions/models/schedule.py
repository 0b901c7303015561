"""The days on which a model is trained."""

from collections.abc import Iterable, Set
from datetime import date

from headwater.project.tables import Table


def training_days(table: Table, delivered: Iterable[date], kept: Set[date]) -> list[date]:
    """Those `kept`, and those that fall due. Each follows from the days before it, so a range equals its days.

    A young model is due whenever its history has doubled, so that a poor first day does not stand for long.
    """
    every = table.model.retrain_every_days if table.model else "never"
    if isinstance(every, str):
        return sorted(kept)
    found: list[date] = []
    for day in sorted({*delivered, *kept}):
        if not found or day in kept or (day - found[-1]).days >= min(every, (found[-1] - found[0]).days + 1):
            found.append(day)
    return found
