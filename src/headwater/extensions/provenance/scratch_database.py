"""The private database in which one question is worked out, and the numbers that it gives to stored rows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import count
from typing import Any

from headwater.lake import duck
from headwater.lake.positions import FILE, POSITION, with_positions
from headwater.lake.schemas import Schema
from headwater.lake.store import Lake
from headwater.state.partitions import DataFile, Partition

ROW = "__row"  # tells apart the rows of one relation. A set of rows is a table with only this column.
_ROWS_PER_FILE = 2**32


class ScratchDatabase:
    def __init__(self, lake: Lake, connection: duck.Connection) -> None:
        self.lake, self.connection = lake, connection
        self._numbers = count()
        self._files: dict[tuple[str, str, str], int] = {}
        self._parts: list[Partition] = []  # by the number of a file
        self._passing: list[str] = []
        # Models' SQL is run again here, and may read the lake and nothing else.
        allowed = (lake.storage.for_duckdb(DataFile("", 0, 0)).removesuffix("0/"), f"{lake.scratch}/")
        connection.execute(
            f"set allowed_directories = [{', '.join(map(duck.literal, allowed))}]; set enable_external_access = false"
        )

    @cached_property
    def aggregates(self) -> set[str]:
        return set(
            self.column(
                "select distinct function_name from duckdb_functions() where function_type = 'aggregate'"
            )
        )

    def name(self) -> str:
        return f"__{next(self._numbers)}"

    def table(self, query: str, *, lasting: bool = False) -> str:
        return self._create("table", query, lasting=lasting)

    def view(self, query: str) -> str:
        return self._create("view", query, lasting=False)

    def clear(self) -> None:
        """Drop all that is not `lasting`."""
        if self._passing:
            self.connection.execute("; ".join(f"drop {found}" for found in reversed(self._passing)))
        self._passing = []

    def rows(self, queries: Iterable[str], *, lasting: bool = False) -> str | None:
        """A set of the rows that these queries number, or None if there are none."""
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

    def stored(self, parts: Sequence[Partition], schema: Schema) -> str:
        """A query for these parts' rows, each with the same number however it is read."""
        by_schema: dict[str, dict[DataFile, list[int]]] = defaultdict(lambda: defaultdict(list))
        for part in parts:
            for file, number in zip(part.files, self._numbers_of([part]), strict=True):
                by_schema[part.schema][file].append(number)
        selects = [self._numbered(files, self.lake.schema(key), schema) for key, files in by_schema.items()]
        return (
            " union all ".join(selects)
            or f"select *, null::bigint as {ROW} from ({self.lake.select([], schema)})"
        )

    def parts_of(self, rows: str) -> list[Partition]:
        numbers = self.column(f"select distinct {ROW} // {_ROWS_PER_FILE} from {rows}")
        found = {(part.day, part.version): part for part in map(self._parts.__getitem__, numbers)}
        return [found[key] for key in sorted(found)]

    def within(self, rows: str, parts: Sequence[Partition]) -> str:
        """A query for those of a set of stored rows that lie in these parts."""
        return f"from {rows} where {ROW} // {_ROWS_PER_FILE} in (select unnest({self._numbers_of(parts)}::bigint[]))"

    def _numbered(self, numbers: Mapping[DataFile, list[int]], written: Schema, shown: Schema) -> str:
        """A file that several versions share is read once, and gives its rows once for each."""
        own = f"{list(numbers.values())}[{FILE} + 1]"
        number = f"unnest({own})" if any(len(found) > 1 for found in numbers.values()) else f"{own}[1]"
        rows = with_positions(self.lake, list(numbers), written, shown)
        return f"select * exclude ({FILE}, {POSITION}), {number} * {_ROWS_PER_FILE} + {POSITION} as {ROW} from ({rows})"

    def _numbers_of(self, parts: Sequence[Partition]) -> list[int]:
        """Versions of a table can share a file, and then it has a number in each."""
        found = []
        for part in parts:
            for file in part.files:
                found.append(
                    self._files.setdefault((part.version, str(part.day), file.path), len(self._parts))
                )
                if found[-1] == len(self._parts):
                    self._parts.append(part)
        return found

    def _create(self, kind: str, query: str, *, lasting: bool) -> str:
        name = self.name()
        self.connection.execute(f"create temp {kind} {name} as {query}")
        if not lasting:
            self._passing.append(f"{kind} {name}")
        return name


def among(rows: str) -> str:
    return f"{ROW} in (from {rows})"
