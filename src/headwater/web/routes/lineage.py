"""The page that draws the lineage graph around a table, or of a pipeline."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from headwater.api.views.neighbourhood import NeighbourhoodFinder
from headwater.web.visit import Visit

router = APIRouter()


@router.get("/lineage")
def lineage(visit: Visit, target: str = "", pipeline: str = "", turn: int = 0) -> HTMLResponse:
    finder, table, column = NeighbourhoodFinder(visit.reader), None, None
    if target.strip():
        table, column = finder.graph.find(target.strip())
        graph = finder.around(table, turn=turn)
    else:
        pipeline = pipeline or next((known.name for known in visit.pipelines), "")
        graph = finder.of_pipeline(pipeline)
    return visit.show("lineage", graph=graph, table=table, column=column, pipeline=pipeline, turn=turn)
