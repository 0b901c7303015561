"""Learned checks on the example's year: days held, the row model's error, and what they add to a run."""

import shutil
from datetime import date, timedelta
from statistics import median

import headwater
from benchmarks.timing import ROUNDS, call, report, timed
from headwater.checks.learned import row_model
from headwater.checks.learned.baseline import BASELINE_DAYS, ENOUGH_DAYS

TABLES = ("raw.flights", "raw.weather", "clean.flights", "marts.fct_flights", "marts.carrier_daily")
WITH = "from headwater.cli import main; main()"
WITHOUT = f"""
from headwater.execute.checkers.learned import LearnedChecker
from headwater.execute.profiling import Profiler
Profiler.profile = lambda self, connection, batch, personal: dict(batch.partitions)
LearnedChecker.check = lambda *_: []
{WITH}
"""


def main(folder):
    root = folder / "flights"
    call("headwater", "init", root, "--example")
    project = headwater.open(root)
    result = project.run("flights", "2013-01-01", "2013-12-31")
    held = [str(outcome.day) for outcome in result.days if outcome.status == "held"]
    warned = sum(outcome.status == "published" and bool(outcome.findings) for outcome in result.days)
    print(f"  {len(held)} of 365 days held ({', '.join(held)}); {warned} more have a warning")

    for table in TABLES:
        days = [p for n in range(365) if (p := project.profile(table, date(2013, 1, 1) + timedelta(n)))]
        ours, naive = [], []
        for at, today in list(enumerate(days))[ENOUGH_DAYS:]:
            predicted = row_model.fit(days[:at][-BASELINE_DAYS:]).predict(today.day, today.rows_read)
            ours.append(abs(predicted / today.rows - 1))
            naive.append(abs(days[at - 1].rows / today.rows - 1))
        print(f"  Rows of {table:<22}median error {median(ours):5.1%}; same as last run {median(naive):5.1%}")

    shutil.rmtree(root / ".headwater")
    headwater.open(root).run("flights", "2013-03-01", "2013-03-31")
    days = iter(range(1, 31))
    rounds = [
        [
            timed(
                call, "python", "-c", script, "run", "flights", "--date", f"2013-04-{next(days):02}", cwd=root
            )
            for script in (WITHOUT, WITH)
        ]
        for _ in range(2 * ROUNDS)
    ]
    without, with_them = zip(*rounds, strict=True)
    report("One day, with no profiles or learned checks", without)
    report("One day, with them", with_them, without)
