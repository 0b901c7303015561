"""The connectors for HTTP: single files, and APIs that answer in pages of JSON."""

import re
from collections.abc import Iterable, Iterator
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import requests

from headwater.ingest.connectors.connector import Connector, Kept
from headwater.ingest.connectors.secrets import Secrets
from headwater.ingest.connectors.web_client import WebClient
from headwater.ingest.fetch_errors import HttpRejection, RequestRefused
from headwater.ingest.formats.json_records import MAX_DOCUMENT_SIZE, parse_json, to_json
from headwater.ingest.paging.page import Page
from headwater.ingest.paging.signs import Signs
from headwater.ingest.paging.tally import Tally
from headwater.ingest.paging.walk import PageWalk
from headwater.project.days import UNDATED, shift
from headwater.project.remotes import HTTP_PLACEHOLDER, Http, Pages


class _Web(Connector):
    @cached_property
    def _client(self) -> WebClient:
        headers = (
            self._contract.http.headers if self._contract.http else self._contract.options.get("headers", {})
        )
        return WebClient(self.secrets.fill(headers))

    def close(self) -> None:
        if "_client" in self.__dict__:
            self._client.close()


class Download(_Web):
    """Downloads one file from a URL. A 404 means that it has not been delivered yet."""

    def fetch(self, day: date | None) -> list[Kept]:
        address = self._contract.pattern.on(day or UNDATED)
        name = re.sub(r"//[^/]*@", "//", address.partition("?")[0])
        try:
            with self._client.answer(self.secrets.fill_url(address), {}) as response:
                return [self._keep(name, lambda file: save_file(response, file, self._contract.records))]
        except HttpRejection as error:
            if error.status == 404:
                return []
            raise


class Api(_Web):
    """Reads every page of a JSON API, and keeps the records as one file of JSON Lines.

    The rest of each page is dropped: it holds cursors and links, which change and can be secret.
    """

    def fetch(self, day: date | None) -> list[Kept]:
        return [self._keep(self.describe(day), lambda file: save_records(self._pages(day), file))]

    def describe(self, day: date | None) -> str:
        return f"http/{self._name}/{day or 'all'}.jsonl"

    def _pages(self, day: date | None) -> Iterator[list[Any]]:
        http = self._contract.http
        assert http is not None
        walk = PageWalk(self._client.page, http.pages, self._contract.records)
        return walk.pages(*first_request(http, day, self.secrets))


def first_request(http: Http, day: date | None, secrets: Secrets) -> tuple[str, dict[str, Any]]:
    """Return the address and parameters that ask for a day, with their secrets filled in."""
    params = {name: secrets.fill(_on(str(value), day)) for name, value in http.params.items()}
    return secrets.fill_url(_on(http.url, day)), params


def save_records(pages: Iterable[list[Any]], path: Path) -> None:
    """Write the records of all pages as JSON Lines."""
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        file.writelines(to_json(record) + "\n" for page in pages for record in page)


def save_file(response: requests.Response, path: Path, records_path: str | None) -> None:
    """Write an answer's body, and raise if it is only a part or a page of what is there."""
    with path.open("wb") as file:
        file.writelines(response.iter_content(2**20))
    size = path.stat().st_size
    if response.status_code == 206 and not response.headers.get("Content-Range", "").endswith(f"/{size}"):
        raise RequestRefused("it answered 206 Partial Content, with only part of the file")
    try:
        is_wrapped = records_path and size <= MAX_DOCUMENT_SIZE
        document = parse_json(path.read_text(encoding="utf-8-sig")) if is_wrapped else None
    except ValueError:
        document = None  # It may be packed, or in another encoding. Its reader judges it.
    signs, tally = Signs(Page("", document, response.headers), records_path), Tally(Pages())
    try:
        if isinstance(records := signs.page.at(records_path or ""), list):
            tally.add(signs, records)
            tally.check_totals(1)
        tally.check_last(signs)
    except RequestRefused as error:
        raise RequestRefused(f"{error}. 'pages' goes under 'http', which takes the place of 'path'") from None


def _on(text: str, day: date | None) -> str:
    if day is None:
        return text
    days = {"date": day, "next_date": shift(day, 1)}
    return HTTP_PLACEHOLDER.sub(lambda match: days[match[1]].strftime(match[2] or "%Y-%m-%d"), text)
