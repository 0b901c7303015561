"""Follows a restriction downstream, from the tables or columns that a policy covers to those made from them."""

from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

Node = TypeVar("Node", bound=Hashable)


class Restriction(Generic[Node]):
    """One restriction on a graph of tables, or of columns.

    `rule` is True for a node that the restriction is put on, False for one that is exempt, and None for one that
    has it if any of its `sources` has. The graph may have cycles. Answers are remembered.
    """

    def __init__(
        self, sources: Callable[[Node], Iterable[Node]], rule: Callable[[Node], bool | None]
    ) -> None:
        self._sources, self._rule = sources, rule
        self._cache: dict[Node, bool] = {}

    def reaches(self, start: Node) -> bool:
        """Return whether the restriction holds for a node."""
        visited, pending = {start}, [start]
        while pending:
            node = pending.pop()
            verdict = self._cache[node] if node in self._cache else self._rule(node)
            if verdict:
                self._cache[start] = True
                return True
            if verdict is None:
                new = set(self._sources(node)) - visited
                visited |= new
                pending += new
        self._cache |= dict.fromkeys(visited, False)
        return False
