"""Provenance to the cell for ordinary pandas: `df = track(df)`, and later `provenance(df).why(0, "total")`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from headwater.tracking.inputs import track
    from headwater.tracking.queries import provenance
    from headwater.tracking.sessions import session

__all__ = ["provenance", "session", "track"]
_HOMES = {"provenance": "queries", "session": "sessions", "track": "inputs"}


def __getattr__(name: str) -> Any:
    """Reading stored provenance, or writing PROV, should not wait for pandas to load."""
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
