"""Tells a forgotten person's records by salted hashes: of their values or, in loose text, of their words."""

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

AT = "__at"  # in a query of records, which one each row is
# An address or a decimal is one word, so that ann@x.org is not found in ann@x.org.uk, nor 42 in 42.50.
WORD = re.compile(r"[\w@+]+(?:[-.'][\w@+]+)*")
_VAGUE = re.compile(r".{,3}|[\d.]{,8}")


@dataclass(frozen=True)
class Loose:
    """The text of a record whose columns cannot be told apart."""

    whole: str
    in_place: str  # the part where the columns in question would be


def hashed(salt: str, keys: Iterable[str]) -> str:
    values = ", ".join(f"coalesce(try({key})::varchar, chr(0))" for key in keys)
    return f"sha256(concat_ws(chr(31), {literal(salt)}, {values}))"


def marked(connection: Connection, mark: Mark, records: str) -> list[int]:
    """Which of a query's rows have the mark."""
    connection.register("marks", pa.table({"hash": pa.array(list(mark.hashes), pa.string())}))
    query = f"select {AT} from ({records}) where {hashed(mark.salt, mark.keys)} in (from marks)"
    with in_zone(connection, mark.timezone):
        return [at for (at,) in connection.execute(query).fetchall()]


def phrases_of(salt: str, values: Iterable[str | None]) -> tuple[Phrase, ...]:
    found = (WORD.findall(value.casefold()) for value in values if value)
    return tuple(Phrase(len(w), _hash(salt, w), bool(_VAGUE.fullmatch("".join(w)))) for w in found if w)


def is_mentioned(mark: Mark, texts: Iterable[Loose]) -> Iterator[bool]:
    """For each text in turn."""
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
    """All the scalars in a cell or a record."""
    return "\n".join(_scalars(value))


def joined(marks: Iterable[Mark]) -> list[Mark]:
    """Those on the same keys as one, so that a row is hashed once however many people were forgotten."""
    found: dict[str, Mark] = {}
    for mark in marks:
        same = found.setdefault(
            key := repr((mark.keys, mark.salt, mark.timezone, _types(mark.columns))), mark
        )
        found[key] = replace(mark, hashes=same.hashes | mark.hashes, phrases=same.phrases | mark.phrases)
    return list(found.values())


def name_today(source: Source, name: str) -> str:
    """What the contract now calls a column that an erasure named."""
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
