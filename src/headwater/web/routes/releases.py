"""The log of releases, and one release."""

from fastapi import APIRouter, HTTPException
from fastapi.responses import HTMLResponse

from headwater.api.views.releases import pipelines_of, release_page, release_view
from headwater.state.releases import Release
from headwater.web.routes import Number
from headwater.web.visit import Visit

router = APIRouter(prefix="/releases")


@router.get("")
def release_list(visit: Visit, pipeline: str = "", before: Number | None = None) -> HTMLResponse:
    names = [known.name for known in visit.pipelines if pipeline in ("", known.name)]
    page, more = release_page(visit.reader, [*names, ""], before)

    def is_shown(release: Release) -> bool:
        touched = pipelines_of(visit.reader, release)
        return bool(touched.intersection(names)) and all(map(visit.may_read, touched))

    found = [release for release in page if release.pipeline or is_shown(release)]
    return visit.show(
        "releases", releases=found, older=more and page[-1].number, before=before, pipeline=pipeline or None
    )


@router.get("/{number}")
def release(visit: Visit, number: Number) -> HTMLResponse:
    if not (view := release_view(visit.reader, number)):
        raise HTTPException(404, f"There is no release {number}.")
    visit.must_read(*pipelines_of(visit.reader, view.release))
    return visit.show("release", view=view, release=view.release)
