"""Models of flight delays, from a Parquet file to weights: 4 numbers and 3 columns with 123 categories."""

import json
import sys
import time
from pathlib import Path

from benchmarks.timing import ROUNDS, call, flights_csv, report

NUMBERS, CATEGORIES = ["dep_delay", "distance", "hour", "month"], ["carrier", "dest", "origin"]
LABELS = {"linear_reg": "arr_delay", "logistic_reg": "is_late"}
MEMORY_LIMIT = "80MB"


def ours(file, kind, limit=None):
    from headwater.extensions.models.spec import ModelSpec
    from headwater.extensions.models.training import MODEL, train
    from headwater.lake import duck

    start = time.perf_counter()
    with duck.connect(Path(file).parent) as connection:
        if limit:
            connection.execute(f"set memory_limit = '{limit}'")
        spec = ModelSpec(model_type=kind, label=LABELS[kind], l2_reg=1, data_split_method="no_split")
        train(connection, f"select {', '.join([*NUMBERS, *CATEGORIES, spec.label])} from '{file}'", spec)
        found = f"select standardized_weight from {MODEL} where weight is not null and part <> 'intercept'"
        weights = connection.execute(f"{found} order by part desc, name, category").fetchall()
    return time.perf_counter() - start, [weight for (weight,) in weights]


def theirs(file, kind):
    """With tolerances that come about as near to the optimum."""
    import pandas as pd
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LogisticRegression, Ridge
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    start = time.perf_counter()
    frame = pd.read_parquet(file, columns=[*NUMBERS, *CATEGORIES, LABELS[kind]])
    features = make_column_transformer((StandardScaler(), NUMBERS), (OneHotEncoder(), CATEGORIES))
    model = (
        Ridge(tol=1e-8) if kind == "linear_reg" else LogisticRegression(solver="newton-cholesky", tol=1e-8)
    )
    model.fit(features.fit_transform(frame), frame[LABELS[kind]])
    return time.perf_counter() - start, model.coef_.ravel().tolist()


def main(folder):
    import duckdb

    csv, file = flights_csv(folder / "flights.csv", 1), folder / "flights.parquet"
    for copies in (1, 6):
        [(rows,)] = duckdb.execute(
            f"copy (select f.*, arr_delay > 15 as is_late from read_csv('{csv}', nullstr = 'NA') f, range({copies}) "
            f"where arr_delay is not null) to '{file}'"
        ).fetchall()
        for kind in LABELS:
            sides = {"scikit-learn": ["theirs", file, kind], "Headwater": ["ours", file, kind]}
            if copies > 1:
                sides[f"Headwater in {MEMORY_LIMIT}"] = ["ours", file, kind, MEMORY_LIMIT]
            print(f" {kind}, {rows:,} rows")
            rounds = [[_in_own_process(*side) for side in sides.values()] for _ in range(ROUNDS)]
            for name, runs in zip(sides, zip(*rounds, strict=True), strict=True):
                seconds, weights, peaks = zip(*runs, strict=True)
                apart = max(abs(a - b) for a, b in zip(weights[0], rounds[0][0][1], strict=True))
                is_peer = name == "scikit-learn"
                report(
                    f"{name}: peak {max(peaks):,} MB{'' if is_peer else f', within {apart:.0e}'}",
                    seconds,
                    None if is_peer else [peer[0] for peer, *_ in rounds],
                )


def _in_own_process(*arguments):
    return json.loads(call("python", "-m", __name__, *arguments, cwd=Path(__file__).parents[1]))


if __name__ == "__main__":
    measured = {"ours": ours, "theirs": theirs}[sys.argv[1]](*sys.argv[2:])
    status = Path("/proc/self/status").read_text()  # getrusage would count the parent's peak too
    print(json.dumps([*measured, int(status.split("VmHWM:")[1].split()[0]) // 1024]))
