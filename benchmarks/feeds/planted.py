"""Plants faults on a feed's real days, and counts those that the learned checks hold, naming the right column.

The rows are read from the lake that `natural_order` built. Each faulty day is profiled and judged by the code that
a run uses, against the days that were published before it and the approvals that were made on the way.
"""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date
from statistics import median

import numpy as np
import pandas as pd

from benchmarks.planted_faults import FAULTS, SEGMENT_FAULTS, SMALL_FEED_FAULTS, segments_of
from headwater.checks.learned.baseline import BASELINE_DAYS, CheckContext, Rulings
from headwater.checks.learned.checks import judge_day
from headwater.checks.learned.profiling import profile_days
from headwater.lake import duck

PLANTS_OF_EACH, FIRST_DAY, SMALL_FEED = 12, 14, 100
GROUPS = {"faults": FAULTS, "in one segment": SEGMENT_FAULTS, "in small feeds": SMALL_FEED_FAULTS}


@dataclass
class Plantings:
    """How many faults of each kind were planted, were held, and at least got a warning."""

    planted: Counter = field(default_factory=Counter)
    held: Counter = field(default_factory=Counter)
    noticed: Counter = field(default_factory=Counter)

    def __add__(self, other):
        return Plantings(self.planted + other.planted, self.held + other.held, self.noticed + other.noticed)

    def describe(self, kinds):
        planted, held, noticed = (
            sum(c[kind] for kind in kinds) for c in (self.planted, self.held, self.noticed)
        )
        return (
            f"{held} of {planted} ({held / planted:.0%}; {noticed / planted:.0%} with warnings)"
            if planted
            else "none"
        )


def plant(folder, days: dict[date, pd.DataFrame], approved, seed=1):
    """`approved` has the columns that each day was approved for. No fault is planted on those days."""
    rng, result, dates = np.random.default_rng(seed), Plantings(), list(days)
    is_small = median(map(len, days.values())) < SMALL_FEED
    kinds = FAULTS | SEGMENT_FAULTS | (SMALL_FEED_FAULTS if is_small else {})
    segments = segments_of(days)
    good = [at for at in range(FIRST_DAY, len(dates)) if dates[at] not in approved]
    with duck.connect(folder) as connection:
        profiles = [_profile(connection, day, frame) for day, frame in days.items()]
        for kind, fault in kinds.items():
            for at in rng.choice(good, PLANTS_OF_EACH):
                day, extra = dates[at], [segments] if kind in SEGMENT_FAULTS else []
                if not (faulty := fault(days[day], days[dates[at - 1]], rng, *extra)):
                    continue
                frame, columns = faulty
                rulings = Rulings({on: names for on, names in approved.items() if on < day})
                context = CheckContext(rulings=rulings, texts=_texts_of(days | {day: frame}))
                today = _profile(connection, day, frame)
                found = judge_day("feed", today, profiles[:at][-BASELINE_DAYS:], context)
                naming = [f for f in found if columns.intersection(f.check.columns or [None])]
                result.planted[kind] += 1
                result.held[kind] += any(f.holds for f in naming)
                result.noticed[kind] += bool(naming)
    return result


def _profile(connection, day, frame):
    connection.register("frame", frame)
    return next(profile_days(connection, lambda _: "from frame", {day: len(frame)}, "UTC", by_segment=True))


def _texts_of(days):
    return lambda column, day: days[day][column].dropna().astype(str).unique()
