"""Builds the application of `headwater serve`, and runs it with Uvicorn."""

import logging
import re
import signal
import socket
from collections.abc import Callable
from contextlib import closing, suppress

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware

from headwater.api import Project
from headwater.project.errors import HeadwaterError
from headwater.project.settings import environment_value
from headwater.serve import guard
from headwater.serve.context import ServerContext
from headwater.serve.routes import features, health, sources

MODULES = (health, features, sources)


def run(project: Project, host: str, port: int, log: float, ready: Callable[[str], None]) -> None:
    """Serve until a signal stops it. `ready` is called with the server's URL once it listens."""
    token = _token()

    with _listening(host, port) as listener, closing(project.online_service()) as online:
        _log_requests()
        online.follow(serves=True)
        context = ServerContext(project, online, log)
        app = Starlette(
            routes=[route for module in MODULES for route in module.routes(context)],
            middleware=[Middleware(guard.TokenGuard, token=token, public=[health.PATH])],
            exception_handlers=guard.HANDLERS,
        )
        config = uvicorn.Config(
            app,
            access_log=False,
            log_level="warning",
            ws="none",
            lifespan="off",
            timeout_graceful_shutdown=10,
        )
        # Uvicorn raises the signal again once it has stopped, and the log of values has yet to be written then.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            ready(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
            uvicorn.Server(config).run([listener])


def _token() -> str:
    token = (environment_value("HEADWATER_TOKEN") or "").strip()
    if not re.fullmatch(r"[!-~]+", token):
        raise HeadwaterError(
            "Set HEADWATER_TOKEN to the secret that callers must send, in ASCII with no spaces. "
            "`openssl rand -hex 32` makes one."
        )
    return token


def _listening(host: str, port: int) -> socket.socket:
    if not host:  # which would mean every address
        raise HeadwaterError("Give --host an address.")
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise HeadwaterError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    # asyncio sets this only on sockets that it made. Without it, each answer's body waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _log_requests() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    guard.log.addHandler(handler)
    guard.log.setLevel(logging.INFO)
    guard.log.propagate = False
