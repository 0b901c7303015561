"""Works out where an API keeps its records and how it paginates, by trying what its first response suggests."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

from headwater.ingest.fetch_errors import RequestRefused
from headwater.ingest.paging.page import NEXT_LINK, AnswerField, Page, plain
from headwater.ingest.paging.signs import Signs
from headwater.ingest.paging.walk import Get, PageWalk, Request, with_parameter
from headwater.project.errors import UsageError
from headwater.project.phrases import some
from headwater.project.remotes import Pages

MAX_PAGES_SAMPLED = 20
_RECORDS = ("data", "results", "items", "records", "value", "values", "rows", "hits", "features", "content")
_CURSORS = (
    "cursor",
    "after",
    "page_token",
    "pageToken",
    "start_cursor",
    "starting_after",
    "pagination_token",
)
_PAGE_NUMBERS = ("page", "page_number", "pageNumber", "page[number]")
_OFFSETS = ("offset", "startAt", "skip", "start", "$offset", "$skip", "from", "resultOffset", "page[offset]")
_PAGE_SIZES = ("limit", "per_page", "page_size", "pageSize", "maxResults", "$top", "$limit", "size")
_LAST_IDS = ("starting_after", "after", "after_id", "since_id")


@dataclass(frozen=True)
class Paged:
    """A pagination method, and the pages of records that it fetched."""

    paging: Pages
    pages: list[list[Any]]
    is_tested: bool  # whether it was seen to reach a second page


def find_records(page: Page) -> str | None:
    """Return the path of an answer's records, or None if the answer is itself their list."""
    if isinstance(page.document, list):
        return None
    lists = [
        field
        for field in page.fields.values()
        if isinstance(field.value, list) and field.name not in ("link", "links", "errors", "warnings")
    ]
    filled = [field for field in lists if field.value and isinstance(field.value[0], dict)]
    # Beside its records, an answer may list related things, or its own columns.
    resource = plain(urlsplit(page.url).path.rstrip("/").rpartition("/")[2].removesuffix(".json"))
    named = [field for field in lists if field.name == resource]
    usual = [
        field for field in lists if field.name in _RECORDS and all(isinstance(r, dict) for r in field.value)
    ]
    found = named or usual or filled or lists
    if len(found) == 1:
        return found[0].path
    if not found:
        raise RequestRefused("its answer has no list of records")
    paths = some([field.path for field in found])
    raise UsageError(f"The answer has several lists ({paths}). Name the one to load with --records.")


def find_paging(get: Get, request: Request, records_path: str | None) -> Paged:
    """Return the first pagination method that reaches a second page, or else one for which one page is complete."""
    attempt = _Attempt(get, request, records_path)
    suggested = list(_suggested(attempt.signs))
    if paged := attempt.first_tested(suggested):
        return paged
    # If all the records fit on one page, asking for smaller pages may reveal the method.
    if (small := attempt.in_small_pages()) and (
        found := small.first_tested([*_suggested(small.signs), *_usual(small.signs, small.first)], pages=2)
    ):
        with suppress(RequestRefused):
            return replace(attempt.read(found.paging), is_tested=True)
    usual = [] if attempt.is_only_page else list(_usual(attempt.signs, attempt.first))
    if paged := attempt.first_tested(usual):
        return paged
    # An empty second page shows that the API heeds the parameter.
    guesses = (paged for paged in attempt.untested if paged.paging in suggested or len(paged.pages) > 1)
    try:
        return next(guesses, None) or attempt.read(Pages())
    except RequestRefused as error:
        raise RequestRefused(
            f"none of the usual ways to page works, so write the contract yourself; {error}"
        ) from None


class _Attempt:
    """Tries pagination methods on one request."""

    def __init__(self, get: Get, request: Request, records_path: str | None) -> None:
        self._get, self._request, self._records_path = get, request, records_path
        self.untested: list[Paged] = []  # the methods that worked, but fetched only one page

    @cached_property
    def signs(self) -> Signs:
        return Signs(self._get(*self._request), self._records_path)

    @cached_property
    def first(self) -> list[Any]:
        """Return the first page's records."""
        return self.read(Pages(), pages=1).pages[0]

    @property
    def is_only_page(self) -> bool:
        """Whether the first page says that it is the only one."""
        total = self.signs.total
        return (
            self.signs.says_last
            or self.signs.has_empty_pointer
            or bool(total and total.number == len(self.first))
        )

    def read(self, paging: Pages, pages: int = MAX_PAGES_SAMPLED) -> Paged:
        """Fetch up to `pages` pages with one method."""
        walk = PageWalk(self._get, paging, self._records_path)
        found = list(islice(walk.pages(*self._request), pages))
        return Paged(paging, found, is_tested=sum(map(bool, found)) > 1)

    def first_tested(self, methods: Iterable[Pages], pages: int = MAX_PAGES_SAMPLED) -> Paged | None:
        """Return the first of these methods that reaches a second page, or None."""
        first = _ids(self.first)
        for paging in dict.fromkeys(methods):
            with suppress(RequestRefused):
                paged = self.read(paging, pages)
                # Pages that are numbered from 0 would lose their first to `first_page: 1`.
                if _ids(paged.pages[0]) == first:
                    if paged.is_tested:
                        return paged
                    self.untested.append(paged)
        return None

    def in_small_pages(self) -> "_Attempt | None":
        """Return an attempt at the same request with one record a page, or None if no common parameter gives that."""
        for name in _PAGE_SIZES if len(self.first) > 1 else ():
            with suppress(RequestRefused):
                small = _Attempt(self._get, with_parameter(self._request, name, 1), self._records_path)
                if len(small.first) == 1:
                    return small
        return None


def _suggested(signs: Signs) -> Iterator[Pages]:
    """Yield the methods that the first page's own fields suggest, the likeliest first."""
    if signs.page.at(NEXT_LINK):
        yield Pages(link_header=True)
    pointers = signs.pointers or signs.next_fields
    fields = [field for field in (*pointers, *signs.positions) if field.path != NEXT_LINK]
    yield from (Pages(next_url=field.path) for field in fields if _is_link(field))
    for field in fields:
        if not _is_link(field) and not isinstance(field.value, bool | list | dict):
            yield from (Pages(cursor=field.path, parameter=name) for name in _parameters_for(field))
    for field in signs.near:
        if field.number in (0, 1) and field.name in ("page", "currentpage", "pagenumber", "number"):
            yield from (Pages(first_page=field.number, parameter=name) for name in ("page", field.keys[-1]))
    for field in signs.near:
        if field.number in (0, 1) and field.name in ("startindex", *map(plain, _OFFSETS)):
            yield Pages(offset=True, first_offset=field.number, parameter=field.keys[-1])
    if signs.page.at("object") == "list" and "has_more" in signs.page.fields:
        yield Pages(
            last_record="id", parameter="after" if "last_id" in signs.page.fields else "starting_after"
        )


def _usual(signs: Signs, records: list[Any]) -> Iterator[Pages]:
    """Yield the methods that many APIs support without saying so, except those whose parameter is already in use."""
    methods = [
        *(Pages(first_page=first, parameter=name) for name in _PAGE_NUMBERS for first in (1, 0)),
        *(Pages(offset=True, parameter=name) for name in _OFFSETS),
    ]
    if records and isinstance(records[-1], dict) and "id" in records[-1]:
        methods += [Pages(last_record="id", parameter=name) for name in _LAST_IDS]
    yield from (
        method for method in methods if signs.page.query.get(str(method.parameter), "0") in ("0", "1")
    )


def _is_link(field: AnswerField) -> bool:
    if field.value:
        return str(field.value).startswith(("http://", "https://", "/", "?"))
    return field.name == "next" or field.name.endswith(("url", "uri", "link"))


def _parameters_for(field: AnswerField) -> list[str]:
    """Return the names under which an API may take a cursor back: `nextPageToken` suggests `pageToken`."""
    key = field.keys[-1]
    bare = key.removeprefix("x-").removeprefix("next").removeprefix("Next").lstrip("_-")
    names = (bare[:1].lower() + bare[1:], bare, key, *_CURSORS, "page", "offset", "start", "token")
    return [name for name in dict.fromkeys(names) if name]


def _ids(records: list[Any]) -> list[Any]:
    """Return each record's id, or the record if it has none. Other fields may change between two requests."""
    return [record.get("id", record) if isinstance(record, dict) else record for record in records]
