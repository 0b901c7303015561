"""Finds a page's paging metadata (totals, flags, links and cursors) by the names that APIs usually give it."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from headwater.ingest.paging.page import AnswerField, Page, plain

_THINGS = "(results?|records?|items?|rows?|entries|elements|hits|objects|matches|data)"
_HANDLE = "(url|uri|link|href|path|cursor|cursormark|token|marker|key|id|offset|start|index|number|num|no)"

_MORE = re.compile(
    rf"(has|is)?more({_THINGS}|pages?)?(available|incollection|remaining)?|has(next|another)(page)?|nextpageexists"
)
_LAST = re.compile(r"(is)?(last|(last|final)(page|batch))|endof(stream|results|list|data)")
# The opposite of these proves nothing: a search may be done, and not cut short, and still have a next page.
_CUT_SHORT = re.compile(
    rf"(is|was)?({_THINGS})?(truncated|partial|incomplete)({_THINGS})?|exceededtransferlimit|limitexceeded|timedout"
)
_DONE = re.compile(r"(is|job)?(done|complete|completed|finished)")

_NEXT = re.compile(
    rf"next({_THINGS}|page|batch|set)?({_HANDLE}|startat|params)?|(page|cursor|link|url)next"
    r"|(next)?continu(e|ation)(token|key|cursor|marker|url|uri)?|(resumption|skip)token|lastevaluatedkey|querylocator"
)
# Many APIs give these on every page, the last one included.
_POSITION = re.compile(
    r"(end|after|page|paging|pagination|scroll)?cursor|(starting|search)?after|afterurl|scroll(id|token|param)"
    r"|bookmark|marker|pag(e|ing|ination)(token|key|state)"
)
_PREVIOUS = re.compile(rf"(has)?prev(ious)?(page)?{_HANDLE}?")

_TOTAL = re.compile(
    rf"total(number|num)?(of)?({_THINGS}(count)?|count|size|available|found)|{_THINGS}total|numfound|nbhits"
    r"|numbermatched"
)
_COUNT = re.compile(rf"({_THINGS})?count|(num|number)(of)?{_THINGS}|found|hits")
_PAGE_TOTAL = re.compile(r"(total|num|nb|numberof|max)?pages|(total)?pages?count|(last|total)page|pagestotal")
_REMAINING = re.compile(rf"remaining({_THINGS}|count|pages)?|{_THINGS}remaining")
_PAGE_SIZE = re.compile(
    r"limit|top|(results|items|hits)?perpage|page(size|len|limit)|max(results|records|items)"
)

_ABOUT_PAGING = re.compile(
    r".*(pag(e|es|er|ing|ination)|meta|metadata|cursors?|links?)(info|data|details)?"
    r"|(result|results|search)?(info|information)|header|contentrange|response|results?|next|total|attributes"
)
_ABOUT_OTHER_THINGS = re.compile(r".*(ratelimit|quota|usage|facet|aggregation|shards).*|prev(ious)?")
_NOTHING: tuple[object, ...] = (None, "", False, "0", -1, "-1", "null", [], {})


@dataclass(frozen=True)
class Signs:
    """What one page's metadata says about the other pages. The records themselves are never looked at."""

    page: Page
    records_path: str | None
    ignored: Collection[str] = ()

    @cached_property
    def fields(self) -> list[AnswerField]:
        """Return the fields that may be about paging: not the records, ignored paths, rate limits and the like."""
        return [
            field
            for field in self.page.fields.values()
            if field.path != self.records_path
            and not any(f"{field.path}.".lower().startswith(f"{path}.".lower()) for path in self.ignored)
            and not any(_ABOUT_OTHER_THINGS.fullmatch(plain(key)) for key in field.keys[:-1])
        ]

    @cached_property
    def near(self) -> list[AnswerField]:
        """Return the fields that lie beside the records, or in an object such as `meta` or `paging`.

        A vague name, such as `total` or `done`, is taken to be about paging only there.
        """
        around = (self.records_path or "").split(".")
        return [
            field
            for field in self.fields
            if all(key in around or _ABOUT_PAGING.fullmatch(plain(key)) for key in field.keys[:-1])
            or plain(field.keys[-2]).startswith("pag")
        ]

    @property
    def more(self) -> AnswerField | None:
        """Return a flag that says outright that this is not all."""
        flags = (
            *(field for field in _named(_MORE, self.fields) if field.truth or (field.number or 0) > 0),
            *(field for field in _named(_CUT_SHORT, self.near) if field.truth),
            *(field for field in _named(_DONE, self.near) if _is_false(field)),
            *(
                field
                for field in _named(_LAST, self.fields)
                if _is_false(field) and (field.name != "last" or field in self.near)
            ),
            *(
                field
                for field in _named(_REMAINING, self.near)
                if (field.number or 0) > 0 and field.keys[0] != "header"
            ),
        )
        return next(iter(flags), None)

    @property
    def says_last(self) -> bool:
        """Whether a flag says outright that this is the last page, and none says otherwise."""
        return not self.more and (
            any(field.truth is False for field in _named(_MORE, self.near))
            or any(field.truth and field.number is None for field in _named(_LAST, self.near))
        )

    @cached_property
    def next_fields(self) -> list[AnswerField]:
        """Return the fields, filled or not, that an API fills only while there is a next page."""
        return [
            field
            for field in self.fields
            if _NEXT.fullmatch(field.name)
            or any(_NEXT.fullmatch(plain(key)) for key in field.keys[-2:-1])
            or (field.name == "offset" and isinstance(field.value, str) and field.number is None)
        ]

    @property
    def pointers(self) -> list[AnswerField]:
        """Return the links and cursors to a next page."""
        return [field for field in self.next_fields if field.value not in _NOTHING]

    @property
    def has_empty_pointer(self) -> bool:
        """Whether the page has a field for a link or cursor to the next page, and that field is empty."""
        return not self.pointers and any(field in self.near for field in self.next_fields)

    @property
    def positions(self) -> list[AnswerField]:
        """Return the cursors that may lead to a next page, or may only mark where this one ends."""
        return [
            field
            for field in _named(_POSITION, self.fields)
            if field.value not in _NOTHING
            and str(field.value) not in self.page.query.values()
            and (field in self.near or "cursor" in field.name)
            # An `after` that comes with a `before` gives the page's bounds.
            and not (field.name == "after" and self.page.at(".".join((*field.keys[:-1], "before"))))
        ]

    @property
    def previous(self) -> AnswerField | None:
        """Return a sign that this is not the first page."""
        found = (
            *(field for field in _named(_PREVIOUS, self.near) if field.value not in _NOTHING),
            *(field for field in self.near if field.name in ("first", "isfirst") and field.value is False),
        )
        return next(iter(found), None)

    @property
    def total(self) -> AnswerField | None:
        """Return the number of records on all pages."""
        return _largest(_named(_TOTAL, self.fields)) or _largest(
            [field for field in self.near if field.name == "total" or field.keys[-1] == "@odata.count"]
        )

    @property
    def count(self) -> AnswerField | None:
        """Return a number of records that may be of all pages or of this one."""
        return _largest(
            [
                field
                for field in _named(_COUNT, self.near)
                if self.page.query.get(field.keys[-1]) != str(field.value)
            ]
        )

    @property
    def page_total(self) -> AnswerField | None:
        """Return the number of pages."""
        anywhere = [field for field in self.fields if field.name == "totalpages"]
        return _largest(_named(_PAGE_TOTAL, [*self.near, *anywhere]))

    @property
    def page_size(self) -> AnswerField | None:
        """Return the most records that a page may have, as the answer or else the request gives it."""
        asked = [
            AnswerField((name,), value) for name, value in self.page.query.items() if name not in self.ignored
        ]
        return _largest(_named(_PAGE_SIZE, self.near)) or _largest(_named(_PAGE_SIZE, asked))

    def failure(self, *, has_records: bool) -> AnswerField | None:
        """Return a field by which an answer with status 200 reports an error."""
        for field in self.fields:
            is_error = plain(field.keys[0]) in ("error", "errors") and field.value not in _NOTHING
            if is_error and (not has_records or isinstance(field.value, list)):
                return field
            if field.path in ("ok", "success") and field.value is False:
                return field
            if field.path == "status" and str(field.value).lower() in ("error", "fail", "failed"):
                return field
        return None


def _named(pattern: re.Pattern[str], fields: list[AnswerField]) -> list[AnswerField]:
    return [field for field in fields if pattern.fullmatch(field.name)]


def _largest(fields: list[AnswerField]) -> AnswerField | None:
    counts = [field for field in fields if field.number is not None and field.number >= 0]
    return max(counts, key=lambda field: field.number or 0, default=None)


def _is_false(field: AnswerField) -> bool:
    """Whether it is false as a boolean. Under a name such as `last_page` or `completed`, 0 is a count."""
    return field.truth is False and field.number is None
