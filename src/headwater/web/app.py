"""The FastAPI application of the pages: its routes, security headers and error pages."""

import logging
from collections.abc import Awaitable, Callable
from urllib.parse import quote

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.exceptions import HTTPException

from headwater.project.errors import (
    HeadwaterError,
    NoProject,
    ProjectError,
    Refused,
    TransientError,
    UsageError,
)
from headwater.web.forgery import guard_forms
from headwater.web.rendering import Links, render
from headwater.web.routes import (
    branches,
    days,
    debt,
    diagnose,
    events,
    features,
    impact,
    lineage,
    models,
    overview,
    releases,
    repair,
    runs,
    search,
    static,
    tables,
)

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_STATUSES = ((UsageError, 400), (Refused, 403), (TransientError, 503))
_log = logging.getLogger(__name__)
_TITLES = {400: "That cannot be done", 403: "Not allowed", 404: "Not found", 409: "That cannot be done yet"}

app = FastAPI(openapi_url=None)
for pages in (
    overview,
    days,
    runs,
    tables,
    lineage,
    diagnose,
    impact,
    repair,
    releases,
    branches,
    search,
    debt,
    features,
    models,
    static,
):
    app.include_router(pages.router, dependencies=[Depends(guard_forms)])
app.include_router(events.router)


@app.middleware("http")
async def _add_headers(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    response = await answer(request)
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


@app.exception_handler(HTTPException)
def _refused(request: Request, error: HTTPException) -> Response:
    needs_login = error.status_code == 401 or error.detail == "Invalid JWT token"
    if needs_login and request.method == "GET" and _wants_a_page(request):
        here = f"{quote(request.scope['path'])}?{request.url.query}".removesuffix("?")
        return RedirectResponse(Links(request).airflow("api", "v2", "auth", "login", next=here), 303)
    return _failure(request, error.status_code, error.detail)


@app.exception_handler(HeadwaterError)
def _failed(request: Request, error: HeadwaterError) -> Response:
    if isinstance(error, ProjectError) and not isinstance(error, NoProject):  # it may name what is hidden
        _log.error("%s", error)
        return _failure(request, 500, "The project's files have a mistake. `headwater check` names it.")
    status = next((code for kind, code in _STATUSES if isinstance(error, kind)), 500)
    return _failure(request, status, str(error))


@app.exception_handler(RequestValidationError)
def _malformed(request: Request, error: RequestValidationError) -> Response:
    first = error.errors()[0]
    return _failure(request, 400, f"{first['loc'][-1]}: {first['msg']}.")


@app.exception_handler(Exception)
def _crashed(request: Request, error: Exception) -> Response:
    """Show a page for an unexpected error. Starlette raises the error again afterwards, so it is logged."""
    return _failure(request, 500, "The page could not be made. The API server's log has the error.")


def _failure(request: Request, status: int, message: str) -> Response:
    if not _wants_a_page(request):
        return JSONResponse({"detail": message}, status)
    return render(request, "error", status, title=_TITLES.get(status, "Something failed"), message=message)


def _wants_a_page(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")
