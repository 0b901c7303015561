"""Counts the records read from an API, and checks them against the totals and flags that its pages give."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

from headwater.ingest.fetch_errors import RequestRefused, Unavailable
from headwater.ingest.paging.page import AnswerField, plain
from headwater.ingest.paging.signs import Signs
from headwater.project.phrases import count
from headwater.project.remotes import Pages

# Where APIs stop when they are given no limit. Socrata stops at 1,000, and says nothing.
_USUAL_LIMITS = (100, 200, 250, 500, 1000, 2000, 5000, 10_000)


class Tally:
    """A running count of the pages and records read.

    Its errors name fields, but never quote a cursor or a link, which may be secret.
    """

    def __init__(self, paging: Pages) -> None:
        self._paging = paging
        self.pages = self.records = 0
        self._digests: set[int] = set()
        self._latest: list[str] = []  # the records of the last page that had any
        self._repeated = self._largest_page = 0
        self._totals: list[AnswerField] = []
        self._counts: list[AnswerField] = []
        self._page_totals: list[AnswerField] = []

    def add(self, signs: Signs, records: Sequence[Any]) -> bool:
        """Count a page. Return False, and count nothing, if it repeats an earlier one."""
        lines = list(map(repr, records))
        if lines and hash(tuple(lines)) in self._digests:
            return False
        before = set(self._latest)
        again = [record for record, line in zip(records, lines, strict=True) if line in before]
        if any(isinstance(record, dict) and "id" in map(plain, record) for record in again):
            raise RequestRefused(f"page {self.pages + 1} has records of the page before it. Check 'pages'")
        # Past the end, some APIs give a total of 0.
        if lines or not self.pages:
            self._totals += filter(None, [signs.total])
            self._counts += filter(None, [signs.count])
            self._page_totals += filter(None, [signs.page_total])
        if lines:
            self._digests.add(hash(tuple(lines)))
            self._latest = lines
        self._repeated += len(again)
        self._largest_page = max(self._largest_page, len(lines))
        self.records += len(lines)
        self.pages += 1
        return True

    @property
    def is_proven(self) -> bool:
        """Whether a stated total, of records or of pages, has been reached."""
        # A count that one page could hold may describe only that page. A larger one is a total.
        counts = [field for field in self._counts if (field.number or 0) > self._largest_page]
        if totals := self._totals or counts:
            return self.records >= max(field.number or 0 for field in totals)
        return bool(self._page_totals) and len(self._digests) >= (self._page_totals[-1].number or 0)

    @property
    def ends_short(self) -> bool:
        """Whether the last page with records had fewer than an earlier one."""
        return len(self._latest) < self._largest_page

    def check_totals(self, pages: int) -> None:
        """Raise unless the records, on this many pages, are as many as the API stated."""
        if stated := self._totals or self._counts:
            # The first total counts, since records that are added later may never be on a page.
            first, read = stated[0], count(self.records, "record")
            if self.records < (first.number or 0):
                if self._totals and first.number != stated[-1].number:
                    raise Unavailable(f"'{first.path}' changed while its pages were being read")
                raise self.unfinished(first, f"'{first.path}: {first.number}', but {read} came")
            if self._totals and self._repeated and self.records > max(f.number or 0 for f in stated):
                raise RequestRefused(
                    f"its pages overlap: {read} came, and '{first.path}' is {first.number}. Check 'pages'"
                )
        for field in self._page_totals[:1]:
            if max(pages, 1) < (field.number or 0) and not self.is_proven:
                raise self.unfinished(
                    field, f"'{field.path}: {field.number}', but {count(pages, 'page')} came"
                )

    def check_last(self, signs: Signs, *, explained: Sequence[AnswerField] = ()) -> None:
        """Raise if the last page suggests that there are more, other than by the `explained` fields."""
        if flag := signs.more:
            raise self.unfinished(flag)
        if signs.says_last or (self.is_proven and self.pages > 1):
            return
        # On a single page, a total that has been reached may be only that page's. So a pointer outweighs it,
        # unless the page had room for more.
        size = signs.page_size
        has_room = bool(size and self.records < (size.number or 0))
        for field in () if self.is_proven and has_room else signs.pointers:
            if field not in explained:
                raise self.unfinished(field)
        if self.pages > 1 or self.is_proven or signs.has_empty_pointer or not self.records:
            return
        for field in (*signs.positions, *self._misspelt(signs)):
            if field not in explained:
                raise self.unfinished(field)
        if signs.page.status == 206:
            raise RequestRefused(
                "it answered 206 Partial Content, so there are more pages. Say how to get them in 'pages'"
            )
        if size and size.number == self.records and not self._paging.is_set:
            raise self.unfinished(size, f"as many records as '{size.path}' allows")
        if not size and self.records in _USUAL_LIMITS and not self._paging.is_set:
            raise RequestRefused(
                f"its answer has exactly {self.records:,} records and nothing to say that they are all, as when an API "
                "stops at a limit of its own. Say how to get more in 'pages', or if it has none set 'pages: {link_header: true}'"
            )

    def unfinished(self, field: AnswerField, has: str = "") -> RequestRefused:
        """Return the error for a field that shows there to be more pages."""
        advice = "Check 'pages'" if self._paging.is_set else "Say how to get them in 'pages'"
        return RequestRefused(
            f"its answer has {has or repr(field.path)}, so there are more pages. {advice}. "
            f"If that field means something else, list it under 'ignore' in 'pages'"
        )

    def _misspelt(self, signs: Signs) -> list[AnswerField]:
        """Return the filled fields whose name is nearly that of a pointer which the page does not have."""
        path = self._paging.cursor or self._paging.next_url
        if not path or path in signs.page.fields:
            return []
        filled = {field.name: field for field in signs.fields if field.value}
        return [
            filled[name] for name in get_close_matches(plain(path.rpartition(".")[2]), filled, cutoff=0.8)
        ]
