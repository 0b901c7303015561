"""What keeping the catalog's entries costs a run, a crawl and an outside event."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from unittest.mock import patch
from uuid import uuid4

import headwater
from benchmarks.timing import ROUNDS, report, timed
from headwater import extensions
from headwater.api import following
from headwater.api.template import write_project

TABLES, PIPELINES, COLUMNS = 300, 30, 20
OUTSIDE_TABLES, EVENTS = 2_000, 10_000


def pushes(label, root, pipeline, days):
    """Times the followers' part of each run but the first, which enters every table."""
    spent, runs, shares = [], [], []

    def watched(step):
        return lambda *arguments: spent.append(timed(step, *arguments))

    extensions.register()
    followers = [
        replace(f, advance=watched(f.advance), prepare=f.prepare and watched(f.prepare))
        for f in following.registered_followers()
    ]
    with patch.object(following, "registered_followers", lambda: followers):
        for day in days:
            spent.clear()
            runs.append(timed(headwater.open(root).run, pipeline, day))
            shares.append(sum(spent))
    report(f"{label}: first push", shares[:1])
    report(f"{label}: a later run", runs[1:])
    report(f"{label}: its push", shares[1:])
    project = headwater.open(root)
    report(f"{label}: crawl", [timed(project.crawl) for _ in range(ROUNDS)])
    report(
        f"{label}: 1,000 catch-ups, none behind", [timed(lambda: [project.catch_up() for _ in range(1000)])]
    )


def many_tables(root, days):
    write_project(root, example=False)
    (root / "dbt_project/dbt_project.yml").unlink()
    names = [f"c{n}" for n in range(COLUMNS)]
    columns = "".join(f"  {name}: {{type: bigint, description: The count {name}.}}\n" for name in names)
    (root / "landing").mkdir()
    for day in days:
        (root / f"landing/{day}.csv").write_text(f"{','.join(names)}\n{','.join('1' * COLUMNS)}\n")
    for number in range(TABLES):
        contract = root / f"sources/p{number % PIPELINES}/t{number}.yml"
        contract.parent.mkdir(exist_ok=True)
        contract.write_text(f"path: landing/{{date}}.csv\ncolumns:\n{columns}")


def event(number):
    """Ten jobs, which write the same ten tables again and again."""
    schema = {"schema": {"fields": [{"name": f"c{n}", "type": "int"} for n in range(COLUMNS)]}}
    source, made = (
        {"namespace": "postgres://db:5432", "name": f"shop.{layer}.t{number % 10}", "facets": schema}
        for layer in ("raw", "made")
    )
    return {
        "eventTime": (datetime(2024, 1, 1, tzinfo=UTC) + timedelta(minutes=number)).isoformat(),
        "eventType": "COMPLETE",
        "run": {"runId": str(uuid4())},
        "job": {"namespace": "etl", "name": f"job{number % 10}"},
        "inputs": [source],
        "outputs": [made],
    }


def outside(root):
    write_project(root, example=False)
    (root / "dbt_project/dbt_project.yml").unlink()
    (root / "headwater.yml").write_text("databases:\n  crm: {url: 'sqlite:///crm.db'}\n")
    columns = ", ".join(f"c{n} integer" for n in range(COLUMNS))
    with closing(sqlite3.connect(root / "crm.db")) as connection:
        tables = "".join(f"create table t{n} ({columns});" for n in range(OUTSIDE_TABLES))
        connection.executescript(f"begin; {tables} commit")
    project, sent = headwater.open(root), 0
    for stored in (100, EVENTS):
        project.import_events(map(event, range(sent, stored)))
        sent = stored + 50
        seconds = [timed(project.import_events, [event(n)]) for n in range(stored, sent)]
        report(f"one event, with {stored:,} stored", seconds)
    report(f"crawl of {OUTSIDE_TABLES:,} tables in SQLite", [timed(project.crawl) for _ in range(ROUNDS)])


def main(folder):
    days = [date(2013, 1, 1 + n) for n in range(1 + ROUNDS)]
    write_project(folder / "example", example=True)
    pushes("example", folder / "example", "flights", days)
    many_tables(folder / "many", days)
    pushes(f"{TABLES} tables", folder / "many", "p0", days)
    outside(folder / "outside")
