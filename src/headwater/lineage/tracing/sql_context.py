"""The context in which SQL is traced."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from headwater.lineage.tracing.functions import UserFunction
from headwater.lineage.tracing.relations import Relation
from headwater.lineage.tracing.scope import NameScope
from headwater.lineage.tracing.values import TracedValue

if TYPE_CHECKING:
    from sqlglot import exp


@dataclass(frozen=True)
class SqlContext:
    """The dialect of some SQL, and the tables, functions, parameters and CTEs that it can name."""

    dialect: str  # "duckdb" or "spark"
    everything: TracedValue  # stands in for whatever cannot be traced
    table: Callable[[str], Relation | None]  # by its dotted name, in lower case
    # Traces a subquery. It is passed in to avoid an import cycle, since queries and expressions nest.
    query: Callable[["SqlContext", "exp.Expr", NameScope | None], Relation]
    functions: Mapping[str, UserFunction] = field(default_factory=dict)
    # Parameters without names are all under "?".
    parameters: Mapping[str, TracedValue] = field(default_factory=dict)
    ctes: Mapping[str, Relation] = field(default_factory=dict)

    @property
    def is_spark(self) -> bool:
        return self.dialect == "spark"
