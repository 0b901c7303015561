"""Recognises an erased person's records by marks: salted hashes of their values.

Where a record's columns cannot be told apart, hashes of the values' words are matched instead.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from headwater.lake.duck import Connection, in_zone, literal
from headwater.project.columns import Column, header_key, spellings
from headwater.project.contracts import Source
from headwater.project.errors import ProjectError
from headwater.state.erasures import Mark, Phrase

AT = "__at"  # the column that holds each record's number, in a query of records
# An address or a decimal is one word, so that ann@x.org is not found in ann@x.org.uk, nor 42 in 42.50.
WORD = re.compile(r"[\w@+]+(?:[-.'][\w@+]+)*")
_VAGUE = re.compile(r".{,3}|[\d.]{,8}")


@dataclass(frozen=True)
class Loose:
    """The text of a record whose columns cannot be told apart."""

    whole: str
    in_place: str  # the part where the columns in question would be


def hashed(salt: str, keys: Iterable[str]) -> str:
    """Return SQL for the salted hash of these key expressions."""
    values = ", ".join(f"coalesce(try({key})::varchar, chr(0))" for key in keys)
    return f"sha256(concat_ws(chr(31), {literal(salt)}, {values}))"


def marked(connection: Connection, mark: Mark, records: str) -> list[int]:
    """Return the numbers of the records, in the query `records`, that match the mark."""
    connection.register("marks", pa.table({"hash": pa.array(list(mark.hashes), pa.string())}))
    query = f"select {AT} from ({records}) where {hashed(mark.salt, mark.keys)} in (from marks)"
    with in_zone(connection, mark.timezone):
        return [at for (at,) in connection.execute(query).fetchall()]


def phrases_of(salt: str, values: Iterable[str | None]) -> tuple[Phrase, ...]:
    """Return the salted hash of each value's words, for searching unstructured text."""
    found = (WORD.findall(value.casefold()) for value in values if value)
    return tuple(Phrase(len(w), _hash(salt, w), bool(_VAGUE.fullmatch("".join(w)))) for w in found if w)


def is_mentioned(mark: Mark, texts: Iterable[Loose]) -> Iterator[bool]:
    """Yield, for each text, whether it has all the phrases of one of the mark's people.

    A vague phrase, such as a short number, counts only where its column would be.
    """
    lengths = {phrase.words for phrases in mark.phrases for phrase in phrases}
    by_first = defaultdict(list)
    for phrases in mark.phrases:
        by_first[phrases[0].hash].append(phrases)

    def hashes(text: str) -> set[str]:
        words = WORD.findall(text.casefold())
        runs = {tuple(words[at : at + length]) for length in lengths for at in range(len(words))}
        return {_hash(mark.salt, run) for run in runs}

    for text in texts:
        anywhere = hashes(text.whole)
        in_place = anywhere if text.in_place == text.whole else hashes(text.in_place)
        yield any(
            all(phrase.hash in (in_place if phrase.is_vague else anywhere) for phrase in phrases)
            for first in anywhere.intersection(by_first)
            for phrases in by_first[first]
        )


def text_of(value: Any) -> str:
    """Return all the scalars in a cell or a record, one to a line."""
    return "\n".join(_scalars(value))


def joined(marks: Iterable[Mark]) -> list[Mark]:
    """Merge the marks that have the same keys, so that a row is hashed once however many people were erased."""
    found: dict[str, Mark] = {}
    for mark in marks:
        same = found.setdefault(
            key := repr((mark.keys, mark.salt, mark.timezone, _types(mark.columns))), mark
        )
        found[key] = replace(mark, hashes=same.hashes | mark.hashes, phrases=same.phrases | mark.phrases)
    return list(found.values())


def name_today(source: Source, name: str) -> str:
    """Return the contract's current name for a column that an erasure named. Raises ProjectError if it is gone."""
    if today := spellings(source.contract.columns).get(header_key(name)):
        return today
    raise ProjectError(
        f"{source.table.file}: it has no column {name}, by which `headwater forget` keeps people out of "
        f"{source.table.name}. If the column was renamed, give it 'aliases: [{name}]'. "
        "If files no longer have it, keep it with 'optional: true'. "
        "If the erasure was another source's, and does not concern this one, add 'erasures_from: []'."
    )


def _types(columns: Mapping[str, Column]) -> dict[str, str]:
    return {name: column.sql_type for name, column in columns.items()}


def _hash(salt: str, words: Sequence[str]) -> str:
    return hashlib.sha256(" ".join((salt, *words)).encode(errors="surrogatepass")).hexdigest()


def _scalars(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _scalars(inner)
    elif value is not None:
        yield str(getattr(value, "shown", value))
