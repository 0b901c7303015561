"""A dbt project that was written for plain dbt runs as it stands, or is refused by name."""

import shutil

import pytest

from headwater.dbt.files_read import paths_in_sql, paths_in_text
from headwater.dbt.plain.compiled import without_database
from headwater.project.errors import ProjectError
from tests.library.dbt.dropping_in import dbt, drop_in, relations_in, relations_of
from tests.library.workspace import at_most, day, errors, rebuilt, statuses

TABLE = "{{ config(materialized='table') }} "
PROJECT = {
    "dbt_project.yml": """
        name: theirs
        profile: theirs
        vars: {folder: data}
        seeds: {+schema: raw, theirs: {scratch: {+post-hook: "{% do adapter.drop_relation(this.incorporate(type='table')) %}"}}}
        on-run-start: ["create or replace macro {{ target.schema }}.thrice(x) as x * 3"]
        """,
    "profiles.yml": """
        theirs:
          target: dev
          outputs:
            dev: {type: duckdb, path: dev.duckdb, schema: mine}
            prod: {type: duckdb, path: shop.duckdb}
        """,
    "macros/schemas.sql": "{% macro generate_schema_name(name, node) %}{{ name or target.schema }}{% endmacro %}",
    "seeds/rates.csv": "id,rate\n1,10\n2,20\n",
    "seeds/scratch.csv": "id\n1\n",
    "data/orders.csv": "id,amount\n1,5\n2,6\n",
    "data/parts/a.csv": "id\n1\n",
    "data/piped.txt": "id|name\n1|a,b\n",
    "models/sources.yml": """
        sources:
          - name: files
            schema: main
            meta: {external_location: "data/{name}.csv"}
            tables:
              - {name: orders, columns: [{name: id, data_tests: [unique]}]}
              - {name: parts, config: {external_location: "read_csv('data/parts/*.csv', filename = true)"}}
              - {name: piped, meta: {external_location: data/piped.txt}}
              - {name: never_read}
          - {name: seeded, schema: raw, database: shop, tables: [{name: prices, identifier: rates}]}
        """,
    "models/orders.sql": "select * from {{ source('files', 'orders') }} join {{ source('seeded', 'prices') }} using (id)",
    "models/parts.sql": TABLE + "select * from {{ source('files', 'parts') }}",
    "models/piped.sql": "select * from read_csv({{ source('files', 'piped') }}, delim = '|')",
    "models/by_path.sql": "select sum(amount) as amount from '{{ var('folder') }}/orders.csv'",
    "models/in_python.py": "import pandas\ndef model(dbt, session):\n    dbt.config(materialized='table')\n"
    "    return pandas.read_csv('data/orders.csv')\n",
    "models/tripled.sql": "select thrice(amount) as amount from {{ ref('orders') }}",
    "models/sampled.sql": TABLE + "select * from range(20) {% if target.name != 'prod' %} limit 10 {% endif %}",
    "models/labelled.sql": "select '{{ ref('rates') }}' as relation, count(*) as n from {{ ref('rates') }}",
    "models/after_drop.sql": "select {{ adapter.get_columns_in_relation(ref('scratch')) | length }} as n",
    "models/listed.sql": TABLE + "-- depends_on: {{ ref('parts') }}\n"
    "select table_name from information_schema.tables where table_schema = 'raw' and table_name = 'rates'",
}  # fmt: skip


def run(shop, n=1, **options):
    return shop.run(n, pipeline="theirs", **options)


@pytest.mark.slow
def test_it_gives_plain_dbts_rows_and_follows_its_files(shop, tmp_path):
    folder = drop_in(shop, PROJECT)
    plain = shutil.copytree(folder, tmp_path / "plain")
    for command in ("seed", "build"):
        assert dbt(plain, command, "--target", "prod").returncode == 0
    expected = relations_in(plain / "shop.duckdb")

    assert shop.project.check().problems == ()
    assert errors(run(shop)) == []
    assert len(expected) == 11
    assert relations_of(shop, expected) == expected
    assert not list(folder.glob("*.duckdb"))
    assert statuses(run(shop, 2)) == "u"
    assert shop.project.status().pipelines[0].published == (day(1), day(2))

    (folder / "data/parts/b.csv").write_text("id\n2\n")
    assert {"files.parts", "main.parts"} <= rebuilt(run(shop, 3)).keys()
    assert shop.column("select filename from main.parts") == ["data/parts/a.csv", "data/parts/b.csv"]

    (folder / "data/orders.csv").write_text("id,amount\n1,5\n2,60\n")
    shop.suite("files.orders", at_most("amount", 10))
    assert statuses(run(shop, 4)) == "h"
    assert shop.rows("from main.by_path") == [(11,)]
    shop.approve(4, pipeline="theirs")
    assert shop.rows("from main.by_path, (select sum(amount) from main.in_python)") == [(65, 65)]


def test_a_declared_source_is_its_contracts_table_without_headwaters_columns(shop):
    for name in ("orders", "billing_refunds", "crm"):
        shop.source(name)
        shop.deliver(1, (1, 5), (1, 5), name=name)
    sources = """
        sources:
          - {name: shop, database: warehouse, schema: landing, tables: [{name: orders}]}
          - {name: billing, tables: [{name: refunds, config: {event_time: _day}}]}
          - {name: raw, schema: elsewhere, tables: [{name: people, meta: {table: raw.crm}}]}
        """
    names = {"orders": "shop", "refunds": "billing", "people": "raw"}
    models = {
        f"models/all_{table}.sql": f"select distinct * from {{{{ source('{source}', '{table}') }}}}"
        for table, source in names.items()
    }
    drop_in(shop, {"models/sources.yml": sources, **models})
    assert errors(shop.run(1)) == []
    assert shop.rows("from landing.orders") == [(1, 5), (1, 5)]
    assert shop.rows("from main.all_orders") == shop.rows("from main.all_people") == [(1, 5)]
    assert shop.rows("from billing.refunds") == [(1, 5, day(1)), (1, 5, day(1))]
    assert shop.rows("from main.all_refunds") == [(1, 5)]


def test_a_profiles_settings_reach_views_and_count_as_code(shop):
    profile = "theirs: {target: dev, outputs: {dev: {type: duckdb, path: same.duckdb, schema: same, settings: {%s}}}}"
    folder = drop_in(
        shop, {"models/half.sql": "select 7 / 2 as half", "profiles.yml": profile % "threads: 1"}
    )
    run(shop)
    assert shop.rows("from same.half") == [(3.5,)]
    (folder / "profiles.yml").write_text(profile % "integer_division: true")
    run(shop)
    assert shop.rows("from same.half") == [(3,)]


def test_a_second_run_of_a_day_adds_to_an_incremental_model_of_files(shop):
    folder = drop_in(shop, {"models/log.sql": "{{ config(materialized='incremental') }} from 'hour.csv'"})
    for ids in ("1\n2", "3", "3"):
        (folder / "hour.csv").write_text(f"id\n{ids}\n")
        result = run(shop)
    assert statuses(result) == "u"
    assert shop.column("from main.log") == [1, 2, 3]


@pytest.mark.slow
def test_a_file_that_is_a_moving_window_is_not_held(shop):
    folder = drop_in(shop, {"models/orders.sql": TABLE + "from 'orders.csv'"})
    for n, (first, last) in enumerate([(0, 200), (0, 300), (0, 400), (100, 500)], 1):
        (folder / "orders.csv").write_text("\n".join(["id", *(f"order-{i}" for i in range(first, last))]))
        assert statuses(run(shop, n)) == "p"


def test_a_missing_file_fails_its_own_model(shop):
    drop_in(shop, {"models/lost.sql": "from 'data/lost.csv'"})
    (finding,) = errors(run(shop))
    assert finding.check.table == "main.lost"
    assert 'No files found that match the pattern "data/lost.csv"' in finding.message


def test_check_names_a_missing_file(shop):
    located = "sources: [{name: shop, tables: [{name: orders, meta: {external_location: data/orders.csv}}]}]"
    models = {
        "models/lost.sql": "from read_csv('data/lost/*.csv')",
        "models/listing.sql": "from glob('data/*.csv')",
    }
    drop_in(shop, {**READER, **models, "models/sources.yml": located})
    checked = shop.cli("check")
    assert checked.exit_code
    assert "models/lost.sql:1: it reads 'data/lost/*.csv', and no such file exists" in checked.output
    assert "models/sources.yml:1: it reads 'data/orders.csv'" in checked.output
    assert "listing.sql" not in checked.output


@pytest.mark.slow
def test_a_snapshot_keeps_every_change_of_one_day(shop):
    config = "{{ config(unique_key='id', strategy='check', check_cols='all', hard_deletes='invalidate') }}"
    snapshot = "{% snapshot history %}" + config + "select * from {{ ref('people') }}{% endsnapshot %}"
    by_clock = (
        "{% snapshot clocked %}"
        "{{ config(unique_key='id', strategy='timestamp', updated_at='seen', hard_deletes='invalidate') }}"
        "select *, current_timestamp as seen from {{ ref('people') }}{% endsnapshot %}"
    )
    folder = drop_in(shop, {"snapshots/history.sql": snapshot + by_clock, "seeds/people.csv": ""})
    for n, row in ((1, "1,a"), (1, "1,b"), (1, "1,c"), (1, "2,d"), (2, "2,e")):
        (folder / "seeds/people.csv").write_text(f"id,email\n{row}\n")
        assert statuses(run(shop, n)) == "p"
    times = "strftime(dbt_valid_from, '%d %M:%S'), strftime(dbt_valid_to, '%d %M:%S')"
    assert shop.rows(f"select email, {times} from main.history") == [
        ("a", "01 00:00", "01 00:01"),
        ("b", "01 00:01", "01 00:02"),
        ("c", "01 00:02", "01 00:03"),
        ("d", "01 00:03", "02 00:00"),
        ("e", "02 00:00", None),
    ]
    assert shop.rows(f"select email, {times} from main.clocked") == [
        ("a", "02 00:00", "02 00:01"),
        ("b", "02 00:01", "02 00:02"),
        ("c", "02 00:02", "02 00:03"),
        ("d", "02 00:03", "03 00:00"),
        ("e", "03 00:00", None),
    ]
    for table in ("history", "clocked"):
        assert shop.column(f"select count(distinct dbt_scd_id) from main.{table}") == [5]
    assert "headwater run" not in shop.cli("status").output


def test_a_table_that_is_only_depended_on_is_in_no_columns_lineage(shop):
    after = "-- depends_on: {{ ref('dates') }}\n"
    drop_in(
        shop,
        {
            "models/dates.sql": TABLE
            + "{{ config(post_hook='create macro latest() as (from {{ this }})') }} select 1 as d",
            "models/paid.sql": TABLE + "select 5 as amount",
            "models/facts.sql": TABLE + after + "select round(amount) as amount from {{ ref('paid') }}",
            "models/hidden.sql": TABLE + after + "select latest() as amount",
        },
    )
    assert statuses(run(shop)) == "p"
    facts, hidden = (shop.cli("lineage", f"main.{name}.amount").output for name in ("facts", "hidden"))
    assert "main.paid.amount" in facts
    assert "main.dates" not in facts
    assert "main.dates.d  opaque" in hidden


READER = {"models/reader.sql": "from {{ source('shop', 'orders') }}"}
DECLARED = "sources: [{name: shop, tables: [{name: orders, meta: {%s}}]}]"
ATTACHED = "theirs: {target: dev, outputs: {dev: {type: duckdb, attach: [{path: other.duckdb}]}}}"


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({**READER, "models/s.yml": DECLARED % ""}, "shop.orders is no table of the lake.*--from dbt"),
        ({**READER, "models/s.yml": DECLARED % "plugin: excel"}, "shop.orders is read by the plugin 'excel'"),
        ({**READER, "models/s.yml": DECLARED % "table: raw.nope"}, "'table: raw.nope', which nothing builds"),
        (
            {**READER, "models/s.yml": DECLARED % "external_location: 's3://key:secret@bucket/x.csv'"},
            "s.yml: it reads s3://bucket/x.csv, of which a run would keep no copy",
        ),
        ({"models/m.sql": "{{ config(database='other') }} select 1"}, "m.sql: 'database' is 'other'"),
        ({"models/m.sql": "from other.main.t", "profiles.yml": ATTACHED}, "the attached database 'other'"),
    ],
)
def test_what_no_gate_would_see_is_refused_by_name(shop, files, said):
    drop_in(shop, files)
    with pytest.raises(ProjectError, match=said):
        run(shop)


def test_a_local_package_may_hold_the_project_itself(shop):
    folder = drop_in(shop, {"models/one.sql": "select 1 as one"})
    (folder / "tools").mkdir()
    (folder / "tools/project").symlink_to(folder)
    assert statuses(run(shop)) == "p"


@pytest.mark.parametrize(
    ("sql", "paths"),
    [
        ("select 'x.csv' as name from t -- from 'y.csv'", []),
        ("select 'é' from \"a b.parquet\" join 'c.JSON.gz' using (id)", ["a b.parquet", "c.JSON.gz"]),
        ("from READ_CSV(['a', 'b' || '.txt'], header = true)", ["a", "b.txt"]),
        ("from read_json_auto( /* here */ concat('a', '/*'))", ["a/*"]),
        ('from read_parquet("data/x")', ["data/x"]),
    ],
)
def test_the_files_that_a_query_reads(sql, paths):
    assert paths_in_sql("m.sql", sql) == paths


def test_a_path_that_is_known_only_in_a_run_is_refused():
    with pytest.raises(
        ProjectError, match=r"m.sql: the path given to read_csv\(\) is known only while it runs"
    ):
        paths_in_sql("m.sql", "from read_csv(getvariable('path'))")


def test_a_file_that_a_hook_writes_is_no_input():
    hook = "copy (from read_csv('in.csv')) to 'out.csv'"
    assert paths_in_text(hook, is_python=False) == ["in.csv"]


def test_stored_sql_loses_the_databases_name_but_its_strings_keep_it():
    sql = """select '"shop"."a"."b"', shop.id, "shop"."id" -- it's\nfrom "shop"."a"."b" as shop, shop.a.c"""
    expected = """select '"shop"."a"."b"', shop.id, "shop"."id" -- it's\nfrom "a"."b" as shop, a.c"""
    assert without_database(sql, "shop") == expected
