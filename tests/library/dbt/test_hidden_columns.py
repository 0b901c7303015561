"""`_day` and `_row_id` change the answer of no model that does not name them."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

from headwater.dbt.building.narrowing import as_narrowed
from headwater.dbt.reading.stars import follow
from tests.library.workspace import daily, errors

ORDERS = "{{ source('raw', 'orders') }}"
DELIVERIES = {1: [(1, 5), (1, 5), (2, 6)], 2: [(1, 5), (3, 7)]}
# {0} is the source, or a view or an ephemeral model of all its columns.
WHOLE_ROWS = {
    "distinct_rows": "select distinct * from {0}",
    "through_ctes": "with a as (from {0}), orders as (select a.* from a) select distinct orders.* from orders",
    "united": "from {0} union from {0}",
    "stacked": "select * from {0} union all select 9, 9",
    "shifted": "select *, 1 as n from {0} union all select 2, * from {0}",
    "excepted": "from {0} except select 1, 5",
    "intersected": "select 1 as id, 5 as amount intersect from {0} as o",
    "grouped": "select *, count(*) as n from {0} group by all",
    "ordered": "select *, -row_number() over () as n from {0} order by all limit 1",
    "joined": "select count(*) as n from {0} a natural join {0} b",
    "greatest": "select max(columns(*)) from {0}",
    "melted": "unpivot {0} on columns(* exclude (id))",
    "pivoted": "pivot {0} on amount in (5, 6) using count(*)",
    "hashed": "select md5(o::varchar) as hashed, to_json(o) as doc from {0} o",
    "listed": "select count(distinct row(*columns(*))) as n from {0}",
    "among": "select 1 as n where (1, 5) in (from {0})",
    "rejoined": "select distinct * from (from {0} a join {0} b using (id, amount))",
}
COLUMNS = "{{ adapter.get_columns_in_relation(%s) | map(attribute='name') | join(', ') }}"


@pytest.mark.parametrize("sql", WHOLE_ROWS.values(), ids=WHOLE_ROWS)
def test_steps_that_take_whole_rows(sql):
    assert follow(sql.format("raw.orders"), {"raw.orders": ["_day"]}).compared == {("raw.orders", "_day")}


@pytest.mark.parametrize(
    "sql",
    [
        "select *, amount * 2 from raw.orders o where exists (from raw.orders i where i.id = o.id) order by id",
        "from raw.orders union all from raw.orders",
        "from raw.orders union all by name select 1 as id",
        "select distinct on (id) * from raw.orders",
        "select o.*, n from raw.orders o, (select distinct id, count(*) as n from raw.orders group by all)",
    ],
)
def test_steps_that_only_pass_the_columns_on(sql):
    flow = follow(sql, {"raw.orders": ["_day"]})
    assert (flow.passed.columns, flow.compared) == ({"_day"}, set())


def test_rewritten_sql_keeps_aliases_strings_and_qualified_columns():
    sql = """
        select raw.t.a, t.*, u.a, '"raw"."t"' from "raw"."t" -- raw.t
        left join raw.t /* it */ u using (a) cross join raw.t as v where v.a in (from raw.t)"""
    with duckdb.connect() as connection:
        connection.execute("create schema raw; create table raw.t as select 1 as a, 2 as _day")
        assert connection.sql(as_narrowed(sql, {"raw.t": ["_day"]})).fetchall() == [(1, 1, 1, '"raw"."t"')]


def with_orders(shop):
    shop.source()
    for n, rows in DELIVERIES.items():
        shop.deliver(n, *rows)
    return shop


def described(read, query):
    return read(f"select column_name from (describe ({query}))"), read(query)


@pytest.mark.slow
def test_models_give_the_rows_of_a_table_without_the_columns(shop):
    with_orders(shop).model("staging.passed", f"select * from {ORDERS}")
    shop.model("staging.inlined", "{{ config(materialized='ephemeral') }} from {{ ref('passed') }}")
    inputs = [ORDERS, "{{ ref('passed') }}", "{{ ref('inlined') }}"]
    names = {f"{('marts', 'staging')[n % 2]}.{name}": sql for n, (name, sql) in enumerate(WHOLE_ROWS.items())}
    for n, (name, sql) in enumerate(names.items()):
        shop.model(name, sql.format(inputs[n % 3]))
    shop.model("marts.starred", f"""select distinct {COLUMNS % "ref('passed')"} from {inputs[1]}""")
    shop.write(
        "dbt_project/models/marts/in_python.py",
        "def model(dbt, session):\n    return dbt.ref('passed').df().drop_duplicates()\n",
    )
    names |= dict.fromkeys(("marts.starred", "marts.in_python"), WHOLE_ROWS["distinct_rows"])
    shop.model("staging.dated", f"select id, _day from {ORDERS}")
    shop.model(
        "marts.beside",
        f"from (from {ORDERS} union from {ORDERS}) semi join {{{{ ref('dated') }}}} using (id)",
    )
    shop.model("marts.enforced", f"select * from {ORDERS}")
    names |= {"marts.beside": WHOLE_ROWS["united"], "marts.enforced": "from {0}"}
    columns = [{"name": name, "data_type": "bigint"} for name in ("id", "amount")]
    enforced = {"name": "enforced", "config": {"contract": {"enforced": True}}, "columns": columns}
    shop.write("dbt_project/models/enforced.yml", json.dumps({"models": [enforced]}))
    shop.write("dbt_project/tests/same.sql", "from {{ ref('passed') }} except all from {{ ref('enforced') }}")
    assert shop.project.check().problems == ()
    assert errors(shop.run(1, 2)) == []
    dbt = [Path(sys.executable).with_name("dbt"), "build"]
    done = subprocess.run(dbt, cwd=shop.root / "dbt_project", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    with duckdb.connect(shop.root / "dbt_project/dev.duckdb") as dev:
        dev.execute("create temp table orders (id bigint, amount bigint)")
        dev.executemany(
            "insert into orders values (?, ?)", [row for rows in DELIVERIES.values() for row in rows]
        )

        def read(query):
            return sorted(dev.sql(query).fetchall(), key=repr)

        for name, sql in names.items():
            expected = described(read, sql.format("temp.main.orders"))
            assert described(shop.rows, f"from {name}") == expected, name
            assert described(read, f"from {name}") == expected, name
    assert shop.column("select count(distinct _row_id) from staging.passed") == [5]
    answer = shop.cli("why", "marts.distinct_rows", "--where", "id = 1").output
    assert "2024-01-01.csv" in answer and "2024-01-02.csv" in answer


@pytest.mark.slow
def test_what_is_asked_for_by_name_is_kept(shop):
    with_orders(shop).source("names", {"id": "bigint", "name": "text"}, load="snapshot")
    for n in DELIVERIES:
        shop.deliver(n, (1, "a"), (1, "a"), name="names", header="id,name")
    shop.model("staging.once", f"select distinct * from {ORDERS}")
    shop.model("staging.names", "select distinct * from {{ source('raw', 'names') }}")
    joined = "select o._day, o.id, name from {{ ref('once') }} o join {{ ref('names') }} using (id)"
    shop.model("marts.named", daily() + joined)
    shop.model("marts.each_day", daily() + f"select distinct * from {ORDERS}")
    shop.model("marts.counts", f"select _day, 1 as n from {ORDERS}")
    shop.model("marts.days", "select distinct * from {{ ref('counts') }}")
    config = "{{ config(strategy='check', check_cols='all', unique_key='id') }}"
    snapshot = "select * from {{ source('raw', 'names') }} limit 1"
    shop.write(
        "dbt_project/snapshots/history.sql",
        f"{{% snapshot history %}}{config} {snapshot} {{% endsnapshot %}}",
    )
    assert errors(shop.run(1, 2)) == []
    counted = ("marts.named", "marts.each_day", "marts.days", "snapshots.history")
    assert [len(shop.rows(f"from {table}")) for table in counted] == [2, 4, 2, 1]


@pytest.mark.slow
def test_a_project_that_declares_its_source_and_never_names_them(shop):
    incremental = "{{ config(materialized='incremental', unique_key='id') }}"
    with_orders(shop).model("marts.copied", f"{incremental} select * from {ORDERS}")
    shop.run(1)
    assert len(shop.rows("from marts.copied")[0]) == 4
    shop.write("dbt_project/models/sources.yml", "sources: [{name: raw, tables: [{name: orders}]}]")
    assert errors(shop.run(2)) == []
    assert shop.rows("from marts.copied") == [(1, 5), (1, 5), (1, 5), (2, 6), (3, 7)]


@pytest.mark.slow
def test_the_macros_of_dbt_utils(shop, outside_data):
    with_orders(shop).model("staging.passed", f"select * from {ORDERS}")
    for name in ("macros", "dbt_project.yml"):
        source, copy = (
            outside_data / "dbt-utils" / name,
            shop.root / "dbt_project/dbt_packages/dbt_utils" / name,
        )
        (shutil.copytree if source.is_dir() else shutil.copy)(source, copy)
    shop.write("dbt_project/seeds/expected.csv", "id,amount\n1,5\n2,6\n3,7\n")
    shop.model(
        "marts.starred", "select distinct {{ dbt_utils.star(ref('passed')) }} from {{ ref('passed') }}"
    )
    shop.model("marts.once", "{{ dbt_utils.deduplicate(ref('passed'), 'id', 'amount') }}")
    shop.model("marts.stacked", "{{ dbt_utils.union_relations([source('raw', 'orders'), ref('expected')]) }}")
    equal = {"dbt_utils.equality": {"arguments": {"compare_model": "ref('expected')"}}}
    shop.write(
        "dbt_project/models/passed.yml", json.dumps({"models": [{"name": "passed", "data_tests": [equal]}]})
    )
    assert errors(shop.run(1, 2)) == []
    assert shop.rows("from marts.starred") == shop.rows("from marts.once") == [(1, 5), (2, 6), (3, 7)]
    assert shop.column("select column_name from (describe marts.stacked)") == [
        "_dbt_source_relation",
        "amount",
        "id",
    ]
    assert shop.column("select count(_row_id) from staging.passed") == [5]
