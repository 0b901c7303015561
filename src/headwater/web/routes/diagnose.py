"""The page of `diagnose`: where a change began."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from headwater.api.views import faults
from headwater.web.visit import Visit

router = APIRouter()


@router.get("/diagnosis")
def diagnosis(visit: Visit, target: str, day: date, cause: Annotated[int, Query(ge=0)] = 0) -> HTMLResponse:
    visit.must_read_target(target)
    found = faults.diagnose(visit.reader, target, day)
    visit.must_read_tables(found.tables)
    return visit.show("diagnosis", diagnosis=found, view=faults.cause_view(visit.reader, found, cause))
