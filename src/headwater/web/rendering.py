"""Renders templates, and builds the URLs that they link to."""

from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from headwater.project.code import digest, file_digest
from headwater.web import PREFIX, charts, drift_charts, formats

STATIC = {path.name: path for path in sorted(Path(__file__).with_name("static").iterdir())}


class Links:
    """Builds URLs of Headwater's pages, Airflow's pages and static files, under the server's base path."""

    def __init__(self, request: Request) -> None:
        self._root: str = request.scope["root_path"]

    def page(self, *parts: object, **query: object) -> str:
        return _address(self._root, parts, query)

    def airflow(self, *parts: object, **query: object) -> str:
        return _address(self._root.removesuffix(PREFIX), parts, query)

    def static(self, name: str) -> str:
        return self.page("static", _static_version(), name)


def render(request: Request, template: str, status: int, /, **values: Any) -> HTMLResponse:
    links = Links(request)
    found = _environment().get_template(f"{template}.html")
    return HTMLResponse(
        found.render(url=links.page, airflow=links.airflow, static=links.static, **values), status
    )


def _address(root: str, parts: tuple[object, ...], query: dict[str, object]) -> str:
    given = urlencode({name: value for name, value in query.items() if value is not None})
    return f"{root}/{'/'.join(quote(str(part), safe='') for part in parts)}{'?' if given else ''}{given}"


@cache
def _static_version() -> str:
    return digest(*map(file_digest, STATIC.values()))[:8]


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("headwater.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(formats.FILTERS, plot=charts.plot, bars=charts.bars)
    environment.filters.update(drift_charts.FILTERS)
    return environment
