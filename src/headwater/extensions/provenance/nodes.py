"""The nodes of a provenance graph: relations with numbered rows, linked to the relations that they read.

A "doubt", throughout this package, is a sentence that says why an answer may be a superset.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import duckdb

from headwater.extensions.provenance.scratch_database import ROW, ScratchDatabase, among
from headwater.lake import duck
from headwater.lineage.tracing.values import Untraceable

EVERY_ROW = "0"  # as both keys of a link, it makes each row depend on the whole source


@dataclass(frozen=True)
class RowLink:
    """A dependency on `source`: a row depends on the source rows whose `source_key` equals its `key`.

    Both keys are SQL expressions, and either may unnest a list.
    """

    source: "QueryNode"
    key: str
    source_key: str = ROW
    doubt: str = ""  # why the link may reach more rows than the true ones


@dataclass(frozen=True)
class WindowFrame:
    """A window's frame, as four column names. A row also depends on its partition's rows from `first` to `last`."""

    partition: str
    position: str
    first: str
    last: str


@dataclass(frozen=True)
class RowFilter:
    """A join, condition or gate that can drop rows. `passed` is a query for the source rows that get past it."""

    what: str
    passed: str


@dataclass(eq=False)
class QueryNode:
    """One relation in the computation of a table, with links from its rows to the rows of its sources."""

    relation: str  # a table or view with the node's columns, and ROW
    table: str  # the table or view that this node helps to compute
    links: Sequence[RowLink] = ()
    working: str = (
        ""  # where the links' keys are, if not in `relation`. It has the rows that QUALIFY drops too.
    )
    frames: Sequence[WindowFrame] = ()
    row_filters: Mapping["QueryNode", Sequence[RowFilter]] = field(default_factory=dict)
    otherwise: str = "its SQL"  # what drops a row that passes every sieve

    @property
    def sources(self) -> list["QueryNode"]:
        return list(dict.fromkeys([*(link.source for link in self.links), *self.row_filters]))

    @property
    def visible(self) -> str:
        return f"select * exclude ({ROW}) from {self.relation}"

    def back(self, scratch: ScratchDatabase, rows: str) -> Iterator[tuple["QueryNode", str, str]]:
        """Yield each source, with a query for its rows behind `rows`, and any doubt."""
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
        """Yield queries for this node's rows that depend on the `reached` rows, each with any doubt."""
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
        """Yield the causes that dropped some of a source's `rows`, with counts. `fed` are the rows that they fed."""
        used = [query for node, query, _ in (self.back(scratch, fed) if fed else ()) if node is source]
        lost = scratch.rows([" except ".join(f"({query})" for query in (f"from {rows}", *used))])
        for row_filter in self.row_filters.get(source, ()):
            if lost:
                before = scratch.count(lost)
                try:
                    lost = scratch.rows([f"(from {lost}) intersect ({row_filter.passed})"])
                except (duckdb.BinderException, duckdb.DataError):
                    # It may need an alias, or a later condition.
                    yield f"{row_filter.what}, or what follows it", before
                    return
                if gone := before - (scratch.count(lost) if lost else 0):
                    yield row_filter.what, gone
        if lost:
            yield self.otherwise, scratch.count(lost)


def value_key(values: Iterable[str]) -> str:
    return f"hash({', '.join(values) or '0'})"


def by_value(scratch: ScratchDatabase, query: str, source: QueryNode, otherwise: str) -> QueryNode:
    """Return the node of a query that only picks rows or merges equal ones. Rows are linked by their values."""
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
    """Return a query for the rows of a relation whose `key` is among `keys`."""
    return f"select {ROW} from (select {ROW}, {key} as key from {relation}) where key in ({keys})"


def _framed(working: str, frame: WindowFrame, rows: str) -> str:
    """Return a query for the rows in the window frames of `rows`.

    Overlapping frames are merged first, or a running total would take quadratic time.
    """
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
    """Return a query for the rows whose window frames contain any of `rows`."""
    own = f"select {frame.partition} as part, {frame.position} as place from {working} where {among(rows)}"
    return f"""
        select {ROW} from {working} asof join ({own}) as __own
            on __own.part = {frame.partition} and __own.place <= {frame.last}
        where __own.place >= {frame.first}"""
