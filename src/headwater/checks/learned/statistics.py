"""Distances between two distributions, given as shares of the same bins or as samples."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_EMPTY_BIN = 1e-4  # the usual stand-in, without which one empty bin makes PSI and KL infinite

Floats = NDArray[np.float64]


def middle(values: Floats) -> float:
    """Return the median, without the overhead that numpy's has on a few values."""
    ordered = sorted(values.tolist())
    return float(ordered[len(ordered) // 2] + ordered[~(len(ordered) // 2)]) / 2


def means(rows: Floats) -> Floats:
    """Return each row's mean, without the overhead that numpy's has on a few values."""
    found: Floats = np.add.reduce(rows, axis=1) / rows.shape[1]
    return found


def psi(expected: ArrayLike, actual: ArrayLike) -> Any:
    """Return the population stability index (PSI), along the last axis."""
    p, q = np.maximum(expected, _EMPTY_BIN), np.maximum(actual, _EMPTY_BIN)
    return ((q - p) * np.log(q / p)).sum(axis=-1)


def chance_psi(bins: int, n: float, m: float) -> float:
    """Return the mean PSI between two samples, of sizes `n` and `m`, from one distribution."""
    return (bins - 1) * (1 / n + 1 / m)


def kl_divergence(actual: Floats, expected: Floats) -> float:
    """Return the Kullback-Leibler divergence of one set of shares from another."""
    from scipy.special import rel_entr  # slow to import, and only a finding needs it

    return float(rel_entr(actual, np.maximum(expected, _EMPTY_BIN)).sum())


def js_divergence(p: Floats, q: Floats) -> float:
    """Return the Jensen-Shannon divergence of two sets of shares."""
    from scipy.special import rel_entr

    middle = (p + q) / 2
    return float((rel_entr(p, middle) + rel_entr(q, middle)).sum() / 2)


def ks_statistic(a: Floats, b: Floats) -> float:
    """Return the Kolmogorov-Smirnov statistic of two sorted samples."""
    both = np.concatenate((a, b))
    gaps = np.abs(a.searchsorted(both, "right") / len(a) - b.searchsorted(both, "right") / len(b))
    return float(gaps[gaps.argmax()])


def ks_p_value(statistic: float, n: float, m: float) -> float:
    """Return the asymptotic p-value of a Kolmogorov-Smirnov statistic, for samples of sizes `n` and `m`."""
    from scipy.special import kolmogorov

    return float(kolmogorov(statistic * np.sqrt(n * m / (n + m))))


def least_fault(spread: Any) -> Any:
    """Return the smallest change that real events would not explain, given a series' usual spread. Both are
    logarithms.

    A series that moves by 3% a day is steady, and 1.3x is a fault. One that moves by 10% has real shocks, such as
    storms, and it takes 3x.
    """
    return np.minimum(6 * spread + 60 * spread**2, 3 + 3.5 * spread)
