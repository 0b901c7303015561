"""Column lineage: which input columns a step used for each of its own, and how."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import chain

# What a source's links name in place of a table.
DELIVERY = "delivery"


class Use(StrEnum):
    """How a step uses an input column: OpenLineage's transformation subtypes, and OPAQUE for untraceable code."""

    IDENTITY = "identity"
    TRANSFORMATION = "transformation"
    AGGREGATION = "aggregation"
    OPAQUE = "opaque"
    CONDITIONAL = "conditional"
    WINDOW = "window"
    JOIN = "join"
    FILTER = "filter"
    GROUP_BY = "group_by"
    SORT = "sort"

    @property
    def is_direct(self) -> bool:
        """Whether the input's values may flow into the output, and not only decide its rows or their order."""
        return self in (Use.IDENTITY, Use.TRANSFORMATION, Use.AGGREGATION, Use.OPAQUE)


@dataclass(frozen=True, order=True)
class Link:
    """One use of an input's column."""

    table: str
    column: str
    use: Use


@dataclass(frozen=True)
class ColumnLineage:
    """The links behind each of a step's output columns, and behind its set of rows."""

    columns: dict[str, tuple[Link, ...]]
    rows: tuple[Link, ...] = ()  # what decides which rows there are, and so affects every column
    # Digests of how each column, and the set of rows, is worked out. They tell which of them an edit
    # touched. Where one is missing, any edit may have.
    logic: dict[str, str] = field(default_factory=dict)
    row_logic: str = ""
    # The rest is recorded for Spark jobs, and holds no value from a row.
    # By input, why the output's ids do not name all of its contributing rows. None if not recorded.
    ids_lost: dict[str, str] | None = None
    expressions: dict[str, str] = field(default_factory=dict)  # of each column that is not a plain copy
    conditions: tuple[str, ...] = ()  # the steps that can drop rows

    def used(self) -> dict[str, set[str]]:
        """Return, by input, the columns that the step uses in any way."""
        found: dict[str, set[str]] = {}
        for link in chain(self.rows, *self.columns.values()):
            found.setdefault(link.table, set()).add(link.column)
        return found


def opaque(inputs: Mapping[str, Iterable[str]], outputs: Iterable[str]) -> ColumnLineage:
    """Return a lineage in which every output column depends on every input column."""
    links = tuple(sorted(Link(table, name, Use.OPAQUE) for table in inputs for name in inputs[table]))
    return ColumnLineage(dict.fromkeys(outputs, links), links)
