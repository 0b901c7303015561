"""Traces a model's SQL, and adds what its materialization does with the rows."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

import duckdb

from headwater.lake.tokens import calls, tokenize
from headwater.lineage.columns import ColumnLineage, Use, opaque
from headwater.lineage.tracing.functions import UserFunction
from headwater.lineage.tracing.inputs import Inputs, final_rows
from headwater.lineage.tracing.relations import Relation
from headwater.lineage.tracing.scope import NameScope
from headwater.lineage.tracing.sql_context import SqlContext
from headwater.lineage.tracing.sql_queries import query, trace_expression, trace_query
from headwater.lineage.tracing.values import TracedValue, constant, derive, merge
from headwater.project.dbt_config import MergeConfig
from headwater.project.tables import Table, TableKind

_MACRO = re.compile(
    r"\bcreate\s+(?:or\s+replace\s+)?(?:temp\w*\s+)?(?:macro|function)\s+([^(]+)\(", re.IGNORECASE
)
_STAMPS = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to", "dbt_is_deleted")


def trace_model(
    table: Table, sql: str, schemas: Mapping[str, Mapping[str, str]], outputs: Sequence[str]
) -> ColumnLineage:
    """Return the lineage of a model's `outputs`. `schemas` has the columns and types of each table that it reads."""
    inputs = Inputs(schemas)
    earlier = inputs.scan(table.name) if table.name in schemas else Relation()
    context = context_of(table.code, inputs)
    relation = trace_query(context, sql)
    for name in _only_depended_on(sql, schemas):
        inputs.scan(name)  # or, as an input that the trace never met, it would count as opaque
    columns, rows = inputs.match(relation, outputs), final_rows(relation)
    if table.kind is TableKind.CUMULATIVE:
        history = _History(context, table.dbt.merge, relation, earlier)
        columns = {name: history.column(name, value) for name, value in columns.items()}
        rows = merge("kept", [rows, history.rows])
        if table.materialization == "snapshot":
            columns |= history.stamps(outputs)
    for name, kind in table.dbt.column_types:
        columns |= {key: value.tagged(kind) for key, value in columns.items() if key.lower() == name.lower()}
    hooks = [text for name, text in sorted(table.code.items()) if "-on-run-start-" in name]
    settings = constant(table.dbt.row_settings, table.code["settings"], hooks)
    return inputs.lineage(columns, merge("built", [rows, settings]))


def trace_select(sql: str, schemas: Mapping[str, Mapping[str, str]], outputs: Sequence[str]) -> ColumnLineage:
    """Return the lineage of any query over the lake's tables. It is opaque if the query cannot be traced."""
    inputs = Inputs(schemas)
    try:
        relation = trace_query(context_of({}, inputs), sql)
    except Exception:  # whatever stops the trace, any value may be anywhere
        return opaque(schemas, outputs)
    return inputs.lineage(inputs.match(relation, outputs), final_rows(relation))


def context_of(code: Mapping[str, str], inputs: Inputs) -> SqlContext:
    """Return the context for tracing a model: the tables that it can name, and the DuckDB macros that it creates."""
    macros = [re.findall(r"\w+", name)[-1] for name in _MACRO.findall("".join(code.values()))]
    return SqlContext(
        "duckdb",
        inputs.everything,
        lambda name: inputs.scan(name) if name in inputs.schemas else None,
        query,
        functions={name.lower(): UserFunction(inputs.everything) for name in macros},
    )


def _only_depended_on(sql: str, tables: Iterable[str]) -> list[str]:
    """Return the inputs that a query cannot read, such as one that is named only in a `-- depends_on:` comment.

    There are none if it calls a function that is not DuckDB's own, since a macro can read any table.
    """
    tokens = tokenize(sql)
    text = " ".join(token.text for token in tokens)
    unnamed = [
        name for name in tables if not re.search(rf"(?<!\w){re.escape(name.partition('.')[2])}(?!\w)", text)
    ]
    words = {name for name in calls(tokens) if name.isidentifier()}
    return unnamed if unnamed and words <= _builtin_words() else []


@cache
def _builtin_words() -> frozenset[str]:
    """Return the names of DuckDB's functions, types and keywords, apart from those that run SQL from a string."""
    with duckdb.connect() as connection:
        found = connection.execute(
            "select function_name from duckdb_functions() union select keyword_name from duckdb_keywords() "
            "union select type_name from duckdb_types()"
        ).fetchall()
    return frozenset(word.lower() for (word,) in found) - {"query", "query_table"} | {"ifnull", "if", "date"}


class _History:
    """Traces how an incremental model or a snapshot combines its new rows with its earlier ones."""

    def __init__(self, context: SqlContext, config: MergeConfig, new: Relation, earlier: Relation) -> None:
        self._context, self._config, self._new, self._earlier = context, config, new, earlier
        self._key, self._updated = self._setting(config.key), self._setting(config.updated_at)
        every_column = [f'"{column.name}"' for column in new.positions] if config.changed_by is None else []
        self._changed = self._setting(config.changed_by or every_column)
        parts = [self._key.used(Use.JOIN), self._changed.used(Use.FILTER)]
        if config.has_own_conditions:
            parts += [new.whole(), earlier.whole()]
        self.rows = merge("history", parts)

    def column(self, name: str, value: TracedValue) -> TracedValue:
        """Return a column's value once its earlier rows are merged in."""
        kept = self._earlier.find(name)
        if kept and not self._new.find(name):
            return kept
        return _also(value, kept)

    def stamps(self, outputs: Sequence[str]) -> dict[str, TracedValue]:
        """Return the values of the columns that dbt adds to a snapshot, such as `dbt_valid_from`."""
        roles = {self._config.meta_column_names.get(role, role).lower(): role for role in _STAMPS}
        when = derive("when", [self._key, self._changed], Use.CONDITIONAL)
        made_of = {"dbt_scd_id": [self._key, self._updated], "dbt_is_deleted": []}
        return {
            name: _also(derive(role, [*made_of.get(role, [self._updated]), when]), self._earlier.find(name))
            for name in outputs
            if (role := roles.get(name.lower()))
        }

    def _setting(self, expressions: Sequence[str]) -> TracedValue:
        """Trace a setting's expressions, such as `unique_key`, which dbt compares between new and earlier rows."""

        def over(relation: Relation) -> TracedValue:
            traced = (trace_expression(self._context, sql, NameScope(relation)) for sql in expressions)
            return merge("setting", [column.value for columns in traced for column in columns])

        return _also(over(self._new), over(self._earlier) if self._earlier.columns else None)


def _also(value: TracedValue, earlier: TracedValue | None) -> TracedValue:
    """Merge a column's earlier rows into its value. The logic's digest stays as in a first build, which has none."""
    return replace(merge("", [value, earlier]), logic=value.logic) if earlier else value
