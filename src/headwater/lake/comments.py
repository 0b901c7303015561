"""The comments that dbt's `persist_docs` puts on a table and its columns."""

from collections.abc import Sequence

from headwater.lake import duck


def add_comments(connection: duck.Connection, view: str, comments: Sequence[tuple[str, str]]) -> None:
    """Put a table's comments on its view. Those of columns that it lacks are left out, as dbt leaves them."""
    if not comments:
        return
    name = duck.quote_table(view)
    columns = set(map(str.lower, duck.columns_of(connection, f"from {name}")))
    for column, text in comments:
        if not column:
            connection.execute(f"comment on view {name} is {duck.literal(text)}")
        elif column.lower() in columns:
            connection.execute(f"comment on column {name}.{duck.quote(column)} is {duck.literal(text)}")
