"""The `drift` check: a distribution that has moved, with no sign of a fault. It only warns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from headwater.checks.learned import statistics
from headwater.checks.learned.history import ProfileHistory, Series, Sign
from headwater.checks.learned.statistics import Floats

INVESTIGATE, ACT = 0.1, 0.2
_FEWEST_VALUES, _CATEGORIES, _SIGNIFICANT = 100, 10, 0.001

# Shares of values in the same bins: those of the baseline, those of today, and a function for each earlier day's.
Bins = tuple[Floats, Floats, Callable[[], Floats]]


@dataclass(frozen=True)
class Drift:
    """How far today's distribution is from the baseline's, with the shares of both in the same bins."""

    psi: float  # less what chance alone gives at these sample sizes
    expected: Floats
    actual: Floats
    by_day: Callable[[], Floats]  # the shares of each baseline day, which few columns need

    @property
    def worst_before(self) -> float:
        """The highest PSI of a baseline day against the baseline."""
        return float(statistics.psi(self.expected, self.by_day()).max())


def measure(series: Series) -> Drift:
    """Return a column's drift from its baseline."""
    expected, actual, by_day = _text_bins(series) if series.now.kind == "text" else _number_bins(series)
    chance = statistics.chance_psi(len(expected), series.now.sampled, sum([c.sampled for c in series.filled]))
    return Drift(max(float(statistics.psi(expected, actual)) - chance, 0), expected, actual, by_day)


def drift(history: ProfileHistory, series: Series, tolerance: float) -> Iterator[Sign]:
    """Yield a warning if a column has drifted by much more than it usually does."""
    now = series.now
    if not series.has_history or now.sampled < _FEWEST_VALUES or now.kind == "other" or now.distinct < 2:
        return
    found = measure(series)
    # A column that drifts every day, as the weather does, is not news when it does so again.
    if found.psi < tolerance * INVESTIGATE or found.psi < tolerance * 2 * found.worst_before:
        return
    figures = f"KL {statistics.kl_divergence(found.actual, found.expected):.2f}"
    figures += f", Jensen-Shannon {statistics.js_divergence(found.actual, found.expected):.3f}"
    if now.kind != "text":
        ks = statistics.ks_statistic(series.quantiles[1:-1], series.pooled)
        if (
            statistics.ks_p_value(ks, now.sampled, sum(column.sampled for column in series.filled))
            > _SIGNIFICANT
        ):
            return
        figures += f", KS {ks:.2f}"
    advice = "act" if found.psi >= ACT else "investigate"
    yield Sign(
        series.name, f"{series.name} has drifted: PSI {found.psi:.2f} ({advice}), {figures}", holds=False
    )


def _number_bins(series: Series) -> Bins:
    """Return the shares of values in the baseline's deciles."""
    step = len(series.pooled) // 10
    edges = np.array([-np.inf, *dict.fromkeys(series.pooled[step : 9 * step + 1 : step].tolist()), np.inf])

    def shares(ordered: Floats) -> Floats:
        up_to = ordered.searchsorted(edges, "right")
        return (up_to[1:] - up_to[:-1]) / len(ordered)

    def by_day() -> Floats:
        return np.array([*map(shares, series.past_quantiles[:, 1:-1])])

    return shares(series.pooled), shares(series.quantiles[1:-1]), by_day


def _text_bins(series: Series) -> Bins:
    """Return the shares of the commonest texts, and of all others together."""
    first, last = series.filled[0].top, series.filled[-1].top
    counts = last | {key: count + last.get(key, 0) for key, count in first.items()}
    keys = sorted(counts, key=counts.__getitem__, reverse=True)[:_CATEGORIES]
    days = (*series.filled, series.now)
    found = np.array([column.top.get(key, 0) for column in days for key in keys], float)
    shares = np.empty((len(days), len(keys) + 1))
    shares[:, :-1] = found.reshape(len(days), -1) / np.array([column.sampled for column in days])[:, None]
    shares[:, -1] = np.maximum(1 - shares[:, :-1].sum(axis=1), 0)
    return shares[:-1].mean(axis=0), shares[-1], lambda: shares[:-1]
