"""Faults in deliveries. Each is drawn once, and then spoils every delivery while it lasts.

A kind takes a feed and one of its deliveries, as a frame of text. It returns None if the feed does not suit it.
"""

from dataclasses import dataclass
from functools import partial

import pandas as pd

# A segment or category with less of the rows than this would hardly be noticed.
MIN_SHARE = 0.06
NULLS = ("", "NA")


@dataclass(frozen=True)
class Spoiler:
    columns: tuple
    description: str
    apply: object


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def _on_column(column, description, change, where=lambda frame: frame.index >= 0):
    def apply(frame):
        values = frame[column]
        return frame.assign(**{column: values.mask(where(frame) & ~values.isin(NULLS), change(values))})

    return Spoiler((column,), f"{column} {description}", apply)


def _times(factor):
    def change(values):
        digits = 4 if values.str.contains(".", regex=False).any() else 0
        return (pd.to_numeric(values, errors="coerce") * factor).map(lambda value: f"{value:.{digits}f}")

    return change


def _some(rng, share):
    seed = rng.getrandbits(32)
    return lambda frame: frame.index.isin(frame.sample(frac=share, random_state=seed).index)


def _common(rng, values):
    shares = values.value_counts(normalize=True)
    return rng.choice(sorted(shares[shares >= min(MIN_SHARE, shares.max())].index))


def _unit(rng, feed, frame, factors=(1.6, 1.6, 100, 0.01)):
    if not feed.measures:
        return None
    factor = rng.choice(factors)
    return _on_column(rng.choice(feed.measures), f"times {factor}", _times(factor))


def _unit_in_segment(rng, feed, frame):
    segment, factor = rng.choice(feed.segments), rng.choice((1.6, 100))
    value = _common(rng, frame[segment])
    description = f"times {factor} where {segment} is {value}"
    return _on_column(rng.choice(feed.measures), description, _times(factor), lambda f: f[segment] == value)


def _nulls(rng, feed, frame):
    if not (columns := [c for c in (*feed.measures, *feed.categories) if c not in feed.required]):
        return None
    share = rng.choice((0.2, 0.4, 0.8))
    return _on_column(rng.choice(columns), f"null in {share:.0%}", lambda _: "", _some(rng, share))


def _default(rng, feed, frame):
    column, share = rng.choice((*feed.measures, *feed.categories)), rng.choice((0.2, 0.3, 0.6))
    value = rng.choice(("0", "0", "999")) if column in feed.measures else "UNKNOWN"
    return _on_column(column, f"{value} in {share:.0%}", lambda _: value, _some(rng, share))


def _renamed(rng, feed, frame):
    if not feed.categories:
        return None
    column = rng.choice(feed.categories)
    old = _common(rng, frame[column])
    new = old[:-1] + "Q" if len(old) <= 3 else f"{old} Group"
    return _on_column(column, f"{old} renamed {new}", lambda values: values.replace(old, new))


def _recased(rng, feed, frame):
    if not feed.categories:
        return None
    return _on_column(rng.choice(feed.categories), "in lower case", lambda values: values.str.lower())


def _join_key(rng, feed, frame):
    changes = {
        "in lower case": lambda values: values.str.lower(),
        "without its first character": lambda values: values.str[1:],
        "with a prefix": lambda values: "K" + values,
    }
    how, share = rng.choice(list(changes)), rng.choice((0.4, 1))
    return _on_column(rng.choice(feed.join_keys), f"{how} in {share:.0%}", changes[how], _some(rng, share))


def _swap(rng, feed, frame):
    a, b = rng.choice(feed.swaps)
    return Spoiler((a, b), f"{a} and {b} swapped", lambda f: f.assign(**{a: f[b], b: f[a]}))


def _partial(rng, feed, frame):
    if feed.segments and rng.random() < 0.4:
        segment = rng.choice(feed.segments)
        value = frame[segment].mode()[0]
        return Spoiler((None,), f"no rows where {segment} is {value}", lambda f: f[f[segment] != value])
    share = rng.choice((0.3, 0.5, 0.7))
    return Spoiler((None,), f"cut off after {share:.0%}", lambda f: f[: int(len(f) * share)])


def _doubled(rng, feed, frame):
    share = rng.choice((0.5, 1, 1))
    return Spoiler((None,), f"{share:.0%} of rows twice", lambda f: pd.concat([f, f[: int(len(f) * share)]]))


def _bad_snapshot(rng, feed, frame):
    return rng.choice((_unit, _nulls, _default, _renamed, _join_key, _partial))(rng, feed, frame)


SNAPSHOT = "bad snapshot"
KINDS = {
    "unit": _unit,
    "unit in one segment": _unit_in_segment,
    "sign": partial(_unit, factors=(-1,)),
    "nulls": _nulls,
    "zeros or defaults": _default,
    "renamed category": _renamed,
    "re-cased category": _recased,
    "join key": _join_key,
    "swapped columns": _swap,
    "partial delivery": _partial,
    "doubled delivery": _doubled,
    SNAPSHOT: _bad_snapshot,
}
