"""The pandas tracker against plain pandas: the paper's Census pipeline, and single operations up to 1M rows."""

import io
import os
import time
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from benchmarks.timing import ROUNDS, report
from headwater.tracking import provenance, session, track
from headwater.tracking.inputs import step_of
from headwater.tracking.storing import save
from tests.library.tracking import paper

SIZES = (10_000, 100_000, 1_000_000)


def timed(work, *arguments):
    """In CPU time, since these take so few milliseconds that one wait for a core would swamp them."""
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def add_a_row(df):
    df.loc[len(df)] = [1, 2.0, 3.0, "north"]
    return df


def change_values(df):
    df.loc[df.price > 0.5, "quantity"] = 0
    return df


OPERATIONS = {
    "drop a column": lambda df: df.drop(columns="price"),
    "transform": lambda df: df.assign(price=df.price.round(1)),
    "impute": lambda df: df.assign(discount=df.discount.fillna(df.discount.mean())),
    "derive a column": lambda df: df.assign(total=df.quantity * df.price),
    "add a row": add_a_row,
    "change values": change_values,
}


def main(folder):
    if "HEADWATER_TEST_DATA" in os.environ:
        census(paper.read_census(Path(os.environ["HEADWATER_TEST_DATA"])))
    else:
        print("  Census is left out: HEADWATER_TEST_DATA does not name the folder that holds uci/.")
    growth()


def census(data):
    """Reading the file is not timed, since it would flatter the ratio. `track` is."""
    starts = {
        "plain pandas": lambda: data.copy(deep=False),
        "tracked": lambda: track(data),
        "tracked, spreads=False": lambda: track(data, spreads=False),
    }
    seconds = {label: [] for label in starts}
    for _ in range(10 * ROUNDS):
        for label, start in starts.items():
            with session():
                seconds[label].append(timed(lambda start=start: paper.census(start())))
    for label, taken in seconds.items():
        report(f"Census, {label}: {median(taken) / median(seconds['plain pandas']):.2f} times as long", taken)
    result = paper.census(track(data))
    print(f"  Census stores {stored(result) / 1e6:.2f} MB")
    report(
        "Census, why on a cell",
        [timed(lambda: repr(provenance(result).why(9, "sex"))) for _ in range(ROUNDS)],
    )


def growth():
    frames = [orders(size) for size in SIZES]
    print(f"  {'ms tracked (plain), and kB stored':<20}" + "".join(f"{size:>22,} rows" for size in SIZES))
    for label, operation in OPERATIONS.items():
        cells = []
        for data in frames:
            with session():
                pairs = [
                    (timed(operation, track(data)), timed(operation, data.copy(deep=False)))
                    for _ in range(3 * ROUNDS)
                ]
                size = stored(operation(track(data)))
            tracked, plain = (1000 * median(times) for times in zip(*pairs, strict=True))
            cells.append(f"{tracked:.2f} ({plain:.2f}), {size / 1000:.0f}")
        print(f"  {label:<33}" + "".join(f"{cell:>27}" for cell in cells))
    starts = (1000 * median(timed(track, data) for _ in range(3 * ROUNDS)) for data in frames)
    print(f"  {'track() itself':<33}" + "".join(f"{ms:>27.2f}" for ms in starts))


def orders(size):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "quantity": random.integers(1, 9, size),
            "price": random.random(size),
            "discount": np.where(random.random(size) < 0.1, np.nan, random.random(size)),
            "region": random.choice(["north", "south", "east", "west"], size),
        }
    )


def stored(frame):
    save(file := io.BytesIO(), step_of(frame))
    return len(file.getvalue())
