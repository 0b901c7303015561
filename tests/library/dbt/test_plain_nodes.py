"""Plain models and tests are compiled once and run without dbt. They must give what dbt's own runners give."""

import copy
import json
import subprocess
import sys

import pytest
import yaml
from dbt.compilation import Compiler

from headwater._compat.dbt.runners import set_batch
from headwater.dbt.building.materializations import Materializations
from headwater.dbt.invocation import invoked
from headwater.dbt.outline import Outline
from headwater.dbt.plain.compiled import ANY_BATCH
from headwater.dbt.reading.plain_nodes import PlainCompiler
from headwater.plan.definitions import declare_sources
from headwater.state import codec
from tests.library.workspace import Workspace, daily, errors, statuses

ORDERS = "{{ source('raw', 'orders') }}"
OUTLINE = ".headwater/dbt/outline.json"
MACROS = """
{% macro times(column) %}{{ return(adapter.dispatch('times')(column)) }}{% endmacro %}
{% macro default__times(column) %}{{ adapter.quote(column) }} * {{ var('rate', 2) }}{% endmacro %}
{% macro name_of_this() %}{{ this.name }} {{ config.get('materialized') }}{% endmacro %}
{% macro asks() %}{{ run_query('select 1')[0][0] if execute else 1 }}{% endmacro %}
{% macro dispatches() %}{{ adapter.dispatch('hidden')() }}{% endmacro %}
{% macro default__hidden() %}'{{ invocation_id }}'{% endmacro %}
{% test under(model, column_name, most) %}from {{ model }} where {{ column_name }} >= {{ most }}{% endtest %}
"""
PLAIN = {
    "text": "select 1 as n -- a comment",
    "a_view": f"{{{{ config(materialized='view') }}}} from {ORDERS}",
    "a_day": daily() + f"select _day, {{{{ times('amount') }}}} as n from {ORDERS}",
    "dbts_macros": "select {{ dbt.dateadd('day', 1, 'current_date') }}::{{ dbt.type_string() }}, {{ dbt.hash(1) }}",
    "a_loop": "select {% for n in var('names') | sort %}'{{ n.upper() }}' as c{{ loop.index }},{% endfor %}",
    "its_target": "select '{{ target.name }} {{ target['type'] }} {{ this.name }} {{ config.get('alias') }}'",
    "its_name": "select '{{ name_of_this() }}'",
    "its_other_name": "select '{{ name_of_this() }}'",
    "its_own_list": "{% set own = [] %}{% do own.extend(var('names')) %} select {{ own }}",
    "a_pattern": "select '{{ modules.re.sub('a+', 'b', 'caat') }}'",
    "over_a_pure_one": "from {{ ref('pure') }}",
}
NOT_PLAIN = {
    "a_query": "select {{ asks() }}",
    "its_columns": f"select {{{{ adapter.get_columns_in_relation({ORDERS[2:-2]}) | length }}}}",
    "whether_it_exists": daily() + f"from {ORDERS} where {{{{ not is_incremental() }}}}",
    "the_start": "select '{{ run_started_at }}'",
    "the_clock": "select '{{ modules.datetime.date.today() }}'",
    "the_clock_of_a_date": daily() + "select '{{ config.get('begin').now() if execute }}'",
    "a_dispatched_id": "select {{ dispatches() }}",
    "the_graph": "select {{ graph.nodes | length if execute else 0 }}",
    "a_variable": "select '{{ env_var('SHOP_PLAIN', 'a') }}'",
    "a_variable_in_a_var": "select '{{ var('from_outside') }}'",
    "custom_variables": "select {{ dbt_metadata_envs | length }}",
    "chance": "select {{ [1, 2] | random }}",
    "the_profile": "select '{{ target.get('path') }}'",
    "the_whole_target": "select $${{ target }}$$",
    "the_context": "select '{{ context['invocation_id'] }}'",
    "a_macros_context": "select '{{ times.context['invocation_id'] if execute }}'",
    "a_builtin": "select '{{ builtins.invocation_id }}'",
    "a_changed_var": "{% if execute %}{% do var('names').append('c') %}{% endif %} select 1",
    "changed_macros": "{% if execute %}{% do dbt.pop('hash') %}{% endif %} select 1",
    "its_batch": daily() + "select '{{ model.batch.id if model.batch }}'",
    "its_bounds": daily() + "select '{{ config.get('__dbt_internal_microbatch_event_time_end') or '' }}'",
    "its_filter": daily() + f"select '{{{{ {ORDERS[2:-2]}.event_time_filter }}}}'",
    "its_filters_text": daily() + f"select '{{{{ local_md5({ORDERS[2:-2]} | string) }}}}'",
    "a_snapshots_time": "select {{ snapshot_get_time() }}",
    "over_an_impure_one": "from {{ ref('impure') }}",
    "over_it_again": "from {{ ref('passes_on') }}",
    "a_mistake": "select {{ 1 / 0 if execute }}",
    "no_query": "select 1;",
    "two_statements": "select 1); create table other as (select 1",
    "a_hook": "{{ config(post_hook='select 1') }} select 1",
    "a_header": "{{ config(sql_header='select 1;') }} select 1",
    "a_called_header": "{% call set_sql_header(config) %} select 1; {% endcall %} select 1",
    "an_index": "{{ config(indexes=[{'columns': ['n'], 'unique': true}]) }} select 1 as n",
    "grants": "{{ config(grants={'select': ['ada']}) }} select 1",
    "a_contract": "{{ config(contract={'enforced': true}) }} select 1",
    "cumulative": "{{ config(materialized='incremental') }} select 1",
}


def set_up(shop, **settings):
    project = shop.write("dbt_project/macros/own.sql", MACROS).parents[1] / "dbt_project.yml"
    project.write_text(yaml.safe_dump(yaml.safe_load(project.read_text()) | settings))


def plain_names(shop, *environment):
    declare_sources(shop.project.settings)
    with invoked(shop.project.settings) as invocation:
        manifest = invocation.manifest
        compiled = PlainCompiler(invocation, environment).compile(manifest.nodes)
        for node_id, found in compiled.items():
            node = copy.deepcopy(manifest.nodes[node_id])
            if found.materialized == "incremental":
                set_batch(node, *ANY_BATCH)
            assert (
                found.code
                == Compiler(invocation.config).compile_node(node, manifest, write=False).compiled_code
            )
    return {node_id.split(".")[2] for node_id in compiled}


def outline(shop):
    return codec.load(Outline, (shop.root / OUTLINE).read_bytes())


def test_only_what_is_the_same_in_every_run_is_plain(shop):
    shop.source()
    set_up(shop, vars={"names": ["b", "a"], "from_outside": "{{ env_var('SHOP_PLAIN', 'a') }}"})
    ephemeral = {
        "pure": "select 1",
        "impure": "select '{{ invocation_id }}'",
        "passes_on": "from {{ ref('impure') }}",
    }
    for name, sql in ephemeral.items():
        shop.model(f"marts.{name}", "{{ config(materialized='ephemeral') }}" + sql)
    for name, sql in (PLAIN | NOT_PLAIN).items():
        shop.model(f"marts.{name}", sql)
    shop.write("dbt_project/tests/singular.sql", "from {{ ref('text') }}")
    shop.write("dbt_project/tests/asking.sql", "select {{ asks() }}")
    shop.dbt_tests("text", n=["not_null", "unique", {"under": {"arguments": {"most": 3}}}])
    shop.write("dbt_project/dbt_packages/other/dbt_project.yml", "name: other")
    shop.write(
        "dbt_project/dbt_packages/other/macros/own.sql", "{% macro times(n) %}{{ n }} * 9{% endmacro %}"
    )
    shop.write("dbt_project/dbt_packages/other/models/of_a_package.sql", "select {{ times(1) }}")
    tests = {"singular", "not_null_text_n", "unique_text_n", "under_text_n__3"}
    assert plain_names(shop) == {*PLAIN, "of_a_package", *tests}


@pytest.mark.parametrize(
    ("macro", "plain"),
    [
        ("macro duckdb__create_table_as()", set()),
        ("macro run_hooks()", set()),
        ("materialization table, default", set()),
        ("macro duckdb__dateadd()", {"a_view", "text"}),
    ],
)
def test_a_model_is_not_plain_if_its_materialization_is_overridden(shop, macro, plain):
    shop.model("marts.text", "select 1")
    shop.model("staging.a_view", "select 1")
    shop.write("dbt_project/macros/own.sql", f"{{% {macro} %}}{{% end{macro.split()[0]} %}}")
    assert plain_names(shop) == plain


def test_sql_that_holds_a_secret_is_not_kept(shop, monkeypatch):
    monkeypatch.setenv("DBT_ENV_SECRET_ONE", "hunter_one")
    monkeypatch.setenv("SHOP_PASSWORD", "hunter_two")
    for name in ("one", "two", "three"):
        shop.model(f"marts.{name}", f"select 'hunter_{name}'")
    assert plain_names(shop, "SHOP_PASSWORD") == {"three"}


def fill(shop):
    shop.source()
    shop.write("headwater.yml", "timezone: Asia/Kolkata")
    shop.write("dbt_project/profiles.yml", "headwater: {outputs: {prod: {type: duckdb, path: shop.duckdb}}}")
    set_up(shop)
    shop.model("staging.orders", f"{{{{ config(event_time='_day') }}}} from {ORDERS}")
    shop.model(
        "marts.large", "{{ config(materialized='ephemeral') }} from {{ ref('orders') }} where amount > 10"
    )
    shop.model("marts.Lines", daily() + "select *, {{ times('amount') }} as twice from {{ ref('orders') }}")
    shop.model(
        "marts.week",
        daily(lookback_days=1) + "select _day, count(*) over () as n from {{ ref('Lines').render() }}",
    )
    shop.model("marts.today", daily() + "select _day, current_date as seen from {{ ref('Lines') }}")
    shop.model("marts.small", daily() + "select _day, (amount * 3)::tinyint as n from {{ ref('Lines') }}")
    shop.model("marts.kinds", "select distinct *, current_database() as place from {{ ref('large') }}")
    under = {"under": {"arguments": {"most": 30}, "config": {"severity": "warn", "limit": 1}}}
    shop.dbt_tests("Lines", id=["unique", {"not_null": {"config": {"where": "amount > 0"}}}], twice=[under])
    for n, rows in enumerate([[(1, 10), (2, 20)], [(3, 30), ("", 0)], [("", 5)], [(4, 90)], [(5, 20)]], 1):
        shop.deliver(n, *rows)


def all_that_a_user_sees(shop):
    results = [shop.run(1, 4), shop.run(5)]
    nodes = json.loads((shop.root / "dbt_project/target/run_results.json").read_text())["results"]
    return (
        [statuses(result) for result in results],
        [
            (f.check, f.day, f.message, f.rows, f.row_ids, f.marks)
            for result in results
            for outcome in result.days
            for f in outcome.findings
        ],
        shop.tables(),
        [
            shop.project.lineage(f"marts.{column}").edges
            for column in ("lines.twice", "kinds.amount", "week.n")
        ],
        {n["unique_id"]: (n["status"], n["compiled_code"], n["relation_name"]) for n in nodes},
    )


@pytest.mark.slow
def test_plain_nodes_give_what_dbt_gives(shop, tmp_path_factory, monkeypatch):
    compiled_each_time, all_by_dbt = (Workspace(tmp_path_factory.mktemp("shop")) for _ in range(2))
    for each in (shop, compiled_each_time, all_by_dbt):
        fill(each)
    seen = all_that_a_user_sees(shop)
    assert seen[0] == ["pphh", "p"]
    assert (len(outline(shop).compiled), outline(shop).plain_database) == (9, "shop")
    monkeypatch.setattr(PlainCompiler, "compile", lambda *_: {})
    assert all_that_a_user_sees(compiled_each_time) == seen
    monkeypatch.setattr(Materializations, "only_creates", lambda *_: False)
    assert all_that_a_user_sees(all_by_dbt) == seen


@pytest.fixture
def lines(shop):
    shop.source()
    set_up(shop)
    shop.model("marts.lines", daily() + f"select _day, {{{{ times('amount') }}}} as n from {ORDERS}")
    shop.dbt_tests("lines", n=["not_null"])
    for n in (1, 2, 3, 4):
        shop.deliver(n, (n, 10))
    shop.run(1)
    return shop


def amount_of(shop, n):
    shop.run(n)
    return shop.column(f"select n from marts.lines where day(_day) = {n}")


@pytest.mark.slow
def test_a_run_of_an_unchanged_project_does_not_load_dbt(lines):
    code = (
        "import headwater, sys; headwater.open('.').run('shop', '2024-01-02'); sys.exit('dbt' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=lines.root, check=True)
    assert lines.days("marts.lines") == [1, 2]


def test_an_edit_to_a_var_a_macro_or_a_setting_is_seen_at_once(lines, monkeypatch):
    set_up(lines, vars={"rate": 3})
    assert amount_of(lines, 2) == [30]
    lines.write("dbt_project/macros/own.sql", MACROS.replace("*", "+ {{ config.meta_get('more') or 0 }} +"))
    lines.write(
        "dbt_project/models/lines.yml",
        """models: [{name: lines, config: {meta: {more: "{{ env_var('MORE') }}"}}}]""",
    )
    for n, more in ((3, 100), (4, 200)):
        monkeypatch.setenv("MORE", str(more))
        assert amount_of(lines, n) == [more + 13]
    assert "model.pipelines.lines" in outline(lines).compiled


def test_a_damaged_or_unwritable_outline_is_only_slower(lines):
    path = lines.root / OUTLINE
    assert '\\" * 2' in path.read_text()
    path.write_text(path.read_text().replace('\\" * 2', '\\" * 7'))
    assert amount_of(lines, 2) == [20]
    path.unlink()
    path.mkdir()
    assert amount_of(lines, 3) == [20]


def test_a_plain_model_finds_what_a_hook_or_the_profile_has_set_up(lines):
    hook = "{{ config(post_hook='create or replace macro half(n) as n // 2') }}"
    lines.model("marts.hooked", hook + "from {{ ref('lines') }}")
    lines.model("marts.halves", "select distinct half(n) from {{ ref('hooked') }}")
    assert not errors(lines.run(2))
    assert lines.column("from marts.halves") == [10]
    output = {"type": "duckdb", "settings": {"integer_division": True}}
    lines.write("dbt_project/profiles.yml", yaml.safe_dump({"headwater": {"outputs": {"prod": output}}}))
    lines.model("marts.first", "select 7 / 2 as n")
    lines.model("marts.lines", daily() + f"select _day, amount / 3 as n from {ORDERS}")
    assert amount_of(lines, 3) == [3]
