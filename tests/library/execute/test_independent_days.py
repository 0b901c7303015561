"""A step's plan decides whether its days run together, and whether a view is read and gated a day at a time."""

import pytest

from headwater.project.errors import ProjectError
from tests.library.workspace import at_most, daily, day, errors, statuses

ORDERS = "{{ source('raw', 'orders') }}"
BY_DAY = "{{ config(event_time='_day') }}"
RUNNING = f"select _day, id, sum(amount) over (order by _day, id) as amount from {ORDERS}"
WEEK = "sum(amount) over (order by _day range interval 2 days preceding)"


@pytest.fixture
def orders(shop):
    shop.source()
    for n, rows in {1: [(1, 10), (2, 10)], 2: [(2, 10), (3, 10)], 3: [(4, 10)]}.items():
        shop.deliver(n, *rows)
    return shop


def builds(shop, first, last):
    """Runs these days. Returns how many times each table was built."""
    project, lines = shop.project, []
    project.progress = lines.append
    assert errors(project.run("shop", day(first), day(last))) == []
    names = [line.partition(",")[0] for line in lines]
    return {name: names.count(name) for name in names}


def test_jobs_run_together_where_their_plans_allow_whatever_they_declare(orders):
    orders.source("names", load="snapshot")
    orders.deliver(1, (1, 7), name="names")
    udf = "return raw_orders.withColumn('amount', F.udf(lambda a: a, 'long')('amount'))"
    # The body, whether it is declared independent, and then its builds and rows.
    jobs = {
        "per_day": ("return raw_orders.dropDuplicates(['_day', 'id'])", False, 1, 5),
        "joined": ("return raw_orders.join(raw_names.select('id'), 'id', 'left')", False, 1, 5),
        "by_id": ("return raw_orders.dropDuplicates(['id'])", True, 3, 5),
        "first": ("return raw_orders.limit(1)", True, 3, 3),
        "summed": ("return raw_orders.groupBy('id').agg(F.sum('amount').alias('amount'))", True, 3, 5),
        "fetched": (
            "return raw_orders.where(F.col('id') == raw_orders.agg(F.max('id')).first()[0])",
            True,
            3,
            3,
        ),
        "hidden": (udf, False, 3, 5),
        "trusted": (udf, True, 1, 5),
    }
    for name, (body, declared, *_) in jobs.items():
        orders.job(name, "raw_orders" + ", raw_names" * ("names" in body), body, independent_days=declared)
    built = builds(orders, 1, 3)
    found = {name: (built[f"clean.{name}"], len(orders.rows(f"from clean.{name}"))) for name in jobs}
    assert found == {name: expected[2:] for name, expected in jobs.items()}


def test_a_job_whose_plan_changes_with_a_dimension_is_split(orders):
    orders.source("modes", load="snapshot")
    orders.deliver(4, (2, 10))
    orders.deliver(5, (2, 10))
    orders.deliver(1, (1, 0), name="modes")
    orders.deliver(4, (1, 1), name="modes")
    body = "return raw_orders.dropDuplicates(['id'] if raw_modes.first().amount else ['_day', 'id'])"
    orders.job("moody", "raw_orders, raw_modes", body, independent_days=True)
    assert statuses(orders.run(1, 5)) == "ppppp"
    assert orders.column("select count(*) from clean.moody") == [7]


def test_models_run_together_where_their_sql_allows_whatever_they_declare(orders):
    declared, hooked = daily(independent_days=True), "{{ config(post_hook='select 1') }}"
    earlier = "{{ source('raw', 'orders').render() }}"
    # The SQL, and then its builds and the sum of its amounts.
    models = {
        "per_day": (daily() + f"select _day, sum(amount) as amount from {ORDERS} group by all", 1, 50),
        "week": (daily(lookback_days=2) + f"select _day, {WEEK} as amount from {earlier}", 1, 170),
        "filtered": (daily(lookback_days=2, independent_days=True) + f"select _day, {WEEK} as amount from {ORDERS}", 3, 90),
        "running": (declared + RUNNING, 3, 70),
        "above": (declared + f"from {ORDERS} where id > (select min(id) from {ORDERS})", 3, 20),
        "dated": (declared + f"select _day, day('{{{{ model.batch.event_time_start }}}}'::date) as amount from {ORDERS}", 3, 9),
        "hidden": (daily() + hooked + f"from {ORDERS}", 3, 50),
        "trusted": (declared + hooked + f"from {ORDERS}", 1, 50),
    }  # fmt: skip
    for name, (sql, *_) in models.items():
        orders.model(f"marts.{name}", sql)
    built = builds(orders, 1, 3)
    found = {
        name: (built[f"marts.{name}"], *orders.column(f"select sum(amount) from marts.{name}"))
        for name in models
    }
    assert found == {name: expected[1:] for name, expected in models.items()}


def test_a_look_back_that_cuts_a_window_short_is_refused(orders):
    window = "Window.orderBy(F.unix_date('_day')).rangeBetween(-2, 0)"
    body = (
        f"from pyspark.sql import Window\nreturn raw_orders.withColumn('n', F.sum('amount').over({window}))"
    )
    orders.job("week", "raw_orders", body, lookback_days=1)
    sql = f"select _day, {WEEK} as n from {{{{ source('raw', 'orders').render() }}}}"
    orders.model("marts.week", daily(lookback_days=1) + sql)
    found = errors(orders.run(1))
    assert sorted(f.check.table for f in found) == ["clean.week", "marts.week"]
    assert all("reads 2 earlier days of raw.orders. Set lookback_days to 2" in str(f) for f in found)
    orders.job("week", "raw_orders", body, lookback_days=2)
    orders.model("marts.week", daily(lookback_days=2) + sql)
    assert builds(orders, 1, 3)["clean.week"] == 1
    assert (
        orders.column("select n from clean.week")
        == orders.column("select n from marts.week")
        == [20, 20, 40, 40, 50]
    )


@pytest.mark.parametrize(
    "views",
    [
        {"lines": BY_DAY + RUNNING},
        {"lines": BY_DAY + f"select _day, sum(amount) over () as amount from {ORDERS}"},
        {"lines": BY_DAY + f"select min(_day) as _day, sum(amount) as amount from {ORDERS}"},
        {"lines": BY_DAY + f"select _day, (select sum(amount) from {ORDERS}) as amount from {ORDERS}"},
        {"lines": BY_DAY + "from {{ ref('under') }}", "under": BY_DAY + RUNNING},
        {"lines": BY_DAY + "from {{ ref('under') }}", "under": f"select _day, sum(amount) over (order by _day desc) as amount from {ORDERS}"},
    ],
)  # fmt: skip
def test_a_view_that_crosses_days_is_gated_on_all_its_rows(orders, views):
    for name, sql in views.items():
        orders.model(f"staging.{name}", sql)
    orders.suite("staging.lines", at_most("amount", 35))
    assert statuses(orders.run(1)) + statuses(orders.run(2)) == "ph"
    assert orders.column("select max(amount) from staging.lines") == [20]


@pytest.mark.parametrize("kind", ["view", "ephemeral"])
def test_a_daily_model_reads_all_the_history_behind_a_view_that_crosses_days(orders, kind):
    orders.model("staging.lines", f"{{{{ config(materialized='{kind}', event_time='_day') }}}}" + RUNNING)
    orders.model("marts.kept", daily(independent_days=True) + "from {{ ref('lines') }}")
    orders.run(1)
    orders.run(2, 3)
    assert orders.column("select amount from marts.kept") == [10, 20, 30, 40, 50]
    orders.deliver(1, (1, 100))
    orders.run(1)
    assert orders.column("select amount from marts.kept") == [100, 110, 120, 130]


def test_a_view_that_keeps_days_apart_is_still_read_a_day_at_a_time(orders):
    orders.model("staging.both", BY_DAY + f"select * from {ORDERS} union all select * from {ORDERS}")
    orders.model(
        "staging.totals", BY_DAY + "select _day, sum(amount) as amount from {{ ref('both') }} group by _day"
    )
    orders.model("marts.kept", daily() + "from {{ ref('totals') }}")
    assert builds(orders, 1, 3)["marts.kept"] == 1
    orders.deliver(1, (1, 1))
    assert {t.table: t.days for t in orders.run(1).release.tables} == dict.fromkeys(orders.tables(), 1)
    assert orders.column("select amount from marts.kept") == [2, 20, 40]


def test_a_view_declared_independent_is_refused_once_its_sql_shows_otherwise(orders):
    names = (
        "{% for c in adapter.get_columns_in_relation(source('raw', 'orders')) %}{{ c.name }}, {% endfor %}"
    )
    config = "{{ config(event_time='_day', meta={'independent_days': true}) }}"
    orders.model("staging.lines", f"{config} select {names} sum(amount) over () as total from {ORDERS}")
    assert "Remove independent_days" in str(errors(orders.run(1))[0])


NAMED = (
    daily() + f"select o._day, c.amount from {ORDERS} o left join {{{{ ref('stg_customers') }}}} c using (id)"
)


def test_the_scaffolds_view_follows_its_contracts_load(orders):
    sample = orders.deliver(1, (1, 1), (2, 2), (3, 3), (4, 4), name="customers")
    orders.deliver(2, (2, 20), name="customers")
    orders.deliver(3, (1, 10), name="customers")
    orders.write("dbt_project/models/.keep", "")
    assert orders.cli("new", "source", "shop.customers", "--from", sample).exit_code == 0
    orders.model("marts.kept", daily() + "from {{ ref('stg_customers') }}")
    assert builds(orders, 1, 2)["marts.kept"] == 1
    contract = orders.root / "sources/shop/customers.yml"
    contract.write_text(contract.read_text().replace("load: daily", "key: [id]\nload: merge"))
    orders.model("marts.named", NAMED)
    assert errors(orders.run(1, 3)) == []
    assert orders.rows("select day(_day), amount from marts.named") == [
        (1, 1),
        (1, 2),
        (2, 20),
        (2, 3),
        (3, 4),
    ]


@pytest.mark.parametrize("file", ["staging/stg_customers.sql", "sources.yml"])
def test_event_time_that_would_hide_a_merged_tables_rows_is_refused(orders, file):
    orders.source("customers", load="merge", key=["id"])
    orders.model("marts.named", NAMED)
    orders.model(
        "staging.stg_customers", BY_DAY * file.endswith("sql") + "from {{ source('raw', 'customers') }}"
    )
    if file.endswith("yml"):
        declared = "sources: [{name: raw, tables: [{name: customers, config: {event_time: _day}}]}]"
        orders.write(f"dbt_project/models/{file}", declared)
    with pytest.raises(
        ProjectError, match=f"{file}: .* only the rows that changed on its day. Remove event_time"
    ):
        orders.run(1)
    assert "Remove event_time" in orders.cli("check").output


def test_the_scaffolds_job_stays_right_when_it_is_edited(orders):
    assert orders.cli("new", "job", "orders").exit_code == 0
    job = orders.root / "spark_jobs/orders.py"
    assert builds(orders, 1, 3)["clean.orders"] == 1
    job.write_text(job.read_text().rstrip() + '.dropDuplicates(["id"])\n')
    orders.run(1, 3)
    assert orders.column("select id from clean.orders") == [1, 2, 2, 3, 4]


def test_the_scaffolds_join_follows_its_inputs_load(orders):
    columns = {"id": "bigint", "tier": "bigint"}
    orders.source("customers", columns, key=["id"])
    for n, rows in {1: [(1, 1), (2, 1), (3, 1), (4, 1)], 2: [(2, 2)], 3: [(1, 3)]}.items():
        orders.deliver(n, *rows, name="customers", header="id,tier")
    orders.project.new_job("tiers", ["raw.orders", "raw.customers"])
    assert builds(orders, 1, 3)["clean.tiers"] == 1
    assert orders.column("select count(tier) from clean.tiers") == [3]
    orders.source("customers", columns, key=["id"], load="merge")
    orders.run(1, 3)
    assert orders.rows("select id, tier from clean.tiers") == [(1, 1), (2, 1), (2, 2), (3, 1), (4, 1)]


def test_a_look_back_must_cover_the_ttl_of_a_feature_view_that_is_a_view(orders):
    spec = {"features": {"entity": ["id"], "event_time": "seen", "ttl": "2d"}}
    config = f"{{{{ config(materialized='view', event_time='_day', meta={spec}) }}}}"
    orders.model("features.spent", config + f"select id, _day as seen, amount as spent, _day from {ORDERS}")
    sql = f"with asked as (select 1 as id, _day from {ORDERS}) from {{{{ point_in_time('asked', ref('spent'), at='_day') }}}}"
    orders.model("marts.joined", daily(lookback_days=1) + sql)
    assert "its ttl is 2d" in str(errors(orders.run(1))[0])
    orders.model("marts.joined", daily(lookback_days=2) + sql)
    orders.run(1, 3)
    assert orders.column("select spent from marts.joined") == [10] * 5
