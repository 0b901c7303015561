"""One answer of an API: its records, and the fields and headers around them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from headwater.ingest.formats.json_records import parse_json

NEXT_LINK = "header.link.next"
_LINK = re.compile(r'<([^>]*)>((?:"[^"]*"|[^"<])*)')
_REL = re.compile(r"""(?i);\s*rel\s*=\s*(?:["']([^"']*)|([^;,]*))""")
_PREFIX = re.compile(r"^(@?odata\.|hydra:|opensearch:|x-(wp-|ms-|api-)?(pag(ination|ing)-)?|pagination-)")


@dataclass(frozen=True)
class AnswerField:
    """A value in an answer, with the keys that lead to it."""

    keys: tuple[str, ...]
    value: Any

    @property
    def path(self) -> str:
        """Return its dotted path, as a contract writes it. A key may itself have dots, as `@odata.nextLink` does."""
        return ".".join(self.keys)

    @property
    def name(self) -> str:
        """Return its own key, or its parent's if it is only the `href` of a link or the `value` of a total."""
        is_wrapped = len(self.keys) > 1 and (self.keys[-1] == "href" or self.keys[-2:] == ("total", "value"))
        return plain(self.keys[-2 if is_wrapped else -1])

    @property
    def number(self) -> int | None:
        """Return its value as a whole number, if it is one."""
        is_whole = isinstance(self.value, int | str) and re.fullmatch(r"-?[0-9]{1,18}", str(self.value))
        return int(self.value) if is_whole else None

    @property
    def truth(self) -> bool | None:
        """Return its value as a boolean, if it is one."""
        text = str(self.value).lower() if isinstance(self.value, int | str) else ""
        return {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}.get(text)


@dataclass(frozen=True)
class Page:
    """One JSON response of an API."""

    url: str  # the one that answered, with its query
    document: Any
    headers: Mapping[str, str]
    status: int = 200

    @cached_property
    def fields(self) -> dict[str, AnswerField]:
        """Return every header and every value of the body, by path. A list is one value, unless it lists links."""
        found = (*_header_fields(self.headers), *fields_of(self.document))
        return {field.path: field for field in found}

    @cached_property
    def query(self) -> dict[str, str]:
        return query_of(self.url)

    def at(self, path: str) -> Any:
        """Return the value at a path, or None. A header's name may be in any case."""
        field = self.fields.get(path) or (path.startswith("header.") and self.fields.get(path.lower()))
        return field.value if field else None


def plain(key: str) -> str:
    """Return a key normalised, so that `next_page`, `nextPage` and `X-Next-Page` are equal."""
    return re.sub(r"[\W_]", "", _PREFIX.sub("", key.lower()))


def query_of(url: str) -> dict[str, str]:
    return dict(parse_qsl(urlsplit(url).query))


def fields_of(document: Any, keys: tuple[str, ...] = ()) -> Iterator[AnswerField]:
    """Yield the values of an object at every depth. A list of links is read as an object keyed by relation."""
    for key, value in document.items() if isinstance(document, dict) else ():
        if isinstance(value, dict) and value:
            yield from fields_of(value, (*keys, key))
            continue
        yield AnswerField((*keys, key), value)
        if isinstance(value, list) and plain(key) in ("link", "links"):
            for link in (link for link in value if isinstance(link, dict)):
                if relation := link.get("rel") or link.get("relation"):
                    yield AnswerField(
                        (*keys, key, str(relation)), link.get("href") or link.get("url") or link.get("uri")
                    )


def _header_fields(headers: Mapping[str, str]) -> Iterator[AnswerField]:
    for name, value in headers.items():
        keys = ("header", name.lower())
        yield AnswerField(keys, value)
        if keys[1] == "link":
            # requests takes rel="next last" for one relation, and cuts an address at a semicolon.
            for address, settings in _LINK.findall(value):
                relations = "".join(rel.groups("")) if (rel := _REL.search(settings)) else ""
                yield from (AnswerField((*keys, relation), address) for relation in relations.lower().split())
        elif keys[1] == "content-range" and not value.startswith("bytes"):
            yield AnswerField((*keys, "total"), value.rpartition("/")[2])
        elif keys[1] == "x-pagination":
            with suppress(ValueError):
                yield from fields_of(parse_json(value), keys)
