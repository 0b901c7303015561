"""Faults to plant in one day's rows. Their strengths, and the columns that each suits, were fixed before any tuning.

Each takes a pandas frame and returns it with the columns that a finding may name.
"""

import numpy as np
import pandas as pd


def _numbers(frame):
    return [name for name in frame.select_dtypes("number") if frame[name].nunique() > 10]


def _texts(frame):
    return [name for name in frame.select_dtypes(["object", "string"]) if frame[name].nunique() > 1]


def _codes(frame):
    return [
        name for name in _texts(frame) if frame[name].str.len().nunique() <= 2 and frame[name].nunique() > 2
    ]


def _categories(frame):
    return [name for name in _texts(frame) if frame[name].nunique() <= 100]


def _times(frame):
    return list(frame.select_dtypes(["datetime", "datetimetz"]))


def _on_a_column(suitable, change, share=1.0):
    def plant(frame, yesterday, rng):
        if not (names := suitable(frame)):
            return None
        name = rng.choice(names)
        hit = pd.Series(rng.random(len(frame)) < share, frame.index)
        return frame.assign(**{name: frame[name].mask(hit, change(frame[name]))}), {name}

    return plant


def _swap(frame, yesterday, rng):
    first, second = rng.choice(_numbers(frame) if rng.random() < 0.5 else _texts(frame), 2, replace=False)
    return frame.assign(**{first: frame[second], second: frame[first]}), {first, second}


def _repeat(frame, yesterday, rng):
    """Yesterday's rows, under today's dates."""
    dated = {name: frame[name].iloc[0] for name in frame if frame[name].nunique() == 1}
    return yesterday.assign(
        **dated, **{name: yesterday[name] + pd.Timedelta(days=1) for name in _times(frame)}
    ), {None}


FAULTS = {
    "1.6x scale": _on_a_column(_numbers, lambda values: values * 1.6),
    "100x scale": _on_a_column(_numbers, lambda values: values * 100),
    "sign flipped": _on_a_column(_numbers, lambda values: -values),
    "20% nulls": _on_a_column(list, lambda values: None, 0.2),
    "30% zeros": _on_a_column(_numbers, lambda values: 0, 0.3),
    "30% 'UNKNOWN'": _on_a_column(_texts, lambda values: "UNKNOWN", 0.3),
    "10% of codes a character short": _on_a_column(_codes, lambda values: values.str[1:], 0.1),
    "re-cased": _on_a_column(_texts, lambda values: values.str.swapcase()),
    "commonest category renamed": _on_a_column(
        _categories, lambda values: values.replace(values.mode()[0], values.mode()[0][::-1] + "Q")
    ),
    "5% garbled": _on_a_column(_texts, lambda values: values + "Ã©", 0.05),
    "times 5 hours off": _on_a_column(_times, lambda values: values - np.timedelta64(5, "h")),
    "two columns swapped": _swap,
    "30% of rows missing": lambda frame, yesterday, rng: (frame.sample(frac=0.7, random_state=rng), {None}),
    "delivery doubled": lambda frame, yesterday, rng: (pd.concat([frame, frame], ignore_index=True), {None}),
    "yesterday again": _repeat,
}
