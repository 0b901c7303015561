"""Previews the project's code on a branch, and promotes, lists and drops branches."""

import re
from collections.abc import Callable, Sequence
from datetime import date
from functools import partial

from headwater.api import following
from headwater.api.broken_readers import broken_readers
from headwater.api.session import Session
from headwater.execute.branching import promotion
from headwater.execute.branching.builder import BranchBuilder, open_run
from headwater.execute.branching.promotion import Promotion
from headwater.holds.decisions import decided_now
from headwater.lake import branches, private_branches
from headwater.lake.branches import Branch, BranchContents
from headwater.lake.commits.run_lock import lock_of
from headwater.lake.drafts import Published
from headwater.lake.store import Lake
from headwater.plan.tasks import Plan
from headwater.project import git
from headwater.project.errors import Refused, UsageError
from headwater.project.settings import Settings
from headwater.state import runs, snapshots


def build_branch(
    session: Session, name: str | None, days: Sequence[date], planned: Callable[[Plan, Published], None]
) -> tuple[Branch, BranchContents]:
    """Build a branch. If that is stopped, as `planned` may do by raising, no run is left that no branch has."""
    name, database = branch_name(session.settings, name), session.lake.database
    with session.context() as context:
        run = open_run(context, name)
        try:
            branch, contents = BranchBuilder(context, run, session.progress).build(
                days, planned=planned, further_checks=broken_readers
            )
        except BaseException:
            if run.id not in {branch.run_id for branch in branches.listed(database)}:
                with database.transaction() as connection:
                    runs.finish(connection, [run.id])
            raise
    if not branch.is_private:
        private_branches.drop(session.settings, name)  # which would hide this one
    return branch, contents


def promote(session: Session, name: str, approve: str | None, user: str | None) -> Promotion:
    if approve is not None and not approve.strip():
        raise UsageError("An approval needs a reason.")
    approval = decided_now(user, approve) if approve else None
    with session.publishing(reads_project=False) as context:
        done = promotion.promote(
            context, name, session.progress, partial(following.add_tags, context), approval
        )
        following.prepare(context)  # only now, since a branch that is refused must leave no trace
        return done


def drop_branch(session: Session, name: str) -> Branch:
    database = session.lake.database
    if (branch := branches.find(database, name)) is None:
        raise branches.unknown(database, name)
    with database.locks.hold(lock_of(branch.run_id)), database.transaction() as connection:
        runs.finish(connection, [branch.run_id])
    return branch


def all_branches(settings: Settings, lake: Callable[[], Lake]) -> list[Branch]:
    """Return production's branches and this checkout's private ones, by name. A private one hides its namesake."""
    if snapshots.is_writable(settings.database):
        shared = branches.listed(lake().database)
    else:
        with snapshots.snapshot(settings.database) as connection:
            shared = branches.listed_in(connection)
    found = {branch.name: branch for branch in (*shared, *private_branches.listed(settings))}
    return [found[name] for name in sorted(found)]


def check_promotable(settings: Settings, name: str) -> None:
    """Refuse to promote a private branch, or any branch without the right to write."""
    if private_branches.find(settings, name):
        raise Refused(
            f"The branch '{name}' was built with only read rights to production, so it is kept in this checkout and "
            "cannot be promoted. With the right to write to production's database and lake, run "
            f"`headwater preview --branch {name}` again, and promote that."
        )
    if private_branches.are_needed(settings):
        raise Refused("To promote a branch takes the right to write to production's database and lake.")


def branch_name(settings: Settings, given: str | None) -> str:
    """Return the name that was given, or else the git branch's. Raises UsageError if it cannot name a branch."""
    if not (name := given or git.branch_of(settings.root)):
        raise UsageError("No git branch is checked out here, so name the branch with --branch NAME.")
    if not re.fullmatch(r"\w[\w./@+-]{0,199}", name):
        raise UsageError(
            f"'{name}' cannot name a branch. Use up to 200 letters, digits and . _ - / @ +, with --branch NAME."
        )
    return name
