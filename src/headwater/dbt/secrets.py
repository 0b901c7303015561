"""Keeps the secrets that dbt code reads out of what a run stores or prints."""

import json
import re
from collections.abc import Iterable, Mapping

from headwater.project.addresses import SOUNDS_SECRET, without_secrets
from headwater.project.settings import environment_value

_INLINES_VALUES = re.compile(r"\b(run_query|load_result|env_var|adapter\.execute)\b")
_SECRET_NAME = re.compile(r"(?i)secret|passw|credential|(^|_)(key|pass|pwd|salt|dsn)($|_)")
_SHORTEST_SECRET = 4


def inlines_values(code: Mapping[str, str]) -> bool:
    """Return whether SQL compiled from this code may hold data or secrets, and so must not be stored."""
    return bool(_INLINES_VALUES.search("".join(code.values())))


def without_secret_values(text: str, variables: Iterable[str]) -> str:
    """Return the text with secrets masked: the values of variables with a secret's name or a password in a URL."""
    for name in variables:
        value = environment_value(name) or ""
        is_secret = SOUNDS_SECRET.search(name) or _SECRET_NAME.search(name) or without_secrets(value) != value
        if is_secret and len(value) >= _SHORTEST_SECRET:
            text = text.replace(json.dumps(value)[1:-1], "*****").replace(value, "*****")
    return text
