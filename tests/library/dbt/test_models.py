"""Where running one model at a time, on some days, could differ from plain dbt."""

import json
import sqlite3
from contextlib import closing
from datetime import datetime

import pytest

from headwater.project.errors import ProjectError
from tests.library.workspace import daily, errors, statuses

ORDERS = "{{ source('raw', 'orders') }}"
BY_DAY = "{{ config(event_time='_day') }}"


@pytest.fixture
def orders(shop):
    shop.source()
    for n in (1, 2, 3):
        shop.deliver(n, (n, n * 10))
    return shop


def test_a_table_named_without_ref_is_missing_rather_than_partial(orders):
    orders.model("marts.lines", daily() + f"select * from {ORDERS}")
    orders.model("marts.total", "select sum(amount) from raw.orders -- {{ ref('lines') }}")
    assert "Read tables through ref() or source()" in str(errors(orders.run(1, 3))[0])


@pytest.mark.slow
@pytest.mark.parametrize("then", [(1, 3), (1, 1), (3, 3)])
def test_undoing_an_edit_that_dropped_a_column_brings_its_values_back(orders, then):
    orders.model("marts.total", "select sum(columns('^am')) from {{ ref('lines') }}")
    for name, days in (("amount", (1, 3)), ("amuont", (3, 3)), ("amount", then)):
        orders.model("marts.lines", daily() + f"select _day, amount as {name} from {ORDERS}")
        orders.run(*days)
    assert orders.column("select amount from marts.lines where day(_day) < 3") == [10, 20]
    orders.run(1, 3)
    assert orders.column("from marts.total") == [60]


@pytest.mark.slow
def test_a_views_new_sql_is_judged_on_every_day_and_can_be_undone(orders):
    orders.model("marts.total", "select sum(amount) from {{ ref('lines') }}")
    orders.dbt_tests("lines", amount=["not_null"])
    for amount, day, status, total in (
        ("amount", 1, "p", 60),
        ("amount * 100", 3, "p", 6000),
        ("nullif(amount, 10)", 3, "h", 6000),
        ("amount", 1, "p", 60),
    ):
        orders.model("staging.lines", BY_DAY + f"select _day, {amount} as amount from {ORDERS}")
        assert statuses(orders.run(day, None if orders.project.releases() else 3))[0] == status
        assert orders.column("from marts.total") == [total]


def test_a_daily_view_on_a_dimension_is_judged_as_readers_see_it(orders):
    orders.source("names", load="snapshot")
    orders.deliver(1, (1, 1), name="names")
    orders.deliver(2, (2, 1), name="names")
    joined = (
        f"select o._day, n.amount from {ORDERS} o left join {{{{ source('raw', 'names') }}}} n using (id)"
    )
    orders.model("staging.named", BY_DAY + joined)
    orders.dbt_tests("named", amount=["not_null"])
    assert statuses(orders.run(1, 2)) == "ph"


def test_event_time_on_a_view_of_a_snapshot_is_refused(shop):
    shop.source(load="snapshot")
    shop.model("staging.names", BY_DAY + f"select * from {ORDERS}")
    with pytest.raises(ProjectError, match="Remove event_time"):
        shop.run(1)


def test_this_reached_through_a_macro(orders):
    macro = "{% macro before(t) %}{{ '(select max(total) from %s)' % t if is_incremental() else 0 }}{% endmacro %}"
    orders.write("dbt_project/macros/before.sql", macro)
    orders.model(
        "marts.running", daily() + f"select _day, amount + {{{{ before(this) }}}} as total from {ORDERS}"
    )
    orders.run(1, 3)
    assert orders.column("select total from marts.running") == [10, 30, 60]


@pytest.mark.parametrize("key", [["id"], ["id", "amount"]])
def test_a_daily_models_enforced_key_holds_across_days(orders, key):
    orders.deliver(3, (1, 10))
    orders.model("marts.lines", daily() + f"select _day, id, amount from {ORDERS}")
    types = {"_day": "date", "id": "bigint", "amount": "bigint"}
    model = {
        "name": "lines",
        "config": {"contract": {"enforced": True}, "on_schema_change": "fail"},
        "constraints": [{"type": "primary_key", "columns": key}],
        "columns": [{"name": name, "data_type": kind} for name, kind in types.items()],
    }
    orders.write("dbt_project/models/lines.yml", json.dumps({"models": [model]}))
    result = orders.run(1, 3)
    assert statuses(result) == "pph"
    assert [(error.check.name, error.check.column) for error in errors(result)] == [
        ("unique", ", ".join(key))
    ]


def test_an_enforced_contracts_constraints_hold_on_later_days(orders):
    newest = "where _day = (select max(_day) from " + ORDERS + ")"
    orders.model(
        "marts.ids",
        f"{{{{ config(materialized='incremental', on_schema_change='fail') }}}} select id from {ORDERS} {newest}",
    )
    column = "{name: id, data_type: bigint, constraints: [{type: primary_key}]}"
    orders.write(
        "dbt_project/models/ids.yml",
        f"models: [{{name: ids, config: {{contract: {{enforced: true}}}}, columns: [{column}]}}]",
    )
    orders.deliver(2, (1, 20))
    assert statuses(orders.run(1, 3)) == "php"


def test_a_snapshot_of_a_seed_keeps_its_history(orders):
    config = "{{ config(unique_key='id', strategy='check', check_cols='all') }}"
    orders.write(
        "dbt_project/snapshots/rates_history.sql",
        f"{{% snapshot rates_history %}}{config} from {{{{ ref('rates') }}}}{{% endsnapshot %}}",
    )
    for n, rate in ((1, 5), (2, 5), (3, 6)):
        orders.write("dbt_project/seeds/rates.csv", f"id,rate\n1,{rate}\n")
        orders.run(n)
    assert orders.rows("select rate, dbt_valid_from from snapshots.rates_history") == [
        (5, datetime(2024, 1, 1)),
        (6, datetime(2024, 1, 3)),
    ]


@pytest.mark.slow
def test_a_correction_that_orphans_another_days_rows_is_held(orders):
    orders.source("refunds", optional=True)
    for name in ("orders", "refunds"):
        orders.model(f"marts.{name}", daily() + f"select * from {{{{ source('raw', '{name}') }}}}")
    orders.dbt_tests("refunds", id=[{"relationships": {"arguments": {"to": "ref('orders')", "field": "id"}}}])
    orders.deliver(2, (1, 5), (77, 5), name="refunds")
    orders.run(1, 2)
    orders.approve(2)
    orders.deliver(1, (1, 11))
    assert statuses(orders.run(1)) == "p"
    orders.deliver(1, (9, 10))
    assert "in 1 row, id has no match in marts.orders" in str(errors(orders.run(1))[0])


@pytest.mark.slow
def test_uniqueness_thresholds_count_each_day_alone(orders):
    orders.model("marts.lines", daily(independent_days=True) + f"select * from {ORDERS}")
    orders.dbt_tests("lines", id=[{"unique": {"config": {"error_if": ">1"}}}])
    for n in (1, 2):
        orders.deliver(n, (n, 1), (n, 2))
    assert statuses(orders.run(1, 2)) == "pp"


@pytest.mark.parametrize(
    ("path", "text", "message"),
    [
        ("models/marts/x.sql", daily() + f"select null::date as _day from {ORDERS}", "_day is null"),
        ("tests/always.sql", "select 1", "dbt test always found 1 failure"),
        ("tests/ids.sql", "select 'a' as _row_id from {{ ref('lines') }}", "dbt test ids found 1 failure"),
    ],
)
def test_findings(orders, path, text, message):
    orders.model("marts.lines", f"select * from {ORDERS}")
    orders.write(f"dbt_project/{path}", text)
    assert message in str(errors(orders.run(1))[0])


def test_a_view_that_calls_its_hooks_macro_can_be_read(orders):
    orders.model("staging.x", "{{ config(pre_hook='create macro one() as 1') }} select one()")
    assert errors(orders.run(1)) == []
    assert orders.column("from staging.x") == [1]


def test_values_that_a_model_compiles_into_its_sql_are_not_stored(orders):
    found = "{% set most = run_query('select max(amount) * 1234567 from ' ~ source('raw', 'orders'))[0][0] if execute %}"
    orders.model("marts.most", found + "select {{ most }} as most -- " + ORDERS)
    orders.run(1)
    assert orders.column("from marts.most") == [12345670]
    with closing(sqlite3.connect(orders.root / ".headwater/catalog.db")) as database:
        assert "12345670" not in "".join(database.iterdump())


def test_status_names_a_table_that_nothing_builds_now(orders):
    orders.model("marts.old", f"select * from {ORDERS}")
    orders.run(1)
    (orders.root / "dbt_project/models/marts/old.sql").unlink()
    assert orders.project.status().abandoned == ("marts.old",)


def test_a_run_leaves_dbts_list_of_flags_as_it_was(shop):
    from dbt.adapters.base.impl import DEFAULT_BASE_BEHAVIOR_FLAGS

    before = list(DEFAULT_BASE_BEHAVIOR_FLAGS)
    shop.source()
    shop.model("marts.copy", "from {{ source('raw', 'orders') }}")
    shop.deliver(1, (1, 5))
    assert shop.run(1).release
    assert before == DEFAULT_BASE_BEHAVIOR_FLAGS


@pytest.mark.slow
def test_compiled_macros_are_kept_and_an_edit_is_seen(shop):
    shop.source()
    shop.model("marts.scaled", "select amount * {{ factor() }} as n from {{ source('raw', 'orders') }}")
    shop.deliver(1, (1, 5))
    for factor in (2, 3, 2):
        shop.write("dbt_project/macros/factor.sql", f"{{% macro factor() %}}{factor}{{% endmacro %}}")
        shop.run(1)
        assert shop.column("select n from marts.scaled") == [5 * factor]
    assert {path.suffix for path in shop.root.glob(".headwater/dbt/cache-*/*")} == {".cache"}


def test_a_unique_index_holds_on_later_days(orders):
    config = "{{ config(materialized='incremental', indexes=[{'columns': ['id'], 'unique': true}]) }}"
    orders.model(
        "marts.ids", f"{config} select id from {ORDERS} where _day = (select max(_day) from {ORDERS})"
    )
    orders.deliver(2, (1, 20))
    assert statuses(orders.run(1, 3)) == "php"
