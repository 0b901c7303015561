"""The totals of a table's diff: how many rows differ, and which sums moved."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from math import isclose
from typing import Any

from headwater.lake import duck
from headwater.lake.diff import Counts, Differ
from headwater.lake.schemas import is_number

NO_DIFFERENCE = Counts(0, 0, 0, {}, 0)
_MOST_SIDE_BY_SIDE = 2_000_000  # rows. Beyond that, a try that fails would cost too much.
_SIGN = "if(change in ('added', 'after'), 1, -1)"


@dataclass(frozen=True)
class MovedSum:
    """The sum of a column of numbers, on each side."""

    column: str
    before: int | float | Decimal | None
    after: int | float | Decimal | None


Totals = tuple[Counts, tuple[MovedSum, ...]]


def totals(differ: Differ, connection: duck.Connection, key: Sequence[str]) -> Totals:
    """Return the counts of the rows that differ, and the sums that moved.

    With no key, rows count as changed if the columns that kept their values pair every one of them off.
    """
    if differ.days == []:
        return NO_DIFFERENCE, ()
    return _side_by_side(differ, connection, key) or _matched(differ, connection, key)


def _side_by_side(differ: Differ, connection: duck.Connection, key: Sequence[str]) -> Totals | None:
    """Return the totals if each row is where it was, as an edit to a column's expression leaves it, or else None.

    That is proved, not assumed: the key, or all unchanged columns, must be unique and the same at every position.
    """
    old, new, slots = differ.old, differ.new, range(len(differ.columns))
    if not (slots and old.rows and old.rows == new.rows and old.rows <= _MOST_SIDE_BY_SIDE):
        return None
    connection.execute(
        f"create or replace temp table beside as select {', '.join(f'a.c{at} as a{at}, b.c{at} as b{at}' for at in slots)} "
        f"from ({differ.aligned(old.contested, 0)}) a positional join ({differ.aligned(new.contested, 1)}) b"
    )
    differs = [f"a{at} is distinct from b{at}" for at in slots]
    changed, *by_column = _row(connection, [f"count_if({d})" for d in (" or ".join(differs), *differs)])
    if not changed:
        return NO_DIFFERENCE, ()
    moved = {name: rows for name, rows in zip(differ.columns, by_column, strict=True) if rows}
    matching = key or [name for name in differ.columns if name not in moved]
    if not matching or moved.keys() & set(key):
        return None
    at = {name: differ.columns.index(name) for name in (*moved, *matching)}
    distinct = f"count(distinct hash({', '.join(f'b{at[name]}' for name in matching)}))"
    summed = _summed(differ, list(moved))
    sums = [f"sum({side}{at[name]})" for side in "ab" for name in summed] if differ.days else []
    # With no key, a column that has the same values in another order may be the one that stayed.
    shuffled = " or ".join(f"sum(hash(a{at[name]})) = sum(hash(b{at[name]}))" for name in moved)
    unique, is_ambiguous, *found = _row(connection, [distinct, "false" if key else shuffled, *sums])
    if unique != old.rows or is_ambiguous:
        return None
    return Counts(0, 0, changed, moved, 0), _moved(summed, found) if sums else _sums(
        differ, connection, summed
    )


def _matched(differ: Differ, connection: duck.Connection, key: Sequence[str]) -> Totals:
    differ.match(connection, key)
    nets = (f"sum(hash(c{at})::hugeint * {_SIGN})" for at in range(len(differ.columns)))
    total, net, *by_column = _row(connection, ["count(*)", f"sum({_SIGN})", *nets], "differing")
    if not total:
        return NO_DIFFERENCE, ()
    moved = [name for name, differs in zip(differ.columns, by_column, strict=True) if differs]
    if key:
        counts = differ.counts(connection, key)
    elif moved and not net and _pair_off(differ, connection, moved):
        counts = Counts(0, 0, total // 2, dict.fromkeys(moved, total // 2 if len(moved) == 1 else None), 0)
    else:
        counts = Counts((total + net) // 2, (total - net) // 2, 0, {}, 0)
    return counts, _sums(differ, connection, _summed(differ, [name for name in moved if name not in key]))


def _pair_off(differ: Differ, connection: duck.Connection, moved: Sequence[str]) -> bool:
    """Return whether the added and the removed rows are the same, but for these columns."""
    if not (rest := [name for name in differ.columns if name not in moved]):
        return False
    unpaired = f"select 1 from differing group by {differ.slots(rest)} having sum({_SIGN}) <> 0 limit 1"
    return not connection.execute(unpaired).fetchall()


def _summed(differ: Differ, columns: Sequence[str]) -> list[str]:
    """Return those of the columns that hold numbers on both sides, but for a quarantined row's position."""
    if not (differ.old.schema.fields and differ.new.schema.fields):
        return []
    numbers = (b.name for a, b in differ.pairs if is_number(a.type) and is_number(b.type))
    return [name for name in numbers if name in columns and name != "_record"]


def _sums(differ: Differ, connection: duck.Connection, columns: Sequence[str]) -> tuple[MovedSum, ...]:
    if not columns:
        return ()
    names = [differ.earlier_names[name] for name in columns], columns
    sides = (
        f"(select {', '.join(f'sum({duck.quote(name)})' for name in own)} from ({side.summed}))"
        for side, own in zip((differ.old, differ.new), names, strict=True)
    )
    return _moved(columns, _row(connection, ["*"], ", ".join(sides)))


def _moved(columns: Sequence[str], sums: Sequence[Any]) -> tuple[MovedSum, ...]:
    """Return the sums that differ, given all of one side's and then all of the other's."""
    found = map(MovedSum, columns, sums, sums[len(columns) :])
    return tuple(moved for moved in found if not _is_same(moved.before, moved.after))


def _is_same(before: Any, after: Any) -> bool:
    """Return whether two sums are equal, but for what the order of adding floats may do."""
    if isinstance(before, float) and isinstance(after, float):
        return isclose(before, after, rel_tol=1e-12)
    return bool(before == after)


def _row(connection: duck.Connection, values: Sequence[str], source: str = "beside") -> tuple[Any, ...]:
    return connection.execute(f"select {', '.join(values)} from {source}").fetchall()[0]
