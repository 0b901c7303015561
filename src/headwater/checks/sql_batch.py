"""The rows that GX's SQL engine is looking at, and the queries on them that Headwater writes itself."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from headwater._compat.great_expectations.metrics import (
    Aggregate,
    Condition,
    plain,
)
from headwater._compat.great_expectations.sql_engine import SqlAlchemyExecutionEngine
from headwater.checks.frames import POSITION
from headwater.checks.repeats import may_repeat
from headwater.lake import duck
from headwater.lake.schemas import parse_type
from headwater.project.tables import DAY


class SqlBatch:
    """GX's SQL engine over the rows of one query at a time."""

    def __init__(self, connection: duck.Connection, engine: SqlAlchemyExecutionEngine) -> None:
        self._connection, self.engine = connection, engine

    def load(self, query: str, conditions: Mapping[str, str] = {}) -> None:
        """Make a query's rows the batch. `conditions` become columns that only row conditions see."""
        added = "".join(f", {sql} as {name}" for name, sql in conditions.items())
        self._connection.execute(f"create or replace temp view batch as select *{added} from ({query})")
        types = duck.columns_of(self._connection, "from batch")
        self.engine.load_view(
            "batch", {name: parse_type(kind).id for name, kind in types.items() if name not in conditions}
        )

    def scan(
        self, forms: Sequence[Aggregate | Condition], days: Sequence[date]
    ) -> dict[int, dict[date, Any]]:
        """Return each metric's value by day, under the `id()` of its form.

        Aggregates of the same rows share a query.
        """
        values: dict[int, dict[date, Any]] = {}
        bundles: dict[str, list[Aggregate]] = defaultdict(list)
        for form in forms:
            if isinstance(form, Aggregate):
                bundles[form.key].append(form)
                continue
            values[id(form)] = self._repeats(form, days)
        for bundle in bundles.values():
            results = self._by_day([form.value for form in bundle], bundle[0].rows, days)
            values |= zip(map(id, bundle), results, strict=True)
        return values

    def _repeats(self, form: Condition, days: Sequence[date]) -> dict[date, int]:
        """Return how many rows of each day share their key with another."""
        keys: list[Any] = [
            sa.column(name) for name in dict.fromkeys((*form.repeated, *[DAY] * (len(days) > 1)))
        ]
        hashed = sa.select(sa.func.hash(*keys).label("key")).select_from(form.rows).where(form.where)
        if not may_repeat(self.engine.execute_raw(hashed).fetchnumpy()["key"]):
            return dict.fromkeys(days, 0)
        size = sa.func.count().label("size")
        repeats = (
            sa.select(*keys, size).select_from(form.rows).where(form.where).group_by(*keys).having(size > 1)
        )
        return self._by_day([sa.func.coalesce(sa.func.sum(sa.column("size")), 0)], repeats.subquery(), days)[
            0
        ]

    def _by_day(self, aggregates: Sequence[Any], rows: Any, days: Sequence[date]) -> list[dict[date, Any]]:
        """Return each aggregate's value by day. A day with no rows gets the value for no rows."""
        query = sa.select(*(value.label(f"m{n}") for n, value in enumerate(aggregates))).select_from(rows)
        if len(days) == 1:
            found = {days[0]: self.engine.execute_query(query).one()}
        else:
            grouped = query.add_columns(sa.column(DAY)).group_by(sa.column(DAY))
            found = {row[-1]: row for row in self.engine.execute_query(grouped)}
            if empty := set(days) - found.keys():
                found |= dict.fromkeys(empty, self.engine.execute_query(query.where(sa.false())).one())
        return [{day: plain(found[day][n]) for day in days} for n in range(len(aggregates))]

    def positions(self, condition: Condition, *, by_day: bool) -> pa.Array:
        """Return the POSITION of each row that a condition picks. With `by_day`, keys repeat only within a day."""
        failing = condition.where
        if condition.repeated:
            keys: list[Any] = [sa.column(name) for name in (*condition.repeated, *[DAY] * by_day)]
            failing = failing & (sa.func.count().over(partition_by=keys) > 1)
        marked = (
            sa.select(sa.column(POSITION), failing.label("failing")).select_from(condition.rows).subquery()
        )
        query = sa.select(sa.func.list(marked.c[POSITION])).where(marked.c.failing)
        return pa.array(self.engine.execute_query(query).scalar() or [], pa.int64())
