"""Which models a fresh view may rest on, and for which SQL its work is narrowed to the entities that changed."""

from types import SimpleNamespace

import duckdb
import pytest

from headwater.extensions.features.online.fresh.narrowing import key_columns
from headwater.extensions.features.recipe_steps import Recipe, RecipeStep
from headwater.extensions.features.timelines import View
from headwater.project.errors import ProjectError
from headwater.project.features import FeatureSpec
from tests.library.streaming.test_fresh import ORDERS, whole
from tests.library.workspace import daily

TABLES = {
    "raw.orders": "select (n % 4)::bigint as id, (n % 3)::bigint as friend, n as amount from range(24) t(n)",
    "marts.people": "select n as id, n % 2 as team from range(6) t(n)",
}
APART = [
    "select id, sum(amount) as v from raw.orders group by id",
    "select friend as id, sum(amount) as v from raw.orders where amount > 3 group by 1 having v > 0",
    "from raw.orders select distinct on (id) id, amount order by id, amount desc",
    "select * exclude (friend), sum(amount) over (partition by id order by amount) as v from raw.orders",
    "select id, sum(amount) over w as v from raw.orders window w as (partition by id)",
    "with a as (select * from raw.orders), b as (select id, max(amount) as m from a group by all) "
    "select id, amount - m as v from a join b using (id)",
    "select p.id, count(o.id) as v from marts.people p left join raw.orders o on o.id = p.id group by all",
    "select id, amount / (select count(*) from marts.people) as v from raw.orders",
    "select o.id, team from marts.people p join raw.orders o on o.friend = p.id",
]
MIXED = [
    "select id, amount / sum(amount) over () as v from raw.orders",
    "select id, rank() over (partition by friend order by amount) as v from raw.orders",
    "select id, sum(amount) over w as v from raw.orders window w as (order by amount)",
    "select id, amount from raw.orders qualify amount = max(amount) over ()",
    "select id, amount / (select sum(amount) from raw.orders) as v from raw.orders",
    "select id, amount from raw.orders where id in (select friend from raw.orders where amount > 22)",
    "with t as (select sum(amount) as s from raw.orders) select id, amount / s as v from raw.orders, t",
    "with t as (from raw.orders) select id, (select count(*) from t) as v from raw.orders",
    "select id, amount from raw.orders order by amount limit 3",
    "select id, amount from (from raw.orders order by amount limit 3)",
    "select distinct on (friend) id, amount from raw.orders order by friend, amount",
    "select a.id, sum(b.amount) as v from raw.orders a join raw.orders b on a.friend = b.id group by all",
    "select a.id, b.amount from raw.orders a join raw.orders b on a.id = b.id or a.amount = 1",
    "select a.id, b.amount from raw.orders a join raw.orders b on a.id = b.friend",
    "select a.id, a.amount from raw.orders a anti join raw.orders b on a.amount = b.amount + 1",
    "select o.id, team from marts.people p asof join raw.orders o on o.amount <= p.id",
    "select o.id, team from raw.orders o positional join marts.people",
    "select p.id, count(*) as v from marts.people p join raw.orders o on o.id = p.team group by all",
    "select id, amount from raw.orders union all select friend, amount from raw.orders",
    "select id % 2 as id, amount from raw.orders",
    "select max(id) as id, sum(amount) as v from raw.orders group by friend",
    "select * replace (amount // 9 as id) from raw.orders",
    "select id, count(*) as v from raw.orders group by rollup (id, friend)",
    "select id, amount from raw.orders as t(friend, id, amount) where friend > 0",
    "select id, (select max(amount) from query_table('raw.orders')) as v from raw.orders",
]


@pytest.fixture(scope="module")
def lake():
    with duckdb.connect() as connection:
        for name, rows in TABLES.items():
            connection.execute(f"create schema {name.partition('.')[0]}; create table {name} as {rows}")
        yield connection


def key_of(lake, sql):
    found = {name: lake.sql(query) for name, query in (TABLES | {"features.v": sql}).items()}
    types = {name: dict(zip(r.columns, map(str, r.types), strict=True)) for name, r in found.items()}
    draft = SimpleNamespace(
        heads=dict.fromkeys(types, SimpleNamespace(view_sql=None, view_inputs=())),
        schema=lambda name, parts: SimpleNamespace(types=types[name]),
    )
    recipe = Recipe({"raw.orders": "shop"}, (RecipeStep("features.v", sql, False, (), ()),))
    view = View("features.v", FeatureSpec(entity="id", event_time="seen"), types["features.v"], "UTC")
    return key_columns(draft, recipe, view).get("id", {}).get("raw.orders")


@pytest.mark.parametrize("sql", APART)
def test_an_entity_that_is_kept_apart_has_the_same_rows_from_its_own_alone(lake, sql):
    own = sql.replace("raw.orders", f"(from raw.orders where {key_of(lake, sql)} = 1)")
    whole_way, narrowed = (lake.sql(f"from ({q}) where id = 1 order by all").fetchall() for q in (sql, own))
    assert whole_way == narrowed != []


@pytest.mark.parametrize("sql", MIXED)
def test_sql_that_may_mix_entities_is_not_narrowed(lake, sql):
    assert key_of(lake, sql) is None


@pytest.mark.slow
def test_a_path_that_sql_alone_cannot_take_is_refused(shop):
    def refusal(source="{{ ref('between') }}"):
        shop.model("features.v", f"{whole()}select id, _day as seen, amount from {source}")
        with pytest.raises(ProjectError, match=r"features/v\.sql: features: fresh: ") as raised:
            shop.run(1)
        return str(raised.value)

    shop.source()
    assert "reads no source with 'push: true'" in refusal(ORDERS)
    checked = shop.cli("check")
    assert checked.exit_code == 1 and "reads no source with 'push: true'" in checked.output
    shop.source(push=True)
    shop.job("tidy", "raw_orders", "return raw_orders")
    assert "clean.tidy (spark_jobs/tidy.py) is a Spark job" in refusal("{{ source('clean', 'tidy') }}")
    for why, start in {
        "is cumulative": "{{ config(materialized='incremental') }}",
        "has a hook": "{{ config(materialized='table', post_hook='select 1') }}",
        "uses env_var": daily() + "-- {{ env_var('HOME') }}\n",
    }.items():
        shop.model("marts.between", f"{start} select * from {ORDERS}")
        assert why in refusal()
    (shop.root / "dbt_project/models/marts/between.sql").unlink()
    python = "def model(dbt, session):\n    return dbt.source('raw', 'orders')\n"
    shop.write("dbt_project/models/marts/between.py", python)
    assert "is a Python model" in refusal()
