"""The flights example, against the same jobs, suites and models wired the stock way."""

import shutil
from pathlib import Path

import duckdb

import headwater
from benchmarks.timing import ROUNDS, call, report, timed

STOCK = Path(__file__).with_name("stock")
STOCK_PROFILE = "headwater: {target: stock, outputs: {stock: {type: duckdb, path: ../stock.duckdb, settings: {TimeZone: UTC}}}}"
MARTS = ("airport_daily", "carrier_daily", "route_performance", "weather_impact")


def main(folder):
    projects = {name: folder / name for name in ("stock", "command", "airflow", "year")}
    for project in projects.values():
        call("headwater", "init", project, "--example")
    _wire_the_stock_way(projects["stock"])
    ways = {
        "stock": _under_airflow(projects["stock"], "stock_flights"),
        "airflow": _under_airflow(projects["airflow"], "flights"),
        "command": lambda day: call("headwater", "run", "flights", "--date", day, cwd=projects["command"]),
    }
    # The first day is not counted: it warms every cache, on both sides.
    days = [f"2013-01-{n + 1:02}" for n in range(ROUNDS + 1)]
    rounds = [{name: timed(run, day) for name, run in ways.items()} for day in days][1:]
    seconds = {name: [one[name] for one in rounds] for name in ways}
    _check_same_marts(projects["stock"], projects["command"])

    def year():
        shutil.rmtree(projects["year"] / ".headwater", ignore_errors=True)
        return timed(
            call,
            "headwater",
            "run",
            "flights",
            "--from",
            "2013-01-01",
            "--to",
            "2013-12-31",
            cwd=projects["year"],
            allowed=(0, 3),
        )

    report("One day, stock wiring under `airflow dags test`", seconds["stock"])
    report("One day, Headwater under `airflow dags test`", seconds["airflow"], seconds["stock"])
    report("One day, `headwater run`", seconds["command"], seconds["stock"])
    report(
        "All 365 days into an empty lake, `headwater run`", [year() for _ in range(ROUNDS)], seconds["stock"]
    )


def _wire_the_stock_way(project):
    call("headwater", "status", cwd=project)  # declares the dbt sources, as a stock project does by hand
    (project / "headwater.yml").unlink()
    (project / "dags/flights.py").unlink()
    shutil.copy(STOCK / "dag.py", project / "dags")
    shutil.copy(STOCK / "spark_app.py", project)
    (project / "dbt_project/profiles.yml").write_text(STOCK_PROFILE)


def _under_airflow(project, dag):
    env = {
        "AIRFLOW_HOME": str(project / ".airflow"),
        "AIRFLOW__CORE__DAGS_FOLDER": str(project / "dags"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "GX_ANALYTICS_ENABLED": "false",
        "SPARK_LOCAL_IP": "127.0.0.1",
    }
    call("airflow", "db", "migrate", env=env)
    return lambda day: call("airflow", "dags", "test", dag, day, env=env)


def _check_same_marts(stock, ours):
    with duckdb.connect(stock / "stock.duckdb") as database:
        for mart in MARTS:
            query = f"from marts.{mart} order by all"
            with headwater.open(ours).cursor(query) as cursor:
                assert cursor.fetchall() == database.execute(query).fetchall(), mart
