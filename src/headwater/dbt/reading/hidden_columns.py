"""Decides which of a dbt node's inputs are shown to it without `_day` or `_row_id`.

`select *` passes the two columns on, which daily models and samples need. They are hidden from a node whose result
they would change, as with `select distinct *`, unless that node or one downstream names them.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from itertools import groupby
from operator import itemgetter
from typing import Any

from headwater.dbt.building.microbatch import filtered_parents, is_microbatch
from headwater.dbt.nodes import Nodes, is_generated, meta_of, table_name
from headwater.dbt.reading.node_code import NodeCode
from headwater.dbt.reading.stars import Flow, Origin, Passed, follow
from headwater.lineage.tracing.values import Untraceable
from headwater.project.errors import StepError
from headwater.project.row_ids import ROW_ID
from headwater.project.tables import DAY

_NAMED = re.compile(rf"\b({DAY}\b|{ROW_ID}(?=s?\b))", re.IGNORECASE)
_COMMENT = re.compile(r"(?:^|\s)--\s[^\n]*|/\*\s.*?\*/|\{#.*?#\}", re.DOTALL)
_LISTS_COLUMNS = re.compile(
    r"\b(get_columns_in_\w+|get_column_schema_from_query|get_missing_columns|information_schema\.columns"
    r"|duckdb_columns|(pragma_)?table_info|query_table)\b|\b(describe|summarize)\s*[({'\"]",
    re.IGNORECASE,
)
_QUERIES = re.compile(
    r"\b(run_query|statement|load_(cached_)?relation)\s*\(|\badapter\s*\.(?!dispatch|quote)"
)
# For code that cannot be parsed whole, the words that pass every column on, and those that compare whole rows.
_STAR = re.compile(r"(\bselect|\bdistinct|[,.])\s*\*|(^|\(|}}|%})\s*from\b", re.IGNORECASE)
_WHOLE_ROWS = re.compile(
    r"\bselect\s+distinct\b(?!\s+on\b)|\b(union(?!\s+all)|except(?=\s*(all|distinct|select|from|\())|intersect|natural|(un)?pivot|(group|order)\s+by\s+all)\b"
    r"|\bcolumns\s*\(",
    re.IGNORECASE,
)
_WHOLE_FRAMES = re.compile(
    r"\.(drop_duplicates|duplicated|distinct|unique|is_duplicated|is_unique|value_counts|dropna|drop_nulls)\(\s*(\)|keep|inplace|how|ignore_index|maintain_order)"
    r"|\.(melt|stack|unpivot|transpose|describe|nunique|select_dtypes|except_|intersect|union|equals|compare|iloc|shape|itertuples)\b"
    r"|\.columns\b|\baxis\s*=\s*1\b|\bhash_(pandas_object|rows)\b|\bmerge\((?![^\n]*on\s*=)"
    r"|\bgroupby\([^()]*\)\.(sum|mean|median|min|max|count|std)\("
)
_BUILTIN_TESTS = ("not_null", "accepted_values", "relationships", "unique")

HIDDEN = "hidden columns"  # the key under which they are part of a node's fingerprint

Hidden = dict[str, tuple[str, ...]]  # the names of columns, by table
Carried = dict[str, set[str]]  # Headwater's columns that stars have passed into each table


def hidden_columns(nodes: Nodes, code: NodeCode, compile_sql: Callable[[str], str]) -> dict[str, Hidden]:
    """Return, by node id, the columns to hide in each table that it reads. Most nodes have none."""
    ordered = _in_build_order(nodes)
    texts = {node.unique_id: _COMMENT.sub("", code.text_of(node)) for node in ordered}
    built = set(map(table_name, nodes.built()))
    sources = [s for s in nodes.manifest.sources.values() if s.schema.lower() in ("raw", "clean")]
    loaded = {name: {DAY, ROW_ID} for name in set(map(table_name, sources)) - built}
    by_hand = [source for source in sources if not is_generated(source)]
    is_unaware = not _names(*texts.values(), *map(_declared, (*by_hand, *ordered)))
    always_hidden = set(map(table_name, by_hand)) if is_unaware else set()

    flows, carried = [], dict(loaded)
    for node in ordered:
        if inputs := {table: carried[table] for table in nodes.tables_read(node) if carried.get(table)}:
            flow = _flow(nodes, node, texts[node.unique_id], inputs, compile_sql)
            flow.compared |= {origin for origin in flow.passed.all if origin[0] in always_hidden}
            # Where nothing names the columns, no reader will ask for what is hidden here.
            passed = flow.passed.all - flow.compared if is_unaware else flow.passed.all
            carried[table_name(node)] = {column for _, column in passed}
            flows.append((node, flow))
    _keep_what_is_asked_for(flows)
    return dict(_listed(flows, dict(loaded), texts))


def _in_build_order(nodes: Nodes) -> list[Any]:
    built = {table_name(node): node for node in nodes.built()}
    order = TopologicalSorter({name: sorted(nodes.tables_read(node)) for name, node in built.items()})
    try:
        return [*(built[name] for name in order.static_order() if name in built), *nodes.tests()]
    except CycleError:  # the graph of tables will report the cycle
        return []


def _keep_what_is_asked_for(flows: Sequence[tuple[Any, Flow]]) -> None:
    """Remove from each flow's `compared` the columns that the node, or anything downstream, needs."""
    wanted: dict[str, set[str]] = defaultdict(set)
    for node, flow in reversed(flows):
        asked = _names(_declared(node)) | wanted[table_name(node)]
        kept = flow.named | {origin for origin in flow.passed.by_name if origin[1] in asked}
        flow.compared -= kept
        for table, column in kept:
            wanted[table].add(column)


def _listed(
    flows: Sequence[tuple[Any, Flow]], carried: Carried, texts: Mapping[str, str]
) -> Iterator[tuple[str, Hidden]]:
    """Yield the id and the hidden columns of each node that has any. A column hidden upstream is not listed again."""
    for node, flow in flows:
        hidden = _present(flow.compared, carried)
        own = carried[table_name(node)] = {
            column for _, column in _present(flow.passed.all - hidden, carried)
        }
        if node.config.materialized == "incremental":
            # Hide them in its earlier rows too, or the new rows would not fit its table.
            gone = {column for _, column in hidden} - own - _names(texts[node.unique_id])
            hidden |= {(table_name(node), column) for column in gone}
        if hidden:
            by_table = groupby(sorted(hidden), itemgetter(0))
            yield node.unique_id, {table: tuple(column for _, column in found) for table, found in by_table}


def _present(origins: Iterable[Origin], carried: Carried) -> set[Origin]:
    return {(table, column) for table, column in origins if column in carried.get(table, ())}


def _flow(nodes: Nodes, node: Any, text: str, inputs: Carried, compile_sql: Callable[[str], str]) -> Flow:
    """Return what a node does with `_day` and `_row_id`: traced through its SQL if possible, or else guessed."""
    every = frozenset((table, column) for table, columns in inputs.items() for column in columns)
    guessed = _guessed_flow(node, text, every)
    flow, test = guessed, getattr(node, "test_metadata", None)
    is_builtin = test and test.namespace is None and test.name in _BUILTIN_TESTS
    if node.language == "sql" and not (is_builtin or _LISTS_COLUMNS.search(text) or _QUERIES.search(text)):
        with suppress(StepError, Untraceable):  # building it will report any mistake
            flow = follow(compile_sql(node.unique_id), inputs)
    if "is_incremental" in text:  # that branch was not compiled
        flow.named |= guessed.named
        flow.compared |= guessed.compared & flow.passed.all
    contract = getattr(node.config, "contract", None)
    if node.config.get("check_cols") == "all" or (contract and contract.enforced):
        flow.compared |= flow.passed.all
    # Code that names `_row_id`, if only to exclude it, was written knowing of `_day`, so that stays too.
    flow.named |= {(table, DAY) for table, column in flow.named if column == ROW_ID}
    for parent in filtered_parents(nodes, node) if is_microbatch(node) else ():
        if parent.config.event_time == DAY:
            tables = nodes.tables_read(parent) if parent.is_ephemeral else [table_name(parent)]
            flow.named |= {(table, DAY) for table in tables}
    return flow


def _guessed_flow(node: Any, text: str, every: frozenset[Origin]) -> Flow:
    """Guess a node's flow from the words in its code, for code that cannot be compiled or parsed yet."""
    if node.language == "python":
        passes, compares = True, bool(_WHOLE_FRAMES.search(text) or _WHOLE_ROWS.search(text))
    elif _LISTS_COLUMNS.search(text):
        passes = compares = True
    else:
        passes = bool(_STAR.search(text))
        compares = passes and bool(_WHOLE_ROWS.search(text))
    named = _names(text)
    return Flow(
        Passed(every, every, None) if passes else Passed(),
        {origin for origin in every if origin[1] in named},
        set(every if compares else ()),
    )


def _declared(node: Any) -> str:
    """Return, as text, a node's declared columns, config and meta."""
    return json.dumps([list(node.columns), node.config.to_dict(), meta_of(node)], default=str)


def _names(*texts: str) -> set[str]:
    """Return those of `_day` and `_row_id` that the texts mention."""
    return {name.lower() for text in texts for name in _NAMED.findall(text)}
