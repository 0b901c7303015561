"""Runs the labelled queries through `Project.search`, and through BM25 on the same text."""

import re
from datetime import UTC, datetime

import tantivy
import yaml

import headwater
from benchmarks.relevance.corpus import HERE, corpus
from headwater.extensions.search.documents import card_of
from headwater.extensions.search.text import stems
from headwater.state import entries as records
from headwater.state import schema
from headwater.state.database import Database

TOP = 5


def stocked(root, made=None):
    """A project whose catalog holds a corpus."""
    made = made or corpus()
    root.mkdir(parents=True, exist_ok=True)
    (root / "headwater.yml").touch()
    (root / "glossary.yml").write_text(yaml.safe_dump({"terms": made.glossary}))
    project, today = headwater.open(root), datetime.now(UTC).date()
    database = Database(project.settings)
    records.supply(database, "benchmark", made.entries)
    used = [{"name": name, "day": today, "queries": n} for name, n in made.queries.items() if n]
    database.add_missing(schema.table_uses, used)
    return project, made.entries


def plain_bm25(entries):
    """All of an entry's text in one field, cut into words and stemmed as Headwater does it."""
    fields = tantivy.SchemaBuilder().add_text_field("text", tokenizer_name="whitespace")
    index = tantivy.Index(fields.add_text_field("name", stored=True).build())
    with index.writer(num_threads=1) as writer:
        for entry in entries:
            text = "".join(card_of(entry, entry.name).stems).replace("|", "")
            writer.add_document(tantivy.Document(name=entry.name, text=text))
    index.reload()
    searcher = index.searcher()

    def names(query):
        # It knows no qualifiers, so is given their values as words.
        words = stems(re.sub(r"\w+:", " ", query)).split()
        asked = [(tantivy.Occur.Should, tantivy.Query.term_query(index.schema, "text", w)) for w in words]
        hits = searcher.search(tantivy.Query.boolean_query(asked), TOP).hits
        return [searcher.doc(address)["name"][0] for _, address in hits]

    return names


def score(project, entries, half):
    """Prints totals only, so that nobody tunes on the queries that are kept aside."""
    cases = yaml.safe_load((HERE / f"{half}.yml").read_text())
    print(f"  {half}: {len(cases)} queries over {len(entries):,} entries")
    ways = {
        "Headwater": lambda query: [result.name for result in project.search(query).results[:TOP]],
        "plain BM25": plain_bm25(entries),
    }
    for label, names in ways.items():
        ranks = [rank(names(case["query"]), case["right"]) for case in cases]
        found, first = sum(map(bool, ranks)), ranks.count(1)
        print(
            f"    {label:<12}in the top {TOP}: {found} ({found / len(cases):.1%})"
            f"   first: {first} ({first / len(cases):.1%})"
        )


def rank(names, right):
    return next((at for at, name in enumerate(names, 1) if name in right), None)
