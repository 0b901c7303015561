"""Records what, besides its inputs' rows, a build was given."""

from collections.abc import Iterable, Mapping, Sequence

from headwater.lake.drafts import Draft
from headwater.plan.tasks import parents_of
from headwater.project.code import digest
from headwater.project.graph import Graph
from headwater.project.tables import Table, TableKind
from headwater.state.partitions import Partition

Inputs = Mapping[str, Sequence[Partition]]  # by stored table


def bindings(graph: Graph, draft: Draft, table: Table, inputs: Inputs) -> str:
    """Return a digest of a table's own code, and of what the names of its inputs stand for in a draft.

    An input's config counts, since an `event_time` or a feature view's `ttl` is compiled into its readers' SQL.
    """
    parents = [graph[name] for name in parents_of(table)]
    return digest(
        graph.own_code(table.name),
        table.inputs,
        table.dbt.hidden_columns,
        [(parent.code.get(f"{parent.file} config"), parent.meta) for parent in parents],
        definitions(draft, parents_of(table), inputs),
    )


def definitions(draft: Draft, names: Iterable[str], inputs: Inputs) -> list[tuple[str, str]]:
    """Return the SQL of each view among or behind these tables, and the key of each stored table's schema."""
    found: dict[str, str] = {}
    pending = list(names)
    while pending:
        if (name := pending.pop()) in found or not (head := draft.heads.get(name)):
            continue
        pending += head.view_inputs
        if head.view_sql is not None:
            found[name] = head.view_sql
        elif head.kind is TableKind.DAILY:
            found[name] = _described(draft, head.schema)
        else:
            found[name] = "".join(_described(draft, partition.schema) for partition in inputs.get(name, ()))
    return sorted(found.items())


def _described(draft: Draft, schema: str) -> str:
    """Return a schema's key, marked as a view's SQL would be if it has a collation."""
    return f"{schema} collate" if draft.lake.schema(schema).collations else schema
