import json
from datetime import UTC, datetime

import pytest

from headwater.project.errors import HeadwaterError, UsageError
from tests.library.workspace import Workspace, at_most


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    """Release 1 has the amount 10. Release 2 corrects it to 11, adds a day with 20, and edits a view."""
    shop = Workspace(tmp_path_factory.mktemp("travel") / "shop")
    shop.source()
    shop.suite("raw.orders", at_most("amount", 100))
    view = "{{ config(materialized='view') }} select id, amount * %d as cents, 'raw.orders' as origin from %s"
    shop.model("staging.cents", view % (100, "{{ source('raw', 'orders') }}"))
    shop.model(
        "staging.total",
        "{{ config(materialized='view') }} select sum(cents) as cents from {{ ref('cents') }}",
    )
    shop.deliver(1, (1, 10))
    shop.run(1)
    shop.project.tag("first")
    shop.model("staging.cents", view % (1000, "{{ source('raw', 'orders') }}"))
    shop.model("marts.later", "select count(*) as n from {{ source('raw', 'orders') }}")
    shop.deliver(1, (1, 11))
    shop.deliver(2, (2, 20))
    shop.run(1, 2)
    shop.deliver(3, (3, 999))
    shop.run(3)
    return shop


def first_published(lake):
    ((seconds,),) = lake.in_catalog("select published from releases where number = 1")
    return datetime.fromtimestamp(seconds + 0.001, UTC)


@pytest.mark.slow
def test_as_of_holds_for_tables_and_views_alike(lake):
    query = (
        "select (select sum(amount) from raw.orders)::int as amount, cents::int as cents from staging.total"
    )
    assert lake.project.sql(query).to_pylist() == [{"amount": 31, "cents": 31000}]
    for version in (1, "first", first_published(lake)):
        assert lake.project.sql(query, as_of=version).to_pylist() == [{"amount": 10, "cents": 1000}]
        assert json.loads(lake.cli("sql", query, "--as-of", version, "--json").stdout)[0]["cents"] == 1000
    assert "later" not in lake.cli("sql", "show all tables", "--as-of", 1).stdout
    assert lake.project.table("raw.orders", as_of=1).to_arrow()["amount"].to_pylist() == [10]


@pytest.mark.parametrize(
    "earlier",
    [
        "raw.orders at (version => 1) a",
        "raw.orders a at (version => 1)",
        "raw.orders AS a AT(VERSION=>'first')",
        'memory."raw"."orders" as a(id, amount) at (version => 3 - 2)',
        "RAW /* é */ . Orders at -- (\n (timestamp => '{time}') as a",
        "raw.orders a at (timestamp => timestamptz '{time}')",
        "(select 'é', orders.* from raw.orders at (version => 1)) a",
    ],
)
def test_one_query_joins_two_versions(lake, earlier):
    source = earlier.format(time=first_published(lake))
    assert lake.rows(f"select a.amount, b.amount from {source} join raw.orders b using (id)") == [(10, 11)]


def test_a_view_at_a_version_has_that_versions_sql_and_tables(lake):
    query = "select a.cents, b.cents from staging.total at (version => 1) a, staging.total b"
    assert lake.rows(query) == [(1000, 31000)]
    assert lake.rows("select origin from staging.cents at (version => 1)") == [("raw.orders",)]
    assert lake.project.sql("from marts.later at (version => 'latest')", as_of=1).to_pylist() == [{"n": 2}]


def test_strings_and_comments_stay_text(lake):
    text = "raw.orders at (version => 99)"
    assert lake.rows(f"select '{text}', $${text}$$ as \"{text}\" /* {text} */ -- {text}") == [(text, text)]


def test_at_works_in_a_pivot_and_beside_a_held_day(lake):
    assert lake.rows(
        "pivot (select id, amount from raw.orders at (version => 1)) on id using max(amount)"
    ) == [(10,)]
    query = "select id from raw.orders except select id from raw.orders at (version => 2)"
    assert lake.project.sql(query, held="2024-01-03")["id"].to_pylist() == [3]
    with pytest.raises(UsageError, match="--held or --as-of, not both"):
        lake.project.sql(query, held="2024-01-03", as_of=1)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("raw.orders at (version => 9)", "There is no release 9"),
        ("raw.orders at (version => 'frist')", "Did you mean 'first'"),
        ("raw.orders at (version => null)", "AT takes a release"),
        ("raw.orders at (timestamp => 1)", "AT takes a release"),
        ("raw.orders at (timestamp => '2001-01-01')", "Nothing was published by"),
        ("marts.later at (version => 1)", "Release 1 has no marts.later"),
        ("orders at (version => 1)", "AT goes after the name of a table"),
        ("raw.orders at (version => 1", "syntax error"),
    ],
)
def test_mistakes(lake, source, message):
    with pytest.raises(HeadwaterError, match=message):
        lake.rows(f"from {source}")


def test_a_result_keeps_to_its_release(shop):
    shop.source()
    shop.deliver(1, (1, 10))
    shop.run(1)
    rows = shop.project.query("select amount from raw.orders where _day = '2024-01-01'")
    shop.deliver(1, (1, 11))
    shop.run(1)
    assert rows.to_arrow()["amount"].to_pylist() == [10]
