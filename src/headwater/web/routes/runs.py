"""Starting a run in Airflow, and following it to its release."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException
from fastapi.responses import HTMLResponse, RedirectResponse

from headwater._compat.airflow import api_server
from headwater.api.views.releases import result_of
from headwater.project.days import day_range, parse_day
from headwater.web.visit import Visit

router = APIRouter(prefix="/pipelines/{pipeline}/runs")


@router.post("")
def start(
    visit: Visit, pipeline: str, first: Annotated[date, Form()], last: Annotated[date | None, Form()] = None
) -> RedirectResponse:
    visit.must_edit(pipeline)
    days = day_range(first, last)
    return visit.start(pipeline, {"date": str(days[0]), "to": str(days[-1])})


@router.get("/{dag_id}/{run_id}")
def follow(visit: Visit, pipeline: str, dag_id: str, run_id: str, part: bool = False) -> HTMLResponse:
    visit.must_read(pipeline)
    dag = next((dag for dag in visit.dags.get(pipeline, ()) if dag.id == dag_id), None)
    run = api_server.find_run(dag_id, run_id) if dag and api_server.may_read(visit.user, dag) else None
    if run is None or not run.conf.get("date"):
        raise HTTPException(404, f"Airflow has no such run of some days of {pipeline}.")
    days = parse_day(run.conf["date"]), parse_day(run.conf.get("to") or run.conf["date"])
    result = result_of(visit.reader, pipeline, run.id, days, run.asked_at, run.ended_at)
    template = "parts/progress" if part else "run"
    return visit.show(template, pipeline=pipeline, dag=dag, run=run, days=days, result=result)
