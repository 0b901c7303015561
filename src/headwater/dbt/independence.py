"""Works out from a model's compiled SQL whether it treats each day on its own."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from sqlglot import exp

from headwater.dbt.lineage import BATCH_FILTER, is_untraceable
from headwater.dbt.tracer import context_of
from headwater.lake.duck import quote
from headwater.lineage.tracing import days
from headwater.lineage.tracing.inputs import Inputs
from headwater.lineage.tracing.reach import CROSSES, NOWHERE, OPAQUE, Independence, IndependenceVerdict
from headwater.lineage.tracing.relations import NameCertainty, Relation, TracedColumn
from headwater.lineage.tracing.sql_parser import parse
from headwater.lineage.tracing.sql_queries import query
from headwater.lineage.tracing.sql_tables import distinctly_named
from headwater.lineage.tracing.values import Untraceable, constant
from headwater.project.dbt_config import DbtConfig
from headwater.project.features import TIMELINE_ALIAS
from headwater.project.tables import DAY

# dbt's filter to the days being built is traced as a join to this table of them.
_BATCH, _BATCH_DAY = "_headwater_batch", "_headwater_batch_day"
_USES_THE_BATCH = re.compile(r"\bmodel\s*(\.batch|\[\s*.batch)|__dbt_internal_microbatch")


def sql_verdict(
    config: DbtConfig,
    code: Mapping[str, str],
    sql: str,
    schemas: Mapping[str, Mapping[str, str]],
    given: Mapping[str, int],
    partly_known: Collection[str] = (),
) -> IndependenceVerdict:
    """Return whether a model's SQL is proved to keep days apart, combines them, or cannot be traced.

    `given` is how many earlier days each daily input holds. Inputs in `partly_known` have columns beyond `schemas`.
    """
    inputs = Inputs({**schemas, _BATCH: {DAY: "DATE"}}, [*given, _BATCH])

    def scan(name: str) -> Relation | None:
        if name not in inputs.schemas:
            return None
        relation = inputs.scan(name)
        others = [TracedColumn("", constant(name), NameCertainty.SEVERAL)] if name in partly_known else []
        return relation.with_columns([*relation.columns, *others])

    unseen = OPAQUE if is_untraceable(config, code) else NOWHERE
    if _USES_THE_BATCH.search("".join(code.values())):
        unseen |= CROSSES
    try:
        tree = parse(BATCH_FILTER.sub(_as_join, sql), "duckdb")
        # Whether a later day can bring a feature for an earlier moment depends on the view's data.
        for timeline in _timelines(tree):
            timeline.set("this", exp.select("*").from_("_headwater_unseen"))
        result = distinctly_named(query(replace(context_of(code, inputs), table=scan), tree, None))
    except Exception:  # whatever stops the trace, nothing is proved
        return IndependenceVerdict(Independence.CROSSES if unseen >= CROSSES else Independence.OPAQUE)
    found = days.verdict(result, {**given, _BATCH: 0}, unseen)
    # A window over rows that dbt has filtered sees one day in plain dbt too, whatever the look-back.
    return replace(found, beyond={}) if _BATCH in found.beyond else found


def keeps_event_times_apart(sql: str, event_time: str, schemas: Mapping[str, Mapping[str, str]]) -> bool:
    """Return whether each row of a microbatch model comes only from filtered rows with its own event time.

    It reuses the analysis of days, with each filtered input's event time standing in for its day.
    """
    timed: dict[str, dict[str, str]] = {}

    def by_event_time(batch: re.Match[str]) -> str:
        name = f"_headwater.events_{len(timed)}"
        columns = schemas[batch[1].replace('"', "").lower()]
        stand_ins = {
            c: DAY if c.lower() == batch[2].strip('"').lower() else f"c{n}" for n, c in enumerate(columns)
        }
        timed[name] = {DAY: "DATE"} | {stand_ins[column]: kind for column, kind in columns.items()}
        selected = ", ".join(f"{stand_in} as {quote(column)}" for column, stand_in in stand_ins.items())
        return f"(select {selected} from {name}){batch[3] or ''}"

    try:
        traced = (
            f"select {event_time} as {DAY}, _rows from ({BATCH_FILTER.sub(by_event_time, sql)}\n) as _rows"
        )
        inputs = Inputs({**schemas, **timed}, timed)
        result = distinctly_named(query(context_of({}, inputs), parse(traced, "duckdb"), None))
    except Exception:  # whatever stops the trace, nothing is proved
        return False
    return days.verdict(result, dict.fromkeys(timed, 0)).independence is Independence.PROVED


def joined_as_of(sql: str) -> set[str]:
    """Return the tables that a model joins with the macro `point_in_time`."""
    try:
        timelines = _timelines(parse(sql, "duckdb"))
    except Untraceable:
        return set()
    return {f"{table.db}.{table.name}".lower() for node in timelines for table in node.find_all(exp.Table)}


def _timelines(tree: exp.Expr) -> list[exp.Subquery]:
    return [node for node in tree.find_all(exp.Subquery) if node.alias == TIMELINE_ALIAS]


def _as_join(batch: re.Match[str]) -> str:
    """Return dbt's filter on a batch as a join to the table of the days being built."""
    relation, event_time, alias = batch[1], batch[2], batch[3] or ""
    return (
        f"(select * from {relation} semi join {_BATCH} as {_BATCH}({_BATCH_DAY}) "
        f"on {event_time} = {_BATCH_DAY}){alias}"
    )
