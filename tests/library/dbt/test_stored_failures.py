"""The failing rows that a test stores are published, masked and erased as a model's rows are."""

import pytest

from headwater.lineage.tags import Tags
from headwater.state.database import Database
from tests.library.maintenance.forgetting import ANN, HEADER, WHERE
from tests.library.workspace import at_most, daily, day, statuses

pytestmark = pytest.mark.slow

STORED = ["dbt_test__audit.as_table", "dbt_test__audit.as_view"]


@pytest.fixture
def people(shop):
    shop.source(columns={"id": "bigint", "email": {"type": "text", "tags": ["pii"]}, "amount": "bigint"})
    shop.model("marts.lines", daily() + "select * from {{ source('raw', 'orders') }}")
    shop.deliver(1, (1, "bob@x", 5), (2, ANN, ""), header=HEADER)
    return shop


def test_they_follow_releases_tags_and_erasures(people):
    configs = {kind: {"severity": "warn", "store_failures_as": kind} for kind in ("table", "view")}
    people.dbt_tests(
        "lines", amount=[{"not_null": {"name": f"as_{k}", "config": c}} for k, c in configs.items()]
    )
    people.suite("marts.lines", at_most("amount", 10))
    people.deliver(2, (3, "cy@x", ""), (4, "di@x", 99), header=HEADER)
    people.deliver(3, (5, "ed@x", ""), header=HEADER)
    assert statuses(people.run(1, 3)) == "php"
    settings = people.project.settings
    for table in STORED:
        assert people.column(f"select id from {table}") == [2, 5]
        with people.project.cursor(f"select id from {table} where _day = '{day(2)}'", held=day(2)) as cursor:
            assert cursor.fetchall() == [(3,)]
        tags = Tags(settings, Database(settings)).of_columns(table, ["id", "email"])
        assert tags == {"id": set(), "email": {"pii"}}
    assert "Has no owner" not in people.cli("debt").output.partition("\ndbt_test__audit.")[2]
    people.project.forget("orders", WHERE)
    assert [people.column(f"select id from {table}") for table in STORED] == [[5], [5]]
    assert not any(ANN.encode() in content for content in people.lake_files().values())


def test_dbts_flag_stores_those_of_every_test_even_if_there_are_none(people, monkeypatch):
    people.dbt_tests("lines", id=["unique", {"not_null": {"config": {"store_failures": False}}}])
    assert statuses(people.run(1)) == "p"
    monkeypatch.setenv("DBT_STORE_FAILURES", "true")
    assert statuses(people.run(1)) == "p"
    stored = {name: rows for name, rows in people.tables().items() if "audit" in name}
    assert stored == {"dbt_test__audit.unique_lines_id": []}


def test_a_view_that_needs_a_hooks_macro_is_stored(people):
    test = "{{ config(severity='warn', store_failures_as='view') }} select id from {{ ref('lines') }} where odd(id)"
    people.write("dbt_project/tests/odd_ids.sql", test)
    with (people.root / "dbt_project/dbt_project.yml").open("a") as file:
        file.write("on-run-start: create or replace macro odd(n) as n % 2 = 1\n")
    assert statuses(people.run(1)) == "p"
    assert people.column("from dbt_test__audit.odd_ids") == [1]


def test_they_are_the_rows_that_the_test_saw(shop):
    shop.source()
    shop.deliver(1, (1, 5), (1, 5))
    test = "{{ config(severity='warn', store_failures=true) }} select distinct * from {{ source('raw', 'orders') }}"
    shop.write("dbt_project/tests/any_order.sql", test)
    assert "found 1 failure" in shop.run(1).days[0].findings[0].message
    assert shop.rows("from dbt_test__audit.any_order") == [(1, 5)]
