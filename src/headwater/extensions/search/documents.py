"""Turns a catalog entry into a document of the search index."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

import tantivy

from headwater.extensions.search.text import folded, stems, words
from headwater.state import codec
from headwater.state.entries import Entry, EntryKind

# Raise the number with any change to what this module or `text` produces. Every index is then built again.
FORMAT = f"1, {tantivy.tantivy.__version__}"
STEMMED = ("name", "about", "columns")


class MatchField(IntEnum):
    """The fields of an entry in which a word can match."""

    NAME = 0
    DESCRIPTION = 1
    LABELS = 2  # tags, owner, pipeline and kind
    COLUMNS = 3
    COLUMN_DESCRIPTIONS = 4


@dataclass(frozen=True)
class Card:
    """The text of an entry, prepared for ranking.

    Each word has a space on both sides, so a search for a word or a phrase is a search for a substring.
    """

    entry: Entry  # without its columns, which take long to read
    stems: tuple[str, ...]  # for each MatchField, with a bar between one text and the next
    words: tuple[str, ...]
    columns: tuple[str, ...]


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    for name in STEMMED:
        builder.add_text_field(name, tokenizer_name="whitespace")
    for name in ("name_words", "words"):
        builder.add_text_field(name, tokenizer_name="whitespace", index_option="basic")
    for name in ("key", "facets"):
        builder.add_text_field(name, tokenizer_name="raw", index_option="basic")
    for name in ("card", "entry"):
        builder.add_bytes_field(name, stored=True)
    return builder.build()


SCHEMA = _schema()


def card_of(entry: Entry, name: str, *context: str) -> Card:
    labels = (*entry.tags, entry.owner, entry.pipeline, entry.kind, *entry.also, *context)
    places = (
        [name],
        [entry.description],
        [*labels, *{tag: None for column in entry.columns for tag in column.tags}],
        [column.name for column in entry.columns],
        [column.description for column in entry.columns],
    )
    return Card(
        replace(entry, columns=()),
        tuple(f" {' | '.join(map(stems, texts))} " for texts in places),
        tuple(f" {' '.join(dict.fromkeys(words(' '.join(texts))))} " for texts in places),
        tuple(folded(column.name) for column in entry.columns),
    )


def document(entry: Entry) -> tantivy.Document:
    card, made = card_of(entry, entry.name), tantivy.Document()
    made.add_text("key", entry.key)
    for place, field in zip(MatchField, ("name", "about", "about", "columns", "columns"), strict=True):
        made.add_text(field, card.stems[place])
    made.add_text("name_words", card.words[MatchField.NAME])
    made.add_text("words", "".join(card.words))
    for facet in facets(entry):
        made.add_text("facets", facet)
    made.add_bytes("card", codec.dump(card).encode())
    made.add_bytes("entry", codec.dump(entry).encode())
    return made


def facets(entry: Entry) -> set[str]:
    """Return the qualifiers that match an entry, as `name:value`."""
    states = {
        "described": entry.description,
        "passing": entry.passing,
        "failing": entry.passing is False,
        "published": entry.in_lake,
    }
    values: dict[str, Iterable[str]] = {
        "kind": (entry.kind, *entry.also),
        "owner": (entry.owner, *words(entry.owner)),
        "tag": (*entry.tags, *(tag for column in entry.columns for tag in column.tags)),
        "column": (part for column in entry.columns for part in (column.name, *words(column.name))),
        "name": endings(entry.name),
        "schema": entry.name.split(".")[:-1],
        "pipeline": (entry.pipeline,),
        "reads": () if entry.kind is EntryKind.DAG else entry.reads,
        "is": (state for state, holds in states.items() if holds),
    }
    return {f"{name}:{folded(value)}" for name, own in values.items() for value in own if value}


def endings(name: str) -> Iterator[str]:
    """Yield a name and each dotted suffix of it: marts.sales, then sales."""
    while name:
        yield name
        name = name.partition(".")[2]
