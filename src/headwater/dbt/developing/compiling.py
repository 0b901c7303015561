"""Makes plain dbt commands compile each node over the columns and rows that a run would show it.

A run hides columns by binding a node's inputs before it builds the node. dbt's own threads share one database, so
here the compiled SQL is rewritten instead.
"""

import copy
import json
import threading
from contextlib import nullcontext
from contextvars import ContextVar
from typing import Any

from dbt.adapters.factory import get_adapter
from dbt.compilation import Compiler
from dbt.flags import get_flags
from dbt_common.exceptions import DbtBaseException

from headwater._compat.dbt.runners import compile_node, replace_compile_node
from headwater.dbt.adapter import DuckDBAdapter
from headwater.dbt.building.microbatch import is_microbatch, with_late_rows
from headwater.dbt.building.narrowing import Excluded, as_narrowed, is_hidden
from headwater.dbt.invocation import Invocation
from headwater.dbt.nodes import Nodes
from headwater.dbt.plain.compiled import without_database
from headwater.dbt.reading.hidden_columns import Hidden, hidden_columns
from headwater.dbt.reading.node_code import NodeCode
from headwater.project.errors import StepError
from headwater.project.settings import load_settings

_get_columns = DuckDBAdapter.get_columns_in_relation
_hidden: ContextVar[Excluded] = ContextVar("hidden")  # from the node that this thread is compiling
_ONE_AT_A_TIME = threading.Lock()  # lifting a filter changes the manifest that all threads read


def install() -> None:
    """Replace dbt's compiler step and column listing with those below, for the rest of the process."""
    replace_compile_node(_compile)
    DuckDBAdapter.get_columns_in_relation = _visible_columns  # type: ignore[method-assign,assignment]


def _compile(compiler: Compiler, node: Any, manifest: Any, *others: Any, **options: Any) -> Any:
    plugins = getattr(compiler.config.credentials, "plugins", None) or ()
    is_dev = any(plugin.module == "headwater.dbt.dev" for plugin in plugins)
    if not is_dev or node.unique_id not in manifest.nodes or node.resource_type == "operation":
        return compile_node(compiler, node, manifest, *others, **options)
    adapter = get_adapter(compiler.config)
    with _ONE_AT_A_TIME:
        nodes, by_node = _analysis(compiler, manifest)
        hidden = by_node.get(node.unique_id, {})
        token = _hidden.set(hidden)
        try:
            with with_late_rows(nodes, node) if is_microbatch(node) else nullcontext():
                compiled: Any = compile_node(compiler, node, manifest, *others, **options)
        finally:
            _hidden.reset(token)
    database = compiler.config.credentials.database
    relations = {table: adapter.Relation.create(database, *table.split(".", 1)) for table in hidden}
    excluded = {
        table: names
        for table, relation in relations.items()
        if (names := [c.name for c in _get_columns(adapter, relation) if is_hidden(c.name, hidden[table])])
    }
    if excluded and node.language == "sql":
        compiled.compiled_code = as_narrowed(without_database(compiled.compiled_code, database), excluded)
    elif excluded:  # a Python model has its inputs' names as JSON strings
        for table in excluded:
            name = relations[table].render()
            narrowed = as_narrowed(without_database(name, database), excluded)
            compiled.compiled_code = compiled.compiled_code.replace(json.dumps(name), json.dumps(narrowed))
    return compiled


def _visible_columns(adapter: Any, relation: Any) -> list[Any]:
    hidden = _hidden.get({}).get(f"{relation.schema}.{relation.identifier}".lower(), ())
    return [column for column in _get_columns(adapter, relation) if not is_hidden(column.name, hidden)]


_analyses: dict[int, tuple[Any, Nodes, dict[str, Hidden]]] = {}


def _analysis(compiler: Compiler, manifest: Any) -> tuple[Nodes, dict[str, Hidden]]:
    """Return a project's nodes and the columns hidden from each, which are worked out once for each command."""

    def compile_sql(node_id: str) -> str:
        try:
            node: Any = compile_node(
                compiler, copy.deepcopy(manifest.nodes[node_id]), manifest, {}, write=False
            )
        except DbtBaseException as error:
            raise StepError(str(error)) from error
        return without_database(node.compiled_code or "", compiler.config.credentials.database)

    if id(manifest) not in _analyses:
        config, nodes = compiler.config, Nodes(manifest)
        invocation = Invocation(get_flags(), config, manifest, get_adapter(config))
        code = NodeCode(load_settings(config.project_root), nodes, invocation, compile_sql)
        _analyses.clear()
        _analyses[id(manifest)] = manifest, nodes, hidden_columns(nodes, code, compile_sql)
    return _analyses[id(manifest)][1:]
