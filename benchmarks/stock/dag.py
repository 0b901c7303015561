"""The flights example wired the stock way: spark-submit, GX on pandas, and dbt build on a DuckDB file."""

import json
from datetime import UTC, datetime
from pathlib import Path

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, task

ROOT = Path(__file__).parents[1]
FEEDS, SNAPSHOTS = ("flights", "weather"), ("airlines", "airports", "planes")


def validate(frames):
    import great_expectations as gx

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    asset = context.data_sources.add_pandas("pandas").add_dataframe_asset("frame")
    definition = asset.add_batch_definition_whole_dataframe("whole")
    for table, frame in frames.items():
        suite = gx.ExpectationSuite(**json.loads((ROOT / f"expectations/{table}.json").read_text()))
        result = definition.get_batch({"dataframe": frame}).validate(suite)
        if result.get_max_severity_failure() == "critical":
            raise ValueError(f"{table} failed its gate")


@task
def gate_raw(ds=None):
    import pandas as pd

    validate({f"raw/{n}": pd.read_csv(ROOT / f"landing/flights/{n}/{n}_{ds}.csv") for n in FEEDS})


@task
def gate_clean_and_load(ds=None):
    import duckdb

    with duckdb.connect(ROOT / "stock.duckdb") as database:
        validate({f"clean/{n}": database.sql(f"from '{ROOT}/clean/{n}/{ds}/*.parquet'").df() for n in FEEDS})
        database.execute("create schema if not exists raw; create schema if not exists clean")
        for name in FEEDS:
            database.execute(f"create or replace view clean.{name} as from '{ROOT}/clean/{name}/*/*.parquet'")
        for name in SNAPSHOTS:
            files = f"read_csv('{ROOT}/landing/flights/{name}/*.csv', nullstr = 'NA')"
            database.execute(f"create table if not exists raw.{name} as from {files}")


@task
def gate_marts(ds=None):
    import duckdb

    with duckdb.connect(ROOT / "stock.duckdb") as database:
        daily = database.sql(f"from marts.carrier_daily where _day = '{ds}'").df()
        routes = database.sql("from marts.route_performance").df()
    validate({"marts/carrier_daily": daily, "marts/route_performance": routes})


with DAG("stock_flights", schedule=None, start_date=datetime(2013, 1, 1, tzinfo=UTC)):
    jobs = [
        BashOperator(
            task_id=name, cwd=str(ROOT), bash_command=f"spark-submit spark_app.py {name} {{{{ ds }}}}"
        )
        for name in FEEDS
    ]
    build = BashOperator(
        task_id="dbt",
        cwd=str(ROOT / "dbt_project"),
        bash_command="dbt build --event-time-start {{ ds }} --event-time-end {{ macros.ds_add(ds, 1) }}",
    )
    gate_raw() >> jobs >> gate_clean_and_load() >> build >> gate_marts()
