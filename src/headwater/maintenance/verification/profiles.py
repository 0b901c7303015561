"""Compares a partition's rows with the profile taken when they were built, for files that have no checksum."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set

import duckdb

from headwater.checks.learned.profiling import SAMPLE_ROWS
from headwater.execute.context import RunContext
from headwater.lake import duck
from headwater.maintenance.rewriting.history import StoredPartition
from headwater.maintenance.rewriting.profiling import profiles_of
from headwater.project.errors import DamagedFile, StepError, TransientError
from headwater.project.tables import TableKind
from headwater.state.profiles import ColumnProfile, Profile, Profiles


def unlike_their_profiles(
    context: RunContext, every: Iterable[StoredPartition], unsure: Set[str], faulty: Set[str]
) -> set[str]:
    """Return those of the `unsure` files whose values have changed, though they can be read."""
    groups = defaultdict(list)
    for stored in {(s.partition.files, s.partition.profile): s for s in every}.values():
        partition = stored.partition
        if not unsure.isdisjoint(_profiled(stored)) and faulty.isdisjoint(
            file.path for file in partition.files
        ):
            alone = None if stored.head.kind is TableKind.DAILY else partition
            groups[stored.state, partition.table, partition.schema, partition.private, alone].append(stored)
    changed = (stored for group in groups.values() for stored in differing(context, group, with_times=False))
    return {path for stored in changed for path in _profiled(stored) if path in unsure}


def differing(
    context: RunContext, group: Sequence[StoredPartition], *, with_times: bool
) -> Iterator[StoredPartition]:
    """Yield those of a table's days whose rows do not have their recorded profile.

    A day with no profile, or one taken from a sample, cannot be judged. The profile of a time depends on the
    project's time zone, so it is compared only `with_times`.
    """
    profiles = Profiles(context.lake.database)
    keys = profiles.existing([stored.partition.profile for stored in group])
    recorded = {key: p for key, p in zip(keys, profiles.get(keys), strict=True) if p.rows <= SAMPLE_ROWS}
    judged = {stored.partition.day: stored for stored in group if stored.partition.profile in recorded}
    try:
        found = profiles_of(context, judged) if judged else {}
    except (duckdb.Error, DamagedFile, StepError) as error:
        if isinstance(error, duckdb.Error) and type(fault := duck.explain(error)) is TransientError:
            raise fault from None
        for stored in judged.values():
            yield from differing(context, [stored], with_times=with_times) if len(judged) > 1 else [stored]
        return
    for day, stored in judged.items():
        if _summary(found[day], with_times) != _summary(recorded[stored.partition.profile], with_times):
            yield stored


def _profiled(stored: StoredPartition) -> list[str]:
    """Return the files that the profile describes. A merge source's describes the day's delivery, the last file."""
    return [file.path for file in stored.partition.files[-1 if stored.is_merge else 0 :]]


def _summary(profile: Profile, with_times: bool) -> object:
    def values(column: ColumnProfile) -> object:
        return (column.quantiles, column.histogram, column.top) if with_times or column.kind != "time" else ()

    columns = {name: (c.nulls, c.distinct, values(c)) for name, c in profile.columns.items()}
    return profile.rows, profile.sketch, columns
