"""Joins, set operations, grouping and reshaping, as SQL and DataFrames both have them."""

from collections.abc import Sequence
from dataclasses import replace

from headwater.lineage.columns import Use
from headwater.lineage.tracing import days
from headwater.lineage.tracing.relations import NameCertainty, Relation, TracedColumn
from headwater.lineage.tracing.values import (
    TracedValue,
    Untraceable,
    constant,
    derive,
    either,
    merge,
    unordered,
)

_FILTERING = ("semi", "anti")


def sides(left: Relation, right: Relation, kind: str) -> tuple[Relation, Relation]:
    """Return the two sides of a join, tagged so that a value's logic digest tells which side it is from."""
    again = sum(table in right.scans for table in left.scans)
    if kind in ("right", "full"):
        left = _tagged(left, "padded")
    return left, _tagged(days.renewed(right), f"joined {sorted(set(right.scans))} {again}")


def beside(left: Relation, right: Relation) -> Relation:
    """Return both sides' columns as one relation, as a join's condition sees them."""
    columns, scans = [*left.columns, *right.columns], left.scans + right.scans
    return Relation(columns, left.rows, scans, _order(left, right), day=left.day or right.day)


def join(
    left: Relation,
    right: Relation,
    kind: str,
    condition: TracedValue | None = None,
    using: Sequence[str] = (),
) -> Relation:
    """Trace a join. `kind` is inner, left, right, full, semi or anti.

    Each key in `using` keeps the position that it has on the left.
    """
    keys = [side.require(name) for name in using for side in (left, right)]
    matching = merge("on", [*keys, *([condition] if condition else [])])
    by_day = {name for name in using if days.share_day(left, right, name)}
    left, right = days.joined(left, right, kind, condition, is_by_day=bool(by_day))
    if kind in _FILTERING:
        return left.filtered(merge(kind, [matching, right.rows]))
    both = beside(left, right).decided_by(f"{kind} join", right.rows, matching.used(Use.JOIN))
    if not using:
        return both
    shared = {name.lower(): _shared_key(left, right, kind, name, name in by_day) for name in using}
    columns = []
    for column in both.columns:
        name = column.name.lower()
        if column.hidden or not any(name == key.lower() for key in using):
            columns.append(column)
        else:
            columns += [*([shared.pop(name)] if name in shared else []), replace(column, hidden=True)]
    return both.with_columns([*shared.values(), *columns])


def keys_first(joined: Relation, using: Sequence[str]) -> Relation:
    """Return a join by names with its keys first, as Spark orders the columns."""
    keys = [column for name in using for column in joined.named(name)]
    taken = set(map(id, keys))
    return joined.with_columns([*keys, *(column for column in joined.columns if id(column) not in taken)])


def common_names(left: Relation, right: Relation) -> list[str]:
    """Return the keys of a natural join."""
    if any(column.naming is not NameCertainty.KNOWN for column in (*left.visible, *right.visible)):
        raise Untraceable("a natural join of columns whose names are unknown")
    return [column.name for column in left.visible if right.named(column.name)]


def set_operation(left: Relation, right: Relation, kind: str, *, distinct: bool, by_name: bool) -> Relation:
    """Trace a set operation. `kind` is union, intersect or except."""
    pairs = _paired_by_name(left, right) if by_name else _paired(left, right)
    if kind != "union":
        compared = [merge("pair", [column.value, other]) for column, other in pairs]
        matching = unordered(f"{kind} {distinct}", compared, Use.FILTER)
        left = days.compared(left, right, pairs)
        return replace(left, behind=None, is_sorted=False).filtered(merge(kind, [matching, right.rows]))
    columns = [replace(column, value=_stacked(column.value, other)) for column, other in pairs]
    rows = merge("union", [left.rows, right.rows])
    united = days.stacked(
        left, right, pairs, Relation(columns, rows, left.scans + right.scans, _order(left, right))
    )
    return deduplicated(united) if distinct else united


def grouped(relation: Relation, keys: Sequence[TracedValue]) -> Relation:
    by_keys = days.keyed(relation, keys).decided_by("group", unordered("keys", keys, Use.GROUP_BY))
    return replace(by_keys, order=None, is_sorted=False)


def deduplicated(relation: Relation, keys: Sequence[TracedValue] | None = None) -> Relation:
    """Trace keeping one row for each value of the keys, which are all the columns by default."""
    if keys is None:
        keys = [column.value for column in relation.visible]
    else:
        relation = relation.picked_in_groups(constant("first"))
    return replace(grouped(relation, keys), order=relation.order)


def pivoted(on: TracedValue, aggregates: Sequence[TracedColumn]) -> list[TracedColumn]:
    """Return the columns that a pivot makes. With several aggregates, each name ends with its aggregate's."""
    condition = on.used(Use.CONDITIONAL)
    are_named = len(aggregates) > 1 and all(column.naming is NameCertainty.KNOWN for column in aggregates)
    return [
        TracedColumn(
            f"_{column.name}" if are_named else "",
            merge("pivot", [column.value, condition]),
            NameCertainty.SEVERAL,
        )
        for column in aggregates
    ]


def unpivoted(
    relation: Relation, kept: Sequence[TracedColumn], melted: Sequence[TracedColumn], label: str, value: str
) -> Relation:
    """Trace an unpivot, which turns the `melted` columns into a `label` and a `value` column."""
    labels = constant("labels", *(column.name for column in melted))
    added = [TracedColumn(label, labels), TracedColumn(value, either([column.value for column in melted]))]
    return relation.with_columns([*kept, *added]).decided_by("unpivot", constant(len(melted)))


def _tagged(relation: Relation, tag: str) -> Relation:
    return relation.with_columns(replace(c, value=c.value.tagged(tag)) for c in relation.columns)


def _order(left: Relation, right: Relation) -> TracedValue | None:
    orders = [side.order for side in (left, right) if side.order]
    return merge("orders", orders) if orders else None


def _shared_key(left: Relation, right: Relation, kind: str, name: str, is_day: bool) -> TracedColumn:
    if kind == "full":
        value = derive("coalesce", [left.require(name), right.require(name)])
        return TracedColumn(name, replace(value, day=left.day if is_day else None))
    side = right if kind == "right" else left
    return replace((side.named(name) or [TracedColumn(name, side.require(name))])[0], qualifier=())


def _paired(left: Relation, right: Relation) -> list[tuple[TracedColumn, TracedValue]]:
    if any(column.naming is NameCertainty.SEVERAL for column in (*left.visible, *right.visible)):
        return [(column, right.whole()) for column in left.visible]
    if len(left.visible) != len(right.visible):
        raise Untraceable("a set operation of unequal widths")
    return [(column, other.value) for column, other in zip(left.visible, right.visible, strict=True)]


def _paired_by_name(left: Relation, right: Relation) -> list[tuple[TracedColumn, TracedValue]]:
    null = constant("null")
    pairs = [
        (column, right.find(column.name) or null if column.naming is NameCertainty.KNOWN else right.whole())
        for column in left.visible
    ]
    for column in right.visible:
        if column.naming is not NameCertainty.KNOWN:
            pairs.append((replace(column, naming=NameCertainty.SEVERAL, name="", value=null), right.whole()))
        elif not left.named(column.name):
            pairs.append((replace(column, value=left.guess(column.name) or null), column.value))
    return pairs


def _stacked(top: TracedValue, bottom: TracedValue) -> TracedValue:
    both = either([top, bottom])
    return replace(both, type=top.type) if top.type == bottom.type else both
