"""Under the real scheduler, drift updates an Asset once, and the DAG that is scheduled on it retrains."""

import pytest

from tests.library.airflow.live import live_airflow, path_of, until
from tests.library.features.monitored import declare, log_predictions
from tests.library.workspace import day

DAGS = """
from airflow.sdk import DAG
from headwater.airflow import asset, monitor_task, retraining_asset, retraining_task

with DAG("watch", schedule=[asset("ml.risks", __file__)], is_paused_upon_creation=False):
    monitor_task("risk", project=__file__)

with DAG("retrain", schedule=[retraining_asset("risk", __file__)], is_paused_upon_creation=False):
    retraining_task("ml.risks", project=__file__)
"""


@pytest.mark.slow
def test_an_episode_of_drift_retrains_once(shop):
    log_predictions(shop, ["none", "concept"])
    settings = {"model_type": "linear_reg", "label": "risk", "retrain_every_days": 30}
    shop.model(
        "ml.risks",
        f"{{{{ config(materialized='regression', meta={{'model': {settings}}}) }}}} "
        "select risk, income from {{ source('raw', 'scores') }}",
    )
    declare(shop, model="ml.risks")
    shop.write("dags/risk.py", DAGS)
    shop.run(1, 5, pipeline="scores")
    shop.run(3, 6, pipeline="outcomes")
    version = "select distinct trained_through from ml.risks"
    assert shop.column(version) == [day(4)]
    with live_airflow(shop.root) as airflow:

        def signals():
            events = airflow.call("GET", "assets/events")["asset_events"]
            return [event["extra"] for event in events if event["uri"].endswith("/monitors/risk/retrain")]

        assert airflow.finished(airflow.trigger("watch")) == {"monitor_risk": "success"}
        assert signals() == []

        shop.run(7, pipeline="outcomes")
        assert shop.project.monitor("risk").episode  # which leaves the signal to Airflow
        airflow.trigger("watch")
        (run,) = until(lambda: airflow.runs("retrain", "asset_triggered"), 180)
        assert airflow.finished(path_of(run)) == {"retrain_ml_risks": "success"}
        assert shop.column(version) == [day(5)]

        # The new version sets off the monitor again, and the same drift must not go round in a loop.
        (run,) = until(lambda: airflow.runs("watch", "asset_triggered"), 180)
        assert airflow.finished(path_of(run)) == {"monitor_risk": "success"}
        assert signals() == [
            {"monitor": "risk", "drift": "concept", "from": "2024-01-05", "to": "2024-01-05"}
        ]
