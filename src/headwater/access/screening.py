"""Screens any value, however deep in it the core's records lie. An extension screens its own records."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from operator import is_
from typing import Any, TypeVar, cast

from headwater.access.diagnoses import screen_cause, screen_diagnosis, screen_impact
from headwater.access.findings import screen_finding, screen_outcome, screen_release, screen_text
from headwater.access.rights import Access
from headwater.diagnose.causes import Cause
from headwater.diagnose.diagnosis import Diagnosis
from headwater.diagnose.impact import Impact
from headwater.plan.tasks import PlannedTable
from headwater.state.findings import Finding
from headwater.state.outcomes import Outcome
from headwater.state.releases import Release

T = TypeVar("T")

_SCREENS: dict[type, Callable[[Access, Any], Any]] = {
    Finding: screen_finding,
    Outcome: screen_outcome,
    Release: screen_release,
    Cause: screen_cause,
    Diagnosis: screen_diagnosis,
    Impact: screen_impact,
    PlannedTable: lambda access, step: replace(step, why=screen_text(access, step.why)),
}


def screen(access: Access, value: T) -> T:
    """Return a value without what the person may not see, or the same object if nothing needs to change.

    A record in a list is dropped altogether if its `table` is hidden.
    """
    found: Any = value
    if own := _SCREENS.get(type(value)):
        found = own(access, value)
    elif isinstance(value, list | tuple):
        items = [screen(access, item) for item in value if _is_listed(access, item)]
        is_same = len(items) == len(value) and all(map(is_, items, value))
        found = value if is_same else type(value)(items)
    elif isinstance(value, dict):
        found = {key: screen(access, item) for key, item in value.items()}
        found = value if all(map(is_, found.values(), value.values())) else found
    elif is_dataclass(value):
        members = ((f.name, getattr(value, f.name)) for f in fields(value) if f.init)
        changed = {name: now for name, was in members if (now := screen(access, was)) is not was}
        found = replace(found, **changed) if changed else value
    return cast(T, found)


def _is_listed(access: Access, item: object) -> bool:
    table = getattr(item, "table", None)
    return not isinstance(table, str) or access.sees(table)
