"""Removes logins and secrets from URLs and JDBC addresses, so that they can be stored or shown."""

import re

# A password may hold a slash or an @ that nobody escaped, so all up to the last @ goes. With no password, an @
# after the first slash is part of the path.
_LOGIN = re.compile(r"(?<=://)(?:[^/\s:@]*:(?!\d+/)\S*|[^/\s]*)@")
_AZURE = re.compile(r"(?:abfss?|wasbs?)://[\w$-]+@")  # a container, not a login
_ORACLE_LOGIN = re.compile(r"(?<=:thin:)\S*@|(?<=:oci:)\S*@")
_PARAMETERS = re.compile(r"[?;][\w.% -]+=.*", re.DOTALL)
_PARAMETER = re.compile(r"(?<=[?;&])([\w.-]{1,60})=(?:\{[^}]{0,200}\}|[^;&'\"]+)")
SOUNDS_SECRET = re.compile(
    r"(?i)(authorization|(?<!page)(?<!page_)token|secret|password|^pwd|passphrase|(api|access|secret)[-_]?key|cookie|^sig|signature)$"
)
_ADDRESS = re.compile(r"\b(?:jdbc:|[a-z][\w+.:-]{0,40}://)\S+", re.IGNORECASE)


def public(address: str) -> str:
    """Return an address without its login and its parameters."""
    return _PARAMETERS.sub("", _without_login(address))


def with_public_addresses(text: str) -> str:
    return _ADDRESS.sub(lambda found: public(found[0]), text)


def without_secrets(text: str) -> str:
    """Return a text with the logins and secret parameters of its addresses removed.

    Other parameters stay, since they may be all that tells two databases apart.
    """
    return _ADDRESS.sub(lambda found: _PARAMETER.sub(_masked, _without_login(found[0])), text)


def _masked(parameter: re.Match[str]) -> str:
    return f"{parameter[1]}=***" if SOUNDS_SECRET.search(parameter[1]) else parameter[0]


def _without_login(address: str) -> str:
    if _AZURE.match(address):
        return address
    # Search only up to the last @. Beyond it, the patterns would scan to the end from every position.
    start, at, rest = address.rpartition("@")
    return _ORACLE_LOGIN.sub("@", _LOGIN.sub("", start + at)) + rest
