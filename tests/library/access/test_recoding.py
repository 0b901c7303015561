"""A column that recodes a masked one is masked too. One that is only filtered or joined by it is not."""

import json

import pytest

from tests.library.workspace import Workspace, errors

PEOPLE = "{{ source('raw', 'orders') }}"
COLUMNS = {"id": "bigint", "amount": "bigint", "sex": {"type": "text", "tags": ["pii"]}}
RECODED = {
    "named": "case sex when 'F' then 'woman' else 'man' end",
    "flag": "if(sex = 'F', 1, 0)",
    "titled": "case when sex = 'F' then 'Ms ' else 'Mr ' end || id",
    "partly": "case when sex = 'F' then -1 else amount end",
}
FILTERED = {
    "spent": "sum(amount) filter (where sex = 'F') over ()",
    "alike": f"(select sum(o.amount) from {PEOPLE} o where o.sex = p.sex)",
    "running": "sum(amount) over (partition by sex order by id)",
}
TRACKED = """
import numpy as np
from headwater.tracking import track

def model(dbt, session):
    people = track(dbt.source("raw", "orders"))
    people["flag"] = 0
    people.loc[people.sex == "F", "flag"] = 1
    people = people.merge(people.groupby("sex").agg(alike=("amount", "sum")).reset_index(), on="sex")
    return people[["id", "flag", "alike"]]
"""
SNAPSHOT = (
    "{% snapshot seen %}{{ config(unique_key='sex', strategy='check', check_cols=['amount']) }}"
    f"select sex, amount from {PEOPLE}{{% endsnapshot %}}"
)


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    shop = Workspace(tmp_path_factory.mktemp("recoding") / "shop")
    shop.source(columns=COLUMNS)
    shop.deliver(1, (1, 5, "F"), (2, 7, "M"), header="id,amount,sex")
    columns = ", ".join(f"{sql} as {name}" for name, sql in (RECODED | FILTERED).items())
    shop.model("marts.people", f"select id, {columns} from {PEOPLE} p")
    shop.model("marts.copied", "select id, named as kind, spent from {{ ref('people') }}")
    shop.write("dbt_project/models/marts/tracked.py", TRACKED)
    shop.write("dbt_project/snapshots/seen.sql", SNAPSHOT)
    shop.job(
        "coded", "raw_orders", "return raw_orders.select('id', F.when(F.col('sex') == 'F', 1).alias('flag'))"
    )
    assert shop.run(1).settled
    return shop


def masked(shop):
    return {table.table: set(table.masked) for table in shop.project.access("ada", ["viewer"])}


@pytest.mark.slow
def test_pii_follows_a_recoding_in_every_engine(people):
    assert masked(people) == {
        "raw.orders": {"sex"},
        "marts.people": set(RECODED),
        "marts.copied": {"kind"},
        "marts.tracked": {"flag"},
        "clean.coded": {"flag"},
        "snapshots.seen": {"sex", "dbt_scd_id"},
    }
    steps = json.loads(people.cli("why", "marts.copied", "--where", "id = 1", "--json").stdout)["steps"]
    assert steps[0]["values"] == [{"id": 1, "kind": "***", "spent": 5}]


@pytest.mark.slow
def test_a_failing_dbt_test_does_not_show_a_recoding(shop):
    shop.source(columns=COLUMNS)
    shop.deliver(1, (1, 5, "F"), header="id,amount,sex")
    shop.write(
        "dbt_project/tests/none.sql", f"select id, if(sex = 'F', 'wo' || 'man', '') as kind from {PEOPLE}"
    )
    assert errors(shop.run(1))
    shown = shop.cli("status").output
    assert "***" in shown and "woman" not in shown
