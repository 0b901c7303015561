"""Which days of a step's inputs a value depends on, and what that says of the whole step."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum


class Independence(StrEnum):
    """Whether each day's rows come out the same however many other days the inputs hold."""

    PROVED = "proved"
    OPAQUE = "opaque"  # the plan has a part that cannot be seen into
    CROSSES = "crosses"  # the plan has a step that can mix the rows of different days


# A value's reach has each daily table behind it, with how many days before the row's own it reads there.
# It also has OPAQUE or CROSSES if such a step went into the value.
Reach = frozenset[tuple[str, int] | Independence]

NOWHERE: Reach = frozenset()
OPAQUE: Reach = frozenset([Independence.OPAQUE])
CROSSES: Reach = frozenset([Independence.CROSSES])


def widened(reach: Reach, days: int) -> Reach:
    """Return the reach with each table read `days` further back."""
    return frozenset((part[0], part[1] + days) if isinstance(part, tuple) else part for part in reach)


def days_read(reach: Reach) -> dict[str, int]:
    """Return the longest look-back into each table."""
    return dict(sorted(part for part in reach if isinstance(part, tuple)))


@dataclass(frozen=True)
class IndependenceVerdict:
    """What a step's plan shows about whether it keeps days apart."""

    independence: Independence
    # The inputs that a window reads further back than the step is given, and how many days it reads.
    beyond: Mapping[str, int] = field(default_factory=dict)

    def allows_batches(self, *, declared: bool) -> bool:
        """Return whether several days may be built at once. A `declared` independent_days counts only if opaque."""
        is_trusted = declared and self.independence is Independence.OPAQUE
        return is_trusted or self.independence is Independence.PROVED
