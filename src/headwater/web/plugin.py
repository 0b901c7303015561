"""The Airflow plugin. Every Airflow process loads it, so the pages themselves load only at their first request."""

from __future__ import annotations

from typing import TYPE_CHECKING
from urllib.parse import quote

from airflow.plugins_manager import AirflowPlugin

from headwater.timetable import PreviousDayTimetable
from headwater.web import PREFIX

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Receive, Scope, Send

# A blue that shows on Airflow's menu in both modes, whether or not the entry is selected.
_ICON = "data:image/svg+xml," + quote(
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" fill="none" stroke="#4ba3f5" '
    'stroke-width="2.4" stroke-linecap="round"><circle cx="4.5" cy="12" r="2.5"/>'
    '<path d="M7 12h15M7 12c7 0 5-7 15-7M7 12c7 0 5 7 15 7"/></svg>'
)


class PagesApp:
    """An ASGI application that imports the real one when it is first called."""

    def __init__(self) -> None:
        self._app: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._app is None:
            from starlette.concurrency import run_in_threadpool

            # The same event loop answers running tasks, so the imports are kept off it.
            self._app = await run_in_threadpool(_load)
        await self._app(scope, receive, send)


def _load() -> ASGIApp:
    from headwater.web.app import app

    return app


class HeadwaterPlugin(AirflowPlugin):
    """Registers Headwater's timetable, its pages, and their entries in Airflow's menus."""

    name = "headwater"
    timetables = [PreviousDayTimetable]
    fastapi_apps = [{"name": "Headwater", "app": PagesApp(), "url_prefix": PREFIX}]
    # Relative addresses follow Airflow's base URL.
    external_views = [
        {
            "name": "Headwater",
            "href": f".{PREFIX}/",
            "url_route": "headwater",
            "destination": "nav",
            "nav_top_level": True,
            "icon": _ICON,
        },
        {
            "name": "Headwater",
            "href": f".{PREFIX}/dags/{{DAG_ID}}",
            "url_route": "headwater-days",
            "destination": "dag",
            "icon": _ICON,
        },
    ]
