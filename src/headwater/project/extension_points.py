"""The points at which extensions plug into the core, which never imports them.

`headwater.extensions.register` fills them in. What happens after a commit is a `Follower`, in the `api` package.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headwater.dbt.adapter import DuckDBAdapter
    from headwater.dbt.model_build import ModelBuild
    from headwater.execute.context import RunContext
    from headwater.lake.drafts import Draft
    from headwater.plan.custom_kinds import CustomKind
    from headwater.project.contracts import Source
    from headwater.project.graph import Graph
    from headwater.project.tables import Table
    from headwater.state.partitions import TableHead


@dataclass(frozen=True)
class ExtensionPoints:
    """What the extensions add to the core, in the order in which a run meets it."""

    # Returns subclasses of the dbt adapter, with methods for macros to call. It is a function since it loads dbt.
    adapters: Callable[[], Sequence[type[DuckDBAdapter]]] = tuple
    # Each is given the graph and the sources once they are loaded, and raises ProjectError for a mistake.
    definition_checks: Sequence[Callable[[Graph, Mapping[str, Source]], None]] = ()
    # Kinds of table that are planned by rules of their own.
    table_kinds: Sequence[CustomKind] = ()
    # Ways to build a dbt model. The first that fits a model is used in place of the plain one.
    model_builds: Sequence[type[ModelBuild]] = ()
    # Each is given a model with a look-back, the earlier days that it gets of each input, and its compiled SQL.
    # It raises StepError if the SQL needs more days.
    look_back_checks: Sequence[Callable[[Graph, Table, Mapping[str, int], str], None]] = ()
    # Each returns a table's head, as it is about to be staged, with what the extension keeps in it.
    head_additions: Sequence[Callable[[RunContext, Draft, Table, TableHead], TableHead]] = ()


_load: Callable[[], ExtensionPoints] = ExtensionPoints


def provide(load: Callable[[], ExtensionPoints]) -> None:
    """Set the function that gives the extensions. It is called on each use and not before, so it should cache."""
    global _load
    _load = load


def registered() -> ExtensionPoints:
    """Return what the extensions add to the core."""
    return _load()
