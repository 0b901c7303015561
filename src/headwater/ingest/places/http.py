"""Files at HTTP addresses, and APIs that answer in pages of JSON."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from headwater.ingest.formats.json_records import at_path, parse_json, records_of, to_json, wrapped_lists
from headwater.ingest.places.place import Kept, Place, Refused, Unavailable
from headwater.ingest.places.retrying import with_retries
from headwater.ingest.problems import BadFile
from headwater.project.code import digest
from headwater.project.days import shift
from headwater.project.remotes import HTTP_PLACEHOLDER, Http

MAX_PAGES = 100_000
_TIMEOUTS = (15, 120)
_PASSING = (408, 425, 429, 500, 502, 503, 504)
_SAYS_MORE = re.compile(
    r"(?i)(odata)?next(url|uri|link|page|cursor|token|pagetoken|pageurl|offset)?|has(more|next)(page)?"
)

# At DEBUG it logs each address, with any token that is in it.
logging.getLogger("urllib3.connectionpool").setLevel(logging.INFO)


class _Session(requests.Session):
    def rebuild_auth(self, prepared_request: Any, response: Any) -> None:
        """requests withholds only Authorization from another host. Any header of ours may be a key."""
        super().rebuild_auth(prepared_request, response)
        if self.should_strip_auth(response.request.url, prepared_request.url):
            for name in self.headers.keys() - requests.utils.default_headers().keys():
                prepared_request.headers.pop(name, None)


class _Web(Place):
    @cached_property
    def _session(self) -> requests.Session:
        session = _Session()
        headers = (
            self._contract.http.headers if self._contract.http else self._contract.options.get("headers", {})
        )
        session.headers.update(self.secrets.fill(headers))
        return session

    def close(self) -> None:
        if "_session" in self.__dict__:
            self._session.close()

    @contextmanager
    def _get(
        self, url: str, params: dict[str, Any], *, may_be_missing: bool = False
    ) -> Iterator[requests.Response]:
        host = urlsplit(url).hostname
        try:
            with self._session.get(url, params=params, timeout=_TIMEOUTS, stream=True) as response:
                answer = f"{host} answered {response.status_code} {response.reason}"
                if response.status_code in _PASSING:
                    raise Unavailable(answer, _retry_after(response))
                if not response.ok and not (may_be_missing and response.status_code == 404):
                    raise Refused(answer)
                yield response
        except UnicodeError:
            raise Refused("a header has a character that HTTP cannot carry, such as a curly quote") from None
        except requests.RequestException as error:
            # Its text holds the whole address.
            is_wrong = isinstance(
                error, ValueError | requests.exceptions.SSLError | requests.TooManyRedirects
            )
            raise (Refused if is_wrong else Unavailable)(f"{type(error).__name__} from {host}") from None


class Download(_Web):
    def fetch(self, day: date | None) -> list[Kept]:
        address = self._contract.pattern.on(day or date.min)
        with self._get(self.secrets.fill_url(address), {}, may_be_missing=True) as response:
            if not response.ok:
                return []

            def write(partial: Path) -> None:
                with partial.open("wb") as file:
                    file.writelines(response.iter_content(2**20))

            return [self._keep(re.sub(r"//[^/]*@", "//", address.partition("?")[0]), write)]


class Api(_Web):
    """Only the records are kept. The pages around them hold cursors and links, which change and can be secret."""

    def fetch(self, day: date | None) -> list[Kept]:
        def write(partial: Path) -> None:
            with partial.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
                file.writelines(to_json(record) + "\n" for page in self._pages(day) for record in page)

        return [self._keep(self.describe(day), write)]

    def describe(self, day: date | None) -> str:
        return f"http/{self._name}/{day or 'all'}.jsonl"

    @property
    def _http(self) -> Http:
        assert self._contract.http is not None
        return self._contract.http

    def _pages(self, day: date | None) -> Iterator[list[Any]]:
        paging = self._http.pages
        first = url = self.secrets.fill_url(_on(self._http.url, day))
        params = {name: self.secrets.fill(_on(str(value), day)) for name, value in self._http.params.items()}
        if paging.parameter and not paging.cursor:
            params[paging.parameter] = paging.first_page or 0
        seen = set()
        for number in count(1):
            document, link = with_retries(lambda: self._page(url, params))  # noqa: B023
            records = self._records(document)
            mark = digest(to_json(records)) if records else digest(url, params)
            if mark in seen or number > MAX_PAGES:
                raise Refused(
                    f"page {number} repeats an earlier one, or there is no last page. Check 'pages'"
                )
            seen.add(mark)
            yield records
            following = at_path(document, paging.cursor or paging.next_url or "")
            if paging.parameter and not paging.cursor:
                if not records:
                    return
                params[paging.parameter] += len(records) if paging.offset else 1
            elif paging.parameter and following not in (None, ""):
                params[paging.parameter] = following
            elif not paging.parameter and (following := following if paging.next_url else link):
                url, params = urljoin(url, str(following)), {}
                if _origin(url) != _origin(first):
                    raise Refused(
                        "a page links to another server, which would be sent this source's credentials"
                    )
            elif more := _sign_of_more(document):
                raise Refused(
                    f"its answer has '{more}', so there are more pages. Say how to get them in 'pages'"
                )
            else:
                return

    def _page(self, url: str, params: dict[str, Any]) -> tuple[Any, str | None]:
        with self._get(url, params) as response:
            try:
                document = (
                    parse_json(response.content.decode("utf-8-sig")) if response.status_code != 204 else []
                )
            except ValueError:
                raise Refused("its answer is not JSON. For a file at an address, use 'path'") from None
            return document, response.links.get("next", {}).get("url")

    def _records(self, document: Any) -> list[Any]:
        path = self._contract.records
        if path is None and not isinstance(document, list):
            guess = next(wrapped_lists(document), "KEY")
            raise Refused(f"its answer is not a list. Say where the records are, such as 'records: {guess}'")
        try:
            return records_of(document, path) if document != [] else []
        except BadFile as problem:
            raise Refused(f"its answer {problem}") from None


def _on(text: str, day: date | None) -> str:
    if day is None:
        return text
    days = {"date": day, "next_date": shift(day, 1)}
    return HTTP_PLACEHOLDER.sub(lambda match: days[match[1]].strftime(match[2] or "%Y-%m-%d"), text)


def _origin(url: str) -> tuple[object, ...]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or {"http": 80, "https": 443}.get(parts.scheme)


def _sign_of_more(document: Any, prefix: str = "") -> str | None:
    for key, value in document.items() if isinstance(document, dict) else ():
        if value and _SAYS_MORE.fullmatch(re.sub(r"[\W_]", "", key)):
            return prefix + str(key)
        if found := _sign_of_more(value, f"{prefix}{key}."):
            return found
    return None


def _retry_after(response: requests.Response) -> float:
    try:
        return Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    except InvalidHeader:
        return 0
