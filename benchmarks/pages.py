"""Airflow's API server answering each page: on the example, and with 1,000 tables and a year of releases."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from datetime import date, timedelta
from statistics import median

import requests

import headwater
from benchmarks import graph
from benchmarks.timing import BIN, call, timed
from headwater.api.views.overview import standings
from headwater.api.views.reader import Reader

TABLES, ROUNDS = 1_000, 21
_DAGS = """
from airflow.sdk import DAG

for name in {}:
    globals()[name] = DAG(name, tags=[f"headwater:{{name}}"], is_paused_upon_creation=False)
"""


def main(folder):
    compare(folder, graph.year_of_daily_runs(folder / "year"))


def compare(folder, year):
    """The example is timed both as the demo leaves it, with six weeks, and with its year of daily releases."""
    weeks, large = folder / "weeks", folder / "large"
    call("headwater", "init", weeks, "--example")
    headwater.open(weeks).run("flights", "2013-01-01", "2013-02-14")
    last_days = {weeks: date(2013, 2, 14), year: date(2013, 12, 19), large: date(2013, 12, 19)}
    for root in (weeks, year):
        _hold(root, last_days[root])
    shutil.copytree(year, large)
    graph.multiply(large / ".headwater/catalog.db", TABLES)
    with ExitStack() as stack:
        servers = {root: stack.enter_context(_server(root)) for root in last_days}
        pages = {root: _pages(day, servers[root]) for root, day in last_days.items()}
        print(
            f"  {f'Median of {ROUNDS}, in ms':<24}{'six weeks':>10}{'a year':>8}{'large':>8}   large against each"
        )
        for label in pages[year]:
            rounds = (
                [timed(get, pages[root][label]) for root, get in servers.items()] for _ in range(ROUNDS)
            )
            small, middle, big = (1000 * median(times) for times in zip(*rounds, strict=True))
            print(
                f"  {label:<24}{small:10.0f}{middle:8.0f}{big:8.0f}   {big / small:.1f}x  {big / middle:.1f}x",
                flush=True,
            )


def _hold(root, day):
    file = root / f"landing/flights/flights/flights_{day}.csv"
    header, first, *rest = (line.split(",") for line in file.read_text().splitlines())
    first[header.index("distance")] = "9999"
    file.write_text("".join(",".join(line) + "\n" for line in (header, first, *rest)))
    assert not headwater.open(root).run("flights", day).settled


def _pages(held, get):
    day, before = f"pipelines/flights/days/{held}", held - timedelta(1)
    samples = get(day).partition(f"{day}/samples/")[2].partition('"')[0]
    return {
        "overview": "pipelines/flights",
        "a held day": day,
        "its sample rows": f"{day}/samples/{samples}",
        "its likely cause": f"{day}/cause",
        "tables": "tables",
        "a table's columns": "tables/marts.fct_flights",
        "a table's profile": "tables/marts.fct_flights/profile",
        "a table's versions": "tables/marts.fct_flights/versions",
        "a pipeline's lineage": "lineage?pipeline=flights",
        "a column's lineage": "lineage?target=marts.fct_flights.distance_miles",
        "diagnosis": f"diagnosis?target=marts.route_performance.scheduled_miles&day={before}",
        "impact": f"impact?target=raw.flights.distance&first={before}&last={before}",
        "repair, before its plan": f"repair?table=raw.flights&first={before}&last={before}",
        "releases": "releases",
        "a pipeline's releases": "releases?pipeline=flights",
        "a release": "releases/1",
    }


@contextmanager
def _server(root):
    """With one DAG for each pipeline, and no scheduler to take turns with."""
    home = root.with_name(f"{root.name}-airflow")
    (home / "dags").mkdir(parents=True)
    (home / "dags/all.py").write_text(_DAGS.format([found.name for found in standings(Reader(root), ())]))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "HEADWATER_PROJECT": str(root),
    }
    call("airflow", "db", "migrate", env=settings)
    call("airflow", "dags", "reserialize", env=settings)
    command = [BIN / "airflow", "api-server", "--host", "127.0.0.1", "--port", str(port)]
    environment = {"PATH": os.environ["PATH"], **settings}
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        try:
            yield _client(server, home, f"http://127.0.0.1:{port}")
        finally:
            server.terminate()


def _client(server, home, url):
    session = requests.Session()
    session.trust_env = False
    while "Authorization" not in session.headers:
        assert server.poll() is None, "Airflow's API server stopped."
        time.sleep(1)
        with suppress(requests.ConnectionError):
            session.get(f"{url}/api/v2/version")
            password = json.loads((home / "simple_auth_manager_passwords.json.generated").read_bytes())[
                "admin"
            ]
            login = session.post(f"{url}/auth/token", json={"username": "admin", "password": password})
            session.headers["Authorization"] = f"Bearer {login.json()['access_token']}"

    def get(path):
        response = session.get(f"{url}/headwater/{path}")
        response.raise_for_status()
        return response.text

    return get
