"""Recognises the queries that only choose and compute columns, and filter rows."""

from sqlglot import exp

from headwater.lineage.tracing.sql_parser import allow_only, parse
from headwater.lineage.tracing.values import Untraceable


def is_row_by_row(sql: str, dialect: str) -> bool:
    """Return whether each row of a query's result comes from one row of its input.

    A bare aggregate passes too. That is safe, since no column of its input can be selected beside it.
    """
    try:
        query = parse(sql, dialect)
        allow_only(query, "expressions", "from_", "where", "order", "limit")
        for table in query.find_all(exp.Table):
            allow_only(table, "this", "db", "alias")
    except Untraceable:
        return False
    return isinstance(query, exp.Select) and len(list(query.find_all(exp.Query, exp.Window))) == 1
