"""Stands in for an engine where a task reuses its published files."""

from collections.abc import Callable, Sequence

from headwater.execute.builders.builder import BuildMetrics, BuildOutput, OutputColumns, Target
from headwater.lake.drafts import Draft
from headwater.lineage.derivations import Derivation
from headwater.plan.tasks import Reusable


def reused_output(
    draft: Draft, reused: Sequence[Reusable], choose_target: Callable[[OutputColumns], Target]
) -> BuildOutput:
    """Return what building these partitions again would. They share one schema, derivation and engine."""
    first, lake = reused[0].partition, draft.lake
    schema, lineage = lake.schema(first.schema), lake.documents.get(Derivation, reused[0].derivation).lineage
    encodings = {field.name: field.encoding for field in schema.fields}
    # It may refuse them, as after a new tag.
    choose_target(OutputColumns(schema.types, encodings, lineage, schema.collations))
    files = {each.partition.day: each.partition.files for each in reused}
    return BuildOutput(
        files, first.schema, BuildMetrics(first.engine), lineage, sql=draft.heads[first.table].view_sql
    )
