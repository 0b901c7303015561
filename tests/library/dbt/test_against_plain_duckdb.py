"""Stock dbt models give the rows here that they give on a plain DuckDB file, day after day."""

import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

from tests.library.workspace import Workspace, daily, day, errors, statuses

ORDERS = "{{ source('raw', 'orders') }}"
SINCE = "{% if is_incremental() %} where _day > (select max(_day) from {{ this }}) {% endif %}"
MODELS = {
    "staging.as_view": f"select id, amount, updated, _day from {ORDERS}",
    "staging.as_ephemeral": "{{ config(materialized='ephemeral') }} select *, amount * 2 as doubled from {{ ref('as_view') }}",
    "staging.newest": "select * from {{ ref('as_view') }} qualify row_number() over (partition by id order by _day desc) = 1",
    "marts.as_table": """
        select id, sum(doubled) as huge, list(amount order by _day) as amounts, max(updated) - min(updated) as age,
               {'n': count(*), 'tags': map {'a': [1.5]}} as nested, (id % 2)::tinyint as small, to_json([id]) as doc,
               'x'::enum('x', 'y') as choice, 12345678901234567890123::hugeint as digits, null::int as nothing
        from {{ ref('as_ephemeral') }} group by id""",
    "marts.appended": "{{ config(materialized='incremental') }} select * from {{ ref('as_view') }}" + SINCE,
    "marts.upserted": "{{ config(materialized='incremental', unique_key='id') }} select * from {{ ref('as_view') }}" + SINCE,
    "marts.merged": "{{ config(materialized='incremental', unique_key='id', incremental_strategy='merge') }} select * from {{ ref('newest') }}",
    "marts.batched": daily() + """
        select o._day, id, amount * factor as amount, tier from {{ source('raw', 'orders') }} o
        join {{ ref('factors') }} on parity = id % 2 left join {{ source('raw', 'customers') }} using (id)""",
    "marts.at_once": daily(independent_days=True) + "select _day, sum(amount) as amount from {{ ref('batched') }} group by 1",
    "marts.rolling": daily(lookback_days=1, independent_days=True) + "select _day, sum(amount) over (order by _day rows 1 preceding) as amount from {{ ref('at_once').render() }}",
    "marts.unfiltered": daily() + f"select _day, (select count(*) from {{{{ ref('newest') }}}}) as known from {ORDERS}",
    "marts.by_event": "{{ config(materialized='incremental', incremental_strategy='microbatch', event_time='updated', batch_size='day', begin='2024-01-01', lookback=0) }}"
    "select id, updated from {{ ref('as_view') }} where updated >= '{{ model.batch.event_time_start if model.batch else 0 }}'",
    "marts.over_batches": "select count(*) as days, sum(amount) as amount from {{ ref('at_once') }}",
    "marts.hooked": "{{ config(post_hook='delete from {{ this }} where id = 1') }} select id, thrice(amount) as amount from {{ ref('upserted') }}",
}  # fmt: skip
NEW_ROWS = "select id, amount, updated, _day from {{ ref('as_view') }}" + SINCE
MERGE = "incremental_strategy='merge', unique_key='id', "
INCREMENTAL_SETTINGS = {
    "by_append": "incremental_strategy='append', unique_key='id'",
    "by_two_keys": "incremental_strategy='delete+insert', unique_key=['id', 'amount']",
    "recent_only": "unique_key='id', incremental_predicates=['amount > 5']",
    "refreshed": "full_refresh=true",
    "protected": "full_refresh=false, unique_key='id', alias='renamed', indexes=[{'columns': ['id'], 'unique': true}]",
    "some_updated": MERGE + "merge_update_columns=['amount']",
    "some_excluded": MERGE + "merge_exclude_columns=['amount'], merge_returning_columns=['id']",
    "merged_if": MERGE + "incremental_predicates=['DBT_INTERNAL_DEST.amount > 5']",
    "conditional": MERGE + "merge_update_condition='DBT_INTERNAL_SOURCE.amount > 7', merge_insert_condition='DBT_INTERNAL_SOURCE.id > 3'",
    "summed": MERGE + "merge_update_set_expressions={'amount': 'DBT_INTERNAL_DEST.amount + DBT_INTERNAL_SOURCE.amount'}",
    "merged_using": "incremental_strategy='merge', merge_on_using_columns=['id']",
    "deleting": MERGE + "merge_clauses={'when_matched': [{'action': 'delete'}]}",
}  # fmt: skip
for name, settings in INCREMENTAL_SETTINGS.items():
    MODELS[f"marts.{name}"] = f"{{{{ config(materialized='incremental', {settings}) }}}} {NEW_ROWS}"
for mode in ("ignore", "append_new_columns", "sync_all_columns"):
    MODELS[f"marts.on_change_{mode}"] = (
        f"{{{{ config(materialized='incremental', on_schema_change='{mode}') }}}} select id, _day, "
        f"{{{{ 'amount::int as amount, 1 as added' if is_incremental() else 'amount' }}}} from {ORDERS} {SINCE}"
    )
SNAPSHOTS = """
    snapshots:
      - name: every_column
        relation: source('raw', 'customers')
        config: {unique_key: id, strategy: check, check_cols: all, hard_deletes: new_record, target_schema: history}
      - name: open_ended
        relation: ref('newest')
        config:
          unique_key: [id, amount]
          strategy: timestamp
          updated_at: updated
          invalidate_hard_deletes: true
          dbt_valid_to_current: "timestamptz '9999-01-01'"
          snapshot_meta_column_names: {dbt_valid_from: since, dbt_valid_to: until, dbt_scd_id: version}
"""
OTHER_FILES = {
    "snapshots/declared.yml": SNAPSHOTS,
    "seeds/codes.csv": "code;Order\n007;1.50\n",
    "seeds/codes.yml": "seeds: [{name: codes, config: {delimiter: ';', quote_columns: true, column_types: {code: text, Order: 'decimal(4,2)'}}}]",
    "models/marts/growing.py": "def model(dbt, session):\n    dbt.config(materialized='incremental', unique_key='id')\n    return dbt.ref('newest').project('id, amount')\n",
    "seeds/factors.csv": "parity,factor\n0,10\n1,100\n",
    "models/marts/in_python.py": "def model(dbt, session):\n    return dbt.ref('as_view').df().groupby('id', as_index=False).amount.max()\n",
    "snapshots/by_time.sql": "{% snapshot by_time %}{{ config(unique_key='id', strategy='timestamp', updated_at='updated') }}"
    "select id, amount, updated::timestamp as updated from {{ ref('newest') }}{% endsnapshot %}",
    "snapshots/by_check.sql": "{% snapshot by_check %}{{ config(unique_key='id', strategy='check', check_cols=['tier'], hard_deletes='invalidate') }}"
    "select id, tier from {{ source('raw', 'customers') }}{% endsnapshot %}",
    "tests/few_orders.sql": "{{ config(severity='warn') }} select id from {{ ref('appended') }} where amount > 8",
}  # fmt: skip
DELIVERIES = {
    1: ([(1, 5), (2, 6)], [(1, "new"), (2, "new")]),
    2: ([(2, 7), (3, 8)], [(1, "gold"), (2, "new"), (3, "new")]),
    3: ([(1, 9), (4, 10)], [(1, "gold"), (3, "gold")]),
}
PLAIN_PROFILE = "headwater: {target: plain, outputs: {plain: {type: duckdb, path: plain.duckdb, settings: {TimeZone: UTC}}}}"
# Plain dbt stamps snapshots with the clock, so there the clock is set to the day.
CLOCK = "{% macro duckdb__snapshot_get_time() %}timestamp '{{ env_var('DAY') }}'{% endmacro %}"


def build_project(shop):
    shop.source(columns={"id": "bigint", "amount": "bigint", "updated": "timestamp"})
    shop.source("customers", {"id": "bigint", "tier": "text"}, load="snapshot")
    for name, sql in MODELS.items():
        shop.model(name, sql)
    for path, text in OTHER_FILES.items():
        shop.write(f"dbt_project/{path}", text)
    with (shop.root / "dbt_project/dbt_project.yml").open("a") as file:
        file.write('on-run-start: ["create or replace macro thrice(x) as x * 3"]\n')
    for n, (orders, customers) in DELIVERIES.items():
        shop.deliver(n, *((*row, f"{day(n)} 12:00") for row in orders), header="id,amount,updated")
        shop.deliver(n, *customers, name="customers", header="id,tier")
    return shop


def described(read, table):
    return [row[:2] for row in read(f"describe {table}")], sorted(read(f"from {table}"), key=repr)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """Each table's columns and rows after each day, from the dbt command on a DuckDB file."""
    shop = build_project(Workspace(tmp_path_factory.mktemp("declared") / "shop"))
    shop.project.status()
    folder = shutil.copytree(shop.root / "dbt_project", tmp_path_factory.mktemp("plain") / "project")
    (folder / "profiles.yml").write_text(PLAIN_PROFILE)
    (folder / "macros/clock.sql").write_text(CLOCK)
    states = {}
    for n, (orders, customers) in DELIVERIES.items():
        with duckdb.connect(folder / "plain.duckdb") as database:
            database.execute("create schema if not exists raw")
            database.execute(
                "create table if not exists raw.orders (id bigint, amount bigint, updated timestamptz, _day date)"
            )
            database.executemany(
                f"insert into raw.orders values (?, ?, '{day(n)} 12:00:00Z', '{day(n)}')", orders
            )
            database.execute("create or replace table raw.customers (id bigint, tier text)")
            database.executemany("insert into raw.customers values (?, ?)", customers)
        span = ["--event-time-start", str(day(n)), "--event-time-end", str(day(n + 1))]
        command = [Path(sys.executable).with_name("dbt"), "build", *span]
        done = subprocess.run(
            command, cwd=folder, env={"DAY": str(day(n)), "TZ": "UTC"}, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout
        with duckdb.connect(folder / "plain.duckdb") as database:
            database.execute("set TimeZone = 'UTC'")
            read = lambda query: database.execute(query).fetchall()  # noqa: E731
            names = read(
                "select table_schema || '.' || table_name from information_schema.tables where table_schema <> 'raw'"
            )
            states[n] = {name: described(read, name) for (name,) in names}
        states[n]["warned"] = "WARN 2 few_orders" in done.stdout
    return states


def assert_same(shop, result, expected):
    def read(query):
        with shop.project.cursor(query) as cursor:
            return cursor.fetchall()

    assert errors(result) == []
    actual = {name: described(read, name) for name in shop.tables() if not name.startswith("raw.")}
    actual["warned"] = any("few_orders found 2 failures" in str(f) for f in result.days[-1].findings)
    assert len(actual) == 37
    assert actual.keys() == expected.keys()
    for name in expected:
        assert actual[name] == expected[name], name


@pytest.mark.slow
def test_day_by_day_then_as_a_range(new_workspace, plain):
    shop = build_project(new_workspace())
    for n in DELIVERIES:
        assert_same(shop, shop.run(n), plain[n])
    assert plain[3]["warned"]
    shop = build_project(new_workspace())
    assert_same(shop, shop.run(1, 3), plain[3])
    assert statuses(shop.run(1, 3)) == "uuu"
