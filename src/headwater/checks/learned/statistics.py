"""Distances between two distributions, given as shares of the same bins or as samples."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_EMPTY_BIN = 1e-4  # the usual stand-in, without which one empty bin makes PSI and KL infinite

Floats = NDArray[np.float64]


def middle(values: Floats) -> float:
    """The median, without the overhead that numpy's has on a few values."""
    ordered = sorted(values.tolist())
    return float(ordered[len(ordered) // 2] + ordered[~(len(ordered) // 2)]) / 2


def psi(expected: ArrayLike, actual: ArrayLike) -> Any:
    """The population stability index, along the last axis."""
    p, q = np.maximum(expected, _EMPTY_BIN), np.maximum(actual, _EMPTY_BIN)
    return ((q - p) * np.log(q / p)).sum(axis=-1)


def chance_psi(bins: int, n: float, m: float) -> float:
    """What PSI comes to on average between two samples of one distribution."""
    return (bins - 1) * (1 / n + 1 / m)


def kl_divergence(actual: Floats, expected: Floats) -> float:
    from scipy.special import rel_entr  # slow to import, and only a finding needs it

    return float(rel_entr(actual, np.maximum(expected, _EMPTY_BIN)).sum())


def js_divergence(p: Floats, q: Floats) -> float:
    from scipy.special import rel_entr

    middle = (p + q) / 2
    return float((rel_entr(p, middle) + rel_entr(q, middle)).sum() / 2)


def ks_statistic(a: Floats, b: Floats) -> float:
    """Of two sorted samples."""
    both = np.concatenate((a, b))
    return float(
        np.abs(a.searchsorted(both, "right") / len(a) - b.searchsorted(both, "right") / len(b)).max()
    )


def ks_p_value(statistic: float, n: float, m: float) -> float:
    from scipy.special import kolmogorov

    return float(kolmogorov(statistic * np.sqrt(n * m / (n + m))))


def beyond_the_world(spread: Any) -> Any:
    """Return the logarithm of the least factor that the world does not explain, given a series' spread in logarithms.

    What moves by 3% a day has no weather, and 1.3x is a fault. What moves by 10% has storms, and it takes 3x.
    """
    return np.minimum(6 * spread + 60 * spread**2, 3 + 3.5 * spread)
