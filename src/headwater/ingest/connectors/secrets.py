"""Resolves the secrets in a contract: ${NAME} from the environment, and ${conn.ID} from Airflow."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import quote, quote_plus, unquote, urlsplit

from headwater.ingest.connectors import airflow_connections
from headwater.project.errors import ProjectError
from headwater.project.paths import SECRET
from headwater.project.settings import Settings, environment_value

_SHORTEST_REDACTED = 4


class Secrets:
    """Fills in one contract's secrets, and remembers their values so that it can redact them from messages."""

    def __init__(self, settings: Settings, file: str) -> None:
        self._settings, self._file = settings, file
        self._shown_as: dict[str, str] = {}

    def fill(self, value: Any) -> Any:
        """Return the value with every secret filled in, at any depth of lists and dictionaries."""
        if isinstance(value, dict):
            return {key: self.fill(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.fill(item) for item in value]
        return SECRET.sub(lambda match: self._look_up(match[1]), value) if isinstance(value, str) else value

    def fill_url(self, url: str) -> str:
        """Return the URL with its secrets filled in. Those in the user name and password are percent-encoded."""
        credentials = re.match(r"[\w+]+://[^/]*@", url)
        head = credentials[0] if credentials else ""
        escaped = SECRET.sub(lambda match: quote(self._look_up(match[1]), safe=""), head)
        return escaped + str(self.fill(url.removeprefix(head)))

    def with_server(self, url: str) -> str:
        """Return a web address with only its scheme, host and port filled in. Any other part may be a secret."""
        written = re.match(r"(?:\w+://)?(?:[^/]*@)?[^/?#]*", url)
        assert written is not None
        try:
            parts = urlsplit(self.fill_url(re.sub("//[^/]*@", "//", written[0])))
        except (ProjectError, ValueError):  # a rebuild needs no secrets
            return url.partition("?")[0]
        port = {"http": ":80", "https": ":443"}.get(parts.scheme, "")
        server = parts.netloc.rpartition("@")[2].lower().removesuffix(port)
        # A variable that holds a path as well stands for that path.
        path = (
            "/" + "".join(match[0] for match in SECRET.finditer(written[0])) if parts.path.strip("/") else ""
        )
        return f"{parts.scheme}://{server}{path}{url[written.end() :]}"

    def redact(self, text: str) -> str:
        """Return the text with each secret that has been looked up replaced by its ${NAME}."""
        for value in sorted(self._shown_as, key=len, reverse=True):
            text = text.replace(value, self._shown_as[value])
        return text

    def _look_up(self, name: str) -> str:
        value = (
            airflow_connections.look_up(self._settings.airflow_home, self._file, *name.split(".", 2)[1:])
            if name.startswith("conn.")
            else environment_value(name)
        )
        if not value:
            raise ProjectError(f"{self._file}: ${{{name}}} is not set.")
        parts = [value]
        with suppress(ValueError):
            parts.append(unquote(urlsplit(value).password or ""))
        for part in parts:
            if len(part) >= _SHORTEST_REDACTED:
                forms = (part, quote(part, safe=""), quote(part), quote_plus(part), repr(part)[1:-1])
                self._shown_as |= dict.fromkeys(forms, f"${{{name}}}")
        return value
