"""Matches the columns of two versions of a table, and lists how they differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from headwater.lake.schemas import Field, Schema
from headwater.project.tables import TableKind
from headwater.state.partitions import TableHead

Pair = tuple[Field, Field]


@dataclass(frozen=True)
class SchemaChange:
    """One difference between two schemas of a table."""

    kind: Literal["added", "dropped", "renamed", "retyped"]
    column: str
    before: str | None  # the name for a column that was renamed, and otherwise the type
    after: str | None


def paired(heads: Sequence[TableHead], before: Schema, after: Schema) -> list[Pair]:
    """Return the (old, new) pairs of fields that are the same column.

    They are matched by field id where the two schemas share their ids, and otherwise by name.
    """
    head = heads[-1]
    by_id = all(h.view_sql is None and h.kind is head.kind for h in heads) and _share_ids(before, after)
    ids, partners = {old.id: old for old in before.fields}, dict[Field, Field]()
    # Only a contract's alias renames a column.
    if by_id and head.materialization in ("source", "quarantine"):
        partners = {new: ids[new.id] for new in after.fields if new.id in ids}
    names = {old.name.lower(): old for old in before.fields if old not in partners.values()}
    for new in after.fields:
        if new not in partners and (old := names.get(new.name.lower())):
            # A column that was dropped and added again is empty on earlier days, though their files are the same.
            is_another = by_id and head.kind is TableKind.DAILY and old.id != new.id and old.type == new.type
            if not is_another:
                partners[new] = old
    return [(partners[new], new) for new in after.fields if new in partners]


def schema_changes(before: Schema, after: Schema, pairs: list[Pair]) -> tuple[SchemaChange, ...]:
    olds, news = {old for old, _ in pairs}, {new for _, new in pairs}
    return (
        *(SchemaChange("dropped", f.name, f.type, None) for f in before.fields if f not in olds),
        *(SchemaChange("added", f.name, None, f.type) for f in after.fields if f not in news),
        *(SchemaChange("renamed", b.name, a.name, b.name) for a, b in pairs if a.name != b.name),
        *(SchemaChange("retyped", b.name, a.type, b.type) for a, b in pairs if a.type != b.type),
    )


def _share_ids(one: Schema, other: Schema) -> bool:
    """Return whether two schemas number their columns alike.

    A full refresh numbers them anew, which shows as a name that has moved from one old id to another.
    """
    ids, last = {field.name.lower(): field.id for field in one.fields}, min(one.last_id, other.last_id)
    moves = ((ids.get(field.name.lower(), field.id), field.id) for field in other.fields)
    return all(was == now or max(was, now) > last for was, now in moves)
