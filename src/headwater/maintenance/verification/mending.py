"""The steps of `verify` and `verify --mend`. Each is safe to repeat, so an interrupted mend can be run again."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import date

from headwater.execute.context import RunContext
from headwater.execute.repair import repair_run
from headwater.execute.runner import Runner
from headwater.ingest.delivery_store import DeliveryStore
from headwater.lake.drafts import Draft, Published
from headwater.lake.publish import PUBLISHING, swap_pointer
from headwater.maintenance.maintain import MAINTAINING
from headwater.maintenance.rewriting.history import Replacements, load_history
from headwater.maintenance.rewriting.rewrite import Rewrite
from headwater.maintenance.runs import lock_lake, maintenance_run
from headwater.maintenance.verification.branches import damage_to_branches, drop_damaged
from headwater.maintenance.verification.inspection import Inspection
from headwater.maintenance.verification.report import Damage, FileKind, Verification
from headwater.maintenance.verification.restoring import NewFiles, PartitionRestorer
from headwater.plan.availability import delivered_days
from headwater.project.days import describe_days, is_day
from headwater.project.errors import DamagedFile, UsageError
from headwater.project.graph import Graph
from headwater.project.tables import Stage, Table, TableKind, quarantine_name
from headwater.state import schema
from headwater.state.deliveries import Delivery
from headwater.state.partitions import Partition

Progress = Callable[[str], None]


def verify(context: RunContext, progress: Progress) -> Verification:
    """Check the lake while runs go on. Nothing may sweep it meanwhile, or a file would seem lost."""
    context.run_lock.lock_shared()
    with context.lake.database.locks.hold(MAINTAINING):
        found = Inspection(context, load_history(context.lake, Replacements()), progress).run()
        return replace(found, damage=(*found.damage, *damage_to_branches(context.lake)))


def mend(context: RunContext, found: Verification, progress: Progress) -> Verification:
    """Mend what `verify` found: deliveries first, then the tables made from them, then their metadata."""
    lock_lake(context, "mending")
    history = load_history(context.lake, new := NewFiles())
    inspection, restorer = (
        Inspection(context, history, progress),
        PartitionRestorer(context, history, new, progress),
    )
    damage = {each.path: each for each in inspection.run(only={d.path for d in found.damage}).damage}
    of_tables = [path for path, each in damage.items() if each.kind in (FileKind.ROWS, FileKind.PROVENANCE)]
    with maintenance_run(context):
        for path in (path for path, each in damage.items() if each.kind is FileKind.DELIVERY):
            damage[path] = _restore_delivery(context, damage[path], inspection.deliveries[path])
        restorer.restore(of_tables)
        left = [stored for stored in history.stored if restorer.faults_of(stored.partition)]
        rewrite = Rewrite.prepare(history, given_up=left, also=inspection.broken_heads)
        with context.lake.database.locks.hold(PUBLISHING), context.lake.database.transaction() as connection:
            rewrite.apply(connection)
            for head in (head for (_, until), head in rewrite.heads if until == schema.STILL_CURRENT):
                before = history.latest.heads[head.name].metadata_location
                swap_pointer(connection, head.name, before, head.metadata_location)
    lacking = {path for stored in left for path in restorer.faults_of(stored.partition)}
    published = {path for stored in left if stored.since for path in restorer.faults_of(stored.partition)}
    for path, each in damage.items():
        if each.kind is FileKind.METADATA:
            damage[path] = replace(each, mended=True, note="written again")
        elif path in lacking - published:
            damage[path] = replace(
                each, mended=True, note="let go, since its held day is built again when it is run"
            )
        elif path in lacking:
            damage[path] = replace(each, note=restorer.obstacles[path])
        elif path in restorer.equivalent:
            damage[path] = replace(each, mended=True, note="rebuilt by the same code from the same inputs")
        elif each.kind is not FileKind.DELIVERY:
            damage[path] = replace(each, mended=True, note="rebuilt, byte for byte")
    current = [stored.partition for stored in left if stored.until == schema.STILL_CURRENT]
    for table in context.definitions.graph.tables.values() if current else ():
        own = [
            partition for partition in current if partition.table in (table.name, quarantine_name(table.name))
        ]
        _replace(context, table, [new.of(partition) for partition in own], damage, progress)
    note = "the branch is dropped, and `headwater preview` builds it again"
    dropped = (replace(each, mended=True, note=note) for each in drop_damaged(context.lake))
    return replace(found, damage=(*damage.values(), *dropped))


def put_back(context: RunContext, paths: Iterable[str], progress: Progress) -> None:
    """Restore those of these files that come out byte for byte, which is safe while other runs go on."""
    with maintenance_run(context):
        PartitionRestorer(context, load_history(context.lake, new := NewFiles()), new, progress).restore(
            paths
        )


def _restore_delivery(context: RunContext, damage: Damage, deliveries: Sequence[Delivery]) -> Damage:
    sources = context.definitions.sources
    for file in (file for file in deliveries if file.table in sources):
        if DeliveryStore(context.settings, context.lake, sources[file.table]).restore(file):
            return replace(damage, mended=True, note="copied again from where it landed")
    return replace(
        damage, note="the same bytes are not where they landed. Put that file back, or restore a backup"
    )


def _replace(
    context: RunContext,
    table: Table,
    partitions: Sequence[Partition],
    damage: dict[str, Damage],
    progress: Progress,
) -> None:
    """Run a repair, with its checks, for the latest release's partitions that could not be restored as they were."""
    lake, graph = context.lake, context.definitions.graph

    def still_published() -> list[Partition]:
        latest = Draft(Published(lake))
        now = ((partition, latest.partition(partition.table, partition.day)) for partition in partitions)
        return [old for old, new in now if new and not damage.keys().isdisjoint(_paths(old) & _paths(new))]

    why = ""
    if partitions and (needed := still_published()):  # the repair of a table upstream may have rebuilt them
        published = Draft(Published(lake))
        try:
            run = repair_run(
                graph, published, table.name, _days_of(graph, published, table, needed), force=True
            )
            result = Runner(context, replace(run, from_kept=True, whole_days=()), progress).run()
            if not result.settled:
                why = f"; with today's code, {describe_days([day.day for day in result.days])} is held"
        except (DamagedFile, UsageError):
            pass  # its note says what it lacks
    left = {path for partition in (still_published() if partitions else ()) for path in _paths(partition)}
    for partition in partitions:
        for path in (path for path in _paths(partition) if path in damage and not damage[path].mended):
            if path not in left:
                replacement = Draft(Published(lake)).partition(partition.table, partition.day)
                damage[path] = replace(damage[path], replaced_in=replacement.release if replacement else None)
            elif not damage[path].note.endswith(why):
                damage[path] = replace(damage[path], note=damage[path].note + why)


def _days_of(graph: Graph, published: Draft, table: Table, partitions: Sequence[Partition]) -> list[date]:
    """Return the days whose repair builds these versions of a table."""
    days = sorted({partition.day for partition in partitions})
    if table.kind is TableKind.DAILY or table.stage is Stage.INGEST:
        return days
    run = [day for day in delivered_days(graph, published, table) if is_day(day)]
    run = run or sorted({day for head in published.heads for day in published.days(head) if is_day(day)})
    return sorted({next((later for later in run if later >= day), run[-1]) for day in days})


def _paths(partition: Partition) -> set[str]:
    return {partition.provenance, *(file.path for file in partition.files)}
