"""The days on which a model is trained."""

from collections.abc import Iterable, Set
from datetime import date

from headwater.extensions.models.spec import MODEL
from headwater.project.tables import Table


def training_days(table: Table, delivered: Iterable[date], kept: Set[date]) -> list[date]:
    """Return a model's training days: those in `kept`, and those of the `delivered` days that fall due.

    Whether a day is due depends only on earlier days, so a range gives the same as its days run one by one.
    A young model is due whenever its history has doubled, so that a poor first version does not last long.
    """
    spec = MODEL.of(table)
    every = spec.retrain_every_days if spec else "never"
    if isinstance(every, str):
        return sorted(kept)
    found: list[date] = []
    for day in sorted({*delivered, *kept}):
        if not found or day in kept or (day - found[-1]).days >= min(every, (found[-1] - found[0]).days + 1):
            found.append(day)
    return found
