"""Joins the small files of a partition, such as those that a merge source gains one a day."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from headwater.execute.context import RunContext
from headwater.lake.commits.requests import CommitRequest
from headwater.lake.drafts import Draft, Published
from headwater.maintenance.runs import commit_request, maintenance_run, publish
from headwater.project.collector import paused
from headwater.project.tables import TableKind
from headwater.state.partitions import DataFile, Partition
from headwater.state.releases import Release, ReleaseKind

SMALL_BYTES = 8 * 2**20
ENOUGH_FILES = 5

Group = tuple[DataFile, ...]


@dataclass(frozen=True)
class Compacted:
    """How many small files of a table are joined, and into how many."""

    table: str
    files: int  # the small ones
    into: int


@paused()
def plan_compaction(draft: Draft) -> list[Compacted]:
    """Return what `compact` would join."""
    found = []
    for table, partitions in groupby(_crowded(draft), lambda partition: partition.table):
        groups = [group for partition in partitions for group in _groups(partition.files)]
        found.append(Compacted(table, sum(map(len, groups)), len(groups)))
    return found


def compact(context: RunContext) -> Release | None:
    """Join small files, as a release of its own. Every partition keeps its version, so nothing goes stale."""
    lake, joined = context.lake, dict[Group, Group]()

    def join(partition: Partition, group: Group, kind: TableKind) -> Group:
        if group not in joined:
            # Never as a cumulative table, which would be written as several files.
            layout = TableKind.DAILY if kind is TableKind.DAILY else TableKind.WHOLE
            lake.storage.check(group)  # or the joined file would vouch for damaged rows
            rows = lake.select([replace(partition, files=group)], lake.schema(partition.schema))
            written = lake.write(
                context.connection, rows, partition.table, partition.schema, [partition.day], layout
            )
            joined[group] = written[partition.day]
        return joined[group]

    with maintenance_run(context) as run:

        def make_request() -> CommitRequest:
            draft = Draft(Published(lake))
            crowded = list(_crowded(draft))
            draft.base.reads.clear()  # it depends only on the partitions that it rewrites
            for partition in crowded:
                head, files = draft.heads[partition.table], partition.files
                for group in _groups(partition.files):
                    at = files.index(group[0])
                    files = (*files[:at], *join(partition, group, head.kind), *files[at + len(group) :])
                draft.stage(head, [replace(partition, files=files)])
            return commit_request(run, draft, ReleaseKind.COMPACTION, context.parent)

        return publish(lake, make_request)


def _crowded(draft: Draft) -> Iterator[Partition]:
    """Yield the partitions that have files to join.

    Of a table with versions, only the latest counts: it is what queries read and the next version builds on.
    """
    for name, head in sorted(draft.heads.items()):
        if head.view_sql is None:
            yield from (partition for partition in draft.read(name) if any(_groups(partition.files)))


def _groups(files: Sequence[DataFile]) -> Iterator[Group]:
    """Yield the runs of small files to join. Only neighbours are joined, so that rows keep their order."""
    for is_small, neighbours in groupby(files, lambda file: file.size < SMALL_BYTES):
        group = tuple(neighbours) if is_small else ()
        # Earlier versions keep the old files, so a large one is not copied again for the sake of a few rows.
        while group and group[0].rows > 4 * sum(file.rows for file in group[1:]):
            group = group[1:]
        if len(group) >= ENOUGH_FILES:
            yield group
