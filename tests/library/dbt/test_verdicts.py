"""Data tests and unit tests give the verdicts, and store the rows, that they do under plain dbt."""

import json
import shutil
import subprocess
import sys

import duckdb
import pytest

from tests.library.workspace import Workspace, daily, day

pytestmark = pytest.mark.slow

ORDERS = "{{ source('raw', 'orders') }}"
ROWS = [(1, 5), (2, 5), (3, None), (9, 70)]
FILES = {
    "seeds/sizes.csv": "id,Label Text\n1,small\n2,\n3,large\n",
    "models/marts/lines.sql": f'select id, amount, amount as "Order Total" from {ORDERS}',
    "models/marts/copied.sql": f"select * from {ORDERS}",
    "models/marts/inlined.sql": f"{{{{ config(materialized='ephemeral') }}}} select id, amount * 2 as twice from {ORDERS}",
    "models/marts/outer_one.sql": "select sum(twice) as total from {{ ref('inlined') }}",
    "models/marts/by_day.sql": daily() + f"select _day, sum(amount) as amount from {ORDERS} group by 1",
    "models/marts/growing.sql": f"{{{{ config(materialized='incremental') }}}} select id from {ORDERS}"
    " {% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}",
    "models/marts/tuned.sql": "select {{ var('rate', 1) }} as rate, '{{ env_var('SHOP', 'none') }}' as shop, {{ fee() }} as fee",
    "models/marts/labelled.sql": "select count(*) as n from {{ ref('sizes') }}",
    "models/marts/priced_v1.sql": "select id, amount as price from {{ ref('lines') }}",
    "models/marts/priced_v2.sql": "select id, amount * 100 as price from {{ ref('lines') }}",
    "models/marts/retired.sql": "{{ config(enabled=false) }} select 1 as id",
    "snapshots/history.sql": "{% snapshot history %}{{ config(unique_key='id', strategy='check', check_cols=['amount']) }}"
    " select id, amount from {{ ref('lines') }}{% endsnapshot %}",
    "macros/own.sql": """
        {% macro fee() %}0{% endmacro %}
        {% test at_most(model, column_name, bound) %}select * from {{ model }} where {{ column_name }} > {{ bound }}{% endtest %}
        {% macro default__test_accepted_values(model, column_name, values, quote=True) %}
            select 'odd' as why, * from {{ model }} where {{ column_name }} not in ({{ values | join(', ') }}, 70)
        {% endmacro %}""",
    "tests/reads_nothing.sql": "select 1 as one",
    "tests/ends_in_a_comment.sql": "{{ config(limit=1, error_if='>1', store_failures=true) }} select 1 as one from {{ ref('lines') }} -- all",
    "tests/asks_first.sql": "{% set sql %}select max(id) from {{ ref('lines') }}{% endset %}"
    "select 1 as one where {{ run_query(sql)[0][0] if execute else 0 }} = 9",
    "tests/has_header.sql": "{{ config(sql_header='select nonsense;') }} select 1 where false",
    "tests/reads_the_retired.sql": "select * from {{ ref('retired') }}",
    "tests/reads_the_missing.sql": "select * from {{ ref('nowhere') }}",
    "tests/fixtures/two_orders.csv": "id,amount\n1,4\n2,\n",
    "tests/fixtures/one_total.sql": "select 6::hugeint as total",
    "models/tests.yml": """
        sources:
          - name: raw
            tables:
              - name: orders
                config: {event_time: _day}
                columns:
                  - {name: amount, data_tests: [not_null, unique]}
        seeds:
          - name: sizes
            columns:
              - {name: Label Text, quote: true, data_tests: [not_null, unique]}
        snapshots:
          - name: history
            columns:
              - {name: amount, data_tests: [unique]}
        models:
          - name: retired
            columns:
              - {name: id, data_tests: [not_null]}
          - name: inlined
            columns:
              - {name: twice, data_tests: [{unique: {config: {store_failures: true}}}]}
          - name: priced
            latest_version: 2
            versions: [{v: 1}, {v: 2}]
            columns:
              - {name: price, data_tests: [{at_most: {arguments: {bound: 100}}}]}
          - name: lines
            data_tests:
              - unique: {name: by_expression, arguments: {column_name: "id || '-' || amount"}}
            columns:
              - {name: Order Total, quote: true, data_tests: [unique]}
              - {name: "id > 1 or amount > 9", data_tests: [{unique: {name: by_condition}}]}
              - name: id
                data_tests:
                  - relationships:
                      name: orphans
                      arguments: {to: "ref('sizes')", field: id}
                      config: {store_failures_as: view, schema: audit, alias: Lost_Lines}
                  - relationships: {name: to_retired, arguments: {to: "ref('retired')", field: id}}
                  - relationships: {name: to_inlined, arguments: {to: "ref('inlined')", field: id}}
                  - unique: {name: other_column, arguments: {column_name: amount}}
              - name: amount
                data_tests:
                  - not_null: {name: kept, config: {store_failures: true}}
                  - not_null: {name: not_kept, config: {store_failures: true, store_failures_as: ephemeral}}
                  - not_null: {name: filtered, config: {where: id <> 3, store_failures: true}}
                  - not_null: {name: switched_off, config: {enabled: false}}
                  - not_null: {name: from_jinja, config: {severity: "{{ var('level', 'WARN') }}"}}
                  - not_null: {name: tolerated, config: {warn_if: ">1", error_if: ">2"}}
                  - unique: {name: summed, config: {fail_calc: sum(dbt_internal_test.n_records), error_if: ">2"}}
                  - accepted_values: {name: overridden, arguments: {values: [5], quote: false}}
                  - accepted_values: {name: overridden_and_failing, arguments: {values: [6], quote: false}}
                  - at_most: {name: limited, arguments: {bound: 0}, config: {limit: 2, error_if: ">2"}}
                  - at_most: {name: null_count, arguments: {bound: 0}, config: {fail_calc: "max(null::int)"}}
        unit_tests:
          - name: from_dicts
            model: lines
            given: [{input: "source('raw', 'orders')", rows: [{id: 1, amount: 2}]}]
            expect: {rows: [{id: 1, Order Total: 2}]}
          - name: from_csv
            model: lines
            given: [{input: "source('raw', 'orders')", format: csv, fixture: two_orders}]
            expect: {format: csv, rows: "id,amount\\n1,4\\n2,0"}
          - name: from_sql
            model: outer_one
            given: [{input: "ref('inlined')", format: sql, rows: select 6 as twice}]
            expect: {format: sql, fixture: one_total}
          - name: of_an_ephemeral
            model: inlined
            given: [{input: "source('raw', 'orders')", rows: [{id: 1, amount: 2}]}]
            expect: {rows: [{twice: 5}]}
          - name: of_microbatches
            model: by_day
            given: [{input: "source('raw', 'orders')", rows: [{_day: 2020-01-01, amount: 2}, {_day: 2020-01-01, amount: 3}]}]
            expect: {rows: [{_day: 2020-01-01, amount: 5}]}
          - name: given_this
            model: growing
            overrides: {macros: {is_incremental: true}}
            given: [{input: "source('raw', 'orders')", rows: [{id: 1}, {id: 2}]}, {input: this, rows: [{id: 1}]}]
            expect: {rows: [{id: 2}]}
          - name: first_build
            model: growing
            overrides: {macros: {is_incremental: false}}
            given: [{input: "source('raw', 'orders')", rows: [{id: 1}, {id: 2}]}]
            expect: {rows: [{id: 2}]}
          - name: with_overrides
            model: tuned
            overrides: {vars: {rate: 3}, env_vars: {SHOP: north}, macros: {fee: 4}}
            given: []
            expect: {rows: [{rate: 3, shop: north, fee: 4}]}
          - name: given_a_seed
            model: labelled
            given: [{input: "ref('sizes')"}]
            expect: {rows: [{n: 3}]}
          - name: each_version
            model: priced
            given: [{input: "ref('lines')", rows: [{id: 1, amount: 2}]}]
            expect: {rows: [{price: 2}]}
          - name: one_version
            model: priced
            versions: {exclude: [2]}
            given: [{input: "ref('lines')", rows: [{id: 1, amount: 2}]}]
            expect: {rows: [{price: 2}]}
          - name: unknown_column
            model: copied
            given: [{input: "source('raw', 'orders')", rows: [{nope: 1}]}]
            expect: {rows: []}
          - name: lacks_an_input
            model: copied
            given: []
            expect: {rows: []}
          - name: not_in_use
            model: copied
            config: {enabled: false}
            given: []
            expect: {rows: [{id: 1}]}
          - name: of_the_retired
            model: retired
            given: []
            expect: {rows: [{id: 2}]}""",
}  # fmt: skip
PROFILE = "headwater: {target: plain, outputs: {plain: {type: duckdb, path: plain.duckdb}}}"
# `build` alone would skip whatever is downstream of a failing test.
BUILD_THEN_TEST = """
from dbt.cli.main import dbtRunner
days = "--event-time-start 2024-01-01 --event-time-end 2024-01-02"
assert dbtRunner().invoke(f"build {days} --exclude-resource-type test unit_test".split()).success
dbtRunner().invoke(["test"])
"""
STORED = ["audit.lost_lines", *(f"dbt_test__audit.{n}" for n in ("ends_in_a_comment", "filtered", "kept", "unique_inlined_twice"))]  # fmt: skip


@pytest.fixture(scope="module")
def held(tmp_path_factory):
    shop = Workspace(tmp_path_factory.mktemp("verdicts") / "shop")
    shop.source()
    shop.deliver(1, *((key, amount or "") for key, amount in ROWS))
    for path, content in FILES.items():
        shop.write(f"dbt_project/{path}", content)
    return shop, shop.run(1).days[0].findings


@pytest.fixture(scope="module")
def plain(held, tmp_path_factory):
    folder = shutil.copytree(held[0].root / "dbt_project", tmp_path_factory.mktemp("plain") / "project")
    (folder / "profiles.yml").write_text(PROFILE)
    with duckdb.connect(folder / "plain.duckdb") as database:
        database.execute("create schema raw; create table raw.orders (id bigint, amount bigint, _day date)")
        database.executemany(f"insert into raw.orders values (?, ?, '{day(1)}')", ROWS)
    done = subprocess.run([sys.executable, "-c", BUILD_THEN_TEST], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    return folder


def test_each_test_has_plain_dbts_verdict(held, plain):
    results = json.loads((plain / "target/run_results.json").read_text())["results"]
    verdicts = {}
    for result in results:
        kind, _, *names = result["unique_id"].split(".")
        verdicts[names[-1] if kind == "unit_test" else names[0]] = result["status"]

    def verdict(finding):
        crashed = "could not run" in finding.message or f"{finding.check.name} failed: it" in finding.message
        return "error" if crashed else "fail" if finding.holds else "warn"

    found = {f.check.name if f.check.rule == "unit test" else f.check.rule: verdict(f) for f in held[1]}
    assert found.pop("reads_the_missing") == "warn"  # which dbt says while it parses
    assert found == {name: status for name, status in verdicts.items() if status != "pass"}
    assert any(finding.message.endswith("dbt test orphans (relationships)") for finding in held[1])
    assert set(verdicts.values()) == {"pass", "warn", "fail", "error"}


def test_stored_failures_have_plain_dbts_names_and_rows(held, plain):
    names = "select lower(table_schema || '.' || table_name) from information_schema.tables where table_schema like '%audit' order by 1"

    def stored(read):
        return {name: read(f"select * from {name}") for (name,) in read(names)}

    def from_the_held_day(query):
        with held[0].project.cursor(query, held=day(1)) as cursor:
            return cursor.fetchall()

    with duckdb.connect(plain / "plain.duckdb") as database:
        expected = stored(lambda query: database.execute(query).fetchall())
    assert list(expected) == STORED
    assert stored(from_the_held_day) == expected
