"""Prints the seconds that Evidently takes for each column's PSI: python evidently_peer.py REFERENCE CURRENT"""

import json
import os
import sys
import time

os.environ |= {"DO_NOT_TRACK": "1", "EVIDENTLY_DISABLE_TELEMETRY": "1"}

import pandas as pd
from evidently import DataDefinition, Dataset, Report
from evidently.metrics import ValueDrift

start = time.perf_counter()
frames = [pd.read_parquet(file) for file in sys.argv[1:]]
numbers = list(frames[0].select_dtypes("number"))
definition = DataDefinition(
    numerical_columns=numbers, categorical_columns=[c for c in frames[0] if c not in numbers]
)
reference, current = (Dataset.from_pandas(frame, data_definition=definition) for frame in frames)
results = (
    Report([ValueDrift(column=name, method="psi") for name in frames[0]])
    .run(current, reference)
    .dict()["metrics"]
)
drifted = [name for name, result in zip(frames[0], results, strict=True) if result["value"] >= 0.1]
print(json.dumps([time.perf_counter() - start, drifted]))
