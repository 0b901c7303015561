"""Planted cascades: how often `diagnose` ranks the true column and first day first.

Every fault is a real file in a landing folder or a real edit to a job or model, run through the product.
To plant once and score many times, call `plant(folder, seed)` and later `score(load(folder))`.
"""

from benchmarks.cascades.cases import Case, load
from benchmarks.cascades.planting import plant
from benchmarks.cascades.scoring import score

__all__ = ["Case", "load", "main", "plant", "score"]

SEED = 3  # `diagnose` was tuned on 1 and 2


def main(folder):
    score(plant(folder, SEED))
