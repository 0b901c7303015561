"""The flights example, against the same jobs, suites and models wired the stock way."""

import shutil
from functools import partial
from pathlib import Path

import duckdb

import headwater
from benchmarks.timing import COLD, ROUNDS, call, report, timed, warm_server

STOCK = Path(__file__).with_name("stock")
STOCK_PROFILE = "headwater: {target: stock, outputs: {stock: {type: duckdb, path: ../stock.duckdb, settings: {TimeZone: UTC}}}}"
STOCK_DAY = "One day, stock wiring under `airflow dags test`"
MARTS = ("airport_daily", "carrier_daily", "route_performance", "weather_impact")


def main(folder):
    with warm_server() as warm:
        _compare(folder, {"warm": warm, "cold": COLD})


def _compare(folder, starts):
    stock = _example(folder / "stock")
    _wire_the_stock_way(stock)
    ways = {STOCK_DAY: _under_airflow(stock, "stock_flights", COLD)}
    for start, env in starts.items():
        scheduled = _example(folder / f"airflow_{start}")
        ways[f"One day, Headwater under `airflow dags test`, {start}"] = _under_airflow(
            scheduled, "flights", env
        )
        ways[f"One day, `headwater run`, {start}"] = partial(_run, _example(folder / start), env, "--date")
    # The first day is not counted: it warms every cache, on both sides.
    days = [f"2013-01-{n + 1:02}" for n in range(ROUNDS + 1)]
    rounds = [{name: timed(run, day) for name, run in ways.items()} for day in days][1:]
    seconds = {name: [one[name] for one in rounds] for name in ways}
    for start in starts:
        _check_same_marts(stock, folder / start)
    stock_day = seconds.pop(STOCK_DAY)
    report(STOCK_DAY, stock_day)
    for name, taken in seconds.items():
        report(name, taken, stock_day)
    project = _example(folder / "year")
    for start, env in starts.items():
        years = [_year(project, env) for _ in range(ROUNDS)]
        report(f"All 365 days into an empty lake, {start}", years, stock_day)


def _example(project):
    call("headwater", "init", project, "--example")
    return project


def _run(project, env, *dates, allowed=(0,)):
    call("headwater", "run", "flights", *dates, cwd=project, env=env, allowed=allowed)


def _year(project, env):
    shutil.rmtree(project / ".headwater", ignore_errors=True)
    return timed(_run, project, env, "--from", "2013-01-01", "--to", "2013-12-31", allowed=(0, 3))


def _wire_the_stock_way(project):
    call("headwater", "status", cwd=project)  # declares the dbt sources, as a stock project does by hand
    (project / "headwater.yml").unlink()
    (project / "dags/flights.py").unlink()
    shutil.copy(STOCK / "dag.py", project / "dags")
    shutil.copy(STOCK / "spark_app.py", project)
    (project / "dbt_project/profiles.yml").write_text(STOCK_PROFILE)


def _under_airflow(project, dag, start):
    env = start | {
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
