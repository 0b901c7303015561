"""The relations between a table and its inputs, and how each one's rows follow from others'."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import duckdb

from headwater.extensions.provenance.scratch_database import ROW, ScratchDatabase, among
from headwater.lake import duck
from headwater.lineage.tracing.values import Untraceable

EVERY_ROW = "0"  # as both keys of a link


@dataclass(frozen=True)
class RowLink:
    """A row rests on those rows of `source` whose key is its own. Either key may unnest a list."""

    source: "QueryNode"
    key: str
    source_key: str = ROW
    doubt: str = ""  # why that may be more rows than it truly rests on


@dataclass(frozen=True)
class WindowFrame:
    """A row also rests on those of its partition from `first` to `last`. All four are columns."""

    partition: str
    position: str
    first: str
    last: str


@dataclass(frozen=True)
class Sieve:
    """A place where rows can be lost, and a query for those of a source that have come that far."""

    what: str
    passed: str


@dataclass(eq=False)
class QueryNode:
    relation: str  # its columns, and ROW
    table: str  # the table or view that it is a part of the making of
    links: Sequence[RowLink] = ()
    working: str = (
        ""  # where the links' keys are, if not in `relation`. It has the rows that QUALIFY drops too.
    )
    frames: Sequence[WindowFrame] = ()
    sieves: Mapping["QueryNode", Sequence[Sieve]] = field(default_factory=dict)
    otherwise: str = "its SQL"  # what drops a row that passes every sieve

    @property
    def sources(self) -> list["QueryNode"]:
        return list(dict.fromkeys([*(link.source for link in self.links), *self.sieves]))

    @property
    def visible(self) -> str:
        return f"select * exclude ({ROW}) from {self.relation}"

    def back(self, scratch: ScratchDatabase, rows: str) -> Iterator[tuple["QueryNode", str, str]]:
        """For each source, a query for the rows behind these, and any doubt."""
        working = self.working or self.relation
        if self.frames:
            rows = scratch.table(
                " union ".join([f"from {rows}", *(_framed(working, f, rows) for f in self.frames)])
            )
        for link in self.links:
            keys = f"select {link.key} from {working} where {among(rows)}"
            if link.source_key != ROW:
                keys = _having(link.source.relation, link.source_key, keys)
            yield link.source, keys, link.doubt

    def forward(
        self, scratch: ScratchDatabase, reached: Mapping["QueryNode", str]
    ) -> Iterator[tuple[str, str]]:
        """Queries for the rows that rest on those reached, each with any doubt."""
        working = self.working or self.relation
        for link in (link for link in self.links if link.source in reached):
            keys = f"select {link.source_key} from {link.source.relation} where {among(reached[link.source])}"
            rows = _having(working, link.key, keys)
            if self.frames:
                own = scratch.table(rows)
                rows = " union ".join(
                    [f"from {own}", *(_framing(working, frame, own) for frame in self.frames)]
                )
            yield f"select {ROW} from {self.relation} where {ROW} in ({rows})", link.doubt

    def dropped(
        self, scratch: ScratchDatabase, source: "QueryNode", rows: str, fed: str | None
    ) -> Iterator[tuple[str, int]]:
        """What became of those rows of a source that feed none of this node's, and how many they are."""
        used = [query for node, query, _ in (self.back(scratch, fed) if fed else ()) if node is source]
        lost = scratch.rows([" except ".join(f"({query})" for query in (f"from {rows}", *used))])
        for sieve in self.sieves.get(source, ()):
            if lost:
                before = scratch.count(lost)
                try:
                    lost = scratch.rows([f"(from {lost}) intersect ({sieve.passed})"])
                except (
                    duckdb.BinderException,
                    duckdb.DataError,
                ):  # it may need an alias, or a later condition
                    yield f"{sieve.what}, or what follows it", before
                    return
                if gone := before - (scratch.count(lost) if lost else 0):
                    yield sieve.what, gone
        if lost:
            yield self.otherwise, scratch.count(lost)


def value_key(values: Iterable[str]) -> str:
    return f"hash({', '.join(values) or '0'})"


def by_value(scratch: ScratchDatabase, query: str, source: QueryNode, otherwise: str) -> QueryNode:
    """For an operation that only picks among rows, or merges equal ones: a row rests on all that equal it."""
    relation = scratch.table(f"select *, row_number() over () as {ROW} from ({query})")
    ours, theirs = (
        duck.columns_of(scratch.connection, f"from {name}") for name in (relation, source.relation)
    )
    own, key = (
        value_key(
            f"{duck.quote(name)}::{kind}"
            for name, kind in zip(names, ours.values(), strict=True)
            if name != ROW
        )
        for names in (ours, theirs)
    )
    if scratch.count(f"(from {relation} where {own} not in (select {key} from {source.relation}) limit 1)"):
        raise Untraceable("it gives other values each time")
    return QueryNode(relation, source.table, [RowLink(source, own, key)], otherwise=otherwise)


def _having(relation: str, key: str, keys: str) -> str:
    return f"select {ROW} from (select {ROW}, {key} as key from {relation}) where key in ({keys})"


def _framed(working: str, frame: WindowFrame, rows: str) -> str:
    """The rows in the frames of these. Frames that overlap are joined first, or running totals would take n²."""
    spans = (
        f"select {frame.partition} as part, {frame.first} as low, max({frame.last}) as high from {working}"
    )
    reach = "max(high) over (partition by part order by low)"
    return f"""
        select {ROW} from {working}
        asof join (select part, low, {reach} as high from ({spans} where {among(rows)} group by all)) as __span
            on __span.part = {frame.partition} and __span.low <= {frame.position}
        where {frame.position} <= __span.high"""


def _framing(working: str, frame: WindowFrame, rows: str) -> str:
    """The rows in whose frames these are."""
    own = f"select {frame.partition} as part, {frame.position} as place from {working} where {among(rows)}"
    return f"""
        select {ROW} from {working} asof join ({own}) as __own
            on __own.part = {frame.partition} and __own.place <= {frame.last}
        where __own.place >= {frame.first}"""
