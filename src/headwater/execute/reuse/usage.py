"""Lists the columns of an input that can bear on a table's rows: those in its lineage, and those that it leaves out."""

import re

from headwater.lineage.columns import ColumnLineage, Use
from headwater.lineage.derivations import ANY_COLUMN
from headwater.project.tables import DAY, Stage, Table

# On Sail, rows that tie in these steps are put in order by all their other columns.
_MAY_BREAK_TIES = re.compile(r"\.(over|orderBy|sort\w*|drop_?[dD]uplicates)\(")
_BRACKETS_AND_QUERIES = re.compile(r"[()]|\b(?:select|from|order\s+by)\b")


def columns_used(table: Table, lineage: ColumnLineage, read: Table) -> set[str] | None:
    """Return the columns of `read` that a table's rows, or their order, can depend on. None means all of them."""
    used, code = lineage.used().get(read.name, set()), "\n".join(table.code.values())
    if read.name == table.name or ANY_COLUMN in used:
        return None
    if table.stage is Stage.SPARK:
        uses = {link.use for links in (lineage.rows, *lineage.columns.values()) for link in links}
        return None if uses & {Use.WINDOW, Use.SORT} or _MAY_BREAK_TIES.search(code) else used
    # A macro or an ephemeral model may end up in brackets.
    if any(
        _sorts_a_subquery(text if name == table.file else f"({text}") for name, text in table.code.items()
    ):
        return None
    is_snapshot = read.stage is Stage.INGEST and not read.has_rows_by_day
    # dbt gives a batch its days by a filter.
    return used | {DAY} if table.dbt.is_microbatch and not is_snapshot else used


def _sorts_a_subquery(sql: str) -> bool:
    """Return whether a query in brackets has an ORDER BY.

    SQL does not promise that this order outlasts a join, a union or another sort, so lineage drops it. In DuckDB it does.
    """
    is_query: list[bool] = []  # of each bracket that is open
    for mark in _BRACKETS_AND_QUERIES.findall(sql.lower()):
        if mark == "(":
            is_query.append(False)
        elif mark == ")":
            is_query = is_query[:-1]
        elif is_query and not mark.startswith("order"):
            is_query[-1] = True
        elif is_query and is_query[-1]:
            return True
    return False
