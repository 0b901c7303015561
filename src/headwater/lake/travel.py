"""Time travel in SQL: `table AT (VERSION => 12)` is rewritten to read a view in a schema for that release."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from headwater.lake import duck
from headwater.lake.drafts import Draft, Published
from headwater.lake.read_only import one_query
from headwater.lake.store import Lake
from headwater.lake.tokens import Edit, Token, calls, edited, mentions, partner, tokenize
from headwater.project.code import digest
from headwater.project.errors import HeadwaterError, UsageError, suggest
from headwater.state.history import TAG

_EXAMPLE = "marts.revenue at (version => 12)"


def name_at(table: str, draft: Draft) -> str:
    return table.replace(".", f"@{_label(draft)}.", 1)


def relations_at(draft: Draft, table: str) -> duck.Relations:
    """Return the relations behind a table, renamed into its release's schemas, with views rewritten to match."""
    found = {}
    for name, query in draft.relations([table]).items():
        if draft.heads[name].view_sql is not None:
            tokens = tokenize(query)
            if calls(tokens) & {"query", "query_table"}:
                raise HeadwaterError(
                    f"The view {name} names its tables in strings, so it can be read only with --as-of."
                )
            query = edited(query, (_moved(schema, draft) for _, schema in mentions(tokens, draft.heads)))
        found[name_at(name, draft)] = query
    return found


def with_versions(
    lake: Lake, connection: duck.Connection, sql: str, resolve: Callable[[str], int]
) -> tuple[str, duck.Relations]:
    """Return the query without its AT clauses, and the relations that it now reads in their place."""
    tokens, edits, relations = tokenize(sql), list[Edit](), dict[str, str]()
    draft_of = cache(lambda version: Draft(Published(lake, resolve(version))))
    for at, end in _clauses(tokens):
        schema, table = _table_before(tokens, at)
        expression = sql.encode()[tokens[at + 3].end : tokens[end].start].decode()
        draft = draft_of(_version(connection, tokens[at + 2].text, expression))
        if table not in draft.heads:
            raise UsageError(f"Release {draft.base.release} has no {table}.{suggest(table, draft.heads)}")
        relations |= relations_at(draft, table)
        edits += [_moved(schema, draft), (tokens[at], tokens[end], " ")]
    return edited(sql, edits), relations


def _clauses(tokens: Sequence[Token]) -> Iterator[tuple[int, int]]:
    for at in (at for at, token in enumerate(tokens) if token.text == "at"):
        following = [token.text for token in tokens[at + 1 : at + 4]]
        is_clause = following in (["(", "version", "=>"], ["(", "timestamp", "=>"])
        if is_clause and (end := partner(tokens, at + 1)):
            yield at, end


def _table_before(tokens: Sequence[Token], at: int) -> tuple[Token, str]:
    """Return the schema's token and the name of the table that an AT clause follows.

    DuckDB puts an alias before the clause, and Snowflake and Spark after it. Both work here.
    """
    before = tokens[:at]
    if before and before[-1].text == ")":  # names for its columns
        before = before[: partner(before, at - 1) or 0]
    if len(before) > 3 and before[-2].text != ".":
        before = before[: -2 if before[-2].text == "as" else -1]
    if len(before) < 3 or before[-2].text != ".":
        raise UsageError(f"AT goes after the name of a table of the lake, as in {_EXAMPLE}.")
    return before[-3], f"{before[-3].name}.{before[-1].name}"


def _version(connection: duck.Connection, unit: str, expression: str) -> str:
    ((value,),) = connection.execute(one_query(connection, f"select ({expression})::varchar")).fetchall()
    if value is None or (unit == "timestamp" and (value.isdigit() or TAG.fullmatch(value))):
        raise UsageError(
            f"AT takes a release or a tag, as in {_EXAMPLE}, or a time, as in (timestamp => '2026-03-02 06:00')."
        )
    return str(value)


def _moved(schema: Token, draft: Draft) -> Edit:
    return schema, schema, duck.quote(f"{schema.name}@{_label(draft)}")


def _label(draft: Draft) -> str:
    """Return what tells a draft's schemas from those of any release, and of a draft that stages other tables."""
    return f"{draft.base.release}+{digest(*draft.staged)[:8]}" if draft.staged else str(draft.base.release)
