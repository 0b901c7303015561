"""A column's collation reaches the SQL that reads it, as it does under plain dbt."""

from tests.library.workspace import daily, expect, statuses

NAMES = "from {{ source('raw', 'orders') }}"
COUNTED = "select count(distinct name) as n from {{ ref('%s') }}"


def test_readers_compare_by_it_and_suites_do_not(shop):
    shop.source(columns={"id": "bigint", "name": "text"})
    shop.deliver(1, (1, "x"), (2, "X"), header="id,name")
    shop.model("marts.names", daily() + f"select _day, name collate nocase as name, name as plain {NAMES}")
    shop.model("marts.copy", "select * from {{ ref('names') }}")
    shop.model("marts.counted", COUNTED % "copy")
    shop.suite("marts.names", expect("column_values_to_be_unique", column="name"))
    assert statuses(shop.run(1)) == "p"
    assert shop.column("from marts.counted") == [1]
    assert shop.rows("select count(distinct name), count(distinct plain) from marts.names") == [(1, 2)]

    shop.model("marts.names", daily() + f"select _day, name, name as plain {NAMES}")
    shop.run(1)
    assert shop.column("from marts.counted") == [2]
