"""Collects the person's identifying values during the search, and hashes them into marks."""

from collections.abc import Sequence
from dataclasses import replace
from secrets import token_hex

import pyarrow as pa

from headwater.ingest.erasing.marks import WORD, hashed, joined, phrases_of
from headwater.lake.duck import Connection, quote
from headwater.maintenance.erasure.condition import Clause, ErasureCondition
from headwater.project.contracts import Source
from headwater.state.erasures import Mark


class DataSubject:
    """The person to be erased, as far as the search has identified them."""

    def __init__(
        self,
        connection: Connection,
        source: Source,
        condition: ErasureCondition,
        earlier: Sequence[Mark],
        timezone: str,
    ) -> None:
        """`timezone` is the connection's."""
        self._connection, self._clauses, self._earlier = connection, condition.clauses, earlier
        self._salt = earlier[0].salt if earlier else token_hex(16)
        self._marks = [
            Mark(clause.keys, clause.columns, self._salt, timezone=timezone) for clause in self._clauses
        ]
        # In a merge source a key is one record through time, whatever its other columns said before or will say.
        self.key = source.contract.key if source.table.is_merge else ()
        key_columns = {name: source.contract.columns[name] for name in self.key}
        self._by_key = Mark(tuple(map(quote, self.key)), key_columns, self._salt, timezone=timezone)
        self.columns = {n: c for clause in self._clauses for n, c in clause.columns.items()} | key_columns
        self.values: set[str] = set()  # in the clear, to be masked wherever free text has them

    def learn_from_condition(self) -> None:
        """Add the values that the condition names outright, whether or not any record has them."""
        for at, clause in enumerate(self._clauses):
            for values in clause.spelled_out:
                self._learn(at, values, "(select 1)")

    @property
    def marks(self) -> list[Mark]:
        return [mark for mark in (*self._marks, self._by_key) if mark.hashes or mark.phrases]

    @property
    def all_marks(self) -> list[Mark]:
        """Their marks joined with those of earlier erasures, one of which may have been interrupted."""
        return joined([*self._earlier, *self.marks])

    @property
    def new_keys(self) -> tuple[str, ...]:
        """The keys by which later records will be recognised, or none if earlier erasures already cover them all."""
        if self.all_marks == joined(self._earlier):
            return ()
        return tuple(dict.fromkeys(" and ".join(mark.keys).replace('"', "") for mark in self.marks))

    def learn_from(self, records: str) -> None:
        """Add the identifiers of the matching rows of `records`, a query that has `self.columns`."""
        for at, clause in enumerate(self._clauses):
            own = f"(from ({records}) where {clause.sql})"
            self._learn(at, clause.keys, own)
            if self.key:
                whole = " and ".join(f"{key} is not null" for key in self._by_key.keys)
                query = f"select distinct {hashed(self._salt, self._by_key.keys)} from {own} where {whole}"
                found = {value for (value,) in self._connection.execute(query).fetchall()}
                self._by_key = replace(self._by_key, hashes=self._by_key.hashes | found)

    def learn_from_text(self, texts: Sequence[str]) -> None:
        """Add the words of malformed records that match a pattern such as `email like 'ann@%'`."""
        words = sorted({word for text in texts for word in (*WORD.findall(text), *text.split("\n"))})
        for at, clause in enumerate(self._clauses):
            if words and _is_a_pattern(clause):
                self._connection.register("words", pa.table({next(iter(clause.columns)): words}))
                self._learn(at, clause.keys, f"(from words where try({clause.sql}))")

    def _learn(self, at: int, keys: Sequence[str], rows: str) -> None:
        texts = ", ".join(f"try({key})::varchar" for key in keys)
        found = self._connection.execute(
            f"select distinct {hashed(self._salt, keys)}, {texts} from {rows}"
        ).fetchall()
        mark = self._marks[at]
        phrases = filter(None, (phrases_of(self._salt, values) for _, *values in found))
        self._marks[at] = replace(
            mark, hashes=mark.hashes.union(row[0] for row in found), phrases=mark.phrases.union(phrases)
        )
        self.values.update(value for _, *values in found for value in values if value)


def _is_a_pattern(clause: Clause) -> bool:
    """Return whether a clause is a pattern on one text column, and so can be tried on loose words.

    Under `name > 'x'` or `name <> 'x'`, the words of any record would pass for the person's.
    """
    is_text = [column.type for column in clause.columns.values()] == ["text"]
    return is_text and clause.seeks_text
