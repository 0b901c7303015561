"""Computes a view's timeline entries from its rows in the lake."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

import pyarrow as pa

from headwater.extensions.features.online.entries import (
    EVENT_AT,
    FEATURES_AT,
    KNOWN_AT,
    pack,
    python_values,
    unpack,
)
from headwater.extensions.features.online.keys import EntityKeys
from headwater.extensions.features.timelines import EVENT, FROM, UNTIL, View
from headwater.lake.drafts import Draft
from headwater.lake.duck import Connection, bind, quote, quote_table

_BATCH = 10_000
_INSTANT = "TIMESTAMP WITH TIME ZONE"
_EVENT, _KNOWN = "_event", "_known"
# Later ties need the time at which a value became known. A timeline lacks it, so it is carried as an extra feature.
_KNOWN_AGAIN = "known (headwater)"
# Arrow's forms of these cannot be cast back.
_ONE_WAY = re.compile(r"\b(BIT|BIGNUM|UHUGEINT|UNION|VARIANT|GEOMETRY|TIME WITH TIME ZONE)\b")


class FeatureTimelines:
    """Computes and packs one view's timelines.

    In every method, `rows` is a query for some of the view's rows, and entries that were superseded by the time
    `cut` are left out.
    """

    def __init__(self, connection: Connection, view: View) -> None:
        self._connection, self._view, self.keys = connection, view, EntityKeys(view)
        self._entity = ", ".join(map(quote, view.entity))
        times = {_EVENT: _INSTANT, _KNOWN: _INSTANT}
        self._stored = {**view.entity, **times, **view.features}
        known = _KNOWN if view.spec.known_at else None
        spec = view.spec.model_copy(update={"event_time": _EVENT, "known_at": known})
        self._plain = View(view.name, spec, {**self._stored, _KNOWN_AGAIN: _INSTANT}, view.timezone)
        # Ties are broken by the features, in order. A withheld one is not stored, so it must not decide a tie.
        is_withheld = [name in view.withheld for name in view.features]
        self.can_extend = is_withheld == sorted(is_withheld) and not any(
            map(_ONE_WAY.search, self._stored.values())
        )

    def all_rows(self, draft: Draft) -> str:
        bind(self._connection, draft.relations([self._view.name]))
        return f"from {quote_table(self._view.name)}"

    def entities(self, rows: str) -> dict[str, int]:
        """Return the keys of the rows' entities, each with a position that `entity_table` accepts."""
        present = " and ".join(f"{quote(name)} is not null" for name in self._view.entity)
        found = self._connection.sql(f"select distinct {self._entity} from ({rows}) where {present}")
        self._entities = found.to_arrow_table()
        keys = self.keys.of_rows([python_values(column) for column in self._entities.columns])
        return {key: at for at, key in enumerate(keys)}

    def entity_table(self, places: Sequence[int | None]) -> pa.Table:
        return self._entities.take(pa.array(places, pa.int64()))

    def only(self, rows: str, keys: Sequence[str]) -> str:
        """Return a query for the rows that belong to these entities."""
        parts, names = [self.keys.parts(key) for key in keys], self._view.entity
        columns = {name: pa.array([each[at] for each in parts], pa.string()) for at, name in enumerate(names)}
        self._connection.register("wanted", pa.table(columns))
        typed = ", ".join(f"try_cast({quote(n)} as {kind}) as {quote(n)}" for n, kind in names.items())
        return f"from ({rows}) semi join (select {typed} from wanted) using ({self._entity})"

    def packed(self, rows: str, cut: int | None = None) -> Iterator[dict[str, bytes]]:
        return self._packed(self._in_instants(rows), cut)

    def extended(self, rows: str, stored: Mapping[int, bytes], cut: int) -> Iterator[dict[str, bytes]]:
        """Yield timelines that merge new rows into `stored` entries, which are keyed by their entity's position.

        An earlier row that lost to a stored entry would lose again, so none has to be read.
        """
        new = self._in_instants(rows)
        schema = self._connection.sql(f"from ({new}) limit 0").to_arrow_table().schema
        pairs = [(place, entry) for place, packed in stored.items() for entry in unpack(packed)]
        table = self.entity_table([place for place, _ in pairs])
        places = (EVENT_AT, KNOWN_AT, *range(FEATURES_AT, FEATURES_AT + len(self._view.features)))
        for at, field in zip(places, list(schema)[table.num_columns :], strict=True):
            table = table.append_column(field.name, pa.array([entry[at] for _, entry in pairs], field.type))
        self._connection.register("stored", table)
        typed = ", ".join(f"cast({quote(name)} as {kind})" for name, kind in self._stored.items())
        return self._packed(f"{new} union all select {typed} from stored", cut)

    def rows(self, rows: str) -> Iterator[tuple[str, int, list[Any]]]:
        """Yield the key, event time and features of each row, even of one that is never in force."""
        for key, event, _, *values in self._fetched(self._in_instants(rows), times=2):
            yield key, event, values

    def _in_instants(self, rows: str) -> str:
        """Return a query for the entity, the event time, the time known or null, and the features."""
        event, *known = self._view.instants
        times = f"{event} as {_EVENT}, {known[0] if known else 'null::timestamptz'} as {_KNOWN}"
        return f"select {self._entity}, {times}, {', '.join(map(quote, self._view.features))} from ({rows})"

    def _packed(self, rows: str, cut: int | None) -> Iterator[dict[str, bytes]]:
        entities = groupby(self._entries(rows, cut), itemgetter(0))
        while batch := {key: pack([list(e[1:]) for e in own]) for key, own in islice(entities, _BATCH)}:
            yield batch

    def _entries(self, rows: str, cut: int | None) -> Iterator[tuple[Any, ...]]:
        timeline = self._plain.timeline(f"select *, {_KNOWN} as {quote(_KNOWN_AGAIN)} from ({rows})")
        if cut is not None:
            gives_way = f"lead({FROM}) over (partition by {self._entity} order by {FROM})"
            timeline = f"from ({timeline}) qualify coalesce({gives_way} > make_timestamptz({cut}), true)"
        features = ("null" if name in self._view.withheld else quote(name) for name in self._view.features)
        columns = ", ".join([*map(quote, (FROM, UNTIL, EVENT, _KNOWN_AGAIN)), *features])
        query = f"select {self._entity}, {columns} from ({timeline}) order by {self._entity}, {FROM}"
        return self._fetched(query, times=FEATURES_AT)

    def _fetched(self, query: str, times: int) -> Iterator[tuple[Any, ...]]:
        """Yield the rows of a query whose columns are the entity, `times` timestamps, and the features."""
        width = len(self._view.entity)
        for batch in self._connection.sql(query).to_arrow_reader(_BATCH):
            keys = self.keys.of_rows([python_values(column) for column in batch.columns[:width]])
            instants = (
                column.cast(pa.int64()).to_pylist() for column in batch.columns[width : width + times]
            )
            yield from zip(keys, *instants, *map(python_values, batch.columns[width + times :]), strict=True)
