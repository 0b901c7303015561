"""The page of a feature view's statistics."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from headwater.api.views.features import feature_statistics
from headwater.web.routes.tables import published_table
from headwater.web.visit import Visit

router = APIRouter()


@router.get("/tables/{name}/features")
def features(visit: Visit, name: str, length: Annotated[int, Query(ge=1, le=366)] = 30) -> HTMLResponse:
    table = published_table(visit, name)
    spec = table.head.features
    measured = (
        feature_statistics(visit.reader, table, spec, length) if spec and table.grant.is_whole else None
    )
    return visit.show("table_features", table=table, spec=spec, measured=measured, length=length)
