"""Screens diagnoses of a fault's cause, and reports of its impact."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from headwater.access.findings import screen_text
from headwater.access.rights import Access
from headwater.diagnose.causes import Cause, PathStep
from headwater.project.exposures import Exposure

if TYPE_CHECKING:
    from headwater.diagnose.diagnosis import Diagnosis
    from headwater.diagnose.impact import Impact

_MASKED = "its profile changed, in values that are masked"
_WHERE = re.compile(r" where (.+?) is ")
_OF_A_SEGMENT = re.compile(r"the (?:mean|number of rows|share that [a-z0 ]+?) where (.+?) is ")


def screen_diagnosis(access: Access, found: Diagnosis) -> Diagnosis:
    """Return a diagnosis with its causes screened. Raises Refused unless all rows of its tables may be seen."""
    access.must_see_whole(found.tables, "A diagnosis")
    return replace(found, causes=tuple(screen_cause(access, cause) for cause in found.causes))


def screen_cause(access: Access, cause: Cause) -> Cause:
    """Return a cause without the evidence that quotes masked columns.

    Profiles may hold the values of a column that has since been renamed or tagged.
    """

    def is_masked(table: str, column: str | None) -> bool:
        return column is not None and bool(access.masked(table, column.split(", ")))

    def tells(step: PathStep) -> bool:
        return any(is_masked(step.table, column) for column in (step.column, _segmented_by(step.change)))

    path = (replace(step, change=_MASKED) if step.change and tells(step) else step for step in cause.path)
    quoted = (
        cause.column if cause.kind == "data" or cause.measure else None,
        cause.segment.column if cause.segment else None,
        _segmented_by(cause.measure),
        *_WHERE.findall(cause.evidence),  # a finding on one segment quotes its value
    )
    if any(is_masked(cause.table, column) for column in quoted):
        cause = replace(cause, evidence=_MASKED, measure=None, before=None, after=None, segment=None)
    return replace(cause, evidence=screen_text(access, cause.evidence), path=tuple(path))


def _segmented_by(measure: str | None) -> str | None:
    """Return the column by which a measure is segmented, if any. The measure's text quotes one of its values."""
    found = _OF_A_SEGMENT.match(measure or "")
    return found[1] if found else None


def screen_exposures(access: Access, exposures: Iterable[Exposure]) -> tuple[Exposure, ...]:
    """Return the exposures that are not hidden, and that read no hidden table."""
    return tuple(e for e in exposures if access.sees(e.name, e.tags) and all(map(access.sees, e.tables)))


def screen_impact(access: Access, found: Impact) -> Impact:
    """Return an impact without the hidden tables, the exposures that read them, and owners left with nothing."""
    tables = tuple(reached for reached in found.tables if access.sees(reached.table))
    exposures = screen_exposures(access, found.exposures)
    seen = {*(reached.table for reached in tables), *(exposure.name for exposure in exposures)}
    owners = {owner: tuple(name for name in names if name in seen) for owner, names in found.owners.items()}
    return replace(
        found,
        tables=tables,
        exposures=exposures,
        owners={owner: names for owner, names in owners.items() if names},
    )
