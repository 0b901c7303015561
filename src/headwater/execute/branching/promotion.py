"""Publishes a branch as one release."""

import logging
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import count

from headwater.execute import after_release
from headwater.execute.branching.builder import BranchBuilder, join_run
from headwater.execute.branching.reach import project_code, ready_branch
from headwater.execute.context import RunContext
from headwater.holds.decisions import Decision
from headwater.lake import branches
from headwater.lake.branches import Branch, BranchContents
from headwater.lake.commits.commit_queue import CommitConflict, commit
from headwater.lake.commits.requests import CommitRequest
from headwater.lake.drafts import Published
from headwater.lineage.emitter import Emitter
from headwater.lineage.release_events import ReleaseEvents
from headwater.project.errors import Refused, UsageError
from headwater.project.phrases import count as counted
from headwater.project.phrases import some
from headwater.state.approvals import Approval
from headwater.state.findings import Finding
from headwater.state.outcomes import Outcome
from headwater.state.releases import Note, Release, ReleaseKind

log = logging.getLogger("headwater")
_ERRORS_SHOWN = 5


@dataclass(frozen=True)
class Promotion:
    """The result of promoting a branch."""

    branch: str
    release: Release | None  # None if production had all of it already
    caught_up: bool  # production had moved on, or the branch had only some days, so more was built
    failed_hooks: tuple[str, ...] = ()


def promote(
    context: RunContext,
    name: str,
    progress: Callable[[str], None],
    accepted: Callable[[], None],
    approval: Decision | None = None,
) -> Promotion:
    """Publish a branch. If production has moved on, first build and check what the branch lacks.

    Raises Refused if it is not of the project's present code, or has errors. `approval` waives those that it showed.
    `accepted` is called before the branch is published, once nothing refuses it.
    """
    lake, database = context.lake, context.lake.database
    if (found := branches.find(database, name)) is None:
        raise branches.unknown(database, name)
    run = join_run(context, name, found.run_id)
    branch, contents = branches.load(database, name)
    if branch.run_id != run.id:
        raise Refused(f"The branch '{name}' was built again meanwhile. Look at it, and promote it again.")
    if branch.code != project_code(context.definitions):
        graph, heads = context.definitions.graph, contents.draft(lake).heads
        other = [table for table in graph.tables if table in heads and heads[table].code != graph.code(table)]
        raise Refused(
            f"The branch '{name}' was built from other code than the project has now"
            f"{f', for {some(other)}' if other else ''}. Variables that dbt reads count as code. "
            f"Go back to those files and variables, or run `headwater preview --branch {name}` again."
        )
    shown = [finding for finding in contents.findings if approval and finding.holds and finding.approvable]
    _refuse_errors(name, contents, shown)
    _refuse_lost_files(context, name, contents)
    builder, is_whole = BranchBuilder(context, run, progress), not branch.days
    with closing(Emitter(lake.settings, database, replace(run, branch=""), context.parent)) as sender:
        for restarts in count():
            _refuse_newer_code(context, branch)
            if restarts or not is_whole:
                branch, contents = builder.build(among=contents.request.run.selected)
                _refuse_errors(name, contents, shown)
            accepted()
            progress("publishing")
            request = replace(_approved(contents, approval), restarts=restarts)
            with suppress(CommitConflict):
                release = commit(lake, _as_promotion(request, context), ReleaseEvents(sender))
                break
    if release:
        context.dbt_log.write_artifacts(run, contents.dbt_results)
    return Promotion(
        name, release, bool(restarts) or not is_whole, after_release.carry_out(context, progress)
    )


def take_up(
    context: RunContext, progress: Callable[[str], None], accepted: Callable[[], None]
) -> Release | None:
    """Promote the branch that is ready for the project's present code, if there is one, and return its release."""
    if branch := ready_branch(context.lake.database, context.definitions):
        try:
            if release := promote(context, branch.name, progress, accepted).release:
                progress(f"took up the branch {branch.name}, as release {release.number}")
            return release
        except (Refused, UsageError) as error:  # the second, if another run has just taken it up
            log.warning("Earlier days stay on their older code. %s", error)
    return None


def _refuse_newer_code(context: RunContext, branch: Branch) -> None:
    """Refuse a branch that would undo a change which production has taken in since."""
    graph = context.definitions.graph
    then, now = Published(context.lake, branch.base).heads, Published(context.lake).heads
    changed = [
        name
        for name in graph.tables
        if name in now and now[name].code not in (graph.code(name), name in then and then[name].code)
    ]
    if changed:
        raise Refused(
            f"Since the branch '{branch.name}' was built, production has got other code for {some(changed)}. "
            f"Merge that change, and run `headwater preview --branch {branch.name}` again."
        )


def _refuse_lost_files(context: RunContext, name: str, contents: BranchContents) -> None:
    """Refuse a branch whose files are not all there, at their sizes. It may have lain for days."""
    storage = context.lake.storage
    files = {file for change in contents.request.changes for each in change.written for file in each.files}
    folders = {file.path.partition("/data/")[0] + "/data" for file in files}
    sizes = {stored.path: stored.size for folder in folders for stored in storage.files(folder)}
    if faulty := sorted(file.path for file in files if sizes.get(file.path) != file.size):
        raise Refused(
            f"The branch '{name}' has a lost or damaged file, {faulty[0]}, so nothing was published. "
            f"Run `headwater verify --mend`, and then `headwater preview --branch {name}` again."
        )


def _refuse_errors(name: str, contents: BranchContents, waived: Sequence[Finding]) -> None:
    if errors := [finding for finding in contents.findings if finding.holds and finding not in waived]:
        lines = "".join(f"\n  {error}" for error in errors[:_ERRORS_SHOWN])
        can_approve = all(error.approvable for error in errors)
        how = " If the data is right, promote it with --approve REASON." if can_approve else ""
        raise Refused(
            f"The branch '{name}' has {counted(len(errors), 'error')}, so nothing was published.{how}{lines}"
        )


def _approved(contents: BranchContents, approval: Decision | None) -> CommitRequest:
    """Return the branch's request, with its errors approved on the record."""
    request = contents.request
    if not (approval and request.release):
        return request

    def passing(outcome: Outcome) -> Outcome:
        return replace(
            outcome, findings=tuple(replace(f, approved=f.approved or f.holds) for f in outcome.findings)
        )

    records = tuple(
        Approval(outcome.pipeline, outcome.day, error, {}, approval.reason, approval.user, approval.at)
        for outcome in request.outcomes
        for error in outcome.errors
    )
    notes = dict.fromkeys([*request.release.approvals, *(Note(r.day, r.user, r.reason) for r in records)])
    return replace(
        request,
        release=replace(request.release, approvals=tuple(notes)),
        outcomes=tuple(map(passing, request.outcomes)),
        decisions=records,
    )


def _as_promotion(request: CommitRequest, context: RunContext) -> CommitRequest:
    release = request.release and replace(
        request.release,
        kind=ReleaseKind.PROMOTION,
        branch=request.run.branch,
        parent=context.parent,
        git_commit=context.git_state.commit,
        uncommitted=context.git_state.uncommitted,
    )
    return replace(request, release=release)
