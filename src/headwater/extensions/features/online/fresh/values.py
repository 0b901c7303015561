"""Computes one fresh view's provisional entries, for the entities that waiting rows change."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache, cached_property
from itertools import count

import duckdb
import pyarrow as pa

from headwater.extensions.features.online.entries import pack
from headwater.extensions.features.online.fresh.evaluation import Evaluation, Narrow
from headwater.extensions.features.online.fresh.narrowing import key_columns
from headwater.extensions.features.online.fresh.waiting import WaitingRows
from headwater.extensions.features.online.keys import now
from headwater.extensions.features.online.manifest import PROVISIONAL_PAST
from headwater.extensions.features.online.timelines import FeatureTimelines
from headwater.extensions.features.recipe_steps import Recipe
from headwater.extensions.features.timelines import View
from headwater.lake import duck
from headwater.lake.drafts import Draft
from headwater.lake.duck import quote
from headwater.project.errors import StepError
from headwater.state.pushes import PushPosition

_FAILURES_AT_MOST = 40  # in one search for the entities on which the SQL fails
_NO_ENTRIES = pack([])


@dataclass
class ProvisionalValues:
    """New provisional entries for one view, by entity key."""

    whole: bool  # they replace all of the view's provisional entries
    entries: dict[str, bytes] = field(default_factory=dict)
    trouble: str = ""  # why some are missing. It quotes no row.


class FreshView:
    """Computes one view's provisional values. It is valid for one release and one set of held days."""

    def __init__(
        self, connection: duck.Connection, draft: Draft, view: View, waiting: Mapping[str, WaitingRows]
    ) -> None:
        self._connection, self._draft, self._view, self._waiting = connection, draft, view, waiting
        self._earlier = quote(f"earlier {view.name}")
        self._earlier_at: tuple[Mapping[str, PushPosition], list[set[date]]] | None = None

    def values(
        self, since: Mapping[str, PushPosition] | None, intakes: Mapping[str, PushPosition]
    ) -> ProvisionalValues:
        """Return the entries that changed between the positions `since` and `intakes`, or all if `since` is None."""
        if not any(self._waiting[name].days for name in intakes):
            return ProvisionalValues(whole=since is None)
        if self._keys and not self._starts_a_day(since):
            return self._by_entity(since)
        # The last result can be compared with only if the store has it, and it covers the same days.
        days = [set(self._waiting[name].days) for name in intakes]
        has_earlier, self._earlier_at = self._earlier_at == (since, days), None
        try:
            entries = self._all(has_earlier)
        except duckdb.Error as error:
            trouble = _trouble(error)
            return replace(
                self._by_entity(since) if self._keys else ProvisionalValues(since is None), trouble=trouble
            )
        self._earlier_at = (intakes, days)
        return ProvisionalValues(not has_earlier, entries)

    def _starts_a_day(self, since: Mapping[str, PushPosition] | None) -> bool:
        """Return whether the new rows start a day of a daily model.

        That day can have rows for entities that nothing was pushed for, as with a rolling sum.
        """
        return any(step.by_day for step in self._recipe.steps) and any(
            since is None or first > since[name].last
            for name in self._recipe.sources
            for first in self._waiting[name].days.values()
        )

    @cached_property
    def _recipe(self) -> Recipe:
        return self._draft.lake.documents.get(Recipe, self._view.spec.recipe)

    @cached_property
    def _keys(self) -> dict[str, dict[str, str]]:
        return key_columns(self._draft, self._recipe, self._view)

    def _by_entity(self, since: Mapping[str, PushPosition] | None) -> ProvisionalValues:
        """Compute only the entities with new rows.

        If the SQL fails, bisect them to isolate those that it fails on.
        """
        for name in self._recipe.sources if since else ():
            self._waiting[name].index(next(iter(self._keys.values()))[name])
        arrived = (
            f"select {self._key_of(name)} {self._waiting[name].after(since[name].last if since else -1)}"
            for name in self._recipe.sources
        )
        changed = f"select distinct * from ({' union all '.join(arrived)})"
        pending, failures = [self._connection.sql(changed).to_arrow_table().drop_null()], 0
        found = ProvisionalValues(whole=since is None)
        while pending and failures < _FAILURES_AT_MOST:
            try:
                found.entries |= self._of(keys := pending.pop())
            except duckdb.Error as error:
                found.trouble, failures = _trouble(error), failures + 1
                if half := len(keys) // 2:
                    pending += (keys[:half], keys[half:])
        return found

    def _key_of(self, table: str) -> str:
        return ", ".join(f"{quote(names[table])} as {quote(key)}" for key, names in self._keys.items())

    def _of(self, keys: pa.Table) -> dict[str, bytes]:
        connection, numbers = self._connection, count()

        @cache
        def narrow(table: str, rows: str) -> str:
            same = " and ".join(f"own.{quote(n[table])} = changed.{quote(k)}" for k, n in self._keys.items())
            name, own = f"narrow_{next(numbers)}", f"from ({rows}) as own semi join changed on {same}"
            # As a table, or DuckDB might try the model's expressions on other entities' rows first.
            connection.execute(f"create or replace table {name} as {own}")
            return f"from {name}"

        if not keys:
            return {}
        connection.register("changed", keys)
        evaluation = self._evaluation(narrow)
        return self._entries("from changed", self._typed(evaluation.new()), evaluation.kept())

    def _all(self, has_earlier: bool) -> dict[str, bytes]:
        """Compute the whole view, and return the entries that differ from the last result, or else from the release."""
        connection, evaluation = self._connection, self._evaluation(lambda table, rows: rows)
        connection.execute(f"create or replace table latest as {self._typed(evaluation.new())}")
        new = "from latest"
        old = f"from {self._earlier}" if has_earlier else self._typed(evaluation.replaced())
        differing = f"(({new}) except all ({old})) union all (({old}) except all ({new}))"
        entity = ", ".join(map(quote, self._view.entity))
        connection.execute(
            f"create or replace table differing as select distinct {entity} from ({differing})"
        )
        entries = self._entries("from differing", "select * from latest", evaluation.kept())
        connection.execute(
            f"drop table if exists {self._earlier}; alter table latest rename to {self._earlier}"
        )
        return entries

    def _evaluation(self, narrow: Narrow) -> Evaluation:
        return Evaluation(self._connection, self._draft, self._recipe, self._waiting, narrow)

    def _typed(self, rows: str) -> str:
        columns = (
            f"cast({quote(name)} as {kind}) as {quote(name)}" for name, kind in self._view.columns.items()
        )
        return f"select {', '.join(columns)} from ({rows})"

    def _entries(self, entities: str, new: str, kept: str) -> dict[str, bytes]:
        """Return packed entries by key.

        An entity with no rows left gets an empty list, which hides its published one.
        """
        timelines, entity = (
            FeatureTimelines(self._connection, self._view),
            ", ".join(map(quote, self._view.entity)),
        )
        rows = f"from ({new} union all {self._typed(kept)}) semi join ({entities}) using ({entity})"
        found = dict.fromkeys(timelines.entities(entities), _NO_ENTRIES)
        for batch in timelines.packed(rows, now() - PROVISIONAL_PAST):
            found |= batch
        return found


def _trouble(error: duckdb.Error) -> str:
    """Return a message for an error that the rows caused. Any other error is raised, so that the rows are retried."""
    if not isinstance(explained := duck.explain(error), StepError):
        raise explained from None
    return f"its SQL raised {type(error).__name__} on rows that were pushed"
