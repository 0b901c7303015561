"""What every request passes through: the token, the turning of errors into statuses, and the request log."""

import logging
import time
from collections.abc import Collection
from hashlib import sha256
from hmac import compare_digest

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, ExceptionHandler, Message, Receive, Scope, Send

from headwater.project.errors import HeadwaterError, TransientError, UsageError
from headwater.serve.exchanges import answer

log = logging.getLogger("headwater.serve")


class TokenGuard:
    """Middleware that requires the bearer token on every path but the `public` ones, so a new route is closed."""

    def __init__(self, app: ASGIApp, token: str, public: Collection[str]) -> None:
        # Digests are compared, so that the time tells nothing of the token's length either.
        self._app, self._token, self._public = app, sha256(token.encode()).digest(), public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status = time.perf_counter(), 0

        async def sending(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await (self._app if self._admits(scope) else _unknown())(scope, receive, sending)
        except Exception as error:
            # Another library's message may quote a key.
            message = f"The server failed with {type(error).__name__}."
            log.error(message)
            await answer({"error": message}, 500)(scope, receive, sending)
        # The route's pattern is logged, never the path or the query, in which a caller may have put a key.
        if (route := getattr(scope.get("route"), "path", "-")) not in self._public:
            log.info("%s %s %d %.1f ms", scope["method"], route, status, (time.perf_counter() - began) * 1000)

    def _admits(self, scope: Scope) -> bool:
        scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
        matches = compare_digest(sha256(token.strip().encode("latin-1")).digest(), self._token)
        return (matches and scheme.lower() == "bearer") or scope["path"] in self._public


async def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return answer({"error": error.detail}, error.status_code, error.headers)
    status = 400 if isinstance(error, UsageError) else 503 if isinstance(error, TransientError) else 500
    return answer({"error": str(error)}, status)


HANDLERS: dict[type[Exception], ExceptionHandler] = {HTTPException: _refusal, HeadwaterError: _refusal}


def _unknown() -> Response:
    message = "Send the server's token, as `Authorization: Bearer TOKEN`."
    return answer({"error": message}, 401, {"www-authenticate": "Bearer"})
