"""A pattern that is rewritten for DuckDB finds a match in the same texts as in Python."""

import itertools
import random
import re

import duckdb
import pytest

from headwater.checks.regexes import for_duckdb

PARTS = [
    *("a", "k", ".", "]", "}", "-", " ", "\xe9", "\n", "^", "$", "|", "(", ")", "(?:", "(?P<n>"),
    *("*", "+", "?", "{2}", "{1,}", "{,2}", "[a-k]", "[^a]", "[]a]", "[^]a]", "[[:alpha:]]", r"[\w-]"),
    *(r"\d", r"\D", r"\s", r"\S", r"\w", r"\W", r"\A", r"\Z", r"\.", r"\\", r"\x41", r"\n"),
]
CHARACTERS = "aAk\u212a1\u0663 \n\x0b\x1c\xe9]-"
TEXTS = ["".join(text) for size in range(3) for text in itertools.product(CHARACTERS, repeat=size)]


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_generated_patterns():
    rng, connection, compared = random.Random(0), duckdb.connect(), 0
    connection.execute("create table texts as select unnest(?) as text", [TEXTS])
    for _ in range(400):
        pattern = rng.choice(["", "", "", "(?i)", "(?s)"]) + "".join(rng.choices(PARTS, k=rng.randint(1, 4)))
        try:
            compiled = re.compile(pattern)
        except re.error:
            continue
        if rewritten := for_duckdb(pattern):
            found = connection.execute("from texts where regexp_matches(text, ?)", [rewritten]).fetchall()
            assert [text for (text,) in found] == list(filter(compiled.search, TEXTS)), pattern
            compared += 1
    assert compared > 150
