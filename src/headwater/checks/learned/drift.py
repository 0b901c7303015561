"""The `drift` check: a distribution that has moved, with no sign of a fault. It only warns."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from headwater.checks.learned import statistics
from headwater.checks.learned.history import ProfileHistory, Series, Sign
from headwater.checks.learned.statistics import Floats

INVESTIGATE, ACT = 0.1, 0.2
_FEWEST_VALUES, _CATEGORIES, _SIGNIFICANT = 100, 10, 0.001


@dataclass(frozen=True)
class Drift:
    """How far today's distribution is from the baseline's, with the shares of both in the same bins."""

    psi: float  # less what chance alone gives at these sample sizes
    worst_before: float  # the highest PSI of a baseline day against the baseline
    expected: Floats
    actual: Floats


def measure(series: Series) -> Drift:
    """Return a column's drift from its baseline."""
    past, actual = _text_bins(series) if series.now.kind == "text" else _number_bins(series)
    expected = past.mean(axis=0)
    chance = statistics.chance_psi(len(expected), series.now.sampled, sum(c.sampled for c in series.filled))
    psi = max(float(statistics.psi(expected, actual)) - chance, 0)
    return Drift(psi, float(statistics.psi(expected, past).max()) if psi else 0, expected, actual)


def drift(history: ProfileHistory, series: Series, tolerance: float) -> Iterator[Sign]:
    """Yield a warning if a column has drifted by much more than it usually does."""
    now = series.now
    if not series.has_history or now.sampled < _FEWEST_VALUES or now.kind == "other" or now.distinct < 2:
        return
    found = measure(series)
    # A column that drifts every day, as the weather does, is not news when it does so again.
    if found.psi < tolerance * max(INVESTIGATE, 2 * found.worst_before):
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


def _number_bins(series: Series) -> tuple[Floats, Floats]:
    """Return the shares of values in the baseline's deciles: a row for each of its days, and today's."""
    step = len(series.pooled) // 10
    edges = np.unique(series.pooled[step : 9 * step + 1 : step])
    days = np.vstack((series.past_quantiles, series.quantiles))[:, 1:-1]
    bins = edges.searchsorted(days) + (len(edges) + 1) * np.arange(len(days))[:, None]
    shares = (
        np.bincount(bins.ravel(), minlength=len(days) * (len(edges) + 1)).reshape(len(days), -1)
        / days.shape[1]
    )
    return shares[:-1], shares[-1]


def _text_bins(series: Series) -> tuple[Floats, Floats]:
    """Return the shares of the commonest texts, and of all others together: for each earlier day, and for today."""
    keys = [
        key
        for key, _ in (Counter(series.filled[-1].top) + Counter(series.filled[0].top)).most_common(
            _CATEGORIES
        )
    ]
    days = (*series.filled, series.now)
    shares = np.array([[column.top.get(key, 0) for key in keys] for column in days]) / [
        [c.sampled] for c in days
    ]
    shares = np.column_stack((shares, np.maximum(1 - shares.sum(axis=1), 0)))
    return shares[:-1], shares[-1]
