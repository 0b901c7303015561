"""The pages of models and their monitors."""

from collections.abc import Iterable

from fastapi import APIRouter, HTTPException
from fastapi.responses import HTMLResponse

from headwater.api.views.models import model_listing, trained, watched
from headwater.web.visit import Visit

router = APIRouter(prefix="/models")


@router.get("")
def model_list(visit: Visit) -> HTMLResponse:
    found = model_listing(visit.reader)

    def may_read(tables: Iterable[str]) -> bool:
        return all(visit.may_read(name) for table in tables for name in visit.reader.pipelines_of(table))

    monitors = [
        watched(visit.reader, n, monitor) for n, monitor in found.monitors.items() if may_read(monitor.tables)
    ]
    named = {one.monitor.model for one in monitors}
    return visit.show(
        "models", listing=found, monitors=monitors, models=[m for m in found.models if m not in named]
    )


@router.get("/{subject}")
def model(visit: Visit, subject: str) -> HTMLResponse:
    """Show one model. `subject` is a monitor's name, or the table of a SQL model, which has a dot in it."""
    found = model_listing(visit.reader)
    monitors = {name: one for name, one in found.monitors.items() if subject in (name, one.model)}
    if not monitors and subject not in found.models:
        raise HTTPException(404, f"There is no model or monitor {subject}.")
    table = monitors[subject].model if subject in monitors else subject
    table = table if table in found.models else None
    visit.must_read_tables(filter(None, [table, *(name for one in monitors.values() for name in one.tables)]))
    return visit.show(
        "model",
        subject=subject,
        model_table=table,
        trained=trained(visit.reader, table) if table else None,
        monitors=[watched(visit.reader, name, one) for name, one in monitors.items()],
    )
