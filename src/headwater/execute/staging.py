"""Adds built partitions to a draft, with the heads of their table and of its quarantine."""

from collections.abc import Sequence
from dataclasses import replace

from headwater.execute.context import RunContext
from headwater.execute.schema_evolution import SchemaEvolution
from headwater.execute.table_builder import BuildResult
from headwater.lake.drafts import Draft
from headwater.plan.tasks import parents_of
from headwater.project.extension_points import registered
from headwater.project.tables import Table, TableKind, quarantine_name
from headwater.state.partitions import Partition, TableHead


def stage(
    context: RunContext, schemas: SchemaEvolution, draft: Draft, table: Table, built: Sequence[BuildResult]
) -> None:
    """Stage the results of one step, all of which have a partition."""
    partitions, last = [result.partition for result in built if result.partition], built[-1]
    # Where no engine ran, the table keeps the comments that it has.
    comments = draft.heads[table.name].comments if partitions[-1].built_as else ()
    head = TableHead(
        table.name,
        table.kind,
        table.materialization,
        "",
        partitions[0].code,
        last.view_sql,
        view_inputs=tuple(dict.fromkeys(parents_of(table))) if table.is_view else (),
        comments=last.node_result.comments if last.node_result else comments,
    )
    for add in registered().head_additions:
        head = add(context, draft, table, head)
    _stage(schemas, draft, head, partitions)
    name = quarantine_name(table.name)
    quarantined = [result.quarantined for result in built if result.quarantined]
    if earlier := draft.heads.get(name):
        # A rebuilt day with no bad rows gets an empty partition, which replaces what it quarantined before.
        clean = [result.partition for result in built if result.partition and not result.quarantined]
        quarantined += [Partition(name, p.day, earlier.schema, code=p.code, version=p.version) for p in clean]
    if quarantined:
        kind = TableKind.DAILY if table.is_merge else table.kind
        _stage(schemas, draft, TableHead(name, kind, "quarantine", "", head.code), quarantined)


def _stage(schemas: SchemaEvolution, draft: Draft, head: TableHead, partitions: Sequence[Partition]) -> None:
    """Stage partitions under a head. A daily table takes the run's newest schema, any other its latest version's."""
    if head.kind is TableKind.DAILY:
        schema = schemas.latest(draft, head.name)[1]
    else:
        schema = max([*partitions, *draft.read(head.name)], key=lambda partition: partition.day).schema
    draft.stage(replace(head, schema=schema), partitions)
