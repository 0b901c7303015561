"""Puts a monitor's verdict into words."""

from headwater.project.phrases import some
from headwater.state.verdicts import AS_GOOD_AS_ALL, MonitorVerdict

_FEATURES_NAMED = 3


def standing(verdict: MonitorVerdict) -> str:
    """Return the kind of drift, followed by "so far" if the verdict may still change."""
    found = verdict.judgement
    is_settled = found.drift == "unknown" or (found.decided and not is_waiting(verdict))
    return found.drift if is_settled else f"{found.drift} so far"


def is_waiting(verdict: MonitorVerdict) -> bool:
    return verdict.through < verdict.last or verdict.judgement.outstanding > AS_GOOD_AS_ALL


def evidence(verdict: MonitorVerdict) -> str:
    found, parts = verdict.judgement, []
    if found.drift == "unknown":
        return "too few rows to compare"
    if found.drift == "label" and found.outcome:
        parts.append(f"labels moved {found.outcome.size:.2f} sd")
    elif found.drift == "concept" and found.relation:
        along = f" along {found.relation.feature}" if found.relation.feature else ""
        parts.append(f"labels at equal inputs moved {found.relation.size:.2f} sd{along}")
    if moved := [shift.feature for shift in found.features if shift.moved]:
        parts.append(f"{some(moved, _FEATURES_NAMED)} moved")
    elif found.inputs and found.inputs.moved:
        parts.append("the inputs moved")
    if found.selective:
        parts.append("labels are arriving selectively")
    elif not found.decided:
        parts.append("too few labelled rows are like the reference's" if verdict.labels else "no labels yet")
    if verdict.earlier:
        parts.append(f"was {verdict.earlier[-1].drift} at {verdict.earlier[-1].labels:,} labels")
    return "; ".join(parts)
