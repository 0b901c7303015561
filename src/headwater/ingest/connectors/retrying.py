"""Retries for faults that may pass, and a circuit breaker for a source whose faults do not."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import TypeVar

import tenacity

from headwater.ingest.connectors.connector import Connector
from headwater.ingest.fetch_errors import RequestRefused, Unavailable
from headwater.project.errors import ProjectError, TransientError
from headwater.project.tables import Table
from headwater.state import breakers
from headwater.state.breakers import Breaker
from headwater.state.database import Database

T = TypeVar("T")

ATTEMPTS = 4
LONGEST_WAIT = 120  # seconds. A server that asks for longer is left alone until then.
FAILURES_TO_OPEN = 3
OPEN_FOR = timedelta(minutes=15)


class GaveUp(Exception):
    """A request failed on every attempt.

    It is not an `Unavailable`, so that the retries of a whole delivery do not multiply those of one page.
    """

    def __init__(self, last: Unavailable) -> None:
        self.last = last


def with_retries(request: Callable[[], T]) -> T:
    """Call `request`, retrying with exponential backoff while it raises `Unavailable`. Raises `GaveUp` at the end."""
    backoff = tenacity.wait_exponential_jitter(1, jitter=0.5)

    def asked(state: tenacity.RetryCallState) -> float:
        return float(getattr(state.outcome and state.outcome.exception(), "retry_after", 0))

    try:
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Unavailable),
            wait=lambda state: max(backoff(state), asked(state)),
            stop=lambda state: state.attempt_number >= ATTEMPTS or asked(state) > LONGEST_WAIT,
            sleep=pause,
            reraise=True,
        )(request)
    except Unavailable as error:
        raise GaveUp(error) from None


def pause(seconds: float) -> None:
    time.sleep(seconds)


def guarded(
    database: Database, table: Table, connector: Connector, request: Callable[[], T], *, force: bool
) -> T:
    """Call a remote connector with retries, behind the source's circuit breaker, which `force` bypasses.

    Raises `ProjectError` or `TransientError`, with secrets removed from the message.
    """
    breaker, now = breakers.failing(database).get(table.name), datetime.now(UTC)
    if breaker and breaker.open_until and breaker.open_until > now and not force:
        raise TransientError(
            f"{table.name} keeps failing ({breaker.error}), so it is left alone until "
            f"{breaker.open_until:%Y-%m-%d %H:%M} UTC. Run with --force to try it now."
        )
    try:
        result = with_retries(request)
    except RequestRefused as error:
        raise ProjectError(f"{table.file}: {connector.secrets.redact(str(error))}.") from None
    except GaveUp as error:
        message, failures = (
            connector.secrets.redact(str(error.last)),
            1 + (breaker.failures if breaker else 0),
        )
        rest = max(timedelta(seconds=error.last.retry_after), OPEN_FOR * (failures >= FAILURES_TO_OPEN))
        breakers.record(
            database,
            table.name,
            Breaker(table.name, failures, message, datetime.now(UTC) + rest if rest else None),
        )
        raise TransientError(f"{table.name} could not be fetched: {message}.") from None
    if breaker:
        breakers.record(database, table.name, None)
    return result
