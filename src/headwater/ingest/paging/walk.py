"""Asks for one page after another, as a contract's `pages` says, until there is evidence of the end."""

from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote_plus, urljoin, urlsplit

from headwater.ingest.fetch_errors import HttpRejection, RequestRefused
from headwater.ingest.formats.json_records import wrapped_lists
from headwater.ingest.paging.page import NEXT_LINK, Page, fields_of, query_of
from headwater.ingest.paging.signs import Signs
from headwater.ingest.paging.tally import Tally
from headwater.project.remotes import Pages

MAX_PAGES = 100_000
_NOT_FOUND = 404
_OUT_OF_RANGE = (400, _NOT_FOUND, 416, 422)

Request = tuple[str, dict[str, Any]]  # an address, and parameters to add to it
Get = Callable[[str, dict[str, Any]], Page]


class PageWalk:
    """One reading of an API, from its first page to its last."""

    def __init__(self, get: Get, paging: Pages, records_path: str | None) -> None:
        self._get, self._paging, self._records_path = get, paging, records_path
        self._tally = Tally(paging)
        self._keys: set[str] = set()  # those at the top of the pages so far

    def pages(self, url: str, params: dict[str, Any]) -> Iterator[list[Any]]:
        """Yield each page's records.

        Raises at the end if some may be missing, so nothing should be stored before the iterator is exhausted.
        """
        paging, tally = self._paging, self._tally
        request = (url, params)
        if paging.parameter and paging.is_counted:
            request = with_parameter(request, paging.parameter, paging.first_page or paging.first_offset)
        asked: list[Request] = []  # since the last page with records
        last: Signs | None = None
        while tally.pages < MAX_PAGES:
            try:
                signs = Signs(self._get(*request), self._records_path, paging.ignore)
            except HttpRejection as error:
                if last is None or error.status not in _OUT_OF_RANGE:
                    raise
                return self._end_at_rejection(last, error)
            records = self._records(signs)
            if not tally.add(signs, records):
                assert last is not None
                return self._end_at_repeat(last, request)
            if last is None and records:
                self._check_first(signs)
            yield records
            asked = [request] if records else [*asked[-100:], request]
            following = None if signs.says_last else self._next(request, signs, records)
            if not records and (following is None or following in asked or tally.is_proven):
                return self._end_at_empty(last, signs)
            if following is None:
                tally.check_totals(tally.pages)
                return tally.check_last(signs)
            request, last = following, signs
        raise RequestRefused(f"there is no last page in the first {MAX_PAGES:,}. Check 'pages'")

    def _check_first(self, signs: Signs) -> None:
        """Raise for a `pages` that would pass over records even if the API gave no sign of them."""
        paging = self._paging
        if (paging.first_page or 0) > 1:
            raise RequestRefused("'first_page' would skip pages. Set it to 0 or 1")
        if paging.first_page and not signs.total and (field := signs.previous):
            raise RequestRefused(
                f"its first page has '{field.path}', so it is not the first. Check 'first_page'"
            )
        if paging.offset and paging.parameter == "page":
            raise RequestRefused("'offset' would count records in 'page', and skip pages. Use 'first_page'")
        path = paging.cursor or paging.next_url
        if path and isinstance(signs.page.document, list) and not path.startswith("header."):
            raise RequestRefused(f"its answer is a list, which can have no '{path}'. Check 'pages'")

    def _next(self, request: Request, signs: Signs, records: list[Any]) -> Request | None:
        """Return the request for the page after this one, or None if `pages` leads no further."""
        paging, page = self._paging, signs.page
        if paging.parameter is None:
            link = page.at(paging.next_url or NEXT_LINK)
            if not link:
                return None
            url = urljoin(page.url if _origin(page.url) == _origin(request[0]) else request[0], str(link))
            if _origin(url) != _origin(request[0]):
                raise RequestRefused(
                    "a page links to another server, which would be sent this source's credentials"
                )
            return url, {}
        value = self._next_value(request[1].get(paging.parameter), page, records)
        if value is False or value in (None, ""):
            return None
        for field in signs.pointers:
            linked = query_of(f"?{str(field.value).partition('?')[2]}").get(paging.parameter, "")
            if linked.isdecimal() and isinstance(value, int) and int(linked) < value:
                raise RequestRefused(
                    f"'pages' would skip past the page that '{field.path}' links to. Check 'pages'"
                )
        return with_parameter(request, paging.parameter, value)

    def _next_value(self, current: Any, page: Page, records: list[Any]) -> Any:
        """Return the paging parameter's next value, or None."""
        paging = self._paging
        if paging.cursor:
            return page.at(paging.cursor)
        if not records:
            return None
        if paging.last_record is None:
            return current + (len(records) if paging.offset else 1)
        cursor = {field.path: field.value for field in fields_of(records[-1])}.get(paging.last_record)
        if cursor in (None, ""):
            raise RequestRefused(f"a page's last record has no '{paging.last_record}'. Check 'last_record'")
        return cursor

    def _end_at_empty(self, last: Signs | None, signs: Signs) -> None:
        """Raise unless an empty page, with no new page to go to, is really the end."""
        paging, tally = self._paging, self._tally
        tally.check_totals(tally.pages - paging.is_counted)
        is_ours = paging.is_counted or paging.last_record is not None
        if (
            last
            and is_ours
            and last.more
            and not (signs.says_last or signs.has_empty_pointer or tally.is_proven)
        ):
            raise tally.unfinished(last.more)
        was_followed = signs.page.at(paging.cursor or paging.next_url or NEXT_LINK)
        tally.check_last(signs, explained=signs.pointers if is_ours or was_followed else ())

    def _end_at_rejection(self, last: Signs, error: HttpRejection) -> None:
        """Raise unless a status such as 404 is really the end. An API also refuses an expired cursor that way."""
        tally = self._tally
        # A cursor promises a next page, unless it follows a short page and so may only mark a position.
        was_promised = not (self._paging.is_counted or self._paging.last_record or tally.ends_short)
        is_evident = tally.is_proven or last.has_empty_pointer
        if last.more or (not is_evident and (was_promised or last.pointers or error.status != _NOT_FOUND)):
            raise RequestRefused(
                f"{error} for page {tally.pages + 1}, and nothing shows that page {tally.pages} was the last. "
                "Check 'pages'"
            )
        tally.check_totals(tally.pages)

    def _end_at_repeat(self, last: Signs, request: Request) -> None:
        """Raise unless a repeated page is really the end. An API that ignores the paging parameter also repeats."""
        paging, tally = self._paging, self._tally
        # The parameter is known to work, and the API gave back the very cursor that it was sent.
        stood_still = (
            tally.pages > 1
            and paging.cursor is not None
            and last.page.query.get(str(paging.parameter)) == str(request[1][str(paging.parameter)])
        )
        is_proven = tally.is_proven and (tally.pages > 1 or not last.pointers)
        is_evident = is_proven or stood_still or last.has_empty_pointer
        if last.more or not (is_evident or (tally.ends_short and not last.pointers)):
            raise RequestRefused(f"page {tally.pages + 1} repeats an earlier one. Check 'pages'")
        tally.check_totals(tally.pages)

    def _records(self, signs: Signs) -> list[Any]:
        page, path = signs.page, self._records_path
        document = page.document
        records = document if path is None or document == [] else page.at(path)
        if field := signs.failure(has_records=bool(records)):
            raise RequestRefused(f"its answer reports a failure in '{field.path}'")
        if records is None and self._is_empty(signs):
            return []
        if isinstance(records, list):
            self._keys.update(document if isinstance(document, dict) else ())
            return records
        guess = next(wrapped_lists(document), None)
        if path is None:
            raise RequestRefused(
                f"its answer is not a list. Say where the records are, such as 'records: {guess or 'KEY'}'"
            )
        hint = f". It has one at '{guess}'" if guess else ""
        raise RequestRefused(
            f"its answer has no list at '{path}', where the contract's 'records' points{hint}"
        )

    def _is_empty(self, signs: Signs) -> bool:
        """Whether a page whose list is null or left out has no records, and is not some other kind of answer."""
        document = signs.page.document
        if not isinstance(document, dict):
            return document is None and self._tally.pages > 0
        if self._records_path in signs.page.fields or not document:
            return True
        if self._tally.pages:
            return document.keys() <= self._keys or signs.says_last or signs.has_empty_pointer
        says_none = any(field.number == 0 and field.keys[0] != "header" for field in signs.near)
        return says_none and not any(wrapped_lists(document))


def with_parameter(request: Request, name: str, value: Any) -> Request:
    """Return a request with a parameter set, in place of any of that name in its address."""
    url, params = request
    address, _, query = url.partition("?")
    others = [pair for pair in query.split("&") if pair and unquote_plus(pair.partition("=")[0]) != name]
    return f"{address}?{'&'.join(others)}".removesuffix("?"), params | {name: value}


def _origin(url: str) -> tuple[object, ...]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or {"http": 80, "https": 443}.get(parts.scheme)
