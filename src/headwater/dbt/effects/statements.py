"""Splits SQL into statements with DuckDB's parser, and finds what each one writes to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import PurePath

import duckdb

from headwater.lake import duck
from headwater.lake.tokens import Token, calls, partner, tokenize

_CHANGES_ROWS = {"insert", "update", "delete", "merge", "truncate"}
_OBJECTS = {"table", "view", "schema", "sequence", "macro", "function", "type", "index", "secret", "column"}
_BEFORE_A_NAME = {"or", "replace", "ignore", "into", "from", "if", "not", "exists", "only", "table"}
_REMOTE_WRITES = {"postgres_execute", "mysql_execute", "odbc_exec"}
_READERS = ("read_", "parquet_", "glob")


@dataclass(frozen=True)
class Statement:
    """One statement. Its `kind` is DuckDB's name for its type, such as COPY or ATTACH."""

    sql: str
    kind: str

    @cached_property
    def tokens(self) -> list[Token]:
        return tokenize(self.sql)

    @cached_property
    def words(self) -> list[str]:
        """The text of the tokens that are outside all parentheses, after any WITH clause."""
        return [token.text for token in self._outer]

    @property
    def verb(self) -> str:
        return self.words[0] if self.words else ""

    @cached_property
    def object_type(self) -> str:
        """The type of object that a CREATE, DROP, ALTER or COMMENT is about, such as 'table' or 'index'."""
        if self.verb not in ("create", "drop", "alter", "comment"):
            return ""
        return next((word for word in self.words[1:6] if word in _OBJECTS), "")

    @property
    def modifiers(self) -> list[str]:
        """The words between CREATE and the type of object, such as 'temporary'."""
        return self.words[1 : self.words.index(self.object_type)] if self.object_type else []

    @property
    def is_temporary(self) -> bool:
        return not {"temp", "temporary"}.isdisjoint(self.modifiers)

    @property
    def attached_name(self) -> str:
        """The name that an ATTACH gives its database."""
        if "as" in self.words:
            return self._outer[self.words.index("as") + 1].name
        path = next((word.strip("'") for word in self.words if word.startswith("'")), "")
        return PurePath(path).name.split(".")[0]

    @property
    def keeps_existing(self) -> bool:
        """Whether it is a CREATE with IF NOT EXISTS."""
        return self.verb == "create" and self.words[len(self.modifiers) + 2 :][:2] == ["if", "not"]

    @cached_property
    def target(self) -> tuple[str, ...]:
        """The parts of the name of the object that it writes to. Empty if it writes to none."""
        words = self.words
        if self.object_type == "index" and self.verb == "create":
            return self._name_at(words.index("on") + 1)
        if self.object_type:
            name = self._name_at(words.index(self.object_type) + 1)
            return name[:-1] if self.object_type == "column" else name
        if self.verb in _CHANGES_ROWS or (self.kind == "COPY" and not self.written_path):
            return self._name_at(1)
        return self._name_at(2 if words[1:2] == ["analyze"] else 1) if self.kind == "VACUUM" else ()

    @property
    def is_upkeep(self) -> bool:
        """Whether it changes no row of its target, but only a comment, an index or statistics."""
        return self.verb == "comment" or self.object_type == "index" or self.kind == "VACUUM"

    @property
    def new_name(self) -> str | None:
        """The name that an ALTER gives its table or view."""
        renames = self.verb == "alter" and self.words[-3:-1] == ["rename", "to"]
        return self._outer[-1].name if renames else None

    @property
    def written_path(self) -> str | None:
        """The path that a COPY writes to, or None for any other statement."""
        if self.kind != "COPY":
            return None
        direction = next(at for at, word in enumerate(self.words) if word in ("to", "from"))
        return self.words[direction + 1].strip("'\"") if self.words[direction] == "to" else None

    @property
    def exported(self) -> tuple[str, ...]:
        """The parts of the name of the table that a COPY writes to a file, or none."""
        return self._name_at(1) if self.written_path else ()

    @property
    def copies_database(self) -> bool:
        return self.kind == "EXPORT" or self.words[:3] == ["copy", "from", "database"]

    @property
    def writes_remotely(self) -> bool:
        """Whether it calls a function that runs a statement in another database."""
        return not _REMOTE_WRITES.isdisjoint(calls(self.tokens))

    @cached_property
    def names_read(self) -> set[str]:
        """Every name that it mentions, apart from that of its target."""
        return {token.name for token in self.tokens} - set(self.target[-1:])

    def paths_read(self) -> Iterator[str]:
        """Yield the strings that may name a file that it reads."""
        reads_files = any(name.startswith(_READERS) for name in calls(self.tokens))
        for before, token in pairwise(self.tokens):
            if token.text.startswith("'") and (reads_files or before.text in ("from", "join")):
                yield token.text.strip("'")

    @cached_property
    def nested_write(self) -> str | None:
        """The verb of a write that is inside another statement: in a WITH clause, an EXPLAIN ANALYZE or a PREPARE."""
        texts, verbs = [token.text for token in self.tokens], {*_CHANGES_ROWS, "copy"}
        if self.kind == "PREPARE" or (self.kind == "EXPLAIN" and {"analyze", "analyse"} & set(texts[:4])):
            writes = {*verbs, "create", "drop", "alter", "export", "attach"}
            if verb := next((word for word in self.words if word in writes), None):
                return verb
        opened = zip(texts, texts[1:], texts[2:], strict=False)
        in_with = (
            verb for word, bracket, verb in opened if word in ("as", "materialized") and bracket == "("
        )
        return next((verb for verb in in_with if verb in verbs), None) if "with" in texts else None

    def text_of(self, token: Token) -> str:
        """Return a token in its original case."""
        return self.sql.encode()[token.start : token.end].decode().strip()

    @cached_property
    def _outer(self) -> list[Token]:
        tokens = list(_outside_parentheses(self.tokens))
        if tokens and tokens[0].text == "with":
            verbs = (at for at, token in enumerate(tokens) if at and tokens[at - 1].text == "(")
            return tokens[next((at for at in verbs if tokens[at].text in _CHANGES_ROWS), 0) :]
        return tokens

    def _name_at(self, at: int) -> tuple[str, ...]:
        tokens = self._outer
        while at < len(tokens) and tokens[at].text in _BEFORE_A_NAME:
            at += 1
        parts = [token.name for token in tokens[at : at + 1]]
        while at + 2 < len(tokens) and tokens[at + 1].text == ".":
            at += 2
            parts.append(tokens[at].name)
        return tuple(parts)


def split(connection: duck.Connection, sql: str) -> list[Statement]:
    """Return the statements of `sql`, or none if it cannot be parsed: running it then gives the error."""
    try:
        return [Statement(each.query, each.type.name) for each in connection.extract_statements(sql)]
    except duckdb.ParserException:
        return []


def _outside_parentheses(tokens: Sequence[Token]) -> Iterator[Token]:
    """Yield the tokens that are outside all parentheses. Of a bracketed group, only its `(` is yielded."""
    at = 0
    while at < len(tokens):
        if tokens[at].text != ";":
            yield tokens[at]
        at = (partner(tokens, at) or at if tokens[at].text == "(" else at) + 1
