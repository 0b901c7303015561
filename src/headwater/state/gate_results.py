"""The result of every check on a day, passed ones included, from the events of its gates."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

import sqlalchemy as sa

from headwater.project.tables import DAY
from headwater.state import schema
from headwater.state.database import Database
from headwater.state.findings import Severity

_FACET = "dataQualityAssertions"


@dataclass(frozen=True)
class CheckResult:
    """Whether one check passed on a day."""

    name: str
    column: str | None
    severity: Severity
    passed: bool


@dataclass(frozen=True)
class GateResult:
    """The results of one group of checks on a table."""

    table: str
    kind: str  # "gate" for contracts and suites, "test" for dbt's tests, or "learned"
    checks: tuple[CheckResult, ...]


def of_run(database: Database, run_id: str, day: date) -> list[GateResult]:
    """Return a run's check results for a day, oldest first.

    A table appears more than once if the run checked it again without its held days.
    """
    events = schema.events.c
    ends = [row.id for row in database.rows(sa.select(events.id).where(events.run_id == run_id))]
    if not ends:
        return []
    # A step's events lie between those of its run, and name it as their parent.
    query = sa.select(events.body).where(
        events.id > min(ends), events.body.contains(run_id), events.body.contains(_FACET)
    )
    if len(ends) > 1:
        query = query.where(events.id < max(ends))
    rows = database.rows(query.order_by(events.id))
    return [result for row in rows for result in _results(json.loads(row.body), str(day))]


def _results(event: dict[str, Any], day: str) -> Iterator[GateResult]:
    for dataset in event.get("inputs", ()):
        facets = dataset.get("inputFacets", {})
        partitions = facets.get("subset", {}).get("inputCondition", {}).get("partitions", ())
        if _FACET in facets and (not partitions or any(p["dimensions"][DAY] == day for p in partitions)):
            checks = tuple(_check(assertion, day) for assertion in facets[_FACET]["assertions"])
            yield GateResult(dataset["name"], event["job"]["name"].partition(".")[0], checks)


def _check(assertion: dict[str, Any], day: str) -> CheckResult:
    failures = assertion.get("params", {}).get("failures", ())
    return CheckResult(
        assertion["assertion"],
        assertion.get("column"),
        Severity.ERROR if assertion["severity"] == "error" else Severity.WARNING,
        not any(failure.get("day") in (None, day) for failure in failures),
    )
