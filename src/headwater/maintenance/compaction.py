"""Joins the small files of a partition, such as those that a merge source gains one a day."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from headwater.execute.context import RunContext
from headwater.lake.commits.requests import CommitRequest
from headwater.lake.drafts import Draft, Published
from headwater.maintenance.chores import chore, proposal_of, publish
from headwater.project.collector import loading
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


@loading()
def plan_compaction(draft: Draft) -> list[Compacted]:
    """Return what `compact` would join."""
    found = []
    for table, parts in groupby(_crowded(draft), lambda part: part.table):
        groups = [group for part in parts for group in _groups(part.files)]
        found.append(Compacted(table, sum(map(len, groups)), len(groups)))
    return found


def compact(context: RunContext) -> Release | None:
    """Join small files, as a release of its own. Every partition keeps its version, so nothing goes stale."""
    lake, joined = context.lake, dict[Group, Group]()

    def join(part: Partition, group: Group, kind: TableKind) -> Group:
        if group not in joined:
            layout = (
                TableKind.DAILY if kind is TableKind.DAILY else TableKind.WHOLE
            )  # one file, with its rows in order
            lake.storage.check(group)  # or the joined file would vouch for damaged rows
            rows = lake.select([replace(part, files=group)], lake.schema(part.schema))
            joined[group] = lake.write(context.connection, rows, part.table, part.schema, [part.day], layout)[
                part.day
            ]
        return joined[group]

    with chore(context) as run:

        def propose() -> CommitRequest:
            draft = Draft(Published(lake))
            crowded = list(_crowded(draft))
            draft.base.reads.clear()  # it depends only on the partitions that it rewrites
            for part in crowded:
                head, files = draft.heads[part.table], part.files
                for group in _groups(part.files):
                    at = files.index(group[0])
                    files = (*files[:at], *join(part, group, head.kind), *files[at + len(group) :])
                draft.stage(head, [replace(part, files=files)])
            return proposal_of(context, run, draft, ReleaseKind.COMPACTION)

        return publish(lake, propose)


def _crowded(draft: Draft) -> Iterator[Partition]:
    """Yield the partitions that have files to join.

    Of a table with versions, only the latest counts: it is what queries read and the next version builds on.
    """
    for name, head in sorted(draft.heads.items()):
        if head.view_sql is None:
            yield from (part for part in draft.read(name) if any(_groups(part.files)))


def _groups(files: Sequence[DataFile]) -> Iterator[Group]:
    """Yield the runs of small files to join. Only neighbours are joined, so that rows keep their order."""
    for is_small, neighbours in groupby(files, lambda file: file.size < SMALL_BYTES):
        group = tuple(neighbours) if is_small else ()
        # Earlier versions keep the old files, so a large one is not copied again for the sake of a few rows.
        while group and group[0].rows > 4 * sum(file.rows for file in group[1:]):
            group = group[1:]
        if len(group) >= ENOUGH_FILES:
            yield group
