"""Builds a branch and reports on it, or only plans it."""

from collections.abc import Callable, Sequence
from datetime import date

from headwater.access.local import local_access
from headwater.api.branching import build_branch
from headwater.api.previews.estimate import PreviewPlan, estimated
from headwater.api.previews.records import ChangeReport
from headwater.api.previews.report import branch_report
from headwater.api.session import Session
from headwater.lake import branches
from headwater.lake.branches import Branch, BranchContents
from headwater.lake.drafts import Published
from headwater.plan.tasks import Plan


class _Planned(Exception):
    """Stops a build once its plan is known."""

    def __init__(self, plan: PreviewPlan) -> None:
        self.plan = plan


def preview(
    session: Session, name: str | None, days: Sequence[date], planned: Callable[[PreviewPlan], None] | None
) -> ChangeReport:
    def show(plan: Plan, base: Published) -> None:
        if planned:
            planned(estimated(plan, base))

    branch, contents = build_branch(session, name, days, show)
    session.progress("comparing")
    return _report(session, branch, contents)


def stored_report(session: Session, name: str) -> ChangeReport:
    return _report(session, *branches.load(session.lake.database, name))


def plan_preview(session: Session, name: str | None, days: Sequence[date]) -> PreviewPlan:
    def stop(plan: Plan, base: Published) -> None:
        raise _Planned(estimated(plan, base))

    try:
        build_branch(session, name, days, stop)
    except _Planned as stopped:
        return stopped.plan
    raise AssertionError("A branch was built without a plan.")


def _report(session: Session, branch: Branch, contents: BranchContents) -> ChangeReport:
    access = local_access(session.settings, session.lake.on_branch(branch.run_id).database)
    return branch_report(session.lake, branch, contents, access)
