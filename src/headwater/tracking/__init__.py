"""Cell-level provenance for ordinary pandas code: `df = track(df)`, and later `provenance(df).why(0, "total")`.

A tracked frame (`frames`) runs each call on plain pandas (`dispatch`). A rule (`rules`) then describes the call as
row mappings, which become a graph (`graph`) that the queries walk (`queries`).
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from headwater.tracking.inputs import track
    from headwater.tracking.queries import provenance
    from headwater.tracking.sessions import session

__all__ = ["provenance", "session", "track"]
_HOMES = {"provenance": "queries", "session": "sessions", "track": "inputs"}


def __getattr__(name: str) -> Any:
    """Import the public functions on first use, so that reading stored provenance does not load pandas."""
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
