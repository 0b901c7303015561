"""Loads small inputs into a DuckDB database, so that each of their readers need not open their files."""

from collections import Counter
from dataclasses import dataclass
from itertools import count

import duckdb

from headwater.lake import duck
from headwater.lake.small_batches import MEMORY_SHARE, RecentBatches, is_small
from headwater.lake.store import FileQuery

_DATABASE, _ARROW = "_headwater_inputs", "_headwater_batch"
_BYTES_PER_CELL, _BYTES_PER_COLUMN = 16, 2**18  # DuckDB gives each column a block
_CELLS_PER_OPENING = 5000  # loading so many values takes as long as opening one file


@dataclass(frozen=True)
class _Loaded:
    table: str
    size: int


class LoadedInputs:
    """Copies of small inputs, in a hidden database that is attached to a connection's own.

    An input is loaded at once if its rows are among the recent batches. Any other is loaded once its readers have
    spent as long on opening its files as loading it would take, since they may want few of its columns.
    """

    def __init__(self, connection: duck.Connection, recent: RecentBatches) -> None:
        self._connection, self._recent = connection, recent
        self._loaded: dict[str, _Loaded] = {}  # by query, the least recently read first
        self._reads = Counter[int]()  # by the hash of a query: how often it was left to read its files
        self._numbers = count()
        self._capacity: float | None = None

    def swap(self, relations: duck.Relations) -> duck.Relations:
        """Return the relations, reading copies where that is quicker. They are valid until the next call."""
        for query in relations.values():
            if query in self._loaded:
                self._loaded[query] = self._loaded.pop(query)
            elif isinstance(query, FileQuery):
                self._consider(query, relations)
        return {
            name: f"from {self._loaded[query].table}" if query in self._loaded else query
            for name, query in relations.items()
        }

    def _consider(self, query: FileQuery, in_use: duck.Relations) -> None:
        cells = sum(file.rows for file in query.files) * query.width
        if not is_small(len(query.files), cells):
            return
        rows = self._recent.rows(query.files)
        if rows is None and self._reads[hash(query)] * len(query.files) * _CELLS_PER_OPENING <= cells:
            self._reads[hash(query)] += 1
            return
        stored = sum(file.size for file in query.files) if rows is None else rows.nbytes
        size = max(cells * _BYTES_PER_CELL, stored) + query.width * _BYTES_PER_COLUMN
        table = f"{_DATABASE}.main.input_{next(self._numbers)}"
        try:
            if not self._make_room(size, in_use):
                return
            if rows is None:
                self._connection.execute(f"create table {table} as {query}")
            else:
                self._connection.register(_ARROW, rows)
                try:
                    self._connection.execute(f"create table {table} as select {query.columns} from {_ARROW}")
                finally:
                    self._connection.unregister(_ARROW)
        except duckdb.Error:  # its reader will meet the error, if that reads the part at fault
            return
        self._loaded[query] = _Loaded(table, size)

    def _make_room(self, size: int, in_use: duck.Relations) -> bool:
        """Drop the copies that were read longest ago until `size` more bytes fit. Returns whether they do."""
        if self._capacity is None:
            self._connection.execute(f"attach ':memory:' as {_DATABASE} (hidden true)")
            self._capacity = duck.limits(self._connection)[1] * MEMORY_SHARE
        spare = [query for query in self._loaded if query not in in_use.values()]
        excess = size + sum(each.size for each in self._loaded.values()) - self._capacity
        if excess > sum(self._loaded[query].size for query in spare):
            return False
        while excess > 0:
            dropped = self._loaded.pop(spare.pop(0))
            self._connection.execute(f"drop table {dropped.table}")
            excess -= dropped.size
        return True
