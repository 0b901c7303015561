"""Makes HTTP requests for one source, and sorts their faults into those that may pass and those that will not."""

import logging
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from headwater.ingest.connectors.retrying import with_retries
from headwater.ingest.fetch_errors import HttpRejection, RequestRefused, Unavailable
from headwater.ingest.formats.json_records import parse_json
from headwater.ingest.paging.page import Page

_TIMEOUTS = (15, 120)
_PASSING = (202, 408, 425, 429, 500, 502, 503, 504)  # 202 says that the answer is still being made
_CONNECTION_LOST = (ssl.SSLEOFError, ssl.SSLZeroReturnError, ssl.SSLSyscallError)

# At DEBUG it logs each address, with any token that is in it.
logging.getLogger("urllib3.connectionpool").setLevel(logging.INFO)


class NotJson(RequestRefused):
    """An answer is not one JSON document."""


class WebClient(requests.Session):
    """A session with one server, which alone is sent the source's headers and login."""

    def __init__(self, headers: Mapping[str, str]) -> None:
        super().__init__()
        self.headers.update(headers)

    def rebuild_auth(self, prepared_request: Any, response: Any) -> None:
        """Drop all of the source's headers on a redirect to another host.

        requests drops only Authorization, but any of them may hold a key.
        """
        super().rebuild_auth(prepared_request, response)
        if self.should_strip_auth(response.request.url, prepared_request.url):
            for name in self.headers.keys() - requests.utils.default_headers().keys():
                prepared_request.headers.pop(name, None)

    @contextmanager
    def answer(self, url: str, params: dict[str, Any]) -> Iterator[requests.Response]:
        """Make one GET request, and yield the streaming response.

        Raises `Unavailable` or `RequestRefused`, also for a fault while the body is being read.
        """
        parts = urlsplit(url)
        host = parts.hostname
        if parts.username or parts.password:
            # The session keeps the login, since the links to later pages do not have it.
            login = (unquote_to_bytes(parts.username or ""), unquote_to_bytes(parts.password or ""))
            self.auth = requests.auth.HTTPBasicAuth(*login)
            url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        try:
            with self.get(url, params=params, timeout=_TIMEOUTS, stream=True) as response:
                status, wait = response.status_code, _wait_asked_for(response)
                answer = f"{host} answered {status} {response.reason}"
                if status in _PASSING or (status == 403 and wait is not None):
                    raise Unavailable(answer, wait or 0)
                if status >= 300:
                    raise HttpRejection(answer, status)
                yield response
        except UnicodeError:
            raise RequestRefused(
                "a header has a character that HTTP cannot carry, such as a curly quote"
            ) from None
        except requests.RequestException as error:
            # Its text holds the whole address.
            is_wrong = isinstance(
                error, ValueError | requests.exceptions.SSLError | requests.TooManyRedirects
            ) and not _was_cut_off(error)
            raise (RequestRefused if is_wrong else Unavailable)(
                f"{type(error).__name__} from {host}"
            ) from None

    def page(self, url: str, params: dict[str, Any]) -> Page:
        """Get one answer of JSON, trying again after faults that may pass."""

        def attempt() -> Page:
            with self.answer(url, params) as response:
                content, status = response.content, response.status_code
            try:
                document = [] if status == 204 else parse_json(content.decode("utf-8-sig"))
            except ValueError:
                raise NotJson("its answer is not JSON. For a file at an address, use 'path'") from None
            return Page(response.url, document, response.headers, status)

        return with_retries(attempt)


def _wait_asked_for(response: requests.Response) -> float | None:
    """Return the seconds that Retry-After or a spent rate limit asks for, or None if the answer has neither."""
    headers = response.headers
    if "Retry-After" in headers:
        try:
            return Retry().parse_retry_after(headers["Retry-After"])
        except InvalidHeader:
            return 0
    if headers.get("X-RateLimit-Remaining") == "0":
        reset = headers.get("X-RateLimit-Reset", "")
        # Only a time in seconds since 1970 is understood, and that has ten digits.
        return max(int(reset) - time.time(), 0) if reset.isdecimal() and len(reset) == 10 else 0
    return None


def _was_cut_off(error: BaseException | None) -> bool:
    """Whether a TLS error came of a lost connection, and not of a certificate or a protocol that is wrong."""
    while error and not isinstance(error, _CONNECTION_LOST):
        error = error.__cause__ or error.__context__
    return error is not None
