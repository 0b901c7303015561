"""Samples an API, or a file at an HTTP address, and proposes the settings that fetch it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import ValidationError

from headwater.authoring.files import inline
from headwater.authoring.paging import find_paging, find_records
from headwater.ingest.connectors.http import first_request, save_file, save_records
from headwater.ingest.connectors.retrying import GaveUp, with_retries
from headwater.ingest.connectors.secrets import Secrets
from headwater.ingest.connectors.web_client import NotJson, WebClient
from headwater.ingest.fetch_errors import RequestRefused, Unavailable
from headwater.ingest.paging.page import Page
from headwater.ingest.paging.walk import Request
from headwater.ingest.sampling import Sample
from headwater.project.days import shift
from headwater.project.documents import explain
from headwater.project.errors import TransientError, UsageError
from headwater.project.remotes import Http
from headwater.project.settings import Settings

_ISO_DATE = re.compile(r"(?:(?<!\d)|(?<=%[0-9A-Fa-f]{2}))(?:19|20)\d\d-\d\d-\d\d(?!\d)")
_VERSION = re.compile(r"(?i)(version[=/]|/api/)$")  # some APIs name their versions by date
# Stricter than a contract's own check for secrets, since here Headwater is the one that writes the file.
_MAY_BE_SECRET = re.compile(
    r"(?i)auth(?!or(?!iz))|(^|[-_]|api)key$|token|secret|passw|session|credential|^appid$"
)


@dataclass(frozen=True)
class WebRequest:
    """The address that `new source` is given, with its options."""

    url: str
    headers: Mapping[str, str] = field(default_factory=dict)
    records: str | None = None
    day: date | None = None  # the one to sample, if the address has {date}


@dataclass(frozen=True)
class WebSample:
    """The sample that an address returned, and the contract's lines that fetch it."""

    sample: Sample
    settings: str


def is_address(text: str) -> bool:
    """Return whether `--from` names an HTTP address, or a variable that holds one, and not a file."""
    return text.lower().startswith(("http://", "https://", "${"))


def sample_address(given: WebRequest, settings: Settings, scratch: Path) -> WebSample:
    """Fetch one day's records, or one file, into `scratch`."""
    url, named_day = _with_placeholders(given.url)
    http = _without_secrets(url, given.headers)
    day = given.day or named_day or shift(datetime.now(ZoneInfo(settings.timezone)).date(), -1)
    secrets = Secrets(settings, "new source")
    request = first_request(http, day, secrets)
    if not request[0].lower().startswith(("http://", "https://")):
        raise UsageError(f"{given.url} is not an HTTP address.")
    try:
        with WebClient(secrets.fill(http.headers)) as client:
            try:
                path, lines = _sample_api(client, http, request, given.records, scratch)
            except NotJson:
                path, lines = _sample_file(client, http, request, scratch)
    except RequestRefused as error:
        raise UsageError(f"No contract can be proposed: {secrets.redact(str(error))}.") from None
    except (GaveUp, Unavailable) as error:
        raise TransientError(f"The address could not be fetched: {secrets.redact(str(error))}.") from None
    if not path.stat().st_size:
        advice = f" for {day}. Name a day that has some, with --date" if http.is_dated else ""
        raise UsageError(f"The answer has no records{advice}.")
    return WebSample(Sample(path, day if http.is_dated else None), "\n".join(lines))


def _sample_api(
    client: WebClient, http: Http, request: Request, records: str | None, scratch: Path
) -> tuple[Path, list[str]]:
    """Save an API's records. Return the file, and the contract's lines for the API."""
    answers: dict[str, Page] = {}  # many of the pagination methods begin with the same request

    def get(url: str, params: dict[str, Any]) -> Page:
        if (key := repr((url, params))) not in answers:
            answers[key] = client.page(url, params)
        return answers[key]

    records = records or find_records(get(*request))
    paged = find_paging(get, request, records)
    save_records(paged.pages, path := scratch / "answer.jsonl")
    lines = ["http:", f"  url: {inline(http.url)}"]
    if http.headers:
        lines.append(f"  headers: {inline(http.headers)}")
    if paged.paging.is_set:
        note = "" if paged.is_tested else "  # a guess, since the sample had only one page"
        lines.append(f"  pages: {inline(paged.paging.model_dump(exclude_defaults=True))}{note}")
    else:
        lines.append(
            "  # The sample had only one page. If a later answer shows that it has more, set 'pages'."
        )
    return path, [*lines, f"records: {inline(records)}"] if records else lines


def _sample_file(client: WebClient, http: Http, request: Request, scratch: Path) -> tuple[Path, list[str]]:
    """Download a file. Return it, and the contract's lines for its address."""
    if "{next_date" in http.url or not http.url.startswith(("http://", "https://")):
        raise RequestRefused(
            "its answer is not JSON, and a file's address starts with http and has only {date} in it"
        )
    path = scratch / f"download{''.join(PurePosixPath(urlsplit(http.url).path).suffixes[-2:])}"

    def download() -> None:
        with client.answer(*request) as response:
            if response.headers.get("Content-Type", "").startswith("text/html"):
                raise RequestRefused("its answer is a web page, and not data. It may want a login")
            save_file(response, path, None)

    with_retries(download)
    options = [f"options: {inline({'headers': http.headers})}"] if http.headers else []
    return path, [f"path: {inline(http.url)}", *options]


def _with_placeholders(url: str) -> tuple[str, date | None]:
    """Replace the dates in an address with {date} and {next_date}. Return it, and the day that it named."""
    found: dict[tuple[int, int], date] = {}
    for match in () if "{date" in url else _ISO_DATE.finditer(url):
        with suppress(ValueError):
            if not _VERSION.search(url[: match.start()]):
                found[match.span()] = date.fromisoformat(match[0])
    if not found:
        return url, None
    day = min(found.values())
    if max(found.values()) > shift(day, 1):
        raise UsageError(
            "The address spans several days. Write {date} and {next_date} where one day's bounds go."
        )
    for (start, end), named in reversed(found.items()):
        url = url[:start] + ("{date}" if named == day else "{next_date}") + url[end:]
    return url, day


def _without_secrets(url: str, headers: Mapping[str, str]) -> Http:
    """Return the contract's `http`, or raise if it would hold a secret."""
    try:
        http = Http(url=url, headers=dict(headers))
    except ValidationError as error:
        raise UsageError(explain(Http, error.errors()[0])) from None
    login = re.match(r"(?i)https?://([^/]*)@", url)
    values = [*headers.items(), *re.findall(r"[?&]([^=&]+)=([^&]*)", url)]
    suspects = [name for name, value in values if _MAY_BE_SECRET.search(name) and "${" not in value]
    if suspects or (login and "${" not in login[1]):
        what = f"'{suspects[0]}'" if suspects else "The address's login"
        raise UsageError(
            f"{what} may be a secret, and would be written into the contract. Set a variable, and write ${{NAME}} "
            "in single quotes, so that the shell leaves it as it is."
        )
    return http
