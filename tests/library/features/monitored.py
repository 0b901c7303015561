"""A project that logs an outside model's predictions, whose labels come two days later."""

import numpy as np
import yaml

from benchmarks.planted_drift import TUNED_ON, draw

ROWS = 1500
DELAY = 2
MONITOR = {
    "task": "classification",
    "predictions": "raw.scores",
    "prediction": "risk",
    "label": "defaulted",
    "features": ["income", "debt", "age"],
    "labels": {"table": "raw.outcomes", "key": "id", "within": "3d"},
    "reference": {"from": "2024-01-01", "to": "2024-01-03"},
    "period": "1d",
}


def declare(workspace, name="risk", **changes):
    settings = {key: value for key, value in (MONITOR | changes).items() if value is not None}
    workspace.write(f"monitors/{name}.yml", yaml.safe_dump(settings, sort_keys=False))


def log_predictions(workspace, kinds):
    """A day for each kind of drift, after three of reference."""
    numbers = dict.fromkeys(("income", "debt", "age", "risk"), "double")
    workspace.source("scores", {"id": "bigint", **numbers}, pipeline="scores", learned="off")
    workspace.source("outcomes", {"id": "bigint", "defaulted": "boolean"}, pipeline="outcomes", learned="off")
    declare(workspace)
    random = np.random.default_rng(0)
    for n, kind in enumerate(["none"] * 3 + kinds, 1):
        x, y, risk = draw(TUNED_ON["linear"], random, ROWS, kind)
        ids = range(n * ROWS, (n + 1) * ROWS)
        workspace.deliver(
            n, *zip(ids, *x[:3], risk, strict=True), name="scores", header="id,income,debt,age,risk"
        )
        workspace.deliver(n + DELAY, *zip(ids, y, strict=True), name="outcomes", header="id,defaulted")
