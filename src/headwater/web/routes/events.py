"""The endpoint that takes events from OpenLineage's HTTP transport."""

import json
import zlib
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request

from headwater._compat.airflow import api_server
from headwater._compat.airflow.api_server import User
from headwater.lineage.events import BadEvent
from headwater.web.forgery import refuse_other_sites
from headwater.web.visit import project_reader

MAX_BYTES = 16 * 2**20

router = APIRouter()


def _writer(request: Request, user: User) -> None:
    """Require a bearer token of a user who may edit all DAGs."""
    # Airflow takes a bearer token over the cookie, so where there is one, it is what named the user.
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise HTTPException(401, "Send an Airflow token, as `Authorization: Bearer TOKEN`.")
    refuse_other_sites(request)
    if not api_server.may_edit(user, None):
        raise HTTPException(403, "Sending events needs the right to edit DAGs.")


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        _within_limit(body)
    return bytes(body)


@router.post("/api/v1/lineage", status_code=201, dependencies=[Depends(_writer)])
def receive(request: Request, body: Annotated[bytes, Depends(_body)]) -> dict[str, int]:
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip"):
        raise HTTPException(415, "Send the event as it is, or with gzip.")
    try:
        document = json.loads(_unzipped(body) if encoding == "gzip" else body)
    except (ValueError, RecursionError):
        raise HTTPException(400, "The body is not JSON.") from None
    # A string would be taken for the path of a file.
    if not isinstance(document, dict):
        raise HTTPException(400, "The body must be one event, as a JSON object.")
    try:
        imported = project_reader().project.import_events([document])
    except BadEvent as error:
        raise HTTPException(400, str(error)) from None
    return {"new": imported.new, "repeated": imported.repeated}


def _unzipped(body: bytes) -> bytes:
    stream = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16)
    try:
        content = stream.decompress(body, MAX_BYTES + 1)
    except zlib.error:
        raise HTTPException(400, "The body is not gzip.") from None
    _within_limit(content)
    if not stream.eof or stream.unused_data:
        raise HTTPException(400, "The body is not one whole gzip stream.")
    return content


def _within_limit(content: bytes | bytearray) -> None:
    if len(content) > MAX_BYTES:
        raise HTTPException(413, f"An event may be up to {MAX_BYTES // 2**20} MB, before and after gzip.")
