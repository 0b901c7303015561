"""Accounts for what dbt code reads without naming it: dbt's session, its catalog, and other databases."""

import re
from typing import Any

from headwater.dbt.nodes import Nodes, file_of, is_generated, kind_of, meta_of
from headwater.dbt.parsing.declared_sources import is_a_path
from headwater.dbt.reading.node_code import NodeCode
from headwater.project.errors import ProjectError
from headwater.project.tables import TableKind

_CREATED = re.compile(
    r"\bcreate\s+(?:\w+\s+){0,3}?(?:macro|function|type|table|view|sequence)\s+(?:if\s+not\s+exists\s+)?"
    r"((?:\{\{.*?\}\}|[\w.\"])+)",
    re.IGNORECASE,
)
# A statement that changes how later ones are read. Jinja's own `set` is followed by no such word.
_CHANGES_SESSION = re.compile(r"""(?:^|[;'"}])\s*(?:set|load|use|pragma)\s+\w""", re.IGNORECASE)
_LISTS_TABLES = re.compile(
    r"\b(information_schema\.tables|duckdb_(tables|views)\b|list_relations\w*\(|show\s+(all\s+)?tables)",
    re.IGNORECASE,
)


def account_for_inputs(nodes: Nodes, code: NodeCode, credentials: Any) -> None:
    """Add to `nodes` the inputs that plain dbt would show them. Raises ProjectError for one that a run cannot."""
    _refuse_unmapped_sources(nodes)
    _refuse_attached(nodes, credentials)
    _show_the_catalog(nodes, code)
    _store_session_views(nodes, code, credentials)


def _refuse_unmapped_sources(nodes: Nodes) -> None:
    read = {name for node in nodes.manifest.nodes.values() for name in getattr(node.depends_on, "nodes", ())}
    problems = []
    for source in (nodes[name] for name in sorted(read.intersection(nodes.manifest.sources))):
        if nodes.table_behind(source) or is_a_path(source, nodes.manifest):
            continue
        plugin = {**meta_of(source), **source.config.extra}.get("plugin")
        why = f"is read by the plugin '{plugin}', which no gate sees" if plugin else "is no table of the lake"
        problems.append(
            f"{file_of(source)}: the source {source.source_name}.{source.name} {why}. Give it a contract: "
            "`headwater new source PIPELINE --from dbt` writes one for each such source."
        )
    if problems:
        raise ProjectError("\n".join(problems))


def _refuse_attached(nodes: Nodes, credentials: Any) -> None:
    others = (other for other in credentials.attach or () if other.path != ":memory:")
    for name in (other.alias or credentials.path_derived_database_name(other.path) for other in others):
        reads = re.compile(rf'\b(from|join)\s+"?{re.escape(name)}"?\.', re.IGNORECASE)
        for node in filter(lambda node: reads.search(node.raw_code), nodes.built()):
            raise ProjectError(
                f"{file_of(node)}: it reads the attached database '{name}', of which a run would keep no copy. "
                "Declare the table as a source, and run `headwater new source PIPELINE --from dbt`."
            )


def _show_the_catalog(nodes: Nodes, code: NodeCode) -> None:
    """Make each model that lists the database's tables depend on all that can be built before it."""
    listing = [
        node
        for node in nodes.built()
        if kind_of(node.config) is not TableKind.DAILY and _LISTS_TABLES.search(code.text_of(node))
    ]
    ids = {node.unique_id for node in listing}
    earlier = [n for n in nodes.built() if ids and ids.isdisjoint({n.unique_id, *nodes.ancestors(n)})]
    declared = [source for source in nodes.manifest.sources.values() if not is_generated(source)]
    for node in listing:
        nodes.add_parents(node, [*earlier, *(s for s in declared if _is_loaded(nodes.table_behind(s)))])


def _is_loaded(table: Any) -> bool:
    return table is not None and table.resource_type == "source"


def _store_session_views(nodes: Nodes, code: NodeCode, credentials: Any) -> None:
    """Publish as a table each view that needs more than its inputs, since readers run a view's SQL outside dbt."""
    hooks = list(code.of_session().values())
    every_view = bool(code.settings_for_rows or credentials.plugins or credentials.extensions)
    for view in (node for node in nodes.built() if node.config.materialized == "view"):
        setup = [*hooks, *(hook.sql for hook in view.config.pre_hook), view.config.get("sql_header") or ""]
        text = code.text_of(view)
        if every_view or code.paths_read(view) or "set_sql_header" in text or _needs(text, setup):
            nodes.store(view)


def _needs(text: str, setup: list[str]) -> bool:
    """Return whether a view may need what the `setup` statements set or create.

    A name that Jinja makes could be any name, so it counts as needed.
    """
    if any(map(_CHANGES_SESSION.search, setup)):
        return True
    names = {name.rpartition(".")[2].strip('"') for sql in setup for name in _CREATED.findall(sql)}
    return any("}}" in name or re.search(rf"\b{re.escape(name)}\b", text, re.IGNORECASE) for name in names)
