"""Branches: changes over a release that are built and checked, and that no reader sees until they are promoted.

A branch is an unfinished run, with its commit request stored here in place of the commit queue. So it keeps its build
cache, its files and the release under it as any run does, and it ends when that run is finished.
"""

from dataclasses import dataclass, field
from datetime import date, datetime

import sqlalchemy as sa

from headwater.lake.commits.requests import CommitRequest
from headwater.lake.drafts import Draft, Published
from headwater.lake.store import Lake
from headwater.project.errors import UsageError, suggest
from headwater.project.exposures import Exposure
from headwater.state import codec, runs, schema
from headwater.state.database import Database
from headwater.state.dbt_results import NodeResult
from headwater.state.declared_tags import DeclaredTags
from headwater.state.findings import Finding

_BRANCHES = schema.branches.c


@dataclass(frozen=True)
class Branch:
    """The summary of a branch."""

    name: str
    run_id: str
    base: int  # the release that it was built over
    code: str  # a digest of all the project's code that it was built from
    days: tuple[date, ...]  # the days of a quick look; none if it covers all history
    tables: tuple[str, ...]  # those that it changes
    errors: int  # how many of its findings would keep it from being promoted
    built_at: datetime
    user: str
    replays: tuple[str, ...] = ()  # the snapshots and the like whose recorded past it builds again
    is_private: bool = False  # it is kept in this checkout, which may only read production


@dataclass(frozen=True)
class BranchContents:
    """What a branch would publish, what its checks found, and why each table is in it."""

    request: CommitRequest
    findings: tuple[Finding, ...]
    reasons: dict[str, str]
    tags: dict[str, DeclaredTags] = field(default_factory=dict)  # those that its code adds to production's
    dbt_results: tuple[NodeResult, ...] = ()  # for the artifacts that its promotion writes
    owners: dict[str, str] = field(default_factory=dict)  # of every table that its code builds
    exposures: tuple[Exposure, ...] = ()
    renames: dict[str, str] = field(default_factory=dict)  # the new name of each renamed table

    def draft(self, lake: Lake) -> Draft:
        """Return the lake as the branch shows it. The draft's own `lake` has the branch's lineage and tags."""
        draft = Draft(Published(lake.on_branch(self.request.run.id), self.request.base))
        for change in self.request.changes:
            draft.apply(change)
        return draft


def listed(database: Database) -> list[Branch]:
    """Return all branches, by name."""
    return database.records(Branch, sa.select(_BRANCHES.body).order_by(_BRANCHES.name))


def listed_in(connection: sa.Connection) -> list[Branch]:
    """Do as `listed`, through a connection that may have no right to write."""
    return codec.load_each(Branch, connection.scalars(sa.select(_BRANCHES.body)))


def find(database: Database, name: str) -> Branch | None:
    return next(iter(database.records(Branch, sa.select(_BRANCHES.body).where(_BRANCHES.name == name))), None)


def load(database: Database, name: str) -> tuple[Branch, BranchContents]:
    """Return a branch with its contents. Raises UsageError if there is none of that name."""
    for body, contents in database.rows(
        sa.select(_BRANCHES.body, _BRANCHES.contents).where(_BRANCHES.name == name)
    ):
        return codec.load(Branch, body), codec.load(BranchContents, contents)
    raise unknown(database, name)


def shown_by(database: Database) -> BranchContents | None:
    """Return the contents of the branch that a database shows. There are none before its first preview ends."""
    query = sa.select(_BRANCHES.contents).where(_BRANCHES.run_id == database.branch)
    return next(iter(database.records(BranchContents, query)), None) if database.branch else None


def unknown(database: Database, name: str) -> UsageError:
    """Return the error for a branch that does not exist."""
    hint = suggest(name, [branch.name for branch in listed(database)]) or " `headwater preview` builds one."
    return UsageError(f"No branch '{name}'.{hint}")


def save(database: Database, branch: Branch, contents: BranchContents) -> None:
    """Store a branch. If another run built the last one of that name, that run is finished."""
    row = {"body": codec.dump(branch), "contents": codec.dump(contents)}
    with database.transaction() as connection:
        same_name = _BRANCHES.name == branch.name
        earlier = set[str](connection.scalars(sa.select(_BRANCHES.run_id).where(same_name)))
        runs.finish(connection, earlier - {branch.run_id})
        connection.execute(sa.delete(schema.branches).where(same_name))
        connection.execute(sa.insert(schema.branches), {"name": branch.name, "run_id": branch.run_id, **row})
