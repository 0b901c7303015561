"""The likely cause of a held day, which is cached because every list of held days shows it."""

from dataclasses import dataclass

from headwater.diagnose.causes import Cause
from headwater.lake.store import Lake
from headwater.project.code import digest
from headwater.state import codec
from headwater.state.documents import remembered
from headwater.state.findings import REJECTED, UNIT_TEST
from headwater.state.outcomes import Outcome


@dataclass(frozen=True)
class _CachedCause:
    cause: Cause | None


def cause_of(lake: Lake, held: Outcome) -> Cause | None:
    """Return the likely cause of a held day, or None if the lake's history cannot explain the hold."""
    if all(finding.check.name == REJECTED for finding in held.findings if finding.holds):
        return None  # a person held it, and gave the reason
    if all(finding.check.rule == UNIT_TEST for finding in held.errors):
        return None  # a unit test reads no rows from the lake

    def find() -> _CachedCause:
        from headwater.diagnose.diagnosis import top_cause  # a cache hit need not load the analysis

        return _CachedCause(top_cause(lake, held))

    return remembered(lake.database, _CachedCause, digest("top cause", codec.dump(held)), find).cause
