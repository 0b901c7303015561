"""Carries a condition on rows from a table to a view of it."""

from sqlglot import exp

from headwater.access.conditions import parsed
from headwater.lineage.columns import Link, Use
from headwater.lineage.derivations import Derivation
from headwater.lineage.tracing.sql_parser import allow_only, parse
from headwater.lineage.tracing.values import Untraceable

NO_ROWS = "false"


def carried(rows: str, source: str, view_sql: str, made: Derivation) -> str:
    """Return the condition on `source` in the view's own column names.

    It is NO_ROWS unless each of the view's rows comes from one row of the source, and has an unchanged copy of
    every column in the condition. A total, say, would still speak of the rows that the condition leaves out.
    """
    copies = {
        links[0].column.lower(): name
        for name, links in made.lineage.columns.items()
        if links and links == (Link(source, links[0].column, Use.IDENTITY),)
    }
    condition = parsed(rows)
    columns = list(condition.find_all(exp.Column))
    is_copied = all(not column.table and column.name.lower() in copies for column in columns)
    if not is_copied or condition.find(exp.Query, exp.Columns) or not _is_one_to_one(view_sql):
        return NO_ROWS
    renamed = [column for column in columns if copies[column.name.lower()].lower() != column.name.lower()]
    for column in renamed:
        column.set("this", exp.to_identifier(copies[column.name.lower()], quoted=True))
    return condition.sql("duckdb") if renamed else rows


def _is_one_to_one(sql: str) -> bool:
    """Return whether the query is a chain of SELECTs that only choose and compute columns, and filter rows."""
    try:
        query = parse(sql, "duckdb")
        for select in query.find_all(exp.Select):
            allow_only(select, "with_", "expressions", "from_", "where", "order")
        for table in query.find_all(exp.Table, exp.Subquery):
            allow_only(table, "this", "db", "catalog", "alias")
    except Untraceable:
        return False
    is_chain = all(
        part is query or isinstance(part.parent, exp.CTE | exp.From | exp.Subquery)
        for part in query.find_all(exp.Query)
    )
    return is_chain and not query.find(exp.Window, exp.SetOperation, exp.Pivot)
