"""The search page, suggestions while typing, and votes."""

from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Query, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from pydantic import BaseModel, Field

from headwater.api.views.search import RESULTS_PAGE, SearchResult, search_view, suggestions
from headwater.web.forgery import token_for
from headwater.web.rendering import Links
from headwater.web.visit import Visit

router = APIRouter(prefix="/search")
_MOST = 10 * RESULTS_PAGE


class Ballot(BaseModel):
    """A click or a thumb on one result of a query."""

    q: str
    key: str = Field(max_length=1000)
    thumb: int | None = Field(default=None, ge=-1, le=1)  # with none, it is a click


@router.get("")
def results(
    visit: Visit, q: str = "", limit: Annotated[int, Query(ge=1, le=_MOST)] = RESULTS_PAGE
) -> HTMLResponse:
    view = search_view(visit.reader, q, limit, visit.sees, str(visit.user.get_id())) if q.strip() else None
    return visit.show(
        "search",
        searched=q,
        view=view,
        further=limit < _MOST and min(limit + RESULTS_PAGE, _MOST),
        address=lambda result: _address(visit.links, result),
    )


@router.get("/suggestions")
def suggest(visit: Visit, q: str = "") -> JSONResponse:
    found = [
        {
            "key": result.key,
            "name": result.name,
            "kind": result.kind.replace("_", " "),
            "description": result.description[:200],
            "address": _address(visit.links, result) if result.table else None,
        }
        for result in suggestions(visit.reader, q, visit.sees)
    ]
    return JSONResponse({"results": found, "token": token_for(visit.user)})


@router.post("/votes")
def vote(visit: Visit, ballot: Annotated[Ballot, Form()]) -> Response:
    voter = str(visit.user.get_id())
    if not visit.reader.project.vote(ballot.q, ballot.key, voter, thumb=ballot.thumb, sees=visit.sees):
        raise HTTPException(404, "There is no such result.")
    return RedirectResponse(visit.links.page("search", q=ballot.q), 303)


def _address(links: Links, result: SearchResult) -> str | None:
    if result.table:
        return links.page("tables", result.table)
    if result.kind == "dag":
        return links.airflow("dags", result.name)
    return result.place if result.place.startswith(("https://", "http://")) else None
