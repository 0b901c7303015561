"""The page of `repair`: a repair's plan, and starting it in Airflow."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Query
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import BaseModel

from headwater.api.views import faults
from headwater.project.days import day_range
from headwater.web.visit import Visit

router = APIRouter()


class RepairForm(BaseModel):
    """The table and days to repair."""

    table: str
    first: date
    last: date
    force: bool = False


@router.get("/repair")
def repair(visit: Visit, asked: Annotated[RepairForm, Query()]) -> HTMLResponse:
    day_range(asked.first, asked.last)
    pipelines = visit.must_read_target(asked.table)
    return visit.show("repair", asked=asked, allowed=any(map(visit.may_edit, pipelines)))


@router.post("/repair/plan")
def plan(visit: Visit, asked: Annotated[RepairForm, Form()]) -> HTMLResponse:
    """Show a repair's plan. This is a POST, since planning fetches the sources' files and keeps them."""
    if not any(map(visit.may_edit, visit.must_read_target(asked.table))):
        raise HTTPException(403, f"This needs the right to edit the DAG that builds {asked.table}.")
    found = faults.repair_plan(visit.reader, asked.table, asked.first, asked.last, asked.force)
    return visit.show("parts/plan", repair=found, asked=asked)


@router.post("/pipelines/{pipeline}/repairs")
def start_repair(visit: Visit, pipeline: str, asked: Annotated[RepairForm, Form()]) -> RedirectResponse:
    """Start a repair through the pipeline's DAG, which refuses a table of another pipeline."""
    visit.must_edit(pipeline)
    visit.must_read_target(asked.table)
    days = day_range(asked.first, asked.last)
    settings = {"date": str(days[0]), "to": str(days[-1]), "repair": asked.table, "force": asked.force}
    return visit.start(pipeline, settings)
