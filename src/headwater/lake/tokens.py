"""A query as DuckDB's own tokenizer splits it, so that strings and comments are never taken for SQL."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import duckdb


@dataclass(frozen=True)
class Token:
    """One token of a query, with its position in the UTF-8 text."""

    start: int  # in bytes
    end: int
    text: str  # in lower case, with its quotes

    @property
    def name(self) -> str:
        return self.text[1:-1].replace('""', '"') if self.text.startswith('"') else self.text


Edit = tuple[Token, Token, str]  # the first and last tokens to replace, and with what


def tokenize(sql: str) -> list[Token]:
    """Return a query's tokens, without its comments."""
    encoded, tokens = sql.encode(), []
    for (start, kind), (end, _) in pairwise([*duckdb.tokenize(sql), (len(encoded), None)]):
        text = encoded[start:end].decode().rstrip()
        if text and kind != duckdb.token_type.comment:
            tokens.append(Token(start, start + len(text.encode()), text.lstrip().lower()))
    return tokens


def edited(sql: str, edits: Iterable[Edit]) -> str:
    encoded = sql.encode()
    for first, last, text in sorted(edits, key=lambda edit: -edit[0].start):
        encoded = encoded[: first.start] + text.encode() + encoded[last.end :]
    return encoded.decode()


def partner(tokens: Sequence[Token], at: int) -> int | None:
    """Return the index of the parenthesis that matches the one at `at`, or None."""
    depth = 0
    for other in range(at, len(tokens)) if tokens[at].text == "(" else range(at, -1, -1):
        depth += {"(": 1, ")": -1}.get(tokens[other].text, 0)
        if not depth:
            return other
    return None


def mentions(tokens: Sequence[Token], tables: Collection[str]) -> Iterator[tuple[str, Token]]:
    """Yield each mention of one of `tables`: its name, and the token of its schema."""
    for schema, dot, table in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if dot.text == "." and (name := f"{schema.name}.{table.name}") in tables:
            yield name, schema


def named_in_strings(tokens: Sequence[Token], tables: Collection[str]) -> list[str]:
    """Return the tables that are named in string literals, as in a call of query_table."""
    strings = " ".join(token.text for token in tokens if token.text.endswith(("'", "$"))).replace('"', "")
    return [name for name in tables if name in strings]


def calls(tokens: Sequence[Token]) -> set[str]:
    """Return the names of the functions that a query may call."""
    return {token.name for token, following in pairwise(tokens) if following.text == "("}
