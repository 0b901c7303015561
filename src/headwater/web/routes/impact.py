"""The page of `impact`: what a fault reached."""

from datetime import date

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from headwater.api.views import cascades
from headwater.api.views.neighbourhood import Surroundings
from headwater.web.visit import Visit

router = APIRouter()


@router.get("/impact")
def impact(visit: Visit, target: str, first: date, last: date) -> HTMLResponse:
    visit.must_read_target(target)
    found = cascades.reach(visit.reader, target, first, last)
    graph = Surroundings(visit.reader).of_tables([reached.table for reached in found.tables])
    return visit.show("impact", impact=found, graph=graph, target=target, first=first, last=last)


@router.get("/impact/audience")
def audience(visit: Visit, target: str, first: date, last: date) -> HTMLResponse:
    visit.must_read_target(target)
    return visit.show("parts/audience", impact=cascades.audience(visit.reader, target, first, last))
