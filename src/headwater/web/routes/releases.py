"""The log of releases, and one release."""

from fastapi import APIRouter, HTTPException
from fastapi.responses import HTMLResponse

from headwater.api.views.releases import release_page, release_view
from headwater.web.routes import Number
from headwater.web.visit import Visit

router = APIRouter(prefix="/releases")


@router.get("")
def release_list(visit: Visit, pipeline: str = "", before: Number | None = None) -> HTMLResponse:
    names = [known.name for known in visit.pipelines if pipeline in ("", known.name)]
    found, more = release_page(visit.reader, names, before)
    return visit.show("releases", releases=found, more=more, before=before, pipeline=pipeline or None)


@router.get("/{number}")
def release(visit: Visit, number: Number) -> HTMLResponse:
    if not (view := release_view(visit.reader, number)):
        raise HTTPException(404, f"There is no release {number}.")
    visit.must_read(view.release.pipeline)
    return visit.show("release", view=view, release=view.release)
