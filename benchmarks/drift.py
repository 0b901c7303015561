"""Drift in 8 columns between two sets of 5M flights, from Parquet files to PSI."""

import json
import time
from datetime import date
from pathlib import Path

import duckdb

from benchmarks.timing import ROUNDS, call, flights_csv, peer_python, report
from headwater.checks.learned import drift
from headwater.checks.learned.history import Series
from headwater.checks.learned.profiling import profile_days
from headwater.lake import duck

COLUMNS = "dep_delay, arr_delay, air_time, distance, dep_time, carrier, origin, dest"


def main(folder):
    csv, files = (
        flights_csv(folder / "flights.csv", 15),
        [folder / "reference.parquet", folder / "current.parquet"],
    )
    duckdb.sql(f"copy (select {COLUMNS} from read_csv('{csv}', nullstr = 'NA')) to '{files[0]}'")
    duckdb.sql(
        f"copy (select * replace (distance * 1.6::double as distance) from '{files[0]}') to '{files[1]}'"
    )
    evidently = peer_python("evidently==0.7.23", "pandas<3")

    def theirs():
        printed = call(evidently, Path(__file__).with_name("evidently_peer.py"), *files)
        return json.loads(printed.splitlines()[-1])

    def ours():
        """Both files are profiled here, though in a run the baseline's profile is already stored."""
        start, day = time.perf_counter(), date(2013, 1, 1)
        with duck.connect(folder) as connection:
            before, now = (
                next(profile_days(connection, lambda _, f=f: f"from '{f}'", {day: 15 * 336_776}, "UTC"))
                for f in files
            )
        drifted = [name for name in now.columns if drift.measure(Series(name, now, [before])).psi >= 0.1]
        return time.perf_counter() - start, drifted

    rounds = [(theirs(), ours()) for _ in range(ROUNDS)]
    assert all(drifted == ["distance"] for both in rounds for _, drifted in both), rounds
    slow, quick = ([both[side][0] for both in rounds] for side in (0, 1))
    report("Evidently", slow)
    report("Headwater", quick, slow)
