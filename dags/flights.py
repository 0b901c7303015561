"""New York's flights and weather, from the landing folder to the marts."""

from datetime import UTC, datetime, timedelta

from airflow.sdk import DAG

from headwater.airflow import pipeline_tasks, run_parameters

with DAG(
    "flights",
    doc_md=__doc__,
    schedule="0 6 * * *",
    start_date=datetime(2013, 1, 1, tzinfo=UTC),
    catchup=False,
    is_paused_upon_creation=False,
    params=run_parameters(),
    default_args={"retries": 3, "retry_delay": timedelta(minutes=10)},
    tags=["headwater"],
):
    pipeline_tasks("flights", project=__file__, last_day="2013-12-31")
