"""A table that is tagged pii, with no column that is, has the tag on all of them."""

import pytest

ORDERS = "{{ source('raw', 'orders') }}"
TAGGED = "{{ config(tags=['pii']) }}"


@pytest.mark.slow
def test_a_tagged_seed_model_or_job_masks_its_columns(shop):
    shop.source(columns={"id": "bigint", "amount": {"type": "bigint", "tags": ["pii"]}})
    shop.deliver(1, (1, 5))
    shop.write("dbt_project/seeds/staff.csv", "id,name\n1,Ann\n")
    shop.write("dbt_project/seeds/staff.yml", "seeds: [{name: staff, config: {tags: [pii]}}]")
    shop.model("marts.served", f"select o.id, name from {ORDERS} o join {{{{ ref('staff') }}}} using (id)")
    shop.model("marts.vague", f"{TAGGED} select id from {ORDERS}")
    shop.model("marts.precise", f"{TAGGED} select id, amount from {ORDERS}")
    shop.job("ids", "raw_orders", "return raw_orders.select('id')", tags=["pii"])
    assert shop.run(1).settled
    assert {table.table: set(table.masked) for table in shop.project.access("ada", ["viewer"])} == {
        "raw.orders": {"amount"},
        "seeds.staff": {"id", "name"},
        "marts.served": {"name"},
        "marts.vague": {"id"},
        "marts.precise": {"amount"},
        "clean.ids": {"id"},
    }
