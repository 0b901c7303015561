"""Exports an answer of `why` as W3C PROV."""

from typing import TYPE_CHECKING, Any

from headwater.tracking.prov import Prov

if TYPE_CHECKING:
    from headwater.extensions.provenance.answers import Why


def prov_document(why: "Why") -> dict[str, Any]:
    """Return an answer as PROV-JSON. Each record is an entity, and so are each step's rows, taken together."""
    prov, tables = Prov(), {step.table for step in why.steps}

    def rows(table: str) -> str:
        return f"{table}@{why.release}"

    for step in why.steps:
        activity = f"build/{rows(step.table)}"
        prov.entity(rows(step.table), table=step.table, rows=step.rows, columns=", ".join(step.columns))
        prov.activity(
            activity, kind=step.kind, expressions="; ".join(step.expressions), superset=step.superset
        )
        prov.generated(rows(step.table), activity)
        for source in map(rows, step.inputs):
            prov.used(activity, source)
            prov.derived(rows(step.table), source, activity)
    for record in why.sources:
        entity = f"{record.table}/{record.file}#{record.record}"
        prov.entity(entity, file=record.file, record=record.record, sha256=record.sha256)
        if record.table in tables:
            prov.used(f"build/{rows(record.table)}", entity)
            prov.derived(rows(record.table), entity, f"build/{rows(record.table)}")
    for number, drop in enumerate(why.dropped, 1):
        entity, activity = f"dropped/{number}", f"drop/{number}"
        prov.entity(entity, table=drop.table, rows=drop.rows)
        prov.activity(activity, table=drop.table, by=drop.by)
        prov.invalidated(entity, activity)
    return prov.document()
