"""SQLAlchemy engines from users' URLs, and what their errors mean."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import (
    ArgumentError,
    DataError,
    DBAPIError,
    IntegrityError,
    InterfaceError,
    OperationalError,
)

from headwater.project.errors import ProjectError, TransientError, UsageError

# In these SQLSTATE classes the server or the connection is at fault, not the request.
_TRANSIENT_STATES = ("08", "25P03", "40", "53", "55", "57", "58")
_WRONG_LOGIN = re.compile(
    r"authentication failed|does not exist|no password|Access denied|no such|syntax error"
)
_SESSION = {
    "sqlite": "pragma busy_timeout = 60000",
    # A worker that is cut off while it publishes would otherwise block all others for hours.
    "postgresql": "set idle_in_transaction_session_timeout = '10min'; set tcp_keepalives_idle = 60; "
    "set tcp_keepalives_interval = 10; set tcp_keepalives_count = 6",
}


def parse_url(text: str) -> sa.URL:
    # Airflow, and many hosts, spell it the way SQLAlchemy does not.
    return sa.make_url(re.sub("^postgres://", "postgresql://", text))


def may_pass(error: DBAPIError) -> bool:
    """Return whether a database error is transient, so that a retry may work."""
    if state := getattr(error.orig, "sqlstate", None):
        return bool(state.startswith(_TRANSIENT_STATES))
    return isinstance(error, OperationalError | InterfaceError) and not _WRONG_LOGIN.search(str(error.orig))


@contextmanager
def explained() -> Iterator[None]:
    """Turn the driver's errors into Headwater's, except an IntegrityError, which callers handle."""
    try:
        yield
    except IntegrityError:
        raise
    except DBAPIError as error:
        reason = re.sub(r"\s+", " ", str(error.orig)).strip()
        if may_pass(error):
            raise TransientError(f"The database failed: {reason}") from None
        kind = UsageError if isinstance(error, DataError) else ProjectError
        raise kind(f"The database refused: {reason}") from None


def catalog_engine(text: str, *, syncs: bool = True) -> sa.Engine:
    """Return an engine for Headwater's own database, given its URL.

    Without `syncs`, a commit to SQLite does not wait for the disk. A power cut may then undo it, whole, until any
    later commit has waited.
    """
    url = _catalog_url(text)
    backend, options = url.get_backend_name(), dict[str, Any]()
    if backend == "postgresql":
        url = url.set(query={"connect_timeout": "30", "client_encoding": "utf8", **url.query})
        # A connection may be dropped while a job runs. Under a stricter level, a lock would not show new rows.
        options = {"pool_pre_ping": True, "isolation_level": "READ COMMITTED"}
    try:
        engine = sa.create_engine(url, hide_parameters=True, **options)
    except (ImportError, ArgumentError) as error:
        raise ProjectError(
            f"HEADWATER_DATABASE cannot be used: {error}. For postgresql://, install Headwater's `postgres` extra."
        ) from None

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.cursor().execute(_SESSION[backend])
        if backend == "sqlite" and not syncs:
            connection.cursor().execute("pragma synchronous = normal")
        connection.commit()

    return engine


def _catalog_url(text: str) -> sa.URL:
    """Parse the database's URL without revealing its password.

    The parser's own errors quote the text. And after an unescaped @, part of a password would pass for the host.
    """
    with suppress(ArgumentError, ValueError):
        url = parse_url(text)
        if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
            return url
        if url.get_backend_name() == "postgresql" and "@" not in f"{url.host}{url.database}":
            return url
    raise ProjectError(
        "HEADWATER_DATABASE must be postgresql://USER:PASSWORD@HOST/NAME, with any @ in the password "
        "written as %40, or sqlite:///FILE."
    )
