"""`persist_docs` gives readers the comments that plain dbt leaves in its database."""

import pytest

from tests.library.workspace import daily


@pytest.mark.slow
def test_descriptions_are_comments_only_where_dbt_persists_them(shop):
    shop.source()
    shop.deliver(1, (1, 10))
    orders = "select _day, id from {{ source('raw', 'orders') }}"
    shop.model(
        "marts.kept", daily() + "{{ config(persist_docs={'relation': true, 'columns': true}) }}" + orders
    )
    shop.model("marts.plain", orders)
    columns = "[{name: ID, description: The key}, {name: gone, description: Was here}]"
    entries = (f"{{name: {name}, description: It's here, columns: {columns}}}" for name in ("kept", "plain"))
    shop.write("dbt_project/models/docs.yml", f"models: [{', '.join(entries)}]")

    shop.run(1)

    commented = "where comment is not null and not internal"
    assert shop.rows(f"select view_name, comment from duckdb_views() {commented}") == [("kept", "It's here")]
    assert shop.rows(f"select table_name, column_name, comment from duckdb_columns() {commented}") == [
        ("kept", "id", "The key")
    ]
