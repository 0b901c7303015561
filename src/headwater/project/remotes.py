"""The settings of remote systems: SQL and HTTP sources, and the databases that search crawls."""

import re
from typing import Annotated, Self

from pydantic import BeforeValidator, field_validator, model_validator

from headwater.project.addresses import SOUNDS_SECRET
from headwater.project.documents import Document, listed
from headwater.project.sql_parameters import parameters_in

HTTP_PLACEHOLDER = re.compile(r"(?<!\$)\{(date|next_date)(?::([^}]+))?\}")
_ADVICE = "Write ${NAME} and set that variable, or use ${conn.ID.password} for an Airflow connection."


def without_secret(address: str) -> str:
    """Return an address, or raise ValueError if it holds a secret.

    A contract's text is stored with each release, so it may only refer to secrets.
    """
    password = re.match(r"[\w+]+://[^/:]*:([^/]+)@", address)
    if password and not password[1].startswith("${"):
        raise ValueError(f"holds a password. {_ADVICE}")
    no_secrets(dict(re.findall(r"[?&]([^=&]+)=([^&]*)", address)))
    return address


def no_secrets(settings: dict[str, object]) -> dict[str, object]:
    """Return the settings, or raise ValueError if one at any depth holds a secret."""
    for name, value in settings.items():
        if isinstance(value, dict):
            no_secrets(value)
        elif SOUNDS_SECRET.search(name) and isinstance(value, str) and "${" not in value:
            raise ValueError(f"'{name}' holds a secret. {_ADVICE}")
    return settings


class Sql(Document, frozen=True):
    """A contract's `sql`: the database and the query that give its rows."""

    url: str
    query: str

    _url = field_validator("url")(without_secret)

    @property
    def is_dated(self) -> bool:
        return bool(parameters_in(self.query))


class Pages(Document, frozen=True):
    """How to ask an API for its next page. With none of these set, a Link header is followed."""

    link_header: bool = False  # says outright that the Link header is the way
    next_url: str | None = None  # where in the body it is
    cursor: str | None = None  # where in the body the value of `parameter` is
    last_record: str | None = None  # the field of a page's last record that is the value of `parameter`
    parameter: str | None = None
    first_page: int | None = None  # `parameter` counts pages, from this one
    offset: bool = False  # `parameter` counts records
    first_offset: int = 0  # the number of the first record, for `offset`
    # Fields of the body that only look like signs of more pages.
    ignore: Annotated[tuple[str, ...], BeforeValidator(listed)] = ()

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        values = sum(
            (self.cursor is not None, self.last_record is not None, self.first_page is not None, self.offset)
        )
        if values != (self.parameter is not None) or values + bool(self.next_url) + self.link_header > 1:
            raise ValueError(
                "give 'next_url' or 'link_header', or else 'parameter' with one of 'cursor', 'last_record', "
                "'first_page' and 'offset'."
            )
        if self.first_offset and not self.offset:
            raise ValueError("'first_offset' goes with 'offset: true'.")
        return self

    @property
    def is_set(self) -> bool:
        """Whether it names a way to the next page."""
        return bool(self.link_header or self.next_url or self.parameter)

    @property
    def is_counted(self) -> bool:
        """Whether pages are asked for by number, of pages or of records."""
        return self.first_page is not None or self.offset


class Http(Document, frozen=True):
    """A contract's `http`: the request that gives its rows."""

    url: str
    params: dict[str, str | int] = {}
    headers: dict[str, str] = {}
    pages: Pages = Pages()

    _url = field_validator("url")(without_secret)
    _settings = field_validator("params", "headers")(no_secrets)

    @property
    def is_dated(self) -> bool:
        return any(HTTP_PLACEHOLDER.search(str(text)) for text in (self.url, *self.params.values()))


class CrawledDatabase(Document, frozen=True):
    """An outside database whose tables are listed in search."""

    url: str
    schemas: tuple[str, ...] = ()  # all but the system's, if none is given
    namespace: str = ""  # as OpenLineage events give it, if that is not how the url does
    owner: str = ""
    tags: tuple[str, ...] = ()

    _url = field_validator("url", "namespace")(without_secret)
