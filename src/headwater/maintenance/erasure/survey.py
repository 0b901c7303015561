"""Looks through the lake for all that an erasure must change, and makes its plan. It changes nothing."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from headwater.execute.context import RunContext
from headwater.ingest.delivery_store import DeliveryStore
from headwater.ingest.erasing.scopes import Scopes
from headwater.maintenance.erasure.condition import ErasureCondition
from headwater.maintenance.erasure.history import ReleaseHistory, Stored, version_of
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
from headwater.maintenance.erasure.rebuild import emptying, obstacle
from headwater.maintenance.erasure.remains import dev_files
from headwater.maintenance.erasure.search import Search, Searched
from headwater.project.contracts import Source
from headwater.project.errors import DamagedFile
from headwater.project.tables import quarantine_name
from headwater.state import deliveries, erasures, runs


class ErasureSurvey:
    def __init__(
        self,
        context: RunContext,
        source: Source,
        condition: ErasureCondition,
        progress: Callable[[str], None],
    ) -> None:
        self._context, self.source = context, source
        name, database = source.table.name, context.lake.database
        earlier = Scopes(context.lake).marks_of(source, note=False)
        self.person = DataSubject(context.connection, source, condition, earlier, context.settings.timezone)
        self.history = ReleaseHistory(context.lake)
        self._check_deliveries()
        self.search = Search(context, self.history, source, self.person, progress)
        self.reached = list(
            reached(self.history, context.definitions.graph, name, self.search.files).values()
        )
        self.own = [s for s in self.reached if s.part.table in (name, quarantine_name(name))]
        self.derived = [s for s in self.reached if s.part.table not in (name, quarantine_name(name))]
        self.cut_short = [e for e in erasures.listed(database) if e.source == name and not e.finished]
        self.unfinished_runs = [run.id for run, _ in runs.in_progress(database)]
        self.dropped_files = tuple(self._dropped_files())
        self.plan = self._plan(condition)

    def _check_deliveries(self) -> None:
        """Refuse to go on if a kept delivery is damaged.

        The damage may hide the person from the search, and redacting the file would pass it off as whole.
        """
        lake, name = self._context.lake, self.source.table.name
        delivery_store, there = (
            DeliveryStore(self._context.settings, lake, self.source),
            lake.storage.files("deliveries"),
        )
        held = (file for outcome in self.history.held for file in outcome.deliveries.get(name, ()))
        files = {lake.delivery_path(f.sha256): f for f in (*deliveries.of_table(lake.database, name), *held)}
        for path in (stored.path for stored in there if stored.path in files):
            with lake.storage.workspace() as workspace:
                try:
                    delivery_store.fetch(files[path], workspace)
                except DamagedFile as error:
                    raise DamagedFile(
                        f"Nothing was erased. {error} To go on without it, delete {path}."
                    ) from None

    def _plan(self, condition: ErasureCondition) -> ErasurePlan:
        history, graph, settings = self.history, self._context.definitions.graph, self._context.settings
        delivery_store = DeliveryStore(settings, history.lake, self.source)
        affected = {h: s for h, s in self.search.searched.items() if s.found.needs_redacting}
        sharers = {
            o.table.name for h, s in affected.items() for o in delivery_store.sharers(s.deliveries[0].file, h)
        }
        hopeless = defaultdict[str, list[Stored]](list)
        for stored in self.derived:
            if stored.part.files and (why := obstacle(graph, stored)):
                hopeless[emptying(stored, why)].append(stored)
        versions = {version_of(stored.part) for stored in self.reached}
        held = {
            outcome.day
            for outcome in history.held
            if not versions.isdisjoint(map(version_of, outcome.staged))
            or any(file.sha256 in affected for file in outcome.deliveries.get(self.source.table.name, ()))
        }
        return ErasurePlan(
            source=self.source.table.name,
            condition=condition.masked,
            records=sum(len(searched.found.records) for searched in affected.values()),
            by_key=self.person.key,
            files=tuple(plan for searched in affected.values() for plan in self._file_plans(searched)),
            tables=table_plans(graph, self.own, self.derived),
            releases=releases_with(history, self.reached),
            held_days=tuple(sorted(held)),
            shared_with=tuple(sorted(sharers)),
            losses=(*self.dropped_files, *losses_of(history, hopeless)),
            unfinished_runs=len(self.unfinished_runs),
            resumes=tuple(erasure.number for erasure in self.cut_short),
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
            loaded = [stored for stored in self.history.stored if not ids.isdisjoint(stored.part.deliveries)]
            what = (
                f"the kept {name} would be dropped, because by today's contract it {searched.found.problem}"
            )
            yield from losses_of(self.history, {what: loaded})
