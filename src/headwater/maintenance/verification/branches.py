"""Checks the files that branches would publish. A damaged branch is not mended, since `preview` builds it again."""

from collections.abc import Iterator

from headwater.lake import branches
from headwater.lake.branches import Branch
from headwater.lake.store import Lake
from headwater.maintenance.verification.report import Damage, Fault, FileKind
from headwater.project.days import is_day
from headwater.project.errors import DamagedFile, UsageError
from headwater.state import runs


def damage_to_branches(lake: Lake) -> list[Damage]:
    return [damage for branch in branches.listed(lake.database) for damage in _damage_to(lake, branch)]


def drop_damaged(lake: Lake) -> list[Damage]:
    """Drop the branches that have a lost or damaged file, and return those files. The lake must be locked."""
    found = {branch: list(_damage_to(lake, branch)) for branch in branches.listed(lake.database)}
    with lake.database.transaction() as connection:
        runs.finish(connection, [branch.run_id for branch, damage in found.items() if damage])
    return [each for damage in found.values() for each in damage]


def _damage_to(lake: Lake, branch: Branch) -> Iterator[Damage]:
    try:
        changes = branches.load(lake.database, branch.name)[1].request.changes
    except UsageError:  # it has just been promoted or dropped
        return
    for partition in (partition for change in changes for partition in change.written):
        for file in partition.files:
            try:
                lake.storage.check([file])
            except DamagedFile:
                fault = Fault.DAMAGED if lake.storage.exists(file.path) else Fault.LOST
                days = tuple(filter(is_day, [partition.day]))
                yield Damage(file.path, FileKind.ROWS, fault, partition.table, days, (), branch=branch.name)
