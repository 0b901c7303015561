"""Sample rows of a finding, without the values that someone may not see."""

from dataclasses import dataclass
from typing import Any

from headwater.access.rights import Access
from headwater.holds.held import as_held, samples
from headwater.lake.drafts import Draft, Published
from headwater.lake.store import Lake
from headwater.lake.tokens import mentions, tokenize
from headwater.lineage.tags import revealed
from headwater.project.tables import UNPARSED
from headwater.state.findings import Finding
from headwater.state.outcomes import Outcome

MASK = "***"


@dataclass(frozen=True)
class ScreenedSamples:
    """A finding's sample rows, and the names of the columns that are masked in them."""

    rows: list[dict[str, Any]]
    masked: set[str]


def screened_samples(access: Access, lake: Lake, outcome: Outcome, finding: Finding) -> ScreenedSamples:
    """Return a finding's sample rows. There are none unless all rows of every table involved may be seen."""
    if finding.sample_query is None:
        return ScreenedSamples([], set())
    draft, _ = as_held(Published(lake), [outcome])
    read = {name for name, _ in mentions(tokenize(finding.sample_query), draft.heads)} | {finding.check.table}
    if not all(access.grant(table).is_whole for table in read):
        return ScreenedSamples([], set())
    rows = samples(lake, outcome, finding)
    has_masks = rows and any(map(access.masks_any, read))
    masked = _masked(access, draft, finding.sample_query, read, list(rows[0])) if has_masks else set()
    return ScreenedSamples([mask_row(row, masked) for row in rows], masked)


def mask_row(row: dict[str, Any], masked: set[str]) -> dict[str, Any]:
    return {name: MASK if name in masked else value for name, value in row.items()}


def _masked(access: Access, draft: Draft, query: str, read: set[str], outputs: list[str]) -> set[str]:
    """Return the query's output columns that would reveal a masked column.

    A dbt test can select anything under any name, so the query is traced as a model is.
    """
    from headwater.dbt.tracer import trace_select

    schemas = {name: draft.schema(name, ()).types for name in read if name in draft.heads}
    hidden = {(name, column) for name, types in schemas.items() for column in access.masked(name, types)}
    links = trace_select(query, schemas, outputs).columns
    return {
        name
        for name in outputs
        if name == UNPARSED or any((k.table, k.column) in hidden for k in revealed(links[name]))
    }
