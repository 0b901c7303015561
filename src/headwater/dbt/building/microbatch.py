"""Prepares the batches of a microbatch model that is not daily: what each one sees, and which can run as one."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime
from typing import Any

from dbt.materializations.incremental.microbatch import MicrobatchBuilder

from headwater.dbt.building.batches import Batch, daily_batch
from headwater.dbt.nodes import Nodes, is_generated, table_name
from headwater.lake import duck
from headwater.project.tables import DAY

_FEW = 3  # so few batches run faster than the check of whether they can be joined
_KNOWS_ITS_BATCH = re.compile(
    r"\{[{%](?:(?![}%]\}).)*?(\b(this|batch|run_query|statement)\b|__dbt_internal_microbatch)", re.DOTALL
)


def is_microbatch(node: Any) -> bool:
    return bool(
        node.config.materialized == "incremental" and node.config.incremental_strategy == "microbatch"
    )


def batches_of_day(node: Any, day: date, timezone: str, *, exists: bool) -> list[Batch]:
    """Return dbt's own batches, which are cut in UTC, for a run of `day`.

    They cover the day whether its event times are instants or wall-clock times, and `lookback` counts back from it.
    """
    starts, ends = zip(*(daily_batch(day, day, zone) for zone in ("UTC", timezone)), strict=True)
    first = min(starts).astimezone(UTC)
    checkpoint, last = (pick(ends).astimezone(UTC) - datetime.resolution for pick in (min, max))
    builder = MicrobatchBuilder(node, exists, None, None, default_end_time=last)
    start = builder.build_start_time(checkpoint)
    if exists:
        start = min(start, MicrobatchBuilder.truncate_timestamp(first, node.config.batch_size))
    return builder.build_batches(start, builder.build_end_time())


def filtered_parents(nodes: Nodes, node: Any) -> list[Any]:
    """Return the inputs of a microbatch model that are narrowed to each batch.

    The event time that Headwater declares for a source is the day of delivery. If the model's own is in the data,
    that filter would hide from each batch the rows that came later, so it is left off.
    """
    is_by_delivery = node.config.event_time == DAY or re.search(rf"\b{DAY}\b", node.raw_code)
    timed = (parent for parent in nodes.parents(node) if parent.config.event_time)
    return [parent for parent in timed if is_by_delivery or not is_generated(parent)]


@contextmanager
def with_late_rows(nodes: Nodes, node: Any) -> Iterator[None]:
    """Make dbt filter only the model's `filtered_parents` during the block, so that it sees rows that came late."""
    filtered = {parent.unique_id for parent in filtered_parents(nodes, node)}
    lifted = [p for p in nodes.parents(node) if p.config.event_time and p.unique_id not in filtered]
    for source in lifted:
        source.config.event_time = None
    try:
        yield
    finally:
        for source in lifted:
            source.config.event_time = DAY


def joined(
    connection: duck.Connection,
    nodes: Nodes,
    node: Any,
    batches: Sequence[Batch],
    compile_sql: Callable[[Any], str],
) -> Sequence[Batch]:
    """Return the batches, with neighbours joined wherever one query is sure to give the same rows as they do.

    `compile_sql` gives the SQL of an ephemeral model, or of one batch of `node`.
    """
    if len(batches) <= _FEW or node.language != "sql" or _knows_its_batch(nodes, node):
        return batches
    queries = {
        parent.unique_id: f"({compile_sql(parent)}\n)"
        if parent.is_ephemeral
        else duck.quote_table(table_name(parent))
        for parent in nodes.parents(node)
    }
    filtered = filtered_parents(nodes, node)
    busy = set[int]().union(
        *(
            _busy(connection, queries[parent.unique_id], parent.config.event_time, batches)
            for parent in filtered
        )
    )
    if len(busy) > _FEW and _keeps_moments_apart(connection, nodes, node, queries, compile_sql(node)):
        busy = set()
    # Batches in which no input has a row all see the same inputs.
    found = [batches[0]]
    for index, (start, end) in enumerate(batches[1:], 1):
        if busy.isdisjoint((index - 1, index)):
            start = found.pop()[0]
        found.append((start, end))
    return found


def _knows_its_batch(nodes: Nodes, node: Any) -> bool:
    """Return whether a model's SQL can differ from batch to batch in more than dbt's own filters."""
    texts, pending, seen = [node.raw_code], list(node.depends_on.macros), set()
    for hook in (*node.config.pre_hook, *node.config.post_hook):
        texts[0] = texts[0].replace(hook.sql, "")
    while pending:
        macro = nodes.manifest.macros[pending.pop()]
        if macro.unique_id not in seen and macro.package_name not in ("dbt", "dbt_duckdb"):
            seen.add(macro.unique_id)
            texts.append(macro.macro_sql)
            pending += macro.depends_on.macros
    return any(map(_KNOWS_ITS_BATCH.search, texts))


def _busy(connection: duck.Connection, relation: str, event_time: str, batches: Sequence[Batch]) -> set[int]:
    """Return the positions of the batches in which a relation has rows. Bounds are cast as in dbt's filter."""
    moments = f"select distinct {event_time} as moment from {relation}"
    kind = duck.columns_of(connection, moments)["moment"]
    bounds = "\n".join(f"{start}|{end}" for start, end in batches)
    query = f"""
        with lines as (from unnest(string_split(?, chr(10))) with ordinality as t(line, place)),
        bounds as materialized (
            select place, split_part(line, '|', 1)::{kind} as low, split_part(line, '|', 2)::{kind} as high from lines
        )
        select distinct place - 1 from ({moments}) join bounds on moment >= low and moment < high"""
    return {place for (place,) in connection.execute(query, [bounds]).fetchall()}


def _keeps_moments_apart(
    connection: duck.Connection, nodes: Nodes, node: Any, queries: Mapping[str, str], sql: str
) -> bool:
    """Return whether each row of the model comes only from input rows of the same event time."""
    from headwater.dbt.independence import keeps_event_times_apart

    schemas = {
        name: duck.columns_of(connection, f"from {duck.quote_table(name)}")
        for name in nodes.tables_read(node)
    }
    for parent in nodes.parents(node):
        if parent.is_ephemeral:
            name = f"__dbt__cte__{parent.identifier}".lower()
            schemas[name] = duck.columns_of(connection, f"from {queries[parent.unique_id]}")
    return keeps_event_times_apart(sql, node.config.event_time, schemas)
