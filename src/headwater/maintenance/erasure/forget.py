"""The steps of an erasure. Each is safe to repeat, so the same request finishes one that was interrupted."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from headwater.execute.context import RunContext
from headwater.ingest.connectors import open_connector
from headwater.ingest.delivery_store import DeliveryStore
from headwater.ingest.erasing.scopes import Scopes
from headwater.lake.commits.run_lock import INTAKE
from headwater.lake.store import Lake
from headwater.maintenance.erasure import ONLINE_STORE, remains, texts
from headwater.maintenance.erasure.commit import commit
from headwater.maintenance.erasure.condition import parse_condition
from headwater.maintenance.erasure.former import as_formerly
from headwater.maintenance.erasure.plan import ErasurePlan, Loss, describe_releases, losses_of
from headwater.maintenance.erasure.reach import downstream
from headwater.maintenance.erasure.rebuild import PartitionEraser
from headwater.maintenance.erasure.survey import ErasureSurvey, survey_lake
from headwater.maintenance.rewriting.profiling import profile_again
from headwater.maintenance.runs import lock_lake, maintenance_run
from headwater.project.contracts import Source
from headwater.project.errors import HeadwaterError, UsageError, suggest
from headwater.project.settings import Settings
from headwater.state import deliveries, erasures, followers, pushes, runs
from headwater.state.database import Database
from headwater.state.erasures import Erasure


@dataclass(frozen=True)
class Forgotten:
    """The result of an erasure: its plan, its record, and where else the person may remain."""

    plan: ErasurePlan
    erasure: Erasure | None = None  # None if nothing was changed
    elsewhere: tuple[str, ...] = ()  # places that may still hold the person, besides the plan's files
    former: tuple["Forgotten", ...] = ()  # the same, for each name that the source had before


@dataclass(frozen=True, eq=False)
class PreparedErasure:
    """An erasure that is surveyed and has changed nothing yet. Show its `plan`, and then call `carry_out`."""

    plan: ErasurePlan
    _context: RunContext
    _survey: ErasureSurvey
    _progress: Callable[[str], None]
    _accepts_loss: bool

    @property
    def _database(self) -> Database:
        return self._context.lake.database

    def carry_out(self, user: str, reason: str) -> Forgotten:
        """Erase the person: rebuild, record the erasure, redact the deliveries, commit, and delete the old bytes."""
        context, survey, history = self._context, self._survey, self._survey.history
        mask = texts.Masking(survey.person.values)
        with maintenance_run(context) as run:
            eraser = PartitionEraser(context, history, self._progress)
            eraser.filter(survey.search, survey.own)
            eraser.derive(survey.derived)
            losses = (*survey.dropped_files, *losses_of(history, eraser.losses))
            _refuse(() if self._accepts_loss else losses)
            self._progress("profiling")
            profile_again(context, history.replacements, survey.reached)
            erasure = self._record(user, mask(reason), mask)
            self._redact()
            # Rows may have been pushed meanwhile. They are screened as they are sealed.
            _seal(context.settings, context.lake, survey.source)
            self._progress("publishing")
            erasure = commit(context, run, history, erasure, eraser.given_up)
        self._progress("sweeping")
        texts.drop_profiles(self._database, downstream(history, erasure.source))
        remains.remove_files(context.settings, context.lake)
        remains.vacuum(context.settings, context.lake)
        ended = [e for e in erasures.listed(self._database) if e.source == erasure.source and not e.finished]
        with followers.locked(self._database, ONLINE_STORE), self._database.transaction() as connection:
            followers.mark_behind(connection, ONLINE_STORE)
            for each in ended:
                erasures.update(connection, replace(each, finished=True))
        elsewhere = tuple(remains.other_copies(context.settings, context.lake, mask))
        return Forgotten(replace(self.plan, losses=losses), replace(erasure, finished=True), elsewhere)

    def _record(self, user: str, reason: str, mask: texts.Masking) -> Erasure:
        """Record the erasure, so that later runs keep the person out, and discard unfinished runs' work."""
        plan, survey, number = self.plan, self._survey, len(erasures.listed(self._database)) + 1
        erasure = Erasure(number, plan.source, plan.condition, plan.records, user, reason, datetime.now(UTC))
        marks = Scopes(self._context.lake).for_new(survey.source, survey.person.marks)
        with self._database.transaction() as connection:
            # Lock out pushes, or one that was screened before this could be stored after the last seal.
            if survey.source.contract.push:
                pushes.take_turn(connection, survey.source.table.name)
            runs.finish(connection, survey.unfinished_runs)
            # Mask now, because once the rows are gone a second attempt may not know the values.
            texts.mask_values(connection, mask)
            if survey.interrupted and not plan.keeps_out_by:
                return survey.interrupted[-1]
            erasures.add(connection, erasure, marks)
        return erasure

    def _redact(self) -> None:
        lake, source, every = self._context.lake, self._survey.source, self._survey.search.searched
        delivery_store = DeliveryStore(self._context.settings, lake, source)
        # A file that was redacted for another source has a copy for this one, even before this one takes it in.
        for sha256 in erasures.redacted_for(self._database, source.table.name) - every.keys():
            if lake.storage.exists(lake.delivery_path(sha256)):
                delivery_store.vouch_for(deliveries.with_hash(self._database, sha256)[:1])
        for number, (sha256, searched) in enumerate(every.items(), 1):
            if searched.found.needs_redacting:
                self._progress(f"redacting deliveries, {number:,} of {len(every):,}")
                delivery_store.screen(searched.deliveries[0].file, sha256, found=searched.found)
            elif not searched.found.problem:
                delivery_store.note_clear(sha256)


def prepare_erasure(
    context: RunContext,
    wanted: str,
    where: str,
    progress: Callable[[str], None],
    *,
    dry_run: bool,
    accept_loss: bool,
    former: str | None = None,
) -> PreparedErasure:
    """Lock the lake and survey it. Refuses to go on if more than the person would be lost, unless that is accepted.

    With `former`, the erasure is of what the source left under that earlier name.
    """
    named = source_named(context, wanted)
    source = as_formerly(context.lake, named, former) if former else named
    condition = parse_condition(context.connection, source, where)
    if dry_run:
        context.run_lock.lock_shared()
    else:
        lock_lake(context, "an erasure")
    _seal(context.settings, context.lake, source)
    survey = survey_lake(context, source, condition, progress)
    plan = survey.plan()
    # After an earlier name, the same command goes on to the present one.
    others = tuple(name for name in plan.shared_with if name != named.table.name)
    _refuse(() if accept_loss or dry_run else plan.losses)
    return PreparedErasure(replace(plan, shared_with=others), context, survey, progress, accept_loss)


def source_named(context: RunContext, wanted: str) -> Source:
    """Return the source that a user means by `raw.orders`, `orders` or `shop.orders`."""
    sources = context.definitions.sources
    for name, source in sources.items():
        if wanted in (name, short := name.removeprefix("raw."), f"{source.table.pipeline}.{short}"):
            return source
    hint = suggest(f"raw.{wanted.rpartition('.')[2]}", sources) or f" The sources are: {', '.join(sources)}."
    raise UsageError(f"There is no source '{wanted}'.{hint if sources else ''}")


def _seal(settings: Settings, lake: Lake, source: Source) -> None:
    """Turn waiting pushed rows into deliveries, so that they are searched and redacted like any other."""
    if source.contract.push:
        with (
            lake.database.locks.hold(INTAKE, shared=True),
            closing(open_connector(settings, lake, source)) as pushed,
        ):
            pushed.fetch(None)


def _refuse(losses: Sequence[Loss]) -> None:
    if losses:
        lines = "".join(f"\n  In {describe_releases(loss.releases)}, {loss.what}." for loss in losses)
        raise HeadwaterError(
            f"Nothing was erased, because more than the person would be lost:{lines}\n"
            "Mend or restore the code; or run those days with today's code and let the earlier releases expire "
            "(`headwater maintain --retention 0d`); or give --accept-loss."
        )
