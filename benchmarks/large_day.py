"""One day of 50M rows, through a Spark job and five models, under a cap of 4 GB.

LARGE_DAY_ROWS sets another number of rows.
"""

import os
import subprocess
import sys
import time
from contextlib import suppress
from math import inf

import duckdb
import psutil

import headwater
from benchmarks.interfaces import utility
from benchmarks.interfaces.verbs import bare_run
from benchmarks.timing import BIN

CAP = 4e9
_BARE = "import sys, duckdb; duckdb.execute(sys.argv[1]).fetchall()"
_LOOK_EVERY, _LOOKS_FOR_EACH_LISTING = 0.02, 10


def main(folder):
    shape = utility.Shape(int(os.environ.get("LARGE_DAY_ROWS", 50_000_000)), days=1, columns=8, models=5)
    utility.write(folder, shape)
    (folder / "bare").mkdir()
    bare, bare_peak = capped(inf, folder, "python", "-c", _BARE, bare_run(shape, "*", "all"))
    ours, peak = capped(CAP, folder, "headwater", "run", "power", "--date", shape.day(0))
    _check_same_totals(folder)
    print(f"  {shape.rows:,} rows")
    print(f"  {'Bare DuckDB, with no cap':<36}{bare:8.1f} s{bare_peak / 1e9:7.2f} GB")
    print(f"  {'`headwater run`, cold':<36}{ours:8.1f} s{peak / 1e9:7.2f} GB{ours / bare:7.2f}x the time")


def capped(cap, folder, program, *arguments):
    """Run a program, and return its seconds and peak memory. It is killed, and this exits, if it goes over `cap`.

    Its memory is the resident bytes of all its processes. Warm workers are off, since they are not among those.
    """
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("HEADWATER_", "OPENLINEAGE"))}
    with (folder / "log").open("w") as log:
        start = time.perf_counter()
        process = psutil.Popen(
            [BIN / program, *map(str, arguments)],
            cwd=folder,
            env={**inherited, "HEADWATER_WARM": "0"},
            stdout=log,
            stderr=subprocess.STDOUT,
        )
        peak = _watch(process, cap)
        seconds = time.perf_counter() - start
    if peak > cap:
        sys.exit(f"{program} was killed at {peak / 1e9:.2f} GB, over the cap of {cap / 1e9:g} GB.")
    if process.returncode:
        sys.exit(f"{program} failed:\n{(folder / 'log').read_text()[-4000:]}")
    return seconds, peak


def _watch(process, cap):
    """Return the peak memory of a process and its descendants, once it has ended or they have been killed."""
    peak = 0
    while process.poll() is None:
        family = [process, *process.children(recursive=True)]
        for _ in range(_LOOKS_FOR_EACH_LISTING):
            peak = max(peak, sum(map(_resident, family)))
            if peak > cap:
                for member in family:
                    with suppress(psutil.NoSuchProcess):
                        member.kill()
            if process.poll() is not None:
                break
            time.sleep(_LOOK_EVERY)
    return peak


def _resident(process):
    with suppress(psutil.NoSuchProcess):
        return process.memory_info().rss
    return 0


def _check_same_totals(folder):
    for table, bare, column in (
        ("features.meter_days", "meter_days", "day_kwh"),
        ("marts.use_0", "use_0", "kwh"),
    ):
        totals = f"select count(*), sum({column}) from "
        rows, total = duckdb.execute(f"{totals}'{folder}/bare/all-{bare}.parquet'").fetchone()
        with headwater.open(folder).cursor(totals + table) as cursor:
            ours = cursor.fetchone()
        assert ours[0] == rows and abs(ours[1] / total - 1) < 1e-9, table
