"""The page of `impact`: what a fault reached."""

from datetime import date

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from headwater.api.views import faults
from headwater.api.views.neighbourhood import NeighbourhoodFinder
from headwater.web.visit import Visit

router = APIRouter()


@router.get("/impact")
def impact(visit: Visit, target: str, first: date, last: date) -> HTMLResponse:
    visit.must_read_target(target)
    found = faults.reach(visit.reader, target, first, last)
    graph = NeighbourhoodFinder(visit.reader).of_tables([reached.table for reached in found.tables])
    return visit.show("impact", impact=found, graph=graph, target=target, first=first, last=last)


@router.get("/impact/audience")
def audience(visit: Visit, target: str, first: date, last: date) -> HTMLResponse:
    visit.must_read_target(target)
    return visit.show("parts/audience", impact=faults.audience(visit.reader, target, first, last))
