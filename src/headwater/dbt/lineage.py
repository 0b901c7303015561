"""The column lineage of a dbt model."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from headwater.lineage.columns import ColumnLineage, opaque
from headwater.lineage.tracing.version import tracer_version
from headwater.project.code import digest
from headwater.project.dbt_config import DbtConfig
from headwater.project.tables import DAY, Table
from headwater.state.database import Database
from headwater.state.documents import memoised

_QUERIES_WHILE_COMPILING = re.compile(
    r"\b(run_query|statement|load_result|adapter\s*\.\s*execute|set_sql_header)\s*\(|\{%-?\s*materialization\b"
)
_OVERRIDES_BUILDING = re.compile(
    r"macro\..*(create_(table|view)_as|_(merge|incremental)_\w*sql|snapshot_staging)"
)
_INSTANT = r"'\d{4}-\d\d-\d\d \d\d:\d\d:\d\d[-+][\d:]+'"
BATCH_FILTER = re.compile(
    rf"""\(select \* from (\S+) where (.+?) >= {_INSTANT} and \2 < {_INSTANT}\)( _dbt_et_filter_subq_\w+)?"""
)
_DATE = re.compile(r"(?<=')\d{4}-?\d\d-?\d\d[^']*(?=')")


def model_lineage(
    database: Database,
    table: Table,
    sql: str,
    inputs: Mapping[str, Mapping[str, str]],
    outputs: Sequence[str],
) -> ColumnLineage:
    """Return a model's column lineage, traced from its compiled SQL, or opaque where that cannot be done.

    `inputs` has the columns and types of each table that the model reads, itself included.
    """
    code = digest(*sorted(table.code.items()))
    if table.materialization == "seed":
        return ColumnLineage(dict.fromkeys(outputs, ()), (), dict.fromkeys(outputs, code), code)
    if is_untraceable(table.dbt, table.code) or table.file.endswith(".py"):
        return opaque(inputs, outputs)
    if table.dbt.is_microbatch:
        sql = BATCH_FILTER.sub(_without_dates, sql)
        if table.dbt.uses_batch:
            # There is no telling which dates come from the batch, so any edit counts as touching them.
            sql = _DATE.sub(code, sql)

    def trace() -> ColumnLineage:
        from headwater.dbt.tracer import trace_model

        try:
            return trace_model(table, sql, inputs, outputs)
        except Exception:  # a model that ran must not fail for want of lineage
            return opaque(inputs, outputs)

    version = tracer_version(Path(__file__).with_name("tracer.py"))
    key = digest("column lineage", version, table.name, code, sql, inputs, list(outputs))
    return memoised(database, ColumnLineage, key, trace)


def is_untraceable(config: DbtConfig, code: Mapping[str, str]) -> bool:
    """Return whether anything besides its compiled code, such as a hook, decides a model's rows."""
    return bool(
        config.is_custom
        or config.has_hooks
        or _QUERIES_WHILE_COMPILING.search("".join(code.values()))
        or any(map(_OVERRIDES_BUILDING.match, code))
    )


def _without_dates(batch: re.Match[str]) -> str:
    """Return dbt's filter on a batch without its dates, so that every batch has the same lineage.

    A filter on `_day` is dropped. One on the user's own event time stays, since it decides which rows there are.
    """
    relation, event_time = batch[1], batch[2]
    return relation if event_time == DAY else f"(select * from {relation} where {event_time} is not null)"
