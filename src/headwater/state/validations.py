"""The latest validation of each partition by its contract and suite, from the events of past runs."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

import sqlalchemy as sa

from headwater.project.tables import DAY
from headwater.state import codec, schema
from headwater.state.database import Database
from headwater.state.outcomes import Outcome

_BUILD, _ASSERTIONS = "headwater_build", "dataQualityAssertions"


@dataclass(frozen=True)
class Assertion:
    """The result of one check in a validation."""

    name: str
    column: str | None
    passed: bool
    failed_rows: int | None


@dataclass(frozen=True)
class Validation:
    """One run's check of a partition against its contract and suite."""

    table: str
    day: date | None  # None for a table that is not kept by day
    run_id: str
    time: datetime
    code: str  # the key of the table's code at the time, which includes its suite
    assertions: tuple[Assertion, ...]


def latest_validations(database: Database) -> list[Validation]:
    events = schema.events.c
    query = sa.select(events.body).where(events.body.contains(_BUILD) | events.body.contains(_ASSERTIONS))
    code: dict[tuple[str, str], str] = {}
    latest = {}
    for row in database.rows(query.where(database.sees(schema.events)).order_by(events.id)):
        event = json.loads(row.body)
        run_id = event.get("run", {}).get("facets", {}).get("parent", {}).get("run", {}).get("runId", "")
        for dataset in event.get("outputs", ()):
            if key := dataset.get("outputFacets", {}).get(_BUILD, {}).get("code"):
                code[run_id, dataset["name"]] = key
        for dataset in event.get("inputs", ()):
            table = dataset["name"]
            if (run_id, table) in code and event["job"]["name"] == f"gate.{table}":
                time = datetime.fromisoformat(event["eventTime"])
                for day, assertions in _by_day(dataset.get("inputFacets", {})):
                    latest[table, day] = Validation(table, day, run_id, time, code[run_id, table], assertions)
    return list(latest.values())


def observed_values(database: Database, validation: Validation) -> dict[str, float]:
    """Return the statistic of each failed check that has one, by the check's rule."""
    query = sa.select(schema.outcomes.c.body).where(schema.outcomes.c.run_id == validation.run_id)
    if validation.day:
        query = query.where(schema.outcomes.c.day == validation.day)
    return {
        finding.check.rule: finding.observed
        for row in database.rows(query)
        for finding in codec.load(Outcome, row.body).findings
        if finding.check.table == validation.table
        and finding.observed is not None
        and validation.day in (None, finding.day)
    }


def _by_day(facets: dict[str, Any]) -> Iterator[tuple[date | None, tuple[Assertion, ...]]]:
    if _ASSERTIONS not in facets:
        return
    listed = facets[_ASSERTIONS]["assertions"]
    partitions = facets.get("subset", {}).get("inputCondition", {}).get("partitions", ())
    for day in [partition["dimensions"][DAY] for partition in partitions] or [None]:
        yield date.fromisoformat(day) if day else None, tuple(_assertion(each, day) for each in listed)


def _assertion(given: dict[str, Any], day: str | None) -> Assertion:
    failures = [
        f for f in given.get("params", {}).get("failures", ()) if not day or f.get("day") in (None, day)
    ]
    rows = sum(failure.get("rows") or 0 for failure in failures)
    return Assertion(given["assertion"], given.get("column"), not failures, rows or None)
