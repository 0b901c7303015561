"""Tells whether a share of a day's rows, such as its nulls, stands out from the earlier days'."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from headwater.checks.learned.statistics import Floats, middle

_DEVIATIONS = 4.5


@dataclass(frozen=True)
class Share:
    """How many of a day's rows are of some kind, beside the same counts for each earlier day.

    The earlier days are pooled, so that a feed of a few dozen rows a day has the evidence of several hundred.
    """

    count: float
    of: float
    past_counts: Floats
    past_of: Floats

    @property
    def today(self) -> float:
        """Today's share."""
        return self.count / self.of

    @cached_property
    def usual(self) -> float:
        """The share over all the earlier days together."""
        return float(self.past_counts.sum() / self.past_of.sum())

    @property
    def daily(self) -> Floats:
        """Each earlier day's share."""
        return self.past_counts / self.past_of

    @cached_property
    def median(self) -> float:
        """The share on an ordinary earlier day, which a few bad ones do not raise as they do `usual`."""
        return middle(self.daily)

    def surges(self, least: float, tolerance: float, fewest: int = 3) -> bool:
        """Return whether it has risen by `least`, by more than chance explains, and past every earlier day."""
        if self.count < fewest or self.today < self.usual + least * tolerance:
            return False
        needed = tolerance * _DEVIATIONS * (1 + 1.5 / len(self.past_of))
        return self.deviations > needed and self._is_past_every_day(least * tolerance)

    def of_the_rest(self) -> "Share":
        """Return the share of rows that are not of the kind."""
        return Share(self.of - self.count, self.of, self.past_of - self.past_counts, self.past_of)

    def without_worst_day(self) -> "Share":
        """Return a copy without the earlier day of the highest share, so that one fault let through hides no other.

        The day before today is never dropped, since a lasting change is compared with it.
        """
        worst = int(self.daily[:-1].argmax())
        return replace(
            self, past_counts=np.delete(self.past_counts, worst), past_of=np.delete(self.past_of, worst)
        )

    @property
    def deviations(self) -> float:
        """The standard deviations from the usual share, by a binomial test that allows for days that differ."""
        rate = (self.past_counts.sum() + 0.5) / (self.past_of.sum() + 1)
        dispersion = max(1.0, float(_deviance(self.past_counts, self.past_of, rate).mean()))
        return float(np.sqrt(_deviance(np.array(self.count), np.array(self.of), rate) / dispersion))

    def _is_past_every_day(self, least: float) -> bool:
        shares = self.daily
        error = np.sqrt(shares * (1 - shares) * (1 / self.past_of + 1 / self.of))
        # A day of a few rows says little, unless it is the day before, which a lasting change is compared with.
        error[-1] *= 2.5
        is_past = self.today > shares + error + least / 2 + 0.3 * np.maximum(shares - self.usual, 0)
        return bool(is_past[-1] and is_past[self.past_of > self.of / 4].all())


def _deviance(counts: Floats, of: Floats, rate: float) -> Floats:
    """Return the binomial deviance of counts from a rate."""

    def term(seen: Floats, expected: Floats) -> Floats:
        return seen * np.log(np.maximum(seen, 1e-9) / expected)

    return np.maximum(2 * (term(counts, of * rate) + term(of - counts, of * (1 - rate))), 0)
