"""Monitors: how often each planted drift is named, by the size of the period and by how labels arrive."""

from collections import Counter

import duckdb
import numpy as np

from benchmarks.planted_drift import ARRIVALS, KEPT_ASIDE, KINDS, TUNED_ON, arrived, draw, logged
from headwater.extensions.features.monitoring.baseline import Baseline
from headwater.extensions.features.monitoring.judging import judge
from headwater.extensions.features.monitoring.spec import Monitor
from headwater.extensions.features.monitoring.summaries import coding, summarise


def judgements(world, seed, rows, cases, strength=1.0):
    """One for each pair of a drift and an arrival. The reference has four weeks, and a period one."""
    random = np.random.default_rng([seed, rows])
    x, y, predictions = draw(world, random, 4 * rows)
    monitor = Monitor(
        task=world.task,
        predictions="logged",
        prediction="prediction",
        label="label",
        features=[f"f{at}" for at in range(len(x))],
        reference={"from": "2024-01-01", "to": "2024-01-28"},
    )
    with duckdb.connect() as connection:
        connection.register("reference", logged(x, y, predictions, np.ones(len(y), bool), 0, 28))
        coded = coding(connection, "reference")
        baseline = Baseline(coded).fit(summarise(connection, "reference", coded, monitor.sample))
        for kind, how in cases:
            drawn = draw(world, random, rows, kind, strength)
            connection.register("period", logged(*drawn, arrived(random, how, *drawn), 28, 7))
            yield judge(monitor, baseline, summarise(connection, "period", coded, monitor.sample))


def tally(title, worlds, seeds, rows, arrivals):
    cases = [(kind, how) for how in arrivals for kind in KINDS]
    named = {case: Counter() for case in cases}
    wrong = Counter()
    for name, world in worlds.items():
        for seed in seeds:
            for case, found in zip(cases, judgements(world, seed, rows, cases), strict=True):
                named[case][found.drift if found.decided or found.drift == case[0] else "waits"] += 1
                if found.decided and found.drift != case[0]:
                    wrong[f"{name}, {case[1]}: {case[0]} as {found.drift}"] += 1
    for how in arrivals:
        cells = (
            f"{kind} {named[kind, how][kind]}/{named[kind, how].total()}"
            + (f" ({waits} wait)" if (waits := named[kind, how]["waits"]) else "")
            for kind in KINDS
        )
        print(f"  {title}, {rows:>6,} rows, labels {how:<18} {', '.join(cells)}", flush=True)
    for mistake, count in wrong.items():
        print(f"    {count} x {mistake}")


def main(folder):
    for title, worlds in (("tuned on", TUNED_ON), ("kept aside", KEPT_ASIDE)):
        for rows, seeds in ((500, 6), (2000, 6), (20_000, 2)):
            tally(title, worlds, range(300, 300 + seeds), rows, ARRIVALS[:1])
    tally("kept aside", KEPT_ASIDE, range(400, 403), 2000, ARRIVALS[1:])
