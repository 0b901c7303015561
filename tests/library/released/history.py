"""A project with a week of varied history. Run as a script, under the released code, it makes the lake.

Both versions import this module, so it may use only what the released one has.
"""

import json
import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import headwater
from tests.library.workspace import Workspace, at_most, daily, day, expect, statuses

ERASED = "ann@example.org"
FEATURES = {"entity": ["customer"], "event_time": "ordered_on", "ttl": "30d"}
MODELS = {
    "staging.stg_orders": "{{ config(event_time='_day') }} select _day, id, customer, cents from {{ source('clean', 'orders') }}",
    "marts.sales": daily(independent_days=True) + "select _day, sum(cents) as cents from {{ ref('stg_orders') }} group by 1",
    "marts.two_days": daily(lookback_days=1) + """
        select _day, sum(cents) over (order by _day range interval 1 day preceding) as cents
        from {{ ref('sales').render() }}""",
    "marts.priced": daily() + """
        select s._day, rate, staff, factor
        from {{ ref('sales') }} s, {{ source('raw', 'rates') }}, {{ source('raw', 'stores') }}, {{ ref('factors') }}""",
    "marts.total": "select sum(cents) as cents from {{ ref('sales') }}",
    "marts.paid": "select sum(amount) as amount from {{ source('raw', 'payments') }}",
    "marts.ledger": "{{ config(materialized='incremental') }} select _day as booked_on, cents from {{ ref('sales') }}"
    "{% if is_incremental() %} where _day > (select max(booked_on) from {{ this }}) {% endif %}",
    "marts.traffic": daily() + """
        select _day, count(*) as visits, any_value(cents) as cents
        from {{ source('raw', 'visits') }} join {{ ref('sales') }} using (_day) group by 1""",
    "features.spending": f"{{{{ config(materialized='table', meta={{'features': {FEATURES}}}) }}}}"
    "select customer, _day as ordered_on, sum(cents) as cents from {{ ref('stg_orders') }} group by all",
}  # fmt: skip
TIERS = """{% snapshot tiers %}{{ config(unique_key='id', strategy='check', check_cols=['tier']) }}
select id, tier from {{ source('raw', 'customers') }}{% endsnapshot %}"""


def define(shop):
    shop.source(columns={"id": "bigint", "customer": "bigint", "amount": "bigint"}, quarantine_up_to="50%")
    shop.suite(
        "raw.orders",
        at_most("amount", 100),
        expect("column_sum_to_be_between", column="amount", max_value=90),
    )
    people = {"id": "bigint", "email": {"type": "text", "tags": ["pii"]}, "tier": "text"}
    shop.source("customers", people, load="merge", key=["id"])
    shop.source("rates", {"rate": "bigint"}, load="snapshot")
    shop.source("stores", {"staff": "bigint"}, load="snapshot", path="landing/stores.csv")
    query = "select id, amount from payments where paid_on = :date order by id"
    shop.source("payments", sql={"url": "${TILL}", "query": query})
    visits = {"id": "bigint", "seen_on": "date"}
    shop.source("visits", visits, pipeline="web", path="landing/visits.csv", day_from="seen_on")
    shop.source("clicks", {"id": "bigint", "price": "double"}, pipeline="web", push=True)
    shop.job("orders", "raw_orders", "return raw_orders.withColumn('cents', F.col('amount') * 100)")
    for name, sql in MODELS.items():
        shop.model(name, sql)
    shop.dbt_tests("stg_orders", id=["not_null", "unique"])
    shop.write("dbt_project/snapshots/tiers.sql", TIERS)
    shop.write("dbt_project/seeds/factors.csv", "factor\n2\n")
    shop.write("landing/stores.csv", "staff\n1\n")


def till(shop):
    """The address of the database that `payments` is queried from, for the variable TILL."""
    return f"sqlite:///{shop.root / 'till.db'}"


def deliver_orders(shop, n, *others):
    """Day n has an order of n by customer 1."""
    shop.deliver(n, (n, 1, n), *others, header="id,customer,amount")


def deliver_rest(shop, n, *customers):
    """On day n, customer 1 moves to tier n, the rate is n, and n is paid."""
    shop.deliver(n, (1, "bo@example.org", f"t{n}"), *customers, name="customers", header="id,email,tier")
    shop.deliver(n, (n,), name="rates", header="rate")
    with closing(sqlite3.connect(shop.root / "till.db")) as database, database:
        database.execute("create table if not exists payments (id, amount, paid_on)")
        database.execute("insert into payments values (?, ?, ?)", (n, n, str(day(n))))


def deliver_visits(shop, last):
    shop.write("landing/visits.csv", "id,seen_on\n" + "".join(f"{n},{day(n)}\n" for n in range(1, last + 1)))


def live_a_week(shop):
    """Days 1 to 4 and 7 end up published, 5 rolled back, 6 held and 8 waiting."""
    deliver_orders(shop, 1, (11, 2, 10))
    deliver_orders(shop, 2, (12, 2, 999))  # quarantined
    deliver_orders(shop, 3, (13, 2, 95))  # over the day's limit
    deliver_rest(shop, 1, (2, "cy@example.org", "new"), (3, ERASED, "new"))
    deliver_rest(shop, 2)
    deliver_rest(shop, 3)
    assert statuses(shop.run(1, 3)) == "pph"
    shop.project.tag("opening")
    assert statuses(shop.approve(3)) == "p"

    deliver_visits(shop, 4)
    for n in range(1, 5):
        shop.project.push("clicks", [{"id": n, "price": "1.5"}], day=day(n), key=f"batch-{n}")
    assert statuses(shop.run(1, 4, pipeline="web")) == "pppp"

    deliver_orders(shop, 1, (11, 2, 20))  # a correction
    shop.run(1)
    shop.write("landing/stores.csv", "staff\n4\n")
    deliver_orders(shop, 4)
    deliver_rest(shop, 4)
    good = shop.run(4).release.number

    deliver_orders(shop, 5)
    deliver_rest(shop, 5)
    assert statuses(shop.run(5)) == "p"
    shop.project.rollback(good, reason="too soon", user="ada")

    deliver_orders(shop, 6, (16, 2, 95))
    deliver_orders(shop, 7)
    deliver_rest(shop, 6)
    deliver_rest(shop, 7)
    assert statuses(shop.run(6, 8)) == "hpw"

    shop.project.forget("customers", f"email = '{ERASED}'", reason="asked", user="ada")
    requests = "select 1 as customer, date '2024-01-04' as asked_on"
    shop.project.training_set("spending", query=requests, at="asked_on", name="spring")
    shop.project.push("clicks", [{"id": 5, "price": "2.5"}], day=day(5))  # no run has taken it


def observe(shop):
    """What a user can read of the lake, as JSON would give it back."""
    project, tables = shop.project, shop.tables()
    why = project.why("marts.sales", "_day = '2024-01-01'", column="cents")
    lineage = json.loads(shop.cli("lineage", "marts.total.cents", "--format", "json").stdout)
    seen = {
        "tables": tables,
        "live": shop.rows("select id, price from live.clicks"),
        "releases": [
            (r.number, r.made_by, r.published_at, r.days, r.reason, [note.user for note in r.approvals])
            for r in project.releases()
        ],
        "as of": {
            str(version): project.sql("from marts.sales order by 1", as_of=version).to_pylist()
            for version in ("opening", *(release.number for release in project.releases()))
        },
        "as held": project.sql("from marts.total", held=day(6)).to_pylist(),
        "days": {
            p.name: (p.published, [o.day for o in p.held], [o.day for o in p.waiting])
            for p in project.status().pipelines
        },
        "decisions": [(d.user, d.reason) for n in (3, 5) for d in project.decisions("shop", day(n))],
        "tags": project.tags(),
        "erasures": [(erasure.source, erasure.reason) for erasure in project.erasures()],
        "training set": project.rebuild_training_set("spring").to_arrow().to_pylist(),
        "online": dict(project.features("spending", {"customer": 1}, at="2024-01-08")),
        "lineage": [(edge["from"], edge["to"]) for edge in lineage["edges"]],
        "why": sorted((record.file, record.record) for record in why.sources),
        "events": len(project.events()),
    }
    return json.loads(json.dumps(seen, default=str))


if __name__ == "__main__":
    made = Workspace(Path(sys.argv[1]))
    os.environ["TILL"] = till(made)
    define(made)
    live_a_week(made)
    Path(sys.argv[2]).write_text(json.dumps(observe(made)))
    print(headwater.__file__)
