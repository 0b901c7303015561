"""The sources of a generated pipeline: contracts, and deliveries with a weekday pattern, a trend and noise."""

from datetime import timedelta
from itertools import pairwise

import numpy as np
import pandas as pd
import yaml

from benchmarks.cascades.pipelines import Feed, delivery_path

NAME = "shop"
DAYS = 60
STORES = [f"S{n}" for n in range(101, 121)]
CHANNELS = {"Counter": 0.5, "Web": 0.3, "Phone": 0.2}
REGIONS = ("North", "South", "East", "West")
# Each measure's median, and the spread of its logarithm.
MEASURES = {
    "orders": {"price": (40, 0.6), "quantity": (4, 0.5), "weight": (900, 0.8), "minutes": (15, 0.3)},
    "stores": {"area": (300, 0.3), "margin": (0.25, 0.2)},
    "visits": {"dwell": (120, 0.5), "pages": (8, 0.4)},
}
COUNTS = ("quantity", "pages", "area")


def write(root, rng, first_day, names):
    numbers = np.random.default_rng(rng.getrandbits(32))
    days = [first_day + timedelta(n) for n in range(DAYS)]
    feeds = []
    for name in names:
        measures = tuple(MEASURES[name])
        if name == "stores":
            feed = Feed(name, True, measures, ("region",), ("store",))
            frames = _snapshots(numbers, days)
        else:
            swaps = tuple(pairwise(measures))
            feed = Feed(name, False, measures, ("channel",), ("store",), ("store", "channel"), swaps)
            frames = _events(numbers, days, name)
        for day, frame in frames.items():
            path = root / delivery_path(NAME, name, day)
            path.parent.mkdir(parents=True, exist_ok=True)
            frame.to_csv(path, index=False)
        _write_contract(root, feed, frames[first_day])
        feeds.append(feed)
    return feeds


def _write_contract(root, feed, frame):
    types = {"i": "bigint", "f": "double", "O": "text"}
    contract = {
        "path": delivery_path(NAME, feed.name, "{date}"),
        "columns": {column: types[frame[column].dtype.kind] for column in frame},
    }
    if feed.snapshot:
        contract |= {"load": "snapshot", "key": ["store"]}
    path = root / f"sources/{NAME}/{feed.name}.yml"
    path.parent.mkdir(exist_ok=True)
    path.write_text(yaml.safe_dump(contract, sort_keys=False))


def _measures(numbers, name, count, level):
    columns = {}
    for column, (median, spread) in MEASURES[name].items():
        values = median * level(column) * numbers.lognormal(0, spread, count)
        columns[column] = np.ceil(values).astype(int) if column in COUNTS else values.round(2)
    return columns


def _snapshots(numbers, days):
    """One a week, in which one store has honestly grown."""
    regions = numbers.permutation(np.resize(REGIONS, len(STORES)))
    frame = pd.DataFrame(
        {"store": STORES, "region": regions, **_measures(numbers, "stores", len(STORES), lambda _: 1)}
    )
    frames = {}
    for day in days[::7]:
        frame.loc[numbers.integers(len(STORES)), "area"] += 10
        frames[day] = frame.copy()
    return frames


def _events(numbers, days, name):
    usual, growth = numbers.integers(300, 500), numbers.uniform(-0.002, 0.006)
    weekdays = [*numbers.normal(1, 0.05, 5), *numbers.choice([0.6, 1.35]) * numbers.normal(1, 0.05, 2)]
    sizes = 1 / np.arange(2, len(STORES) + 2)
    trends = {column: numbers.uniform(-0.002, 0.003) for column in MEASURES[name]}

    def frame(n, day):
        def level(column):
            return (1 + trends[column]) ** n * weekdays[day.weekday()] ** 0.15 * numbers.normal(1, 0.02)

        count = int(usual * weekdays[day.weekday()] * (1 + growth) ** n * numbers.normal(1, 0.04))
        return pd.DataFrame(
            {
                "id": n * 10_000 + np.arange(count),
                "store": numbers.choice(STORES, count, p=sizes / sizes.sum()),
                "channel": numbers.choice(list(CHANNELS), count, p=list(CHANNELS.values())),
                **_measures(numbers, name, count, level),
            }
        )

    return {day: frame(n, day) for n, day in enumerate(days)}
