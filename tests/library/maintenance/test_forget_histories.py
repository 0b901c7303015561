"""Whatever happened before an erasure and after it, the lake is that of files that never had the person."""

from random import Random

import pytest

from tests.library.maintenance.forgetting import ANN, HEADER, PEOPLE, WHERE, contents, kept, traces
from tests.library.workspace import at_most, daily, statuses


def define(shop):
    shop.source(columns=PEOPLE, quarantine_up_to="70%", load="merge", key=["id"])
    shop.source("visits", {"id": "bigint"})
    orders, visits = "{{ source('raw', 'orders') }}", "{{ source('raw', 'visits') }}"
    shop.model(
        "marts.who",
        daily() + f"select v._day, upper(o.email) as who from {visits} v join {orders} o using (id)",
    )
    shop.model(
        "marts.sums",
        f"{{{{ config(materialized='table') }}}} select email, sum(amount) as amount from {orders} group by 1",
    )
    shop.suite("raw.visits", at_most("id", 100))
    shop.write(
        "dbt_project/snapshots/past.sql",
        "{% snapshot past %}{{ config(unique_key='email', strategy='check', check_cols=['amount']) }}"
        "select * from {{ ref('sums') }}{% endsnapshot %}",
    )


@pytest.mark.slow
def test_against_a_lake_that_never_had_them(new_workspace):
    random, shop, never = Random(0), new_workspace(), new_workspace()
    for each in (shop, never):
        define(each)
    for step in range(8):
        n, action = (
            random.randint(1, 3),
            random.choice(["run"] * 4 + ["rollback", "maintain"]) if step > 1 else "run",
        )
        if step == 6:
            assert traces(shop)
            before = kept(shop)
            shop.project.forget("orders", WHERE)
            assert [contents(shop, r) for r in before] == [contents(never, r) for r in kept(never)]
        if action == "rollback":
            at = random.randrange(len(kept(never)))
            for each in (shop, never):
                each.project.rollback(kept(each)[at] if step < 6 else kept(each)[0])
        elif action == "maintain":
            for each in (shop, never):
                each.project.tag(f"at{step}", kept(each)[0])
                each.project.maintain(retention="0d")
        else:
            others = [(random.randint(2, 4), "bob@x", step), (5, "cy@x", random.choice([1, "bad"]))]
            hers = [(1, ANN, random.choice([7, 8, "bad"]))] * (step == 0 or random.random() < 0.6)
            visits = [(1,), (2,), (random.choice([3, 4, 5, 999]) if step else 3,)]
            for each, rows in ((shop, hers + others), (never, others)):
                each.deliver(n, *rows, header=HEADER)
                each.deliver(n, *visits, name="visits", header="id")
            assert statuses(shop.run(n)) == statuses(never.run(n))
    assert (contents(shop), traces(shop)) == (contents(never), set())
