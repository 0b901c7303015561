"""Refuses SQL that would write. It guards against mistakes, and is no sandbox: a query can read any file."""

import re
from collections.abc import Sequence

from duckdb import StatementType

from headwater.lake.duck import Connection
from headwater.lake.tokens import Token, calls, partner, tokenize
from headwater.project.errors import UsageError

# These write files, change the session, or run SQL from a string, where it cannot be checked.
ACTING = re.compile(
    r"(en|dis)able_(logging|profiling)|truncate_duckdb_logs|(force_)?checkpoint|(add|remove)_grammar_extension"
    r"|(create|destroy|register|deregister)_external_resource(_type)?|query|json_execute_serialized_sql"
)
_QUERY_STARTS = ("select", "from", "with", "pivot", "pivot_wider", "(")
_WRITES = ("copy", "insert", "update", "delete", "merge", "truncate")


def one_query(connection: Connection, sql: str) -> str:
    """Return the query without its closing semicolon. Raises UsageError unless it is one read-only statement."""
    tokens = tokenize(sql)
    explained = tokens[_after_explain(tokens) :]
    body = sql.encode()[explained[0].start :].decode() if explained else sql
    kinds = [statement.type for statement in connection.extract_statements(body)]
    # DuckDB expands a query with a PIVOT into several statements.
    is_pivot = kinds == [StatementType.MULTI] and explained[0].text in _QUERY_STARTS
    if (kinds != [StatementType.SELECT] and not is_pivot) or _writes_in_with(tokens):
        raise UsageError(
            "The lake is read-only here: give one SELECT. Tables change only through a run, "
            "and --out FILE saves a result."
        )
    for name in filter(ACTING.fullmatch, sorted(calls(tokens))):
        raise UsageError(f"The lake is read-only here, and {name}() can do more than read. Leave it out.")
    last = next(token for token in reversed(tokens) if token.text != ";")
    return sql.encode()[: last.end].decode()


def _after_explain(tokens: Sequence[Token]) -> int:
    words = [token.text for token in tokens[:3]]
    if words[:1] != ["explain"] or len(words) < 3:
        return 0
    if words[1] == "(" and words[2] in ("analyze", "analyse", "format"):
        return (partner(tokens, 1) or 0) + 1
    return 2 if words[1] in ("analyze", "analyse") else 1


def _writes_in_with(tokens: Sequence[Token]) -> bool:
    """Return whether a CTE writes. DuckDB counts `with x as (copy ... to 'file') from x` as a SELECT."""
    words = " ".join(token.text if token.text.isalpha() or token.text == "(" else "?" for token in tokens)
    return bool(re.search(rf"\b(as|materialized)( \()+ ({'|'.join(_WRITES)})\b", words))
