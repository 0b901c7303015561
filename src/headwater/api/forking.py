"""Calls a method of `Project` in another process, which is a warm one if a server is up."""

import logging
import os
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from headwater.api.project import Project
from headwater.ingest.connectors import airflow_connections
from headwater.project.collector import seldom
from headwater.project.errors import HeadwaterError, TransientError
from headwater.project.settings import Settings
from headwater.state.runs import Parent
from headwater.warm import processes


@dataclass(frozen=True)
class Call:
    """A call of one of a project's methods."""

    method: Callable[..., Any]
    arguments: tuple[Any, ...]
    options: dict[str, Any]


class CallFailed(Exception):
    """The other process raised something that is not one of Headwater's errors. The message is its traceback."""


class NotWarm(Exception):
    """No warm server could take the call, so it was not made."""


def call_in_process(
    project: Project, call: Call, *, seconds: float | None = None, only_warm: bool = False
) -> Any:
    """Return the call's result, or raise its error. After `seconds`, end it and raise TimeoutError.

    Its progress and log records come back to this process, which also looks up Airflow's connections for it.
    """
    ours, theirs = socket.socketpair()
    with ours, theirs:
        start = processes.start_warm if only_warm else processes.start
        if not (process := start(f"{__name__}:_answer", stdin=theirs.fileno())):
            raise NotWarm
        channel = Connection(ours.detach())
    try:
        with channel:
            channel.send((project.settings, project.parent, call, sys.path, logging.root.level))
            failed, outcome = _attend(project, channel, seconds)
    except (EOFError, ConnectionError):
        raise TransientError(
            f"The process that did the work ended with status {process.wait()}. It may have run out of memory."
        ) from None
    except BaseException:
        process.kill()
        raise
    finally:
        process.wait()
    if failed:
        raise outcome
    return outcome


def _attend(project: Project, channel: Connection, seconds: float | None) -> tuple[bool, Any]:
    """Serve the other process until it is done. Return whether it failed, and its error or result."""
    deadline = time.monotonic() + seconds if seconds else None
    while channel.poll(deadline and max(0, deadline - time.monotonic())):
        match channel.recv():
            case "progress", text:
                project.progress(text)
            case "log", name, level, text:
                logging.getLogger(name).log(level, "%s", text)
            case "connection", arguments:
                channel.send(_outcome(partial(airflow_connections.look_up, *arguments)))
            case "done", (failed, outcome):
                return failed, outcome
    raise TimeoutError


def _outcome(work: Callable[[], Any]) -> tuple[bool, Any]:
    try:
        return False, work()
    except HeadwaterError as error:
        return True, error
    except Exception:
        return True, CallFailed(traceback.format_exc())


class _Caller(logging.Handler):
    """The process that asked for the call, as the one that makes it sees it."""

    def __init__(self, channel: Connection) -> None:
        super().__init__()
        self._channel, self._turn = channel, threading.RLock()

    def tell(self, *message: object) -> None:
        with self._turn:
            self._channel.send(message)

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self.tell("log", record.name, record.levelno, self.format(record))
        except Exception:
            self.handleError(record)

    def look_up(self, *arguments: object) -> Any:
        with self._turn:
            self.tell("connection", arguments)
            failed, outcome = self._channel.recv()
        if failed:
            raise outcome
        return outcome


def _answer() -> None:
    """In the other process, make the call that comes on standard input."""
    channel = Connection(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    caller = _Caller(channel)
    settings, parent, call, sys.path[:], level = channel.recv()
    logging.basicConfig(level=level, handlers=[caller], format="%(message)s", force=True)
    airflow_connections.delegate_to(caller.look_up)
    outcome = _outcome(partial(_make, call, settings, parent, partial(caller.tell, "progress")))
    logging.root.removeHandler(caller)
    caller.tell("done", outcome)


def _make(call: Call, settings: Settings, parent: Parent | None, progress: Callable[[str], None]) -> Any:
    project = Project(settings.root, progress=progress, parent=parent)
    project.settings = settings
    with seldom():
        return call.method(project, *call.arguments, **call.options)
