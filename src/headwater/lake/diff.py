"""How a table's rows differ between two releases.

Rows that both sides have cancel out first. Of the rest, a key with exactly one row on each side is a change,
and all else is added or removed. So a repeated key multiplies nothing, and to skip shared files alters no count.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, Self

from headwater.lake import duck
from headwater.lake.column_changes import Pair, SchemaChange, paired, schema_changes
from headwater.lake.diff_sides import Side, sides
from headwater.lake.drafts import Draft
from headwater.lake.query import Query, define, reading
from headwater.lake.schemas import is_number, parse_type
from headwater.lake.store import Lake
from headwater.project.errors import UsageError, suggest
from headwater.project.row_ids import ID_COLUMNS
from headwater.project.tables import DAY, TableKind

CHANGE = "_change"

Row = dict[str, Any]


@dataclass(frozen=True)
class Counts:
    """How many rows differ between two releases of a table."""

    added: int
    removed: int
    changed: int
    columns: dict[str, int | None]  # of the changed rows, how many differ in each column, if a key tells
    repeated_keys: int  # keys with several differing rows on a side, which cannot be paired


@dataclass(frozen=True)
class ChangedRow:
    """A row whose key is in both releases, with different values."""

    key: Row
    before: Row  # only the columns that differ
    after: Row


@dataclass(frozen=True)
class DiffSamples:
    """A few example rows of each kind of difference."""

    added: tuple[Row, ...]
    removed: tuple[Row, ...]
    changed: tuple[ChangedRow, ...]


@dataclass(frozen=True)
class Differ:
    """Finds the rows of one table that differ between two releases. `Differ.between` makes one.

    Its SQL calls the columns c0, c1 and so on, so that users' column names cannot clash with its own.
    """

    _table: str
    _lake: Lake
    old: Side
    new: Side
    pairs: list[Pair]  # the columns that are compared
    _by_day: bool
    days: list[date] | None  # those that may differ, or None if the table is not compared by day
    schema_changes: tuple[SchemaChange, ...]

    @classmethod
    def between(cls, table: str, a: Draft, b: Draft) -> Self:
        """Work out which columns and files to compare. No row is read yet."""
        heads = [draft.heads[table] for draft in (a, b) if table in draft.heads]
        if not heads:
            known = suggest(table, {*a.heads, *b.heads})
            raise UsageError(f"Neither release {a.base.release} nor {b.base.release} has {table}.{known}")
        old, new, days = sides(table, a, b)
        pairs = paired(heads, old.schema, new.schema)
        changes = schema_changes(old.schema, new.schema, pairs)
        if len(heads) == 1:
            pairs = [(field, field) for field in (*old.schema.fields, *new.schema.fields)]
        by_day = all(head.kind is TableKind.DAILY for head in heads)
        # In a source that is not daily, `_day` only tells which delivery a row last came in.
        stamps = (*ID_COLUMNS, DAY) if not by_day and heads[-1].materialization == "source" else ID_COLUMNS
        compared = [pair for pair in pairs if pair[1].name not in stamps]
        return cls(table, a.lake, old, new, compared, by_day, days, changes)

    @cached_property
    def columns(self) -> list[str]:
        """The name that each compared column has in the second release."""
        return [new.name for _, new in self.pairs]

    @property
    def earlier_names(self) -> dict[str, str]:
        """The name that each compared column has in the first release."""
        return {new.name: old.name for old, new in self.pairs}

    def key_of(self, columns: Sequence[str]) -> tuple[str, ...]:
        """Return the key's columns as the table spells them. A daily table's key also includes the day."""
        known = {pair[side].name.lower(): pair[1].name for side in (0, 1) for pair in self.pairs}
        for name in columns:
            if name.lower() not in known:
                raise UsageError(
                    f"'{name}' is not a column that is compared in both versions of {self._table}."
                    f"{suggest(name, self.columns)}"
                )
        day = [DAY] if columns and self._by_day and DAY in known else []
        return tuple(dict.fromkeys(known[name.lower()] for name in (*day, *columns)))

    def summary(self, key: Sequence[str], samples: int) -> tuple[Counts, DiffSamples]:
        with self._matched(key) as connection:
            return self.counts(connection, key), self._samples(connection, key, samples)

    @contextmanager
    def rows(self, key: Sequence[str], masks: Mapping[str, str]) -> Iterator[Query]:
        """Yield a query for all rows that differ. A column in `masks` shows that text in place of its values.

        A changed row comes twice: as `before`, and then as `after`.
        """
        named = "".join(
            f", {duck.literal(masks[name]) if name in masks else f'c{at}'} as {duck.quote(name)}"
            for at, name in enumerate(self.columns)
        )
        with self._matched(key) as connection:
            yield Query(connection, f"select change as {CHANGE}{named} from differing")

    @contextmanager
    def _matched(self, key: Sequence[str]) -> Iterator[duck.Connection]:
        with reading(self._lake) as connection:
            self.match(connection, key)
            yield connection

    def match(self, connection: duck.Connection, key: Sequence[str]) -> None:
        """Define `matched`, the contested rows that do not cancel out, and `differing`, all rows that differ."""
        old, new, keys = self.old, self.new, self.slots(key)
        is_paired = "sum(abs(n)) over same_key = 2 and sum(n) over same_key = 0" if key else "false"
        window = f"window same_key as (partition by {keys})" if key else ""
        define(connection, {**old.relations, **new.relations})
        connection.execute(f"""
            create or replace temp table matched as
            with net as (
                select {self.slots(self.columns)}, sum(n)::bigint as n
                from ({self.aligned(old.contested, 0)} union all {self.aligned(new.contested, 1)})
                group by all having sum(n) <> 0
            )
            select *, {is_paired} as is_paired from net {window} order by {keys}, n;

            create or replace temp view differing as
            select if(is_paired, if(n < 0, 'before', 'after'), if(n < 0, 'removed', 'added')) as change,
                * exclude (n, is_paired, copy)
            from (select *, unnest(range(abs(n))) as copy from matched)
            union all select 'removed', * exclude n from ({self.aligned(old.alone, 0)})
            union all select 'added', * exclude n from ({self.aligned(new.alone, 1)})
        """)

    def aligned(self, query: str, side: int) -> str:
        """Return one side's rows with their columns as c0, c1 and so on, and `n`, which is -1 for the old side."""
        values = [f"{_comparable(pair, side)} as c{at}" for at, pair in enumerate(self.pairs)]
        return f"select {', '.join(values or ['0 as c0'])}, {2 * side - 1} as n from ({query})"

    def slots(self, names: Sequence[str]) -> str:
        return ", ".join(f"c{self.columns.index(name)}" for name in names) or "c0"

    def _changes(self, key: Sequence[str]) -> str:
        same = " and ".join(f"a.{slot} is not distinct from b.{slot}" for slot in self.slots(key).split(", "))
        old, new = (f"(from matched where is_paired and n = {n})" for n in (-1, 1))
        return f"{old} a join {new} b on {same}"

    def _differs(self) -> list[str]:
        return [f"a.c{at} is distinct from b.c{at}" for at in range(len(self.columns))]

    def counts(self, connection: duck.Connection, key: Sequence[str]) -> Counts:
        totals = dict(connection.execute("select change, count(*) from differing group by all").fetchall())
        columns, repeated = {}, 0
        if key:
            counted = ", ".join(f"count_if({differs})" for differs in self._differs())
            (counts,) = connection.execute(f"select {counted} from {self._changes(key)}").fetchall()
            columns = {name: count for name, count in zip(self.columns, counts, strict=True) if count}
            ((repeated,),) = connection.execute(
                f"select count(*) from (select 1 from matched where not is_paired group by {self.slots(key)} "
                "having min(n) < 0 and max(n) > 0)"
            ).fetchall()
        added, removed, changed = (totals.get(kind, 0) for kind in ("added", "removed", "after"))
        return Counts(added, removed, changed, columns, repeated)

    def _samples(self, connection: duck.Connection, key: Sequence[str], limit: int) -> DiffSamples:
        def named(values: Sequence[Any]) -> Row:
            return dict(zip(self.columns, values, strict=False))

        def some(change: str) -> tuple[Row, ...]:
            query = f"select * exclude change from differing where change = '{change}' limit {limit:d}"
            return tuple(map(named, connection.execute(query).fetchall()))

        changed, width = [], len(self.columns) + 2
        if key:
            order = ", ".join(f"b.{slot}" for slot in self.slots(key).split(", "))
            query = (
                f"select [{', '.join(self._differs())}], a.*, b.* from {self._changes(key)} order by {order}"
            )
            for flags, *values in connection.execute(f"{query} limit {limit:d}").fetchall():
                old, new = named(values[:width]), named(values[width:])
                names = [name for name, differs in named(flags).items() if differs]
                before, after = ({name: row[name] for name in names} for row in (old, new))
                changed.append(ChangedRow({name: new[name] for name in key}, before, after))
        return DiffSamples(some("added"), some("removed"), tuple(changed))


def _comparable(pair: Pair, side: int) -> str:
    """Return SQL for one side's value. A retyped column is compared as text, unless it stayed a number or a time."""
    types, name = {field.type for field in pair}, duck.quote(pair[side].name)
    are_times = all(parse_type(kind).id.startswith(("date", "timestamp")) for kind in types)
    return name if len(types) == 1 or are_times or all(map(is_number, types)) else f"{name}::varchar"
