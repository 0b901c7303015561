"""`Project`, the class that `headwater.open` returns. Its docstrings are the text of docs/python.md."""

from __future__ import annotations

from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from headwater.api.session import Session
from headwater.lake import private_branches
from headwater.lake.store import Lake
from headwater.project.days import OPEN_END, OPEN_START, day_range, parse_day
from headwater.project.errors import UsageError
from headwater.project.settings import load_settings
from headwater.state import history, releases
from headwater.state.findings import SAMPLE_SIZE
from headwater.state.history import LATEST, Version

if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
    from contextlib import AbstractContextManager
    from datetime import date, datetime, timedelta
    from os import PathLike

    import pyarrow as pa

    from headwater.access.review import Seen
    from headwater.api.crawling import Crawled
    from headwater.api.diffs import Diff
    from headwater.api.events import Imported
    from headwater.api.previews.estimate import PreviewPlan
    from headwater.api.previews.records import ChangeReport
    from headwater.api.repairs import Repair
    from headwater.api.rows import Rows
    from headwater.api.training_rows import TrainingRows
    from headwater.authoring.check import Checked
    from headwater.authoring.dbt_contracts import WrittenContracts
    from headwater.authoring.odcs import Carried
    from headwater.diagnose.causes import Cause
    from headwater.diagnose.diagnosis import Diagnosis
    from headwater.diagnose.impact import Impact
    from headwater.execute.branching.promotion import Promotion
    from headwater.execute.context import RunContext
    from headwater.execute.results import RunResult, StageResult
    from headwater.execute.status import LakeStatus
    from headwater.extensions.debt.report import Debt
    from headwater.extensions.debt.survey import DebtSurvey
    from headwater.extensions.features.monitoring.reports import MonitorReport
    from headwater.extensions.features.online.keys import Moment
    from headwater.extensions.features.online.reader import Features, OnlineReader
    from headwater.extensions.features.online.service import OnlineService
    from headwater.extensions.features.skew import Skew
    from headwater.extensions.features.timelines import View
    from headwater.extensions.provenance.answers import Why
    from headwater.extensions.search.engine import SearchEngine
    from headwater.extensions.search.results import SearchResults
    from headwater.extensions.search.visible_index import Sees
    from headwater.holds.decisions import Decision
    from headwater.holds.incidents import Incident
    from headwater.holds.paging import Tell
    from headwater.intake.freshness import Late
    from headwater.lake import duck
    from headwater.lake.branches import Branch
    from headwater.lineage.walk import Lineage
    from headwater.maintenance.erasure.forget import Forgotten
    from headwater.maintenance.erasure.plan import ErasurePlan
    from headwater.maintenance.maintain import Maintenance
    from headwater.maintenance.rollback import Rollback
    from headwater.maintenance.verification.report import Verification
    from headwater.plan.tasks import Plan, PlannedTable
    from headwater.project.settings import Settings
    from headwater.state.erasures import Erasure
    from headwater.state.findings import Finding
    from headwater.state.outcomes import Outcome
    from headwater.state.profiles import Profile
    from headwater.state.pushes import Receipt
    from headwater.state.releases import Release
    from headwater.state.runs import Parent
    from headwater.state.training_sets import TrainingSet

    Day = date | str


class Project:
    """A project and its lake, with a method for each command of the command line.

    A day is a `date` or text such as "2013-01-31". `first` and `last` are both included, and `last` defaults to
    `first`. A release is named by its number, a tag, a time or "latest".

    `settings` holds the project's settings. `progress` is called with a line of text at each step of long work.
    `parent` is the scheduler's run, if any, that this project's runs are recorded under.
    """

    def __init__(
        self,
        path: str | PathLike[str] = ".",
        *,
        progress: Callable[[str], None] | None = None,
        parent: Parent | None = None,
    ) -> None:
        self.settings, self.parent = load_settings(path), parent
        self.progress = progress or (lambda message: None)

    # --- Run a pipeline

    def run(
        self,
        pipeline: str,
        first: Day,
        last: Day | None = None,
        *,
        force: bool = False,
        refetch: bool = False,
        resume: str | None = None,
        select: str | None = None,
        exclude: str | None = None,
    ) -> RunResult:
        """Build and check some days, and publish those that pass as one release.

        `force` rebuilds even what has not changed. `refetch` asks databases and APIs again for days whose deliveries
        are kept. `resume` is the run id that `stage` returned, whose work is then reused. `select` and `exclude` are dbt
        selectors, which narrow the run to some of the pipeline's tables.

        A held or waiting day raises no error, and nor does a dbt hook that fails after the release.
        See the result's `settled` and `failed_hooks`.
        """
        from headwater.api.running import run

        days = day_range(first, last)
        return run(
            self._session,
            pipeline,
            days,
            resume,
            force=force,
            refetch=refetch,
            select=select,
            exclude=exclude,
        )

    def plan(
        self,
        pipeline: str,
        first: Day,
        last: Day | None = None,
        *,
        force: bool = False,
        refetch: bool = False,
        select: str | None = None,
        exclude: str | None = None,
    ) -> Plan:
        """Return what `run` would build if every check passed, with a reason for each task.

        Nothing is built or published, but the days' deliveries are fetched and kept, since the plan depends on them.
        """
        from headwater.api.running import plan

        days = day_range(first, last)
        return plan(
            self._session, pipeline, days, force=force, refetch=refetch, select=select, exclude=exclude
        )

    def status(self, pipeline: str | None = None, day: Day | None = None) -> LakeStatus:
        """Return the published, held and waiting days of one pipeline, or of all.

        With `day`, only that day is listed as held or waiting, with its incident, or else with its warnings.
        """
        from headwater.execute.status import lake_status

        with self._context() as context:
            return lake_status(context, pipeline, parse_day(day) if day else None, look_at_sources=True)

    # --- Change the code safely

    def preview(
        self,
        branch: str | None = None,
        first: Day | None = None,
        last: Day | None = None,
        *,
        planned: Callable[[PreviewPlan], None] | None = None,
    ) -> ChangeReport:
        """Build the project's changes on a branch over production, and return what they do to each table.

        `branch` defaults to the git branch's name. It covers all history, or for a quick look only the days given.
        `planned` is called before anything is built, and may raise to stop it. Errors in the data raise nothing:
        see the result's `errors` and `findings`. With only read rights to production, the branch is kept in this checkout.
        """
        from headwater.api.previews.building import preview

        with self._previewing(branch) as session:
            return preview(session, branch, _days_or_all(first, last), planned)

    def plan_preview(
        self, branch: str | None = None, first: Day | None = None, last: Day | None = None
    ) -> PreviewPlan:
        """Return all that `preview` may have to build, with a rough estimate of the time. It leaves no branch."""
        from headwater.api.previews.building import plan_preview

        with self._previewing(branch) as session:
            return plan_preview(session, branch, _days_or_all(first, last))

    def report(self, branch: str | None = None) -> ChangeReport:
        """Return the report of a branch as `preview` last built it, and build nothing."""
        from headwater.api.branching import branch_name
        from headwater.api.previews.building import stored_report

        name = branch_name(self.settings, branch)
        return stored_report(self._session_of(name), name)

    def promote(self, branch: str, *, approve: str | None = None, user: str | None = None) -> Promotion:
        """Publish a branch as one release. What production has added since is built and checked first.

        Raises Refused if the branch was built from other code than the project has now, or has errors.
        `approve` is a reason for waiving the errors that its preview showed.
        """
        from headwater.api.branching import check_promotable, promote

        check_promotable(self.settings, branch)
        return promote(self._session, branch, approve, user)

    def branches(self) -> list[Branch]:
        """Return the branches that `preview` has built, by name."""
        from headwater.api.branching import all_branches

        return all_branches(self.settings, lambda: self._lake)

    def drop_branch(self, branch: str) -> Branch:
        """Drop a branch, and return it. `maintain` then deletes its files."""
        from headwater.api.branching import drop_branch

        if private := private_branches.find(self.settings, branch):
            private_branches.drop(self.settings, branch)
            return private
        return drop_branch(self._session, branch)

    # --- Decide on held days

    def incidents(self, pipeline: str, days: Sequence[Day] | None = None) -> tuple[Incident, ...]:
        """Return a pipeline's held days, grouped by cause, oldest first. `days` keeps the groups that have one of them."""
        from headwater.holds.incidents import open_incidents, touching

        found = open_incidents(self._lake.database, pipeline)
        return tuple(found) if days is None else touching(found, list(map(parse_day, days)))

    def samples(self, day: Outcome, finding: Finding) -> list[dict[str, Any]]:
        """Return a few of the rows behind one of a day's findings, with personal values masked."""
        from headwater.access.samples import screened_samples

        return screened_samples(self._session.access(), self._lake, day, finding).rows

    def cause(self, held: Outcome) -> Cause | None:
        """Return the likeliest cause of a held day, or None if none is found."""
        from headwater.api.debugging import cause

        return cause(self._session, held)

    def approve(
        self,
        pipeline: str,
        first: Day,
        last: Day | None = None,
        *,
        reason: str,
        user: str | None = None,
        new_normal: bool = False,
        reviewed: str | None = None,
    ) -> RunResult:
        """Waive the findings that hold these days, on the record, and run them again with the days that wait on them.

        If only learned checks hold an incident, any of its days stands for all: its first day is waived too, and the
        later days are judged again against that one. With `new_normal`, learned checks start a new baseline there.

        Days that different faults hold are refused, with an error that lists their findings and a review id.
        Pass that id as `reviewed` to approve exactly those findings, and nothing if they have changed.

        If every day named is waiting, this records that the missing deliveries will not come, and runs the days
        without them. One that comes after all is still loaded.
        """
        from headwater.api.deciding import approve

        return approve(self._session, pipeline, day_range(first, last), reason, user, reviewed, new_normal)

    def reject(
        self,
        pipeline: str,
        first: Day,
        last: Day | None = None,
        *,
        reason: str,
        user: str | None = None,
        reviewed: str | None = None,
        alone: bool = False,
    ) -> list[date]:
        """Keep held days held until their files or code change, or they are approved. Returns the days rejected.

        They stay held even if a learned check's baseline moves. If only learned checks hold an incident, any of its
        days stands for all, unless it is rejected `alone`.
        """
        from headwater.api.deciding import decide

        days = day_range(first, last)
        return decide(self._session, pipeline, days, reason, user, reviewed, alone=alone, rejects=True).days

    def decisions(self, pipeline: str, day: Day) -> list[Decision]:
        """Return a day's approvals and rejections, oldest first."""
        from headwater.holds.decisions import decisions_of

        return decisions_of(self._lake.database, pipeline, parse_day(day))

    # --- Read tables

    def sql(
        self, query: str, *, as_of: Version | None = None, held: Day | None = None, branch: str | None = None
    ) -> pa.Table:
        """Run a read-only query, and return its rows as an Arrow table. The arguments are those of `query`."""
        return self.query(query, as_of=as_of, held=held, branch=branch).to_arrow()

    def query(
        self,
        query: str,
        *,
        as_of: Version | None = None,
        held: Day | None = None,
        branch: str | None = None,
        counted: bool = True,
    ) -> Rows:
        """Return a read-only query in DuckDB's SQL, to be fetched as Arrow, pandas or Polars, streamed, or saved.

        It reads the latest release, or the release `as_of`, or a `branch`, or the lake as the `held` day would leave it.
        Each time that it runs counts as a use of its tables, unless it reads a branch or `counted` is false.
        """
        from headwater.api.reading import query_rows

        return query_rows(
            self._session_of(branch), query, as_of, parse_day(held) if held else None, branch, counted=counted
        )

    def table(self, name: str, *, as_of: Version | None = None, branch: str | None = None) -> Rows:
        """Return all the rows of a table or view, as `query` does."""
        from headwater.api.reading import table_rows

        return table_rows(self._session_of(branch), name, as_of, branch)

    def cursor(
        self, query: str, *, as_of: Version | None = None, held: Day | None = None, branch: str | None = None
    ) -> AbstractContextManager[duck.Connection]:
        """Run a read-only query, and open a cursor that fetches a few rows at a time. Use it in a `with` block."""
        return self.query(query, as_of=as_of, held=held, branch=branch).cursor()

    def diff(
        self,
        table: str,
        a: Version | None = None,
        b: Version = LATEST,
        *,
        branch: str | None = None,
        key: str | Sequence[str] = (),
        samples: int = SAMPLE_SIZE,
    ) -> Diff:
        """Compare a table in release `a` with the same in release `b`. Rows are matched by `key`, or by the declared key.

        A `branch` takes the place of `b`, and `a` then defaults to the release that the branch was built over.
        """
        from headwater.api.diffs import table_diff

        return table_diff(self._session_of(branch), table.lower(), a, b, branch, _listed(key), samples)

    def diff_releases(self, a: Version, b: Version = LATEST) -> ChangeReport:
        """Compare all tables in release `a` with the same in release `b`, and report as `preview` does."""
        from headwater.api.previews.report import releases_report

        return releases_report(self._session, a, b)

    def profile(self, table: str, day: Day) -> Profile | None:
        """Return the stored profile of a table's day, or of the version that stood on that day, if it has one."""
        from headwater.api.debugging import profile

        return profile(self._session, table, parse_day(day))

    # --- Trace and repair a fault

    def lineage(
        self,
        target: str,
        day: Day | None = None,
        *,
        down: bool = False,
        release: int | None = None,
        branch: str | None = None,
        depth: int | None = None,
    ) -> Lineage:
        """Return what `target`, a table or `table.column`, is made from. With `down`, return what is made from it.

        `day` and `release` choose an earlier build than the latest, `branch` a branch's, and `depth` limits the steps.
        """
        from headwater.lineage.graph import LineageGraph
        from headwater.lineage.walk import walk

        if branch is None:
            graph = LineageGraph(self._lake.database, release)
        else:
            draft = self._session_of(branch).shown(release, branch)
            graph = LineageGraph(draft.lake.database, draft.base.release)
        return walk(graph, target, parse_day(day) if day else None, down=down, depth=depth)

    def diagnose(
        self, target: str, day: Day, *, release: int | None = None, days: int | None = None
    ) -> Diagnosis:
        """Find where a change began that shows in a table or `table.column` on a day. `days` is how far to look back."""
        from headwater.api.debugging import find_causes

        return find_causes(self._session, target, parse_day(day), release, days)

    def impact(
        self, target: str, first: Day, last: Day | None = None, *, release: int | None = None
    ) -> Impact:
        """Return the tables, days, releases and exposures that a fault in these days of a table or column has reached."""
        from headwater.diagnose.impact import impact

        days, number = day_range(first, last), release and self._session.release_number(release)
        with self._context() as context:
            return impact(self._lake, context.definitions, target, days, number)

    def repair(
        self,
        table: str,
        first: Day,
        last: Day | None = None,
        *,
        dry_run: bool = False,
        force: bool = False,
        refetch: bool = False,
        pipeline: str | None = None,
        planned: Callable[[tuple[PlannedTable, ...]], None] = lambda plan: None,
    ) -> Repair:
        """Rebuild a table's days from corrected files or code, with all that they reached, as one release.

        `planned` is called with the plan before anything is built. With `pipeline`, the table must belong to it.
        """
        from headwater.api.repairs import repair

        days = day_range(first, last)
        with self._session.publishing(dry_run=dry_run) as context:
            return repair(
                context,
                table,
                days,
                self.progress,
                planned,
                pipeline,
                dry_run=dry_run,
                force=force,
                refetch=refetch,
            )

    def why(
        self,
        table: str,
        where: str,
        *,
        column: str | None = None,
        as_of: Version = LATEST,
        branch: str | None = None,
        forward: bool = False,
        offset: int = 0,
        limit: int | None = 1000,
    ) -> Why:
        """Return the delivered records behind the rows that the condition `where` picks, or behind one `column` of them.

        With `forward`, return what those rows fed, and where they were dropped. For a source, `where` can then also
        use `_file` and `_record`. All records are counted, and `limit` of them are listed.
        It reads the release `as_of`, or a `branch`.
        """
        from headwater.api.provenance import trace_rows

        session = self._session_of(branch)
        return trace_rows(
            session, table.lower(), where, column, as_of, offset, limit, forward=forward, branch=branch
        )

    def events(self) -> list[dict[str, Any]]:
        """Return every stored OpenLineage event, oldest first."""
        from headwater.api.events import all_events

        return all_events(self._lake.database)

    def import_events(self, events: Iterable[Mapping[str, Any] | str | PathLike[str]]) -> Imported:
        """Store OpenLineage events, given as documents, files or folders. If one is bad, none is stored."""
        from headwater.api.events import import_events

        return import_events(self.settings, self._lake.database, events)

    # --- Keep the lake in order

    def releases(self, limit: int | None = None) -> list[Release]:
        """Return the releases, newest first, including those that have expired."""
        return releases.newest_first(self._lake.database, limit)

    def tags(self) -> dict[str, int]:
        """Return the number of each tag's release."""
        return history.tags(self._lake.database)

    def tag(self, name: str, release: Version = LATEST) -> int:
        """Name a release, which keeps it for good. Returns its number."""
        from headwater.maintenance.tags import add_tag

        return add_tag(self._lake.database, name, release, self.settings.timezone)

    def untag(self, name: str) -> int:
        """Remove a tag, so that its release can expire. Returns the release's number."""
        from headwater.maintenance.tags import remove_tag

        return remove_tag(self._lake.database, name)

    def rollback(
        self, release: Version, *, reason: str = "", user: str | None = None, dry_run: bool = False
    ) -> Rollback:
        """Publish an earlier release's state as a new release, and hold the days that this undoes."""
        from headwater.api.upkeep import rollback

        return rollback(self._session, release, reason, user, dry_run=dry_run)

    def drop(self, table: str, *others: str) -> Release:
        """Take out tables whose files were deleted from the project, as a release that can be rolled back."""
        from headwater.maintenance.dropping import drop

        with self._session.publishing() as context:
            return drop(context, [name.lower() for name in (table, *others)])

    def maintain(self, *, retention: timedelta | str | None = None, dry_run: bool = False) -> Maintenance:
        """Expire releases, delete the files that nothing needs, and compact small ones.

        `retention`, such as "7d", overrides the one in headwater.yml.
        """
        from headwater.api.upkeep import maintain

        return maintain(self._session, retention, dry_run=dry_run)

    def verify(self, *, mend: bool = False) -> Verification:
        """Find the lost and damaged files of every kept release and held day. With `mend`, make them again.

        What cannot be made as it was, such as after a change of code, is repaired in a new release, and reported.
        """
        from headwater.api.upkeep import verify

        return verify(self._session, mend=mend)

    def forget(
        self,
        source: str,
        where: str,
        *,
        reason: str = "",
        user: str | None = None,
        dry_run: bool = False,
        accept_loss: bool = False,
        confirm: Callable[[ErasurePlan], bool] = lambda plan: True,
    ) -> Forgotten:
        """Erase a source's records that match `where`, with all that was made of them, and keep them out from now on.

        `confirm` is called with the plan before anything is changed. Without `accept_loss`, nothing is erased if a
        partition that the person reached cannot be built again. It fails if the online store cannot be cleared too.
        What the source left under an earlier name is erased first, with a plan of its own.
        """
        from headwater.api.erasure import forget

        return forget(
            self._session, source, where, reason, user, confirm, dry_run=dry_run, accept_loss=accept_loss
        )

    def erasures(self) -> list[Erasure]:
        """Return the past erasures, oldest first."""
        from headwater.state.erasures import listed

        return listed(self._lake.database)

    # --- Search and review

    def search(
        self, query: str, *, limit: int = 10, sees: Sees | None = None, typing: bool = False
    ) -> SearchResults:
        """Return the best matches in the catalog, each with the reasons for its rank.

        `sees` is called with a dataset's name and tags, and returns whether it may be shown.
        With `typing`, the last term may be unfinished.
        """
        from headwater.api.crawling import prepare_search

        prepare_search(self._session)
        return self._search_engine.search(query, limit, sees=sees, typing=typing)

    def vote(
        self, query: str, key: str, voter: str, *, thumb: int | None = None, sees: Sees | None = None
    ) -> bool:
        """Record a click on the search result with this key, or a `thumb`: 1, -1, or 0 to take it back.

        Returns whether there is such a result.
        """
        return self._search_engine.vote(query, key, voter, thumb, sees)

    def crawl(self, *, databases: bool = True) -> Crawled:
        """Bring the catalog up to date with the project's files and, if `databases`, with its other databases.

        A database that cannot be read keeps its entries, and its error is raised once all else is done.
        """
        from headwater.api.crawling import crawl

        return crawl(self._session, databases=databases)

    def data_docs(
        self, folder: str | PathLike[str] | None = None, *, first: Day | None = None, last: Day | None = None
    ) -> Path:
        """Write GX's Data Docs, a static site of the suites and each day's latest results. Returns its index page."""
        from headwater.api.data_docs import build_site

        site = Path(folder) if folder else self.settings.state / "data_docs"
        days = parse_day(first) if first else OPEN_START, parse_day(last) if last else OPEN_END
        with self._context() as context:
            return build_site(context, site.resolve(), *days)

    def debt(
        self, *, owner: str | None = None, kind: str | Collection[str] = (), unused_days: int = 30
    ) -> Debt:
        """Return the data debt of each table and owner, worst first, and the tables unused for `unused_days`.

        `kind` is any of "freshness", "quality", "schema" and "documentation".
        """
        from headwater.extensions.debt.report import report

        return report(self.survey_debt(unused_days), owner, _listed(kind))

    def access(
        self, user: str = "", roles: Sequence[str] = (), *, tables: str = "*", at: datetime | None = None
    ) -> list[Seen]:
        """Return what the pages show of each published table to a login that has these Airflow roles."""
        from headwater.access.review import seen_by

        return seen_by(self.settings, self._lake, user, roles, tables, at)

    # --- Features and models

    def feature_views(self, *, as_of: Version = LATEST) -> list[View]:
        """Return the published feature views."""
        from headwater.extensions.features.views import published_views

        draft = self._session.published(None if as_of == LATEST else as_of)
        return list(published_views(draft, self.settings.timezone).values())

    def training_set(
        self,
        views: str | Sequence[str],
        requests: Any = None,
        *,
        at: str,
        query: str | None = None,
        as_of: Version = LATEST,
        name: str | None = None,
        transforms: Mapping[str, Any] | str | PathLike[str] | None = None,
        fitted: str | None = None,
        out: str | PathLike[str] | None = None,
    ) -> TrainingRows:
        """Make a training set: each request, in order, with the features known at the time in its column `at`.

        `requests` is a path or a frame, or else `query` reads them from the lake. `transforms`, a mapping or a YAML
        file, are fitted to this set, or else `fitted` names a set whose transforms are applied as they are.

        The set is recorded, and its release is kept until `drop_training_set`. With `out`, it is recorded only once
        that file is written.
        """
        from headwater.api.training import make_set

        return make_set(
            self._session,
            _listed(views),
            requests,
            at=at,
            query=query,
            as_of=as_of,
            name=name,
            transforms=transforms,
            fitted=fitted,
            out=out,
        )

    def rebuild_training_set(self, name: str, requests: Any = None) -> TrainingRows:
        """Make a training set again, from its release. Pass `requests` if they were a frame, or their file has moved."""
        from headwater.api.training import rebuild_set

        return rebuild_set(self._session, name, requests)

    def training_sets(self) -> list[TrainingSet]:
        """Return the recorded training sets, newest first."""
        from headwater.state.training_sets import listed

        return listed(self._lake.database)

    def drop_training_set(self, name: str) -> None:
        """Delete a training set's record, so that its release can expire."""
        from headwater.api.training import drop_set

        drop_set(self._lake.database, name)

    def online(self, views: str | Sequence[str], *, log: float = 0) -> OnlineReader:
        """Return a reader of online feature values, which follows new releases. Keep it while the process serves.

        `views` names feature views, or one training set, whose transforms are then applied.
        `log` is the share of requests that are logged for `skew`.
        """
        from headwater.api.serving import following_reader

        return following_reader(self.online_service(), _listed(views), log)

    def features(
        self,
        views: str | Sequence[str],
        request: Mapping[str, Any],
        at: Moment | None = None,
        *,
        gated: bool = False,
    ) -> Features:
        """Return one request's online feature values. For more than a few requests, keep a reader from `online`.

        Unless `gated`, a fresh view's values may come from pushed rows that no check has seen. The result's
        `provisional` names those.
        """
        from headwater.api.serving import open_reader

        with open_reader(self.online_service(), _listed(views), 0) as reader:
            return reader.get(request, at, gated=gated)

    def skew(self, views: str | Sequence[str] = (), *, since: Moment | None = None) -> Skew:
        """Compare the logged online values, or those served `since` a time, with what the offline join now gives."""
        from headwater.api.serving import measure_skew

        return measure_skew(self._session, _listed(views), since)

    def push(
        self,
        source: str,
        rows: bytes | str | Iterable[Mapping[str, Any]] | Any,
        *,
        day: Day | None = None,
        key: str | None = None,
    ) -> Receipt:
        """Add rows, as JSON Lines, dictionaries or a frame, to a source with `push: true`. Accepted rows are durable.

        A row's day comes from the contract's `day_from`, or else is `day`, or else today.
        A second push with the same `key` adds nothing.
        """
        from headwater.api.pushing import push

        return push(self._session, source, rows, day, key)

    def retrain(self, model: str, day: Day | None = None) -> RunResult:
        """Train a model through `day`, or the latest day, and publish that version with all that follows from it.

        If that version is already published, nothing is done and the result has no release.
        """
        from headwater.api.running import retrain

        return retrain(self._session, model, parse_day(day) if day else None)

    def monitors(self) -> list[str]:
        """Return the names of the project's monitors."""
        from headwater.extensions.features.monitoring.spec import load_monitors

        return list(load_monitors(self.settings.root))

    def monitor(self, name: str) -> MonitorReport:
        """Report a model's drift in each period, as `monitors/NAME.yml` defines it.

        Only the periods whose predictions or labels have changed are judged again.
        """
        from headwater.api.monitoring import run_monitor

        return run_monitor(self._session, name)

    # --- Write and check the project's files

    def new_source(
        self,
        name: str,
        sample: str | PathLike[str],
        *,
        sheet: str | None = None,
        encoding: str | None = None,
        headers: Mapping[str, str] | None = None,
        records: str | None = None,
        day: date | None = None,
    ) -> tuple[list[str], date | None]:
        """Scaffold the source `PIPELINE.NAME` from a sample. Returns the files written, and the sample's day.

        `sample` is a file, a folder, a glob or an HTTP address. Other days' files beside a file are read too.
        An address is sent `headers`, and asked for `day` if it has `{date}`. `records` says which list in its answer
        to load.
        """
        from headwater.api.authoring import scaffold_source

        return scaffold_source(self.settings, name, sample, sheet, encoding, headers, records, day)

    def new_sources_from_dbt(self, pipeline: str) -> WrittenContracts:
        """Write a contract in this pipeline for each source that dbt declares and the lake has no table for."""
        from headwater.authoring.dbt_contracts import write_contracts

        return write_contracts(self.settings, pipeline)

    def new_job(self, name: str, reads: Sequence[str] = ()) -> list[str]:
        """Scaffold a Spark job, with its suite and a test, and return the files written.

        It builds `clean.NAME` from the tables in `reads`, or from `raw.NAME`.
        """
        from headwater.authoring.new_job import new_job

        return new_job(self.settings, name, reads)

    def check(self) -> Checked:
        """Validate the project's files without building anything, and return the problems found."""
        from headwater.api.authoring import check

        with self._context() as context:
            return check(context)

    def export_contract(self, source: str) -> Carried:
        """Return a source's contract in the Open Data Contract Standard. Name it `NAME`, `raw.NAME` or `PIPELINE.NAME`."""
        from headwater.authoring.odcs import export_source

        return export_source(self.settings, source)

    def import_contract(self, file: str | PathLike[str], pipeline: str | None = None) -> Carried:
        """Write a contract for each table in an Open Data Contract Standard file. `pipeline` defaults to its domain."""
        from headwater.authoring.odcs import import_file

        return import_file(self.settings, Path(file), pipeline)

    # --- For schedulers and servers

    def stage(
        self,
        pipeline: str,
        through: str,
        first: Day,
        last: Day | None = None,
        *,
        force: bool = False,
        refetch: bool = False,
        resume: str | None = None,
    ) -> StageResult:
        """Build and check through the stage "ingest", "spark" or "dbt", and publish nothing.

        Pass the result's `run_id` as `resume` to the next stage or to `run`, in any process.
        """
        from headwater.api.running import stage

        days = day_range(first, last)
        return stage(self._session, pipeline, through, days, resume, force=force, refetch=refetch)

    def waive(
        self,
        pipeline: str,
        first: Day,
        last: Day | None = None,
        *,
        reason: str,
        user: str | None = None,
        new_normal: bool = False,
        reviewed: str | None = None,
    ) -> list[date]:
        """Record an approval and run nothing, which is the first half of `approve`. Returns the days that it covers."""
        from headwater.api.deciding import decide

        days = day_range(first, last)
        return decide(self._session, pipeline, days, reason, user, reviewed, new_normal=new_normal).days

    def run_approved(self, pipeline: str, first: Day, last: Day | None = None) -> RunResult:
        """Run approved days from their held files, with the days that wait on them: the second half of `approve`."""
        from headwater.api.deciding import run_approved

        return run_approved(self._session, pipeline, day_range(first, last))

    def tell_once(self, pipeline: str, held: Sequence[date], tell: Tell) -> None:
        """Call `tell` with the held days' incidents that nobody has been told of. It returns whether it reached anyone."""
        from headwater.holds.paging import tell_once

        tell_once(self._lake.database, pipeline, held, tell)

    def is_news(self, late: Late) -> bool:
        """Return True the first time that it is asked about a late source and day, so that only one alert is sent."""
        from headwater.project.code import digest
        from headwater.state.documents import first_time

        return first_time(self._lake.database, digest("late", late.source, late.day))

    def claim_retraining(self, report: MonitorReport, sender: str) -> bool:
        """Return True to only one `sender` in each episode of drift, so that it is signalled once.

        That sender gets True again if it retries.
        """
        from headwater.state.verdicts import claim

        episode = report.episode
        return bool(episode and claim(self._lake.database, report.name, episode.periods, sender))

    def catch_up(self) -> None:
        """Bring the catalog and the online store up to the latest release, if a failure left them behind.

        If neither is behind, this costs one query. It never loads the project's code. A failure is logged, not raised.
        """
        from headwater.api import following

        following.catch_up(self.settings, self._lake)

    def survey_debt(self, unused_days: int = 30) -> DebtSurvey:
        """Return the facts that `debt` scores."""
        from headwater.extensions.debt.survey import survey

        with self._context() as context:
            return survey(context, unused_days)

    def online_service(self) -> OnlineService:
        """Return a new connection to the online store, for the readers of one server to share."""
        from headwater.extensions.features.online.service import OnlineService

        return OnlineService(self.settings, self._lake)

    @cached_property
    def _lake(self) -> Lake:
        return Lake(self.settings)

    @property
    def _session(self) -> Session:
        return self._session_on(self.settings, self._lake)

    def _session_on(self, settings: Settings, lake: Lake) -> Session:
        # `progress` is looked up at each step, since a callback such as `confirm` may replace it.
        return Session(settings, lake, self.parent, lambda step: self.progress(step))

    def _session_of(self, branch: str | None) -> Session:
        """Return the session in which a branch is read: production's, unless this checkout keeps the branch."""
        private = private_branches.lake_of(self.settings, branch)
        return self._session_on(private.settings, private) if private else self._session

    @contextmanager
    def _previewing(self, branch: str | None) -> Iterator[Session]:
        """Yield the session in which to build a branch: production's, unless that may only be read."""
        from headwater.api.branching import branch_name

        name = branch_name(self.settings, branch)
        if private_branches.are_needed(self.settings):
            with private_branches.building(self.settings, name) as lake:
                yield self._session_on(lake.settings, lake)
        else:
            yield self._session

    def _names_a_release(self, word: str) -> bool:
        """Return whether a word is a release's number, tag or time. One that is also a table's name is not."""
        if word[:1].isdigit() or word == LATEST:
            return True
        return word in self.tags() and word.lower() not in self._session.published().heads

    def _context(self) -> AbstractContextManager[RunContext]:
        return self._session.context()

    @cached_property
    def _search_engine(self) -> SearchEngine:
        from headwater.extensions.search.engine import SearchEngine

        return SearchEngine(self.settings, self._lake.database)


def _days_or_all(first: Day | None, last: Day | None) -> Sequence[date]:
    if last and not first:
        raise UsageError("A last day needs a first one.")
    return day_range(first, last) if first else ()


def _listed(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())
