"""Reads a request's body within limits, and writes a JSON response."""

import asyncio
from collections.abc import Mapping

from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

_SECONDS_FOR_A_BODY = 30


async def body_of(request: Request, limit: int) -> bytes:
    """Return a request's body, of at most `limit` bytes. One that declares a greater length is refused unread."""
    too_large = HTTPException(413, f"A request may be up to {limit:,} bytes.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise HTTPException(415, "Send the body uncompressed.")
    body = bytearray()
    try:
        async with asyncio.timeout(_SECONDS_FOR_A_BODY):
            async for chunk in request.stream():
                body += chunk
                if len(body) > limit:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, f"The body did not arrive within {_SECONDS_FOR_A_BODY} seconds.") from None
    return bytes(body)


def answer(document: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    content = to_json(document, inf_nan_mode="strings", bytes_mode="hex")
    return Response(content, status, {"cache-control": "no-store", **(headers or {})}, "application/json")
