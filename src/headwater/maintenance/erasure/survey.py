"""Looks through the lake for all that an erasure must change, and makes its plan. It changes nothing."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from headwater.execute.context import RunContext
from headwater.ingest.delivery_store import DeliveryStore
from headwater.ingest.erasing.scopes import Scopes
from headwater.lake import branches, private_branches
from headwater.maintenance.erasure.condition import ErasureCondition
from headwater.maintenance.erasure.person import DataSubject
from headwater.maintenance.erasure.plan import (
    ErasurePlan,
    FilePlan,
    Loss,
    losses_of,
    releases_with,
    table_plans,
)
from headwater.maintenance.erasure.reach import reached
from headwater.maintenance.erasure.rebuild import emptying
from headwater.maintenance.erasure.remains import dev_files
from headwater.maintenance.erasure.search import Searched, SubjectSearch
from headwater.maintenance.rewriting.history import (
    ReleaseHistory,
    Replacements,
    StoredPartition,
    load_history,
    version_of,
)
from headwater.project.contracts import Source
from headwater.project.errors import DamagedFile
from headwater.project.settings import Settings
from headwater.project.tables import quarantine_name
from headwater.state import deliveries, erasures, runs
from headwater.state.erasures import Erasure


def survey_lake(
    context: RunContext, source: Source, condition: ErasureCondition, progress: Callable[[str], None]
) -> "ErasureSurvey":
    """Search a source for the person, and follow their rows into the tables downstream."""
    lake, name = context.lake, source.table.name
    earlier = Scopes(lake).marks_of(source, note=False)
    person = DataSubject(context.connection, source, condition, earlier, context.settings.timezone)
    person.learn_from_condition()
    history = load_history(lake, Replacements())
    _check_deliveries(context.settings, history, source)
    search = SubjectSearch(context, history, source, person, progress)
    search.run()
    return ErasureSurvey(
        context,
        source,
        condition,
        person,
        history,
        search,
        reached=list(reached(history, context.definitions.graph, name, search.files).values()),
        interrupted=[e for e in erasures.listed(lake.database) if e.source == name and not e.finished],
        unfinished_runs=[run.id for run, _ in runs.in_progress(lake.database)],
    )


def _check_deliveries(settings: Settings, history: ReleaseHistory, source: Source) -> None:
    """Refuse to go on if a kept delivery is damaged.

    The damage may hide the person from the search, and redacting the file would pass it off as whole.
    """
    lake, name = history.lake, source.table.name
    delivery_store = DeliveryStore(settings, lake, source)
    held = (file for outcome in history.held for file in outcome.deliveries.get(name, ()))
    files = {lake.delivery_path(f.sha256): f for f in (*deliveries.of_table(lake.database, name), *held)}
    for path in (stored.path for stored in lake.storage.files("deliveries") if stored.path in files):
        with lake.storage.workspace() as workspace:
            try:
                delivery_store.fetch(files[path], workspace)
            except DamagedFile as error:
                raise DamagedFile(
                    f"Nothing was erased. {error} To go on without it, delete {path}."
                ) from None


@dataclass(frozen=True, eq=False)
class ErasureSurvey:
    """All that an erasure must change, as `survey_lake` found it."""

    _context: RunContext
    source: Source
    condition: ErasureCondition
    person: DataSubject
    history: ReleaseHistory
    search: SubjectSearch
    reached: list[StoredPartition]  # the partitions that may hold the person
    interrupted: list[Erasure]  # the source's unfinished erasures
    unfinished_runs: list[str]

    @property
    def own(self) -> list[StoredPartition]:
        """The reached partitions of the source and its quarantine, which are filtered."""
        return [stored for stored in self.reached if self._is_own(stored)]

    @property
    def derived(self) -> list[StoredPartition]:
        """The other reached partitions, which are rebuilt."""
        return [stored for stored in self.reached if not self._is_own(stored)]

    @cached_property
    def dropped_files(self) -> tuple[Loss, ...]:
        return tuple(self._dropped_files())

    def _is_own(self, stored: StoredPartition) -> bool:
        return stored.partition.table in (self.source.table.name, quarantine_name(self.source.table.name))

    def plan(self) -> ErasurePlan:
        """Return the summary that is shown before anything is changed."""
        history, graph, settings = self.history, self._context.definitions.graph, self._context.settings
        delivery_store = DeliveryStore(settings, history.lake, self.source)
        affected = {h: s for h, s in self.search.searched.items() if s.found.needs_redacting}
        sharers = {
            o.table.name for h, s in affected.items() for o in delivery_store.sharers(s.deliveries[0].file, h)
        }
        hopeless = defaultdict[str, list[StoredPartition]](list)
        for stored in self.derived:
            if stored.partition.files and (why := stored.obstacle(graph)):
                hopeless[emptying(stored, why)].append(stored)
        versions = {version_of(stored.partition) for stored in self.reached}
        held = {
            outcome.day
            for outcome in history.held
            if not versions.isdisjoint(map(version_of, outcome.staged))
            or any(file.sha256 in affected for file in outcome.deliveries.get(self.source.table.name, ()))
        }
        dropped = [*branches.listed(history.lake.database), *private_branches.listed(settings)]
        return ErasurePlan(
            source=self.source.table.name,
            condition=self.condition.masked,
            records=sum(len(searched.found.records) for searched in affected.values()),
            by_key=self.person.key,
            files=tuple(plan for searched in affected.values() for plan in self._file_plans(searched)),
            tables=table_plans(graph, self.own, self.derived),
            releases=releases_with(history, self.reached),
            held_days=tuple(sorted(held)),
            shared_with=tuple(sorted(sharers)),
            losses=(*self.dropped_files, *losses_of(history, hopeless)),
            unfinished_runs=len(set(self.unfinished_runs) - {branch.run_id for branch in dropped}),
            branches=tuple(sorted({branch.name for branch in dropped})),
            resumes=tuple(erasure.number for erasure in self.interrupted),
            deleted=tuple(path.relative_to(settings.root).as_posix() for path in dev_files(settings)),
            keeps_out_by=self.person.new_keys,
        )

    def _file_plans(self, searched: Searched) -> Iterator[FilePlan]:
        found, root = searched.found, self._context.settings.root
        for name in dict.fromkeys(delivery.file for delivery in searched.deliveries):
            is_remote = self.source.contract.path is None or "://" in name
            is_there = not self.source.contract.push and (is_remote or (root / name).exists())
            yield FilePlan(name, len(found.records), len(found.loose), found.is_suspect, is_there)

    def _dropped_files(self) -> Iterator[Loss]:
        """Yield a loss for each unreadable file that must be dropped, since its days can no longer be replayed."""
        for searched in (s for s in self.search.searched.values() if s.found.is_suspect):
            ids, name = {delivery.id for delivery in searched.deliveries}, searched.deliveries[0].file
            loaded = [
                stored for stored in self.history.stored if not ids.isdisjoint(stored.partition.deliveries)
            ]
            what = (
                f"the kept {name} would be dropped, because by today's contract it {searched.found.problem}"
            )
            yield from losses_of(self.history, {what: loaded})
