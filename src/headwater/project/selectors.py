"""dbt's syntax for selecting nodes: methods, graph operators, unions and intersections."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from headwater.project.errors import UsageError, suggest

METHODS = ("config", "exposure", "file", "fqn", "package", "path", "resource_type", "source", "tag")
_CRITERION = re.compile(r"(@)?(?:(\d*)\+)?(?:([\w.]+):)?(.*?)(?:\+(\d*))?", re.DOTALL)

Edges = Mapping[str, Collection[str]]


@dataclass(frozen=True)
class Criterion:
    """One term of a selector, such as `2+config.materialized:view`."""

    text: str
    method: str
    arguments: tuple[str, ...]  # what follows the method's name, after dots
    value: str
    parents: float  # how many generations of them it adds
    children: float
    childrens_parents: bool


def parse(selector: str) -> list[list[Criterion]]:
    """Return a selector as a union of intersections. Raises UsageError for what it cannot honour."""
    if not selector.split():
        raise UsageError("The selector is empty. Name a table, as in --select +marts.revenue.")
    return [list(map(_criterion, part.split(","))) for part in selector.split()]


def _criterion(text: str) -> Criterion:
    found = _CRITERION.fullmatch(text)
    assert found
    at, parents, named, value, children = found.groups()
    is_file = value.lower().endswith((".sql", ".py", ".csv"))
    method, *arguments = (named or ("path" if "/" in value else "file" if is_file else "fqn")).split(".")
    if method not in METHODS:
        hint = suggest(method, METHODS) or f" The methods are: {', '.join(METHODS)}."
        raise UsageError(f"'{text}': Headwater cannot select by '{method}'.{hint}")
    if not value:
        raise UsageError(f"'{text}' names nothing. Put no space beside a comma, + or @.")
    if bool(arguments) != (method == "config"):
        raise UsageError(
            f"'{text}': config, and no other method, takes a setting, as in config.materialized:view."
        )
    if at and children is not None:
        raise UsageError(f"'{text}': @ already takes all children, so leave out the last +.")
    if method == "path" and value.startswith("/"):
        raise UsageError(f"'{text}': give the path from the project's folder, or from dbt_project.")
    up, down = (0 if depth is None else float(depth or "inf") for depth in (parents, children))
    return Criterion(text, method, tuple(arguments), value, up, down, bool(at))


@dataclass(frozen=True)
class NodeGraph:
    """The nodes to select from. `matching` gives those that a criterion names, before its graph operators."""

    parents: Edges
    matching: Callable[[Criterion], set[str]]

    def select(self, union: list[list[Criterion]]) -> set[str]:
        """Return the nodes that a selector picks. Raises UsageError if one of its terms matches none."""
        return set[str]().union(*(set.intersection(*map(self._picked, criteria)) for criteria in union))

    def _picked(self, criterion: Criterion) -> set[str]:
        if not (named := self.matching(criterion)):
            hint = suggest(criterion.value, self.parents) if criterion.method == "fqn" else ""
            raise UsageError(f"The selector '{criterion.text}' matches nothing.{hint}")
        if criterion.childrens_parents:
            return _reach(_reach(named, self._children), self.parents)
        return _reach(named, self.parents, criterion.parents) | _reach(
            named, self._children, criterion.children
        )

    @cached_property
    def _children(self) -> Edges:
        children = defaultdict(set)
        for child, parents in self.parents.items():
            for parent in parents:
                children[parent].add(child)
        return children


def _reach(start: set[str], edges: Edges, depth: float = float("inf")) -> set[str]:
    """Return some nodes, and all those within `depth` edges of them."""
    found, layer = set(start), start
    while layer and depth > 0:
        layer = {other for node in layer for other in edges.get(node, ())} - found
        found, depth = found | layer, depth - 1
    return found
