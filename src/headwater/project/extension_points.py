"""The points at which extensions plug into the core, which never imports them.

`headwater.extensions.register` fills them in.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from headwater.dbt.adapter import DuckDBAdapter
    from headwater.dbt.model_build import ModelBuild
    from headwater.execute.context import RunContext
    from headwater.lake.drafts import Draft
    from headwater.lake.store import Lake
    from headwater.plan.custom_kinds import CustomKind
    from headwater.project.contracts import Source
    from headwater.project.graph import Graph
    from headwater.project.meta_keys import MetaKey
    from headwater.project.settings import Settings
    from headwater.project.tables import Table
    from headwater.state.followers import Lag
    from headwater.state.partitions import TableHead


@dataclass(frozen=True)
class Follower:
    """An after-commit hook that keeps a store up to date with the releases. It catches up after any failure."""

    name: str
    # Takes in new releases. After a failure it is given the same releases again. Only one runs at a time.
    advance: Callable[[Settings, Lake, Lag], None]
    # Stores what it needs from the project's files, since `advance` may run where they cannot be loaded.
    prepare: Callable[[RunContext], None] | None = None


@dataclass(frozen=True)
class ExtensionPoints:
    """What the extensions add to the core, in the order in which a run meets it."""

    # Returns subclasses of the dbt adapter, with methods for macros to call. It is a function since it loads dbt.
    adapters: Callable[[], Sequence[type[DuckDBAdapter]]] = tuple
    # The keys of a dbt model's `meta` that hold extensions' settings.
    meta_keys: Sequence[MetaKey[Any]] = ()
    # Each is given the graph and the sources once they are loaded, and raises ProjectError for a mistake.
    definition_checks: Sequence[Callable[[Graph, Mapping[str, Source]], None]] = ()
    # Kinds of table that are planned by rules of their own.
    table_kinds: Sequence[CustomKind] = ()
    # Ways to build a dbt model. The first that fits a model is used in place of the plain one.
    model_builds: Sequence[type[ModelBuild]] = ()
    # Each is given a model with a look-back, the earlier days that it gets of each input, and its compiled SQL.
    # It raises StepError if the SQL needs more days.
    look_back_checks: Sequence[Callable[[Graph, Table, Mapping[str, int], str], None]] = ()
    # Each is given a table and the types of the columns that it was built with. It raises StepError to refuse them.
    column_checks: Sequence[Callable[[Table, Mapping[str, str]], None]] = ()
    # Each returns a table's head, as it is about to be staged, with what the extension keeps in it.
    head_additions: Sequence[Callable[[RunContext, Draft, Table, TableHead], TableHead]] = ()


_load: Callable[[], ExtensionPoints] = ExtensionPoints
_load_followers: Callable[[], Sequence[Follower]] = tuple


def provide(load: Callable[[], ExtensionPoints]) -> None:
    """Set the function that gives the extensions. It is called on each use and not before, so it should cache."""
    global _load
    _load = load


def provider() -> Callable[[], ExtensionPoints]:
    """Return the function that was last provided, to hand to another process."""
    return _load


def registered() -> ExtensionPoints:
    """Return what the extensions add to the core."""
    return _load()


def provide_followers(load: Callable[[], Sequence[Follower]]) -> None:
    """Set the function that gives the followers. They load apart, since `search` needs them and plans nothing."""
    global _load_followers
    _load_followers = load


def registered_followers() -> Sequence[Follower]:
    """Return what to update after each commit, in order."""
    return _load_followers()
