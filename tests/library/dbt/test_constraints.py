"""The constraints of an enforced contract hold in every kind of model."""

import pytest
import yaml

from headwater.project.errors import ProjectError
from tests.library.workspace import daily, errors, statuses

pytestmark = pytest.mark.slow

ROWS = "select _day, id, amount from {{ source('raw', 'orders') }}"
KINDS = {
    "whole": ROWS,
    "growing": "{{ config(materialized='incremental') }}" + ROWS
    + " {% if is_incremental() %} where _day > (select max(_day) from {{ this }}) {% endif %}",
    "by_day": daily() + ROWS,
}  # fmt: skip
TO_PRICES = {"type": "foreign_key", "to": "ref('prices')", "to_columns": ["price"]}


def contract(name, on_amount=(), on_model=()):
    columns = [{"name": "_day", "data_type": "date"}, {"name": "id", "data_type": "bigint"}]
    columns.append({"name": "amount", "data_type": "bigint", "constraints": list(on_amount)})
    config = {"contract": {"enforced": True}, "on_schema_change": "fail"}
    return {"name": name, "config": config, "columns": columns, "constraints": list(on_model)}


def write_project(shop, models):
    """`models` has each one's SQL and contract. Prices are 5 for the id 1, and 6 for the id 2."""
    shop.source()
    shop.model("marts.prices", "from (values (1::bigint, 5::bigint), (2, 6)) t(id, price)")
    columns = [{"name": "id", "data_type": "bigint"}]
    columns.append({"name": "price", "data_type": "bigint", "constraints": [{"type": "primary_key"}]})
    declared = [{"name": "prices", "config": {"contract": {"enforced": True}}, "columns": columns}]
    for sql, properties in models:
        shop.model(f"marts.{properties['name']}", sql)
        declared.append(properties)
    shop.write("dbt_project/models/contracts.yml", yaml.safe_dump({"models": declared}))


def failing(result):
    return {finding.check.table.removeprefix("marts.") for finding in errors(result)}


def test_a_foreign_key_holds_only_the_day_that_breaks_it(shop):
    pair = TO_PRICES | {"name": "pair", "columns": ["id", "amount"], "to_columns": ["id", "price"]}
    others = [
        contract("by_expression", [{"type": "foreign_key", "expression": "marts.prices (price)"}]),
        contract("to_primary_key", [], [{"type": "foreign_key", "columns": ["amount"], "expression": "prices"}]),
        contract("custom_column", [{"type": "custom", "expression": "check (id > 0) references prices(price)"}]),
        contract("custom_model", [], [{"type": "custom", "name": "fk", "expression": "foreign key (amount) references prices"}]),
        contract("pair", [], [pair]),
    ]  # fmt: skip
    models = [(sql, contract(kind, [TO_PRICES])) for kind, sql in KINDS.items()]
    models += [(ROWS, properties) for properties in others]
    write_project(shop, models)
    shop.deliver(1, (1, 5), (7, ""))
    shop.deliver(2, (2, 6))
    shop.deliver(3, (2, 5))
    shop.deliver(4, (1, 99))
    assert statuses(shop.run(1, 2)) == "pp"
    assert failing(shop.run(3)) == {"pair"}
    assert failing(shop.run(4)) == {properties["name"] for _, properties in models}
    assert shop.days("marts.by_day") == [1, 2]


def test_duckdbs_own_constraints_hold_across_days(shop):
    rules = {
        "unique": ([{"type": "unique"}], []),
        "primary": ([], [{"type": "primary_key", "columns": ["id", "amount"]}]),
        "custom": ([], [{"type": "custom", "name": "once", "expression": "unique (amount)"}]),
        "present": ([{"type": "not_null"}], []),
        "check": ([], [{"type": "check", "expression": "id < 9"}]),
    }
    write_project(
        shop, [(sql, contract(f"{kind}_{n}", *rules[n])) for kind, sql in KINDS.items() for n in rules]
    )
    shop.deliver(1, (1, 5))
    shop.deliver(2, (1, 5))
    shop.deliver(3, (9, ""))
    assert statuses(shop.run(1)) == "p"
    for n, broken in {2: ("unique", "primary", "custom"), 3: ("primary", "present", "check")}.items():
        assert failing(shop.run(n)) == {f"{kind}_{name}" for kind in KINDS for name in broken}


def test_a_new_parent_can_orphan_the_rows_of_a_cumulative_table(shop):
    key = {"type": "foreign_key", "expression": "marts.prices (price)"}
    write_project(shop, [(KINDS["growing"], contract("growing", [key]))])
    shop.deliver(1, (1, 5))
    assert statuses(shop.run(1)) == "p"
    shop.model("marts.prices", "select 2::bigint as id, 6::bigint as price")
    assert failing(shop.run(1)) == {"growing"}


def test_a_foreign_key_to_an_unknown_table_is_refused(shop):
    write_project(shop, [(ROWS, contract("whole", [{"type": "foreign_key", "expression": "gone (id)"}]))])
    with pytest.raises(ProjectError, match=r"contracts\.yml: a foreign key of whole references marts\.gone"):
        shop.run(1)
