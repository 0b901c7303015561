"""Data debt, among the tables that the user may see."""

from functools import cache
from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse
from pydantic import BaseModel

from headwater.api.views.debt import cached_survey, current_survey
from headwater.extensions.debt.items import DebtKind
from headwater.extensions.debt.report import NOBODY, narrowed, report
from headwater.extensions.debt.survey import DebtSurvey
from headwater.web.routes import Number
from headwater.web.visit import Visit

router = APIRouter(prefix="/debt")

_PAGE = 25


class DebtFilter(BaseModel):
    """The query parameters of the debt page."""

    owner: str | None = None
    kind: DebtKind | None = None
    page: Number = 1


@router.get("")
def debt(visit: Visit, asked: Annotated[DebtFilter, Query()]) -> HTMLResponse:
    """Show the debt page. A survey takes a second or more, so unless one is cached the page loads its report later."""
    survey = cached_survey(visit.reader)
    return visit.show("debt", asked=asked, **(_scored(visit, survey, asked) if survey else {}))


@router.get("/report")
def debt_report(visit: Visit, asked: Annotated[DebtFilter, Query()]) -> HTMLResponse:
    return visit.show("debt_report", asked=asked, **_scored(visit, current_survey(visit.reader), asked))


def _scored(visit: Visit, survey: DebtSurvey, asked: DebtFilter) -> dict[str, Any]:
    seen = narrowed(survey, visit.sees, cache(visit.may_read), lambda name: visit.access.grant(name).is_whole)
    kinds = [asked.kind] if asked.kind else []
    return {
        "debt": report(seen, asked.owner, kinds),
        # Each filter's own choices stay on show while it is set.
        "by_kind": report(seen, asked.owner).by_kind,
        "owners": report(seen, None, kinds).owners,
        "nobody": NOBODY,
        "size": _PAGE,
    }
