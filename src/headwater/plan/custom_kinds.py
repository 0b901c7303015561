"""The interface through which an extension adds a kind of table."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING

from headwater.project.extension_points import registered

if TYPE_CHECKING:
    from headwater.lake.drafts import Draft
    from headwater.plan.strategy import Strategy
    from headwater.plan.tasks import Task
    from headwater.project.graph import Graph
    from headwater.project.tables import Input, Table


class CustomKind(ABC):
    """A kind of table that an extension plans. It is stored as one of the core's `TableKind`s."""

    strategies: Sequence[type[Strategy]]  # a table of this kind is planned by the first that fits it

    @abstractmethod
    def prepare(self, graph: Graph) -> None:
        """Mark the tables of this kind in a graph that is being made, by replacing them in `graph.tables`."""

    @abstractmethod
    def fits(self, table: Table) -> bool:
        """Return whether a table is of this kind. The other methods are given only such tables."""

    @abstractmethod
    def possible_days(
        self, graph: Graph, draft: Draft, table: Table, requested: Mapping[str, Sequence[date]]
    ) -> set[date]:
        """Return the partitions that the table can have. `requested` has the extra ones that a run asks of each table.

        It is not asked about a source, a whole table, or a table that no source feeds.
        """

    def inputs(self, table: Table, day: date) -> Sequence[Input]:
        """Return the inputs that one partition reads."""
        return table.inputs

    def adjust(self, table: Table, task: Task) -> Task:
        """Return the task for one partition, given the one that the core would run."""
        return task


def custom_kind(table: Table) -> CustomKind | None:
    """Return the kind that an extension gives a table, or None if the core plans it."""
    return next((kind for kind in registered().table_kinds if kind.fits(table)), None)
