"""Which days a day is judged against."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from headwater.records.profiles import Profile

BASELINE_DAYS = 28
ENOUGH_DAYS = 7
# The shape of a text is plain from a few days, since each has many values.
ENOUGH_DAYS_FOR_SHAPES = 3


@dataclass(frozen=True)
class Rulings:
    """What approvals have said of a table's days, by column. None stands for the rows as a whole."""

    one_offs: Mapping[date, Collection[str | None]] = field(default_factory=dict)
    new_normals: Mapping[date, Collection[str | None]] = field(default_factory=dict)

    def apply(self, earlier: Sequence[Profile], column: str | None) -> Sequence[Profile]:
        if not self.one_offs and not self.new_normals:
            return earlier
        since = max((p.day for p in earlier if column in self.new_normals.get(p.day, ())), default=date.min)
        return [p for p in earlier if p.day >= since and column not in self.one_offs.get(p.day, ())]
