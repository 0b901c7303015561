"""Adds to a job's lineage what `why` needs: the ids that it lost, and its expressions and conditions."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from headwater.lineage.columns import ColumnLineage, Use
from headwater.lineage.tracing.trail import Ids, IdTrail, pooled
from headwater.lineage.tracing.values import TracedValue
from headwater.project.row_ids import ID_COLUMNS, ROW_ID, ROW_IDS
from headwater.spark.tracing.id_trails import UNTRACED
from headwater.spark.tracing.text import cut


def with_provenance(
    lineage: ColumnLineage, values: Mapping[str, TracedValue], trail: IdTrail, copies: Collection[str]
) -> ColumnLineage:
    """Return the lineage with its lost ids, expressions and conditions filled in.

    `values` has the output's columns. `copies` has the texts that show a bare input column, which are left
    out.
    """
    links = (link for links in (lineage.rows, *lineage.columns.values()) for link in links)
    trail = trail.losing((link.table for link in links if link.use is Use.OPAQUE), UNTRACED)
    held = pooled(
        (_at_depth(values[name].ids, depth) for depth, name in enumerate(ID_COLUMNS) if name in values), 1
    )
    trail = trail.keeping(held.origins if held else (), f"its ids are not in {ROW_ID} or {ROW_IDS}")
    texts = {name: _text(value) for name, value in values.items() if name not in ID_COLUMNS}
    bare = {"", *copies}
    return replace(
        lineage,
        ids_lost=dict(sorted(trail.lost.items())),
        expressions={name: text for name, text in texts.items() if text not in bare},
        conditions=trail.conditions,
    )


def _at_depth(ids: Ids | None, depth: int) -> Ids | None:
    return ids if ids and ids.depth in (depth, None) else None


def _text(value: TracedValue) -> str:
    if value.shown or all(link.use is Use.IDENTITY for link in value.links()):
        return value.shown
    return cut(f"computed from {', '.join(dict.fromkeys(link.column for link in value.links()))}")
