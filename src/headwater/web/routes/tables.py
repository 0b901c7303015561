"""The list of tables, and a table's columns, profile and versions."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field

from headwater._compat.airflow.api_server import secret
from headwater.api.views.profiles import latest_columns, series
from headwater.api.views.rows import RECORDS_PAGE, RowKey, row_page, why_view
from headwater.api.views.tables import TABLES_PAGE, TableView, table_page, table_versions, table_view
from headwater.web.routes import Number
from headwater.web.visit import Visit

router = APIRouter(prefix="/tables")


class Cell(BaseModel):
    """The query parameters that name a row, or one cell of it, to trace."""

    row: int = Field(default=0, ge=0, lt=2**64)
    twin: int | None = None  # the `tiebreak` of a RowKey
    day: date | None = None
    column: str = ""
    release: int | None = Field(default=None, gt=0, lt=2**31)
    offset: int = Field(default=0, ge=0, lt=2**31)


@router.get("")
def table_list(visit: Visit, q: str = "", page: Number = 1) -> HTMLResponse:
    tables, total = table_page(visit.reader, q.strip(), page)
    return visit.show("tables", tables=tables, total=total, q=q.strip(), page=page, size=TABLES_PAGE)


@router.get("/{name}")
def columns(visit: Visit, name: str) -> HTMLResponse:
    table = published_table(visit, name)
    return visit.show("table_columns", table=table, columns=latest_columns(visit.reader, table))


@router.get("/{name}/profile")
def profile(
    visit: Visit, name: str, length: Annotated[int, Query(ge=2, le=366)] = 30, until: date | None = None
) -> HTMLResponse:
    table = published_table(visit, name)
    found = series(visit.reader, table, length, until)
    return visit.show("table_profile", table=table, series=found, length=length, until=until)


@router.get("/{name}/versions")
def versions(visit: Visit, name: str, before: Number | None = None) -> HTMLResponse:
    table = published_table(visit, name)
    found, more = table_versions(visit.reader, name, before)
    return visit.show("table_versions", table=table, versions=found, more=more, before=before)


@router.get("/{name}/rows")
def rows(
    visit: Visit, name: str, day: date | None = None, column: str = "", value: str = "", page: Number = 1
) -> HTMLResponse:
    table = published_table(visit, name)
    found = row_page(visit.reader, table, day, column, value, page, secret())
    return visit.show("table_rows", table=table, found=found, column=column, value=value, page=page)


@router.get("/{name}/why")
def why(visit: Visit, name: str, asked: Annotated[Cell, Query()]) -> HTMLResponse:
    table = published_table(visit, name)
    found = why_view(
        visit.reader,
        table,
        RowKey(asked.row, asked.twin),
        asked.day,
        asked.column or None,
        asked.release,
        asked.offset,
        secret(),
    )
    visit.must_read_tables(step.table for step in (found.steps if found else ()))
    return visit.show("table_why", table=table, why=found, asked=asked, size=RECORDS_PAGE)


def published_table(visit: Visit, name: str) -> TableView:
    """Return a table that the user may read, or refuse the request."""
    if not (table := table_view(visit.reader, name)):
        raise HTTPException(404, f"No table {name} is published.")
    visit.must_read(*table.pipelines)
    return table
