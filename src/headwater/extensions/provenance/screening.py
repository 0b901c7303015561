"""Applies access policies to the answers of `why`."""

from dataclasses import replace

from headwater.access.findings import screen_text
from headwater.access.rights import Access
from headwater.access.samples import mask_row
from headwater.extensions.provenance.answers import ProvenanceStep, Why


def screen_why(access: Access, why: Why) -> Why:
    """Return the answer with masked values left out. Raises Refused unless all rows of its tables may be seen."""
    access.must_see_whole((step.table for step in why.steps), "Provenance")
    return replace(why, steps=tuple(_screened(access, step) for step in why.steps))


def _screened(access: Access, step: ProvenanceStep) -> ProvenanceStep:
    masked = access.masked(step.table, {name for row in step.values for name in row})
    return replace(
        step,
        values=tuple(mask_row(row, masked) for row in step.values),
        masked=tuple(sorted(masked)),
        expressions=tuple(screen_text(access, text) for text in step.expressions),
        superset=screen_text(access, step.superset),
    )
