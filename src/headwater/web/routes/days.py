"""A day's page, and the forms that approve or reject a held day."""

from datetime import UTC, date, datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Form, HTTPException
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import BaseModel, Field

from headwater.api.views.day import day_view, decide, held_cause, samples
from headwater.holds.decisions import Decision
from headwater.project.errors import Refused
from headwater.web.visit import Visit

router = APIRouter(prefix="/pipelines/{pipeline}/days/{day}")


class DecisionForm(BaseModel):
    """An approval or a rejection. `seen` is the pipeline's latest attempt when the page was shown."""

    reason: str = Field(max_length=2000)
    seen: int
    last: date | Literal["all"] | None = None  # "all" stands for the whole incident
    new_normal: bool = False


@router.get("")
def day_page(visit: Visit, pipeline: str, day: date) -> HTMLResponse:
    visit.must_read(pipeline)
    view = day_view(visit.reader, pipeline, day)
    if view is None and all(known.name != pipeline for known in visit.pipelines):
        raise HTTPException(404, f"There is no pipeline '{pipeline}'.")
    return visit.show("day", pipeline=pipeline, day=day, view=view)


@router.get("/samples/{attempt}/{position}")
def sample_rows(visit: Visit, pipeline: str, day: date, attempt: int, position: int) -> HTMLResponse:
    visit.must_read(pipeline)
    return visit.show("parts/samples", samples=samples(visit.reader, pipeline, day, attempt, position))


@router.get("/cause")
def likely_cause(visit: Visit, pipeline: str, day: date) -> HTMLResponse:
    visit.must_read(pipeline)
    try:
        diagnosis = held_cause(visit.reader, pipeline, day)
    except Refused as refusal:
        return visit.show("parts/cause", diagnosis=None, refusal=refusal)
    visit.must_read_tables(diagnosis.tables if diagnosis else ())
    return visit.show("parts/cause", diagnosis=diagnosis)


@router.post("/approve")
def approve(
    visit: Visit, pipeline: str, day: date, form: Annotated[DecisionForm, Form()]
) -> RedirectResponse:
    visit.runnable(pipeline)
    decision = Decision(visit.user.get_name(), form.reason, datetime.now(UTC), new_normal=form.new_normal)
    days = decide(visit.reader, pipeline, day, form.last, form.seen, decision)
    return visit.start(
        pipeline, {"date": str(days[0]), "to": str(days[-1]), "approved": True, "new_normal": form.new_normal}
    )


@router.post("/reject")
def reject(visit: Visit, pipeline: str, day: date, form: Annotated[DecisionForm, Form()]) -> RedirectResponse:
    visit.must_edit(pipeline)
    decision = Decision(visit.user.get_name(), form.reason, datetime.now(UTC), rejects=True)
    decide(visit.reader, pipeline, day, form.last, form.seen, decision)
    return RedirectResponse(visit.links.page("pipelines", pipeline, "days", day), 303)
