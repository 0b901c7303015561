"""What an erasure would do, as it is shown before anything is changed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from headwater.maintenance.rewriting.history import ReleaseHistory, StoredPartition, version_of
from headwater.project.days import is_day
from headwater.project.graph import Graph


@dataclass(frozen=True)
class FilePlan:
    """A delivered file that holds the person's records."""

    file: str
    records: int
    loose: int  # of these, the malformed ones that have the identifier somewhere in their text
    unreadable: bool  # its kept copy is dropped whole, since the person may be in it
    still_there: bool  # the original is still where it was delivered. A remote one is assumed to be.


@dataclass(frozen=True)
class TablePlan:
    """What an erasure does to one table."""

    table: str
    action: str  # "filter", "rebuild", or for a view "profile"
    days: tuple[date, ...]  # none for a table that is built whole
    versions: int
    other_code: int  # of these, the ones that today's code did not build


@dataclass(frozen=True)
class Loss:
    """Something besides the person that an erasure would lose, and the releases that would lose it."""

    what: str
    releases: tuple[int, ...]


@dataclass(frozen=True)
class ErasurePlan:
    """All that an erasure would change. It holds none of the person's values."""

    source: str
    condition: str  # with ? for each of its values
    records: int
    by_key: tuple[str, ...]  # of a merge source: all records that share this key with the person's go too
    files: tuple[FilePlan, ...]
    tables: tuple[TablePlan, ...]
    releases: tuple[int, ...]  # the kept ones that change
    held_days: tuple[date, ...]
    shared_with: tuple[str, ...]  # sources that read the same files, and keep their own copy of the records
    losses: tuple[Loss, ...]
    unfinished_runs: int  # their staged work is discarded
    branches: tuple[str, ...]  # they are dropped, with all that they built
    resumes: tuple[int, ...]  # the numbers of interrupted erasures that it finishes
    deleted: tuple[str, ...]  # files in the project that have copies of tables
    # The keys by which later records will be recognised. There are none if all are kept out already.
    keeps_out_by: tuple[str, ...]

    @property
    def has_work(self) -> bool:
        return bool(self.files or self.tables or self.resumes or self.keeps_out_by)


def table_plans(
    graph: Graph, own: Sequence[StoredPartition], derived: Sequence[StoredPartition]
) -> tuple[TablePlan, ...]:
    groups, order = defaultdict(list), {name: at for at, name in enumerate(graph.tables)}
    for stored in own:
        groups[stored.partition.table, "filter"].append(stored.partition)
    for stored in sorted(
        derived, key=lambda s: (order.get(s.partition.table, len(order)), s.partition.table)
    ):
        groups[stored.partition.table, "profile" if stored.head.view_sql else "rebuild"].append(
            stored.partition
        )
    return tuple(
        TablePlan(
            name,
            action,
            tuple(sorted({partition.day for partition in partitions if is_day(partition.day)})),
            len(partitions),
            sum(
                action == "rebuild" and name in order and partition.code != graph.code(name)
                for partition in partitions
            ),
        )
        for (name, action), partitions in groups.items()
    )


def releases_with(history: ReleaseHistory, some: Iterable[StoredPartition]) -> tuple[int, ...]:
    """Return the kept releases that have any of these partitions' versions."""
    versions = {version_of(stored.partition) for stored in some}
    spans = {(s.since, s.until) for s in history.stored if version_of(s.partition) in versions}
    return tuple(sorted({number for span in spans for number in history.releases_in(*span)}))


def losses_of(history: ReleaseHistory, lost: Mapping[str, Sequence[StoredPartition]]) -> tuple[Loss, ...]:
    """Return the losses that affect a kept release. A held day loses nothing, since its next run rebuilds it."""
    found = (Loss(what, releases_with(history, some)) for what, some in lost.items())
    return tuple(loss for loss in found if loss.releases)


def describe_releases(numbers: Sequence[int]) -> str:
    if len(numbers) > 4:
        return f"{len(numbers):,} releases from {numbers[0]} to {numbers[-1]}"
    return f"release{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"
