"""The rules by which a step keeps days apart, for SQL and DataFrames alike.

Each row of a daily relation belongs to one day. The relation has a token for that day, and a value that is
sure to equal it carries the same token. An operation that combines rows keeps days apart only if it is keyed
by such a value. Otherwise its result is marked as crossing days. A relation with no token is the same for
every day of a batch, as a snapshot is.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from headwater.lineage.tracing.reach import (
    CROSSES,
    NOWHERE,
    OPAQUE,
    Independence,
    IndependenceVerdict,
    Reach,
    days_read,
    widened,
)
from headwater.lineage.tracing.relations import Relation, TracedColumn
from headwater.lineage.tracing.values import TracedValue
from headwater.project.tables import DAY

# Functions whose result depends on the row's position. That includes a seeded random number.
_BY_PLACE = re.compile(
    r"monotonically_increasing_id|spark_partition_id|input_file_\w+|(next|curr|set)val|setseed|stats|vector_type"
    r"|rand|randn|random|randstr|uniform|shuffle"
)
_CHANGING = re.compile(
    r"current_?\w+|get_current_\w+|localtime(stamp)?|now|ago|today|curdate|transaction_timestamp|txid_current"
    r"|(gen_random_)?uuid(v\d)?|(try_)?reflect|java_method|getvariable"
)


def scanned(relation: Relation, table: str) -> Relation:
    """Return the scan of a daily table, with a new day token on the relation and its `_day` column."""
    day = object()
    columns = [replace(c, value=replace(c.value, day=day)) if c.name == DAY else c for c in relation.columns]
    return replace(relation, columns=columns, day=day).reaching(frozenset([(table, 0)]))


def renewed(relation: Relation) -> Relation:
    """Return the relation with a new day token, so that two reads of one table are told apart."""
    return relation if relation.day is None else _dated(relation, object())


def is_keyed(relation: Relation, keys: Iterable[TracedValue]) -> bool:
    """Return whether rows that agree in these keys are all of one day."""
    return relation.day is None or any(key.day is relation.day for key in keys)


def keyed(relation: Relation, keys: Iterable[TracedValue]) -> Relation:
    """Return the input of a step that groups by these keys, marked as crossing days unless one is its day."""
    return relation if is_keyed(relation, keys) else relation.reaching(CROSSES)


def windowed(
    relation: Relation, value: TracedValue, partition: Sequence[TracedValue], days_back: int | None
) -> TracedValue:
    """Return a window function's value, with the days that it reaches.

    `days_back` is given if the frame is the row's day and that many days before it.
    """
    reach = value.reach | relation.rows.reach
    if not is_keyed(relation, partition):
        reach = reach | CROSSES if days_back is None else widened(reach, days_back)
    return replace(value, reach=reach)


def called(name: str, value: TracedValue, operands: Sequence[TracedValue]) -> TracedValue:
    """Return a call's value, with its effect on days. A condition records which days it requires to be equal."""
    if name == "and":
        return replace(value, same_days=frozenset().union(*(operand.same_days for operand in operands)))
    if name in ("=", "==", "<=>", "eq", "nullsafeeq"):
        days = frozenset(operand.day for operand in operands) - {None}
        return replace(value, same_days=frozenset([days])) if len(days) == 2 else value
    if _BY_PLACE.fullmatch(name):
        return value.reaching(CROSSES)
    return value.reaching(OPAQUE) if _CHANGING.fullmatch(name) else value


def correlated(relation: Relation, condition: TracedValue) -> Relation:
    """Return a filtered subquery, which is no longer daily if the filter ties it to the outer row's day.

    For that row, its result is then the same in any batch.
    """
    return (
        replace(relation, day=None) if any(relation.day in pair for pair in condition.same_days) else relation
    )


def consulted(subquery: Relation, value: TracedValue) -> TracedValue:
    """Return the value of a subquery in an expression, marked as crossing days if the subquery is daily."""
    return value if subquery.day is None else value.reaching(CROSSES)


def joined(
    left: Relation, right: Relation, kind: str, condition: TracedValue | None, *, is_by_day: bool
) -> tuple[Relation, Relation]:
    """Return both sides of a join under the result's day token. If it can mix days, the left is marked so.

    `is_by_day` says that it joins by names, one of which is both sides' day. A side that is not daily is safe
    only if its rows are kept solely beside the daily rows that they match.
    """
    if left.day is None:
        is_safe = right.day is None or kind in ("inner", "right")
    elif right.day is None:
        is_safe = kind not in ("right", "full")
    else:
        is_safe = is_by_day or frozenset([left.day, right.day]) in (condition.same_days if condition else ())
    day = left.day or right.day
    # An outer join gives nulls for a side that has no match.
    left = _dated(left, day, is_padded=kind in ("right", "full"))
    right = _dated(right, day, is_padded=kind in ("left", "full"))
    return left.reaching(NOWHERE if is_safe else CROSSES), right


def share_day(left: Relation, right: Relation, name: str) -> bool:
    """Return whether the column `name` is the day on both sides of a join."""
    return all(side.day is not None and side.require(name).day is side.day for side in (left, right))


def stacked(
    left: Relation, right: Relation, pairs: Sequence[tuple[TracedColumn, TracedValue]], made: Relation
) -> Relation:
    """Return the union `made` with its day token. `pairs` has the two inputs of each of its columns."""
    if left.day is None or right.day is None:
        return replace(made, day=left.day or right.day).over_all_days()
    columns = [
        replace(column, value=replace(column.value, day=left.day))
        if top.value.day is left.day and bottom.day is right.day
        else column
        for column, (top, bottom) in zip(made.columns, pairs, strict=True)
    ]
    return replace(made, columns=columns, day=left.day)


def compared(left: Relation, right: Relation, pairs: Sequence[tuple[TracedColumn, TracedValue]]) -> Relation:
    """Return the left side of an intersect or except, marked as crossing days if the comparison can mix them."""
    if left.day is None and right.day is not None:
        return left.reaching(CROSSES)
    return keyed(left, (top.value for top, bottom in pairs if is_keyed(right, [bottom])))


def undated(value: TracedValue) -> TracedValue:
    """Return the value without its day token, for a step that may replace it with null."""
    return value.map(lambda inner: replace(inner, day=None))


def verdict(result: Relation, given: Mapping[str, int], unseen: Reach = NOWHERE) -> IndependenceVerdict:
    """Return whether a step keeps days apart, judging by its traced result.

    `given` is how many earlier days each daily input holds. `unseen` is the reach of whatever affected the
    step from outside its plan.
    """
    reach = unseen.union(result.rows.reach, *(column.value.reach for column in result.visible))
    beyond = {table: days for table, days in days_read(reach).items() if days > given[table]}
    named = result.named(DAY)
    if not named or _may_be_the_day(named[0].value):
        reach |= OPAQUE
    elif result.day is None or any(column.value.day is not result.day for column in named):
        reach |= CROSSES
    if beyond or reach >= CROSSES:
        return IndependenceVerdict(Independence.CROSSES, beyond)
    return IndependenceVerdict(Independence.OPAQUE if reach >= OPAQUE else Independence.PROVED)


def _may_be_the_day(value: TracedValue) -> bool:
    """Return whether a value came from an input's day through an opaque step."""
    return value.reach >= OPAQUE and any(link.column == DAY for link in value.links())


def _dated(relation: Relation, day: object, *, is_padded: bool = False) -> Relation:
    """Return the relation under another day token. The values that are sure to equal its day take it too."""
    if relation.day is day and not is_padded and day is not None:
        return relation

    def moved(value: TracedValue) -> TracedValue:
        if value.day is None:
            return value
        return replace(value, day=day if value.day is relation.day and not is_padded else None)

    columns = [
        c if (value := c.value.map(moved)) is c.value else replace(c, value=value) for c in relation.columns
    ]
    return replace(relation, columns=columns, day=day)
