"""`lineage` and `diagnose` on the example's year of daily runs, alone and among 10,000 tables."""

import shutil
import sqlite3
from contextlib import closing
from datetime import date, timedelta

import headwater
from benchmarks.timing import ROUNDS, call, report, timed

TABLES = 10_000
SYMPTOM, DAY = "marts.carrier_daily.on_time_rate_7_days", "2013-12-10"
# For each table of the records, the columns that a copy of the pipeline must have of its own.
_COPY = "'copy' || n || '_' || {}"
_OWN = {
    "table_heads": {"name": _COPY},
    "table_days": {"name": _COPY},
    "lineage_names": {"dataset": _COPY, "name": _COPY},
    "lineage_aliases": {"dataset": _COPY, "alias": _COPY},
    "lineage_edges": {"input": _COPY, "output": _COPY},
    "lineage_builds": {"dataset": _COPY},
    "lineage_versions": {"dataset": _COPY, "release": "{} + 1000 * n"},
    "releases": {"number": "{} + 1000 * n", "run_id": _COPY},
    "runs": {"id": _COPY, "pipeline": _COPY},
    "outcomes": {"id": "null", "run_id": _COPY, "pipeline": _COPY},
}


def main(folder):
    compare(year_of_daily_runs(folder / "flights"), folder / "large")


def year_of_daily_runs(root):
    call("headwater", "init", root, "--example")
    project = headwater.open(root)
    for n in range(365):
        project.run("flights", date(2013, 1, 1) + timedelta(n))
    return root


def compare(example, large):
    shutil.copytree(example, large)
    multiply(large / ".headwater/catalog.db", TABLES)
    questions = {
        "lineage, up": (lambda p: p.lineage(SYMPTOM), ("lineage", SYMPTOM)),
        "lineage, down": (
            lambda p: p.lineage("raw.flights.carrier", down=True),
            ("lineage", "raw.flights.carrier", "--down"),
        ),
        "diagnose": (lambda p: p.diagnose(SYMPTOM, DAY), ("diagnose", SYMPTOM, "--date", DAY)),
    }
    for label, (ask, command) in questions.items():
        assert ask(headwater.open(example)) == ask(headwater.open(large))
        ways = {
            "in process": lambda root, ask=ask: timed(ask, headwater.open(root)),
            "as a command": lambda root, command=command: timed(call, "headwater", *command, cwd=root),
        }
        for way, time in ways.items():
            alone, among = zip(*((time(example), time(large)) for _ in range(3 * ROUNDS)), strict=True)
            report(f"{label}, {way}, the example", alone)
            report(f"{label}, {way}, {TABLES:,} tables", among, alone)


def multiply(database, wanted):
    """Running so many pipelines for a year would take days, so their records are copies of the example's."""
    with closing(sqlite3.connect(database)) as connection, connection:
        ((tables,),) = connection.execute("select count(distinct name) from table_heads")
        connection.execute("create temp table copies (n)")
        connection.executemany(
            "insert into copies values (?)", [(n,) for n in range(1, wanted // tables + 1)]
        )
        for table, own in _OWN.items():
            names = [row[1] for row in connection.execute(f"pragma table_info({table})")]
            values = ", ".join(own.get(name, "{}").format(f'"{name}"') for name in names)
            connection.execute(f"insert into {table} select {values} from copies cross join {table}")
        ((tables, days),) = connection.execute("select count(distinct name), count(*) from table_days")
        ((releases,),) = connection.execute("select count(*) from releases")
    print(f"  {tables:,} tables, {days:,} table-days and {releases:,} releases")
