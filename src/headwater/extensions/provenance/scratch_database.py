"""The temporary DuckDB database in which one provenance question is answered."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import count
from typing import Any, Self

from headwater.lake import duck
from headwater.lake.positions import FILE, POSITION, with_positions
from headwater.lake.query import reading
from headwater.lake.schemas import Schema
from headwater.lake.store import Lake
from headwater.state.partitions import DataFile, Partition

ROW = "__row"  # numbers the rows of a relation. A "set of rows" is a table with only this column.
_ROWS_PER_FILE = 2**32


class ScratchDatabase:
    """Creates temporary tables and views, and gives each stored row a number that is stable for the question."""

    def __init__(self, lake: Lake, connection: duck.Connection) -> None:
        self.lake, self.connection = lake, connection
        self._numbers = count()
        self._files: dict[tuple[str, str, str], int] = {}
        self._partitions: list[Partition] = []  # by the number of a file
        self._temporary: list[str] = []

    @classmethod
    @contextmanager
    def open(cls, lake: Lake) -> Iterator[Self]:
        """Open a database that may read the lake and nothing else, since models' SQL is run again in it."""
        allowed = (*lake.storage.duckdb_roots(), f"{lake.scratch}/")
        with reading(lake) as connection:
            connection.execute(f"set allowed_directories = [{', '.join(map(duck.literal, allowed))}]")
            connection.execute("set enable_external_access = false")
            yield cls(lake, connection)

    @cached_property
    def aggregates(self) -> set[str]:
        return set(
            self.column(
                "select distinct function_name from duckdb_functions() where function_type = 'aggregate'"
            )
        )

    def name(self) -> str:
        """Return a name that no table or column has yet."""
        return f"__{next(self._numbers)}"

    def table(self, query: str, *, lasting: bool = False) -> str:
        return self._create("table", query, lasting=lasting)

    def view(self, query: str) -> str:
        return self._create("view", query, lasting=False)

    def clear(self) -> None:
        """Drop the tables and views that were not created as `lasting`."""
        if self._temporary:
            self.connection.execute("; ".join(f"drop {found}" for found in reversed(self._temporary)))
        self._temporary = []

    def rows(self, queries: Iterable[str], *, lasting: bool = False) -> str | None:
        """Return a set of the row numbers that these queries give, or None if they give none."""
        union = " union all ".join(f"({query})" for query in queries)
        if not union:
            return None
        found = self.table(
            f"select distinct n as {ROW} from ({union}) as t(n) where n is not null", lasting=lasting
        )
        return found if self.count(found) else None

    def count(self, relation: str) -> int:
        return int(self.column(f"select count(*) from {relation}")[0])

    def column(self, query: str) -> list[Any]:
        return [row[0] for row in self.connection.execute(query).fetchall()]

    def stored(self, partitions: Sequence[Partition], schema: Schema) -> str:
        """Return a query for these partitions' rows, with ROW. A row has the same number however it is read."""
        by_schema: dict[str, dict[DataFile, list[int]]] = defaultdict(lambda: defaultdict(list))
        for partition in partitions:
            for file, number in zip(partition.files, self._numbers_of([partition]), strict=True):
                by_schema[partition.schema][file].append(number)
        selects = [self._numbered(files, self.lake.schema(key), schema) for key, files in by_schema.items()]
        return (
            " union all ".join(selects)
            or f"select *, null::bigint as {ROW} from ({self.lake.select([], schema)})"
        )

    def partitions_of(self, rows: str) -> list[Partition]:
        """Return the partitions that hold a set of stored rows, in order of day."""
        numbers = self.column(f"select distinct {ROW} // {_ROWS_PER_FILE} from {rows}")
        found = {
            (partition.day, partition.version): partition
            for partition in map(self._partitions.__getitem__, numbers)
        }
        return [found[key] for key in sorted(found)]

    def within(self, rows: str, partitions: Sequence[Partition]) -> str:
        """Return a query for those of a set of stored rows that lie in these partitions."""
        return f"from {rows} where {ROW} // {_ROWS_PER_FILE} in (select unnest({self._numbers_of(partitions)}::bigint[]))"

    def _numbered(self, numbers: Mapping[DataFile, list[int]], written: Schema, shown: Schema) -> str:
        """Return a query for the numbered rows of files. A file shared by versions gives its rows once for each."""
        own = f"{list(numbers.values())}[{FILE} + 1]"
        number = f"unnest({own})" if any(len(found) > 1 for found in numbers.values()) else f"{own}[1]"
        rows = with_positions(self.lake, list(numbers), written, shown)
        return f"select * exclude ({FILE}, {POSITION}), {number} * {_ROWS_PER_FILE} + {POSITION} as {ROW} from ({rows})"

    def _numbers_of(self, partitions: Sequence[Partition]) -> list[int]:
        """Return a number for each file of these partitions. A file shared by versions has a number in each."""
        found = []
        for partition in partitions:
            for file in partition.files:
                found.append(
                    self._files.setdefault(
                        (partition.version, str(partition.day), file.path), len(self._partitions)
                    )
                )
                if found[-1] == len(self._partitions):
                    self._partitions.append(partition)
        return found

    def _create(self, kind: str, query: str, *, lasting: bool) -> str:
        name = self.name()
        self.connection.execute(f"create temp {kind} {name} as {query}")
        if not lasting:
            self._temporary.append(f"{kind} {name}")
        return name


def among(rows: str) -> str:
    """Return a SQL condition that is true for the rows in a set."""
    return f"{ROW} in (from {rows})"
