"""The list of branches, and what one of them changes."""

from fastapi import APIRouter, HTTPException
from fastapi.responses import HTMLResponse

from headwater.api.previews import wording
from headwater.api.views.branches import branch_view, pipelines_of
from headwater.lake import branches
from headwater.web.visit import Visit

router = APIRouter(prefix="/branches")


@router.get("")
def branch_list(visit: Visit) -> HTMLResponse:
    found = branches.listed(visit.reader.database)
    readable = [branch for branch in found if all(map(visit.may_read, pipelines_of(visit.reader, branch)))]
    return visit.show("branches", branches=readable)


@router.get("/{name:path}")
def branch(visit: Visit, name: str) -> HTMLResponse:
    if not (found := branches.find(visit.reader.database, name)):
        raise HTTPException(404, f"There is no branch {name}. It may have been promoted or dropped.")
    visit.must_read(*pipelines_of(visit.reader, found))
    view = branch_view(visit.reader, name)
    return visit.show("branch", branch=found, view=view, report=view.report, wording=wording)
