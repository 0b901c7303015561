"""What a release holds: a head for each table, and the partitions that make up its rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field, with_config

from headwater.project.code import digest
from headwater.project.features import FeatureSpec
from headwater.project.intervals import ALWAYS, Interval
from headwater.project.partitioning import Unpartitioned
from headwater.project.tables import TableKind
from headwater.state import codec, schema
from headwater.state.database import Database
from headwater.state.prepared import Prepared


@dataclass(frozen=True)
class DataFile:
    """One Parquet file of a partition."""

    path: str  # relative to the lake
    rows: int
    size: int
    crc32: int | None = None  # None in files written before checksums were recorded


@dataclass(frozen=True)
class Read:
    """An interval of an input that a build read, as it is stored. It also covers the days that were absent."""

    table: str
    first: date
    last: date
    origins: str = ""  # a digest of the `origin` of each partition in the interval

    @property
    def interval(self) -> Interval:
        return Interval.between(self.first, self.last)


@dataclass(frozen=True)
class Clock:
    """When a table that reads the real clock was built. It is built again once either date advances."""

    today: date  # in the project's time zone
    newest_day: date  # the latest day of any run that has built it


@dataclass(frozen=True)
class Partition:
    """One day of a daily table, or one version of any other: its files, and how they were made.

    It is the unit that is built, checked and published.
    """

    table: str
    day: date  # its key, which may be one of those in `project.days` that stand for no day
    schema: str  # the key of the schema that its files were written with
    files: tuple[DataFile, ...] = ()  # none for a view, or if it has no rows
    code: str = ""  # a digest of the code that built it
    # A digest of the code and of the versions read. While it stays the same, a rerun has nothing to do.
    fingerprint: str = ""
    version: str = ""  # identifies these rows in the fingerprints of the partitions that read them
    # When this changes, the published partitions that read it are stale. For a dimension it leaves out the
    # code, so that editing one rebuilds only the days asked for.
    origin: str = ""
    reads: tuple[Read, ...] = ()
    deliveries: tuple[int, ...] = ()  # the ids of the deliveries that it was loaded from
    content: str = ""  # of a source: a digest of what was delivered for the day
    may_lack: tuple[str, ...] = ()  # of a source: columns that the contract gained after it was loaded
    profile: str = ""  # the key of its profile
    # Of a whole table: the keys of its baseline profiles, which must outlast their releases.
    earlier_profiles: tuple[str, ...] = ()
    private: tuple[str, ...] = ()  # the columns that are tagged pii, or made from one that is
    provenance: str = ""  # of a tracked Python model: the path of what its tracker stored
    engine: str = ""  # of a Spark job. It is empty if it was built before plans were checked for Sail.
    absent: bool = False  # nothing was delivered for it, or for the tables that feed it
    timezone: str = "UTC"  # the zone in which a job or a model built it
    clock: Clock | None = None  # set only if its code reads the real clock
    # A digest of its own code, its views' SQL and its inputs' schemas. Without it, its files are never reused.
    bindings: str = ""
    built_as: str = ""  # if it reuses files: the version whose build wrote them
    unordered: bool = False  # its code leaves the order of its rows to the engine
    release: int = 0  # the release that first published it, or 0 while it is staged

    @property
    def is_unpartitioned(self) -> bool:
        """Whether it stands for all time, and not for a day."""
        return self.day == Unpartitioned.KEY

    @property
    def rows(self) -> int:
        return sum(file.rows for file in self.files)


def fingerprint(
    table: str, day: date, code: str, content: str, inputs: Mapping[str, Sequence[Partition]]
) -> str:
    """Return a digest of all that decides a partition's rows: its code, its deliveries and its inputs' versions."""
    return digest(
        table,
        day,
        code,
        content,
        *(partition.version for partitions in inputs.values() for partition in partitions),
    )


@with_config(serialize_by_alias=True)
@dataclass(frozen=True)
class TableHead:
    """What a release records of a table as a whole, apart from its partitions."""

    name: str
    # These two are stored under the names that version 1 of the format gave them.
    kind: Annotated[TableKind, Field(alias="grain")]
    materialization: Annotated[str, Field(alias="kind")]
    schema: str  # the key of its current schema
    code: str  # a digest of the code that last built it
    view_sql: str | None = None  # None for a stored table
    view_inputs: tuple[str, ...] = ()
    metadata_location: str | None = None  # the address of its Iceberg metadata file
    features: FeatureSpec | None = None  # set if it is a feature view
    comments: tuple[tuple[str, str], ...] = ()  # each with its column, which is empty for the table's own


@dataclass(frozen=True)
class Change:
    """What a release does to one table."""

    table: str
    head: TableHead | None  # None drops the table
    written: tuple[Partition, ...] = ()
    removed: tuple[date, ...] = ()
    full_refresh: bool = False  # all its other partitions are removed too

    @property
    def days(self) -> list[date]:
        return [*(partition.day for partition in self.written), *self.removed]


def _in_release(table: sa.Table, release: int | sa.BindParameter[int]) -> sa.ColumnElement[bool]:
    return (table.c.since <= release) & (table.c.until > release)


# Every run asks these many times, and building a query costs more than running it.
_DAYS, _RELEASE = schema.table_days.c, sa.bindparam("release", type_=sa.Integer)
_HEADS = sa.select(schema.table_heads.c.body).where(_in_release(schema.table_heads, _RELEASE))
_SOME_HEADS = _HEADS.where(schema.table_heads.c.name.in_(sa.bindparam("names", expanding=True)))
_ALL_DAYS = sa.select(_DAYS.day).where(
    _DAYS.name == sa.bindparam("name"), _in_release(schema.table_days, _RELEASE)
)
_BETWEEN = Prepared(
    _ALL_DAYS.with_only_columns(_DAYS.body).where(
        _DAYS.day.between(sa.bindparam("first"), sa.bindparam("last"))
    )
)
_BEFORE = Prepared(
    _ALL_DAYS.with_only_columns(_DAYS.body)
    .where(_DAYS.day < sa.bindparam("day"))
    .order_by(_DAYS.day.desc())
    .limit(sa.bindparam("limit", type_=sa.Integer))
)


def heads(database: Database, release: int, only: Collection[str] | None = None) -> dict[str, TableHead]:
    found = database.records(
        TableHead, _HEADS if only is None else _SOME_HEADS, release=release, names=list(only or ())
    )
    return {head.name: head for head in found}


def days(database: Database, release: int, name: str) -> list[date]:
    return sorted(day for (day,) in database.rows(_ALL_DAYS, release=release, name=name))


def between(database: Database, release: int, name: str, within: Interval = ALWAYS) -> list[Partition]:
    """Return a table's partitions in an interval of a release, in order."""
    found = database.records(
        Partition, _BETWEEN, release=release, name=name, first=within.first, last=within.last
    )
    return sorted(found, key=lambda partition: partition.day)


def before(database: Database, release: int, name: str, day: date, limit: int) -> list[Partition]:
    """Return a table's last `limit` partitions before `day` in a release, in order."""
    return database.records(Partition, _BEFORE, release=release, name=name, day=day, limit=limit)[::-1]


def history(
    database: Database, release: int, name: str, within: Interval = ALWAYS, limit: int | None = None
) -> list[Partition]:
    """Return the last few versions that these days have had up to a release, replaced ones included, oldest first."""
    table = schema.table_days
    query = sa.select(table.c.body).where(
        table.c.name == name, table.c.day.between(within.first, within.last), table.c.since <= release
    )
    newest = query.order_by(table.c.day.desc(), table.c.since.desc())
    found = database.records(Partition, newest.limit(limit))[::-1]
    # A version whose files were compacted has a row for each set of them.
    return [[*same][-1] for _, same in groupby(found, lambda partition: (partition.day, partition.release))]


def only_in(database: Database, release: int, other: int, name: str | None = None) -> list[Partition]:
    """Return the partitions of `release` that `other` lacks, or has in another version."""
    table = schema.table_days
    query = sa.select(table.c.body).where(_in_release(table, release), ~_in_release(table, other))
    query = query if name is None else query.where(table.c.name == name)
    return database.records(Partition, query.order_by(table.c.name, table.c.day))


def code_by_day(database: Database, release: int, name: str) -> dict[date, str]:
    table = schema.table_days
    query = sa.select(table.c.day, table.c.code).where(table.c.name == name, _in_release(table, release))
    return {row.day: row.code for row in database.rows(query)}


def apply(connection: sa.Connection, release: int, change: Change) -> None:
    """Store a change as current from `release` on. A partition from an earlier release keeps that release's number."""
    span = {"name": change.table, "since": release, "until": schema.STILL_CURRENT}
    names = {"table": change.table, "release": release}
    _END_HEAD.execute_many(connection, [names])
    if change.full_refresh or change.head is None:
        _END_ALL_DAYS.execute_many(connection, [names])
    else:
        _END_DAY.execute_many(connection, [{**names, "on": day} for day in change.days])
    if change.head:
        _ADD_HEAD.execute_many(connection, [{**span, "body": codec.dump(change.head)}])
    written = (replace(partition, release=partition.release or release) for partition in change.written)
    _ADD_DAY.execute_many(
        connection, [{**span, "day": p.day, "code": p.code, "body": codec.dump(p)} for p in written]
    )


def _ending(table: sa.Table) -> sa.Update:
    current = (table.c.name == sa.bindparam("table")) & (table.c.until == schema.STILL_CURRENT)
    return sa.update(table).where(current).values(until=sa.bindparam("release"))


_END_HEAD, _END_ALL_DAYS = Prepared(_ending(schema.table_heads)), Prepared(_ending(schema.table_days))
_END_DAY = Prepared(_ending(schema.table_days).where(_DAYS.day == sa.bindparam("on")))
_ADD_HEAD, _ADD_DAY = Prepared(sa.insert(schema.table_heads)), Prepared(sa.insert(schema.table_days))
