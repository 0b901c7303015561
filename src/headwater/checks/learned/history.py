"""A day's profile together with its baseline, in the forms that the checks compare."""

import zlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from headwater.checks.learned.baseline import ENOUGH_DAYS, ENOUGH_DAYS_FOR_SHAPES, CheckContext, WouldHold
from headwater.checks.learned.shares import Share
from headwater.checks.learned.statistics import Floats, ks_statistic
from headwater.project.public_holidays import holiday_near
from headwater.state.profiles import ColumnProfile, Profile

if TYPE_CHECKING:
    from headwater.checks.learned.panel import Panel


@dataclass(frozen=True)
class Sign:
    """Something odd that a check found. It holds the day if it points to a fault, and otherwise only warns."""

    column: str | None
    message: str
    holds: bool = True
    size: float | None = None  # a factor, a share or seconds
    also: str | None = None  # a second column that it concerns


class Series:
    """The profiles of one column: today's (`now`) and the baseline's (`past`).

    `filled` is those of `past` that have any values. `has_history` says that there are enough of them for most
    checks, and `has_shapes` that there are enough for the checks on the form of text.
    """

    def __init__(self, name: str, today: Profile, earlier: Sequence[Profile]) -> None:
        self.name, self.day, self.rows, self.now = name, today.day, today.rows, today.columns[name]
        self.days = earlier
        self.past = [profile.columns[name] for profile in earlier]
        self.filled = [column for column in self.past if column.sampled]
        self.has_history = len(self.filled) >= ENOUGH_DAYS and self.now.sampled > 0
        self.has_shapes = len(self.filled) >= ENOUGH_DAYS_FOR_SHAPES and self.now.sampled > 0

    @cached_property
    def quantiles(self) -> Floats:
        """Today's 101 percentiles."""
        return np.frombuffer(self.now.quantiles)

    @cached_property
    def past_quantiles(self) -> Floats:
        """The percentiles of the `filled` days, with a row for each day."""
        return np.frombuffer(b"".join([column.quantiles for column in self.filled])).reshape(
            len(self.filled), -1
        )

    @cached_property
    def pooled(self) -> Floats:
        """The baseline's percentiles, sorted together, which approximate all its values."""
        values = self.past_quantiles[:, 1:-1].flatten()
        values.sort()
        return values

    @cached_property
    def typical(self) -> Floats:
        """The baseline's 1st to 99th percentiles."""
        days = len(self.filled)
        return self.pooled[days // 2 :: days]

    @cached_property
    def nulls(self) -> Share:
        """The share of rows that are null."""
        counts, rows = [column.nulls for column in self.past], [day.rows for day in self.days]
        return Share(self.now.nulls, self.rows, np.array(counts, float), np.array(rows, float))

    @cached_property
    def sizes(self) -> Floats:
        """How many values each of the `filled` days has."""
        return np.array([column.sampled for column in self.filled], float)

    @cached_property
    def labels_the_day(self) -> bool:
        """Whether it has one value a day, as a month's name, a day's number or a holiday's flag does."""
        return self.now.distinct <= 2 and all(
            column.distinct <= 2 and _commonest_share(column) > 0.9 for column in (self.now, *self.filled)
        )

    @cached_property
    def is_saturated(self) -> bool:
        """Whether most of its values are usually the greatest, as visibility is at the end of its scale."""
        return bool((self.past_quantiles[:, 50] == self.past_quantiles[:, -1]).mean() > 0.5)

    @property
    def starts_a_month(self) -> bool:
        return bool(self.days) and self.days[-1].day.month != self.day.month

    @cached_property
    def unusual_distance(self) -> float:
        """Today's distance from the baseline, or 0 if chance explains it."""
        if not self.has_history or self.now.kind == "other":
            return 0
        own = self.distance(self.now)
        return own if own > 0.05 + 1 / np.sqrt(self.now.sampled) else 0

    def distance(self, column: ColumnProfile) -> float:
        """Return a profile's distance from the baseline: 0 for the same distribution, to 1 for no value in common."""
        if column.kind != "text":
            return ks_statistic(np.frombuffer(column.quantiles)[1:-1], self.typical)
        last = self.filled[-1]
        by_value = all(len(side.top) == side.distinct for side in (column, last))
        ours, theirs = (side.top if by_value else side.patterns for side in (column, last))
        size, last_size = column.sampled, last.sampled
        pairs = [(count / size, theirs.get(key, 0) / last_size) for key, count in ours.items()]
        return 1 - sum([a if a < b else b for a, b in pairs])

    def share(self, count: Callable[[ColumnProfile], int]) -> Share:
        """Return the share of values that `count` counts."""
        return Share(
            count(self.now), self.now.sampled, np.array([*map(count, self.filled)], float), self.sizes
        )

    @cached_property
    def _recent_traits(self) -> set[str]:
        return {name for column in (self.now, *self.filled[-1:]) for name in column.traits or ()}

    def trait(self, name: str) -> Share | None:
        """Return the share of texts that have a trait, if any has had it lately and enough days were examined for it."""
        if name not in self._recent_traits:
            return None
        past = [(c.traits.get(name, 0), c.sampled) for c in self.filled if c.traits is not None]
        count = (self.now.traits or {}).get(name, 0)
        if len(past) < ENOUGH_DAYS_FOR_SHAPES:
            return None
        return Share(count, self.now.sampled, *np.array(past, float).T)

    def show(self, key: str) -> str | None:
        """Return the value behind a key of `top`, as a message shows it, or None if it is too rare to be named."""
        if self.now.kind == "number":
            return f"{float(key):g}"
        if not self.now.names:  # it may have been tagged pii since the days that name its values
            return None
        return next(
            (repr(column.names[key]) for column in (self.now, *self.filled) if key in column.names), None
        )


class ProfileHistory:
    """What every check is given: a day's profile, and a Series for each of its columns.

    `whole_days` is the baseline for checks on the rows as a whole. `to_check` leaves out the columns that are
    passed through unchanged from an input.
    """

    def __init__(
        self,
        today: Profile,
        earlier: Sequence[Profile],
        context: CheckContext,
        would_hold: WouldHold,
        passed_through: Collection[str] = (),
    ) -> None:
        self.today, self.earlier, self.context, self.tolerance = today, earlier, context, context.tolerance
        self.whole_days = context.rulings.baseline(earlier, None, would_hold)
        self._would_hold = would_hold
        self.panels: list[Panel] | None = None  # filled in by `panels_of` when a check first needs them
        self.to_check = [self._series(name) for name in today.columns if name not in passed_through]

    @cached_property
    def columns(self) -> dict[str, Series]:
        """The series of every column, by name."""
        known = {series.name: series for series in self.to_check}
        return {name: known.get(name) or self._series(name) for name in self.today.columns}

    def _series(self, name: str) -> Series:
        kind = self.today.columns[name].kind
        alike = [p for p in self.earlier if (c := p.columns.get(name)) and c.kind == kind and p.rows]
        return Series(name, self.today, self.context.rulings.baseline(alike, name, self._would_hold))

    def texts(self, column: str, day: date) -> dict[str, str]:
        """Return a day's texts in a column, read from its rows, under the keys that its profile counts them by."""
        return {f"{zlib.crc32(text.encode()):x}": text[:80] for text in self.context.texts(column, day)}

    @cached_property
    def holiday(self) -> str | None:
        """The name of a public holiday on or next to the day."""
        return holiday_near(self.context.country, self.today.day)


def _commonest_share(column: ColumnProfile) -> float:
    return next(iter(column.top.values()), 0) / max(column.sampled, 1)
