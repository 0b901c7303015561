"""Each drift, planted alone, is named. `python -m benchmarks monitoring` measures the rates at length."""

import duckdb
import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from benchmarks.monitoring import judgements
from benchmarks.planted_drift import ARRIVALS, KINDS, TUNED_ON, World, draw, logged
from headwater.extensions.features.monitoring.shifts import DailySums, plain
from headwater.extensions.features.monitoring.summaries import coding, metrics, summarise


@pytest.mark.parametrize("world", TUNED_ON)
@pytest.mark.parametrize(("seed", "rows"), [(1, 1500), (2, 3000)])
def test_each_drift_is_named(world, seed, rows):
    found = list(judgements(TUNED_ON[world], seed, rows, [(kind, "all") for kind in KINDS]))
    assert [(one.drift, one.decided) for one in found] == [(kind, True) for kind in KINDS]


@pytest.mark.slow
@pytest.mark.parametrize("world", ["mixed types", "regression"])
def test_labels_that_arrive_selectively_are_not_drift(world):
    cases = [(kind, how) for kind in ("none", "covariate") for how in ARRIVALS[1:]]
    found = judgements(TUNED_ON[world], 3, 3000, cases)
    assert [one.drift for one in found] == [kind for kind, _ in cases]


def test_half_of_the_labels_are_enough_if_they_are_like_the_rest():
    found = judgements(TUNED_ON["linear"], 4, 4000, [(kind, "a random half") for kind in KINDS])
    assert [(one.drift, round(one.outstanding, 1)) for one in found] == [(kind, 0.5) for kind in KINDS]


def test_awkward_columns_are_no_drift():
    def features(random, n):
        ids = random.integers(10**9, size=n).astype(str)
        rare = (random.random(n) < 0.002) * 1e12
        return [random.normal(size=n), np.zeros(n), np.full(n, np.nan), ids, rare]

    for labels in (lambda random, s: s > 0, lambda random, s: s > 100):
        world = World("classification", features, lambda x: x[0], labels)
        assert [one.drift for one in judgements(world, 5, 1000, [("none", "all")] * 2)] == ["none"] * 2


def test_days_that_differ_as_the_references_did_are_no_shift():
    random = np.random.default_rng(6)

    def days(count, level=0):
        values = random.normal(size=(count, 1, 50)) + random.normal(level, size=(count, 200, 50))
        return DailySums.of(values.reshape(-1, 50), np.repeat(np.arange(count), 200))

    reference = days(28)
    assert not plain(reference, days(7)).beyond(0.1).any()
    assert plain(reference, days(7, level=4)).beyond(0.1).all()


@pytest.mark.slow
def test_a_feature_that_is_the_same_all_day_does_not_make_drift_of_the_days_own_levels():
    def features(random, n):
        days = np.arange(n) % (28 if n > 2100 else 7)
        return [random.normal(size=n), *(random.normal(size=28)[days] for _ in range(3))]

    # The last column acts on the label, and is not logged.
    world = World("regression", features, lambda x: x[0] + x[1] + x.pop() / 2, TUNED_ON["regression"].labels)
    found = [one.drift for seed in range(3) for one in judgements(world, seed, 2100, [("none", "all")] * 4)]
    assert found == ["none"] * 12


def test_metrics_and_counts_are_of_all_rows_though_the_sample_is_not():
    random = np.random.default_rng(7)
    x, y, chances = draw(TUNED_ON["linear"], random, 5000)
    chances, known = chances.round(1), random.random(5000) < 0.1
    connection = duckdb.connect()
    connection.register("logged", logged(x, y, chances, known, 0, 7))
    won = mannwhitneyu(chances[known & y], chances[known & ~y]).statistic
    assert metrics(connection, "logged") == pytest.approx(
        {
            "auc": won / (known & y).sum() / (known & ~y).sum(),
            "accuracy": ((chances >= 0.5) == y)[known].mean(),
        }
    )
    summary = summarise(connection, "logged", coding(connection, "logged"), 1000)
    assert (summary.rows, len(summary.values)) == (5000, 1000 + known.sum())
    assert np.average(summary.known, weights=summary.weights) == pytest.approx(known.mean())
