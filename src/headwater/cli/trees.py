"""Lineage as a tree, as Mermaid and as JSON."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from headwater.cli.terminal import printable, style
from headwater.lineage.columns import Use
from headwater.lineage.walk import ColumnNode, Edge, Lineage


def lineage_document(lineage: Lineage) -> dict[str, Any]:
    edges = [
        {
            "from": edge.source._asdict(),
            "to": edge.target._asdict(),
            "direct": edge.is_direct if edge.uses else None,
            "uses": edge.uses,
            "job": edge.job,
        }
        for edge in lineage.edges
    ]
    direction = "down" if lineage.down else "up"
    return {**lineage.start._asdict(), "direction": direction, "edges": edges, "aliases": lineage.aliases}


def tree_lines(lineage: Lineage, *, everything: bool) -> Iterator[str]:
    branches = _Branches(lineage, everything)
    yield style(_label(lineage.start), bold=True)
    if not lineage.edges:
        yield f"  Nothing is recorded {'downstream' if lineage.down else 'upstream'} of it."
    opened, noted = {lineage.start}, set[str]()
    stack: list[tuple[str, bool, Edge | str]] = []

    def push(node: ColumnNode, indent: str) -> None:
        items: list[Edge | str] = [*branches.of(node)]
        if node.table not in noted:
            noted.add(node.table)
            items += branches.notes(node.table)
        stack.extend(reversed([(indent, at == len(items) - 1, item) for at, item in enumerate(items)]))

    push(lineage.start, "")
    while stack:
        indent, is_last, item = stack.pop()
        stem = indent + ("└─ " if is_last else "├─ ")
        if isinstance(item, str):
            yield stem + style(printable(item), dim=True)
            continue
        node = item.target if lineage.down else item.source
        again = node in opened and bool(branches.of(node))
        remarks = [*filter(None, [_how(lineage, item)]), *["see above"] * again]
        yield stem + _label(node) + style(printable(f"  {'; '.join(remarks)}".rstrip()), dim=True)
        if node not in opened:
            opened.add(node)
            push(node, indent + ("   " if is_last else "│  "))


def mermaid_lines(lineage: Lineage, *, everything: bool) -> Iterator[str]:
    """Yield a Mermaid flowchart, in which indirect inputs are dotted."""
    branches = _Branches(lineage, everything)
    ids, edges, pending = {lineage.start: "n0"}, dict[Edge, None](), [lineage.start]
    while pending:
        for edge in branches.of(pending.pop()):
            edges[edge] = None
            for node in (edge.source, edge.target):
                if node not in ids:
                    ids[node] = f"n{len(ids)}"
                    pending.append(node)
    yield "flowchart LR"
    tables: dict[str, list[ColumnNode]] = defaultdict(list)
    for node in ids:
        tables[node.table].append(node)
    for at, (table, nodes) in enumerate(tables.items()):
        if lineage.start.column is None:
            yield f"  {ids[nodes[0]]}[{_quoted(table)}]"
            continue
        yield f"  subgraph t{at}[{_quoted(table)}]"
        yield from (f"    {ids[node]}[{_quoted(node.column or '(rows)')}]" for node in nodes)
        yield "  end"
    for edge in edges:
        label = f"|{_quoted(_uses(edge.uses))}|" if edge.uses else ""
        yield f"  {ids[edge.source]} {'-->' if edge.is_direct or not edge.uses else '-.->'}{label} {ids[edge.target]}"


class _Branches:
    """Chooses the edges to follow from each node of a lineage.

    Join keys, filters and groupings decide a table's rows, and so bear on all of its columns. Following them
    upstream would bury the direct inputs, so they become notes unless `everything` is asked for.
    """

    def __init__(self, lineage: Lineage, everything: bool) -> None:
        self._follows_rows = everything and not lineage.down
        self._has_notes = not (everything or lineage.down or lineage.start.column is None)
        self._edges: dict[ColumnNode, list[Edge]] = defaultdict(list)
        for edge in sorted(lineage.edges, key=lambda edge: not edge.is_direct):
            self._edges[edge.source if lineage.down else edge.target].append(edge)

    def of(self, node: ColumnNode) -> list[Edge]:
        rows = self._edges[ColumnNode(node.table)] if node.column is not None else []
        # An opaque step's links may be listed for its rows alone, or for its columns too.
        listed = {(edge.source, edge.uses) for edge in self._edges[node]}
        others = (edge for edge in rows if (edge.source, edge.uses) not in listed)
        return [
            *self._edges[node],
            *(e for e in others if self._follows_rows or (self._has_notes and e.is_direct)),
        ]

    def notes(self, table: str) -> list[str]:
        found: dict[tuple[Use, ...], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for edge in self._edges[ColumnNode(table)] if self._has_notes else ():
            if edge.source.column and not edge.is_direct:
                found[edge.uses][edge.source.table].append(edge.source.column)
        return [f"rows: {_uses(uses)} {_listed(tables)}" for uses, tables in found.items()]


def _label(node: ColumnNode) -> str:
    is_path = ":" in node.table and node.column
    return printable(f"{node.table} [{node.column}]" if is_path else str(node)).replace("\n", "\\n")


def _how(lineage: Lineage, edge: Edge) -> str:
    node = edge.target if lineage.down else edge.source
    if not edge.uses:
        # Headwater's own jobs are named after their tables.
        job = "" if edge.job.endswith(edge.target.table) else f"job {edge.job}"
        aliases = [f"also {alias}" for alias in lineage.aliases.get(node.table, ()) if ":" in node.table]
        return "; ".join(filter(None, [job, *aliases]))
    return _uses(edge.uses) + (", so every column" if lineage.down and edge.target.column is None else "")


def _uses(uses: Sequence[Use]) -> str:
    return ", ".join(use.replace("_", " ") for use in uses)


def _listed(tables: dict[str, list[str]]) -> str:
    return ", ".join(f"{name} ({', '.join(columns)})" for name, columns in tables.items())


def _quoted(text: str) -> str:
    """Return a Mermaid label. Mermaid reads markup in labels, so all but plain characters go as entity codes."""
    return '"' + "".join(c if c.isalnum() or c in " ._,/-()" else f"#{ord(c)};" for c in text) + '"'
