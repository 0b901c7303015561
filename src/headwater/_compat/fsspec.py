"""How an fsspec file system takes a URL apart.

The public `url_to_fs` would connect with a login that is still percent-encoded.
"""

from typing import Any


def options_in_url(filesystem_class: Any, url: str) -> dict[str, Any]:
    """Return the constructor's arguments that a URL holds, such as the host and login, still percent-encoded."""
    return dict(filesystem_class._get_kwargs_from_urls(url))


def path_in_url(filesystem_class: Any, url: str) -> str:
    """Return a URL's path as this file system spells it."""
    return str(filesystem_class._strip_protocol(url))
