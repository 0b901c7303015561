"""What an erasure would do, as it is shown before anything is changed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from headwater.maintenance.erasure.history import ReleaseHistory, Stored, version_of
from headwater.project.days import ALL_DAYS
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
    resumes: tuple[int, ...]  # the numbers of interrupted erasures that it finishes
    deleted: tuple[str, ...]  # files in the project that have copies of tables
    keeps_out_by: tuple[
        str, ...
    ]  # what later records are told by; nothing if all of them are kept out already

    @property
    def has_work(self) -> bool:
        return bool(self.files or self.tables or self.resumes or self.keeps_out_by)


def table_plans(graph: Graph, own: Sequence[Stored], derived: Sequence[Stored]) -> tuple[TablePlan, ...]:
    groups, order = defaultdict(list), {name: at for at, name in enumerate(graph.tables)}
    for stored in own:
        groups[stored.part.table, "filter"].append(stored.part)
    for stored in sorted(derived, key=lambda s: (order.get(s.part.table, len(order)), s.part.table)):
        groups[stored.part.table, "profile" if stored.head.view_sql else "rebuild"].append(stored.part)
    return tuple(
        TablePlan(
            name,
            action,
            tuple(sorted({part.day for part in parts} - {date.min, ALL_DAYS})),
            len(parts),
            sum(action == "rebuild" and name in order and part.code != graph.code(name) for part in parts),
        )
        for (name, action), parts in groups.items()
    )


def releases_with(history: ReleaseHistory, some: Iterable[Stored]) -> tuple[int, ...]:
    """Return the kept releases that have any of these partitions' versions."""
    versions = {version_of(stored.part) for stored in some}
    spans = {(s.since, s.until) for s in history.stored if version_of(s.part) in versions}
    return tuple(sorted({number for span in spans for number in history.releases_in(*span)}))


def losses_of(history: ReleaseHistory, lost: Mapping[str, Sequence[Stored]]) -> tuple[Loss, ...]:
    """Return the losses that affect a kept release. A held day loses nothing, since its next run rebuilds it."""
    found = (Loss(what, releases_with(history, some)) for what, some in lost.items())
    return tuple(loss for loss in found if loss.releases)


def describe_releases(numbers: Sequence[int]) -> str:
    if len(numbers) > 4:
        return f"{len(numbers):,} releases from {numbers[0]} to {numbers[-1]}"
    return f"release{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"
