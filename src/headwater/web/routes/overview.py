"""The home page, which shows a pipeline's year."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import HTMLResponse

from headwater.api.views.overview import overview
from headwater.project.days import last_complete_day
from headwater.web.visit import Visit

router = APIRouter()


@router.get("/")
def home(visit: Visit) -> HTMLResponse:
    if not visit.pipelines:
        return visit.show("no_pipeline", dag=None)
    return pipeline_year(visit, visit.pipelines[0].name)


@router.get("/dags/{dag}")
def dag_tab(visit: Visit, dag: str) -> HTMLResponse:
    for standing in visit.pipelines:
        if any(known.id == dag for known in visit.dags.get(standing.name, ())):
            return pipeline_year(visit, standing.name)
    return visit.show("no_pipeline", dag=dag)


@router.get("/pipelines/{pipeline}")
def pipeline_year(
    visit: Visit, pipeline: str, year: Annotated[int | None, Query(ge=1, le=9998)] = None
) -> HTMLResponse:
    visit.must_read(pipeline)
    if not (standing := next((known for known in visit.pipelines if known.name == pipeline), None)):
        raise HTTPException(404, f"There is no pipeline '{pipeline}'.")
    yesterday = last_complete_day(datetime.now(UTC), visit.reader.settings.timezone)
    view = overview(visit.reader, pipeline, year, yesterday)
    return visit.show("overview", pipeline=pipeline, standing=standing, view=view, yesterday=yesterday)
