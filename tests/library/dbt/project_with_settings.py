"""A dbt project that sets whatever the other comparisons with plain dbt do not."""

import yaml

ON_ANY_NODE = {"enabled": True, "tags": ["all"], "meta": {"team": "shop"}, "static_analysis": "off"}
ON_RELATIONS = {**ON_ANY_NODE, "group": "shop", "database": "shop"}
ON_BUILT = {
    **ON_RELATIONS,
    "persist_docs": {"relation": True},
    "pre-hook": "select 1",
    "post-hook": "select 2",
    "quoting": {"identifier": True},
    "column_types": {},
    "on_schema_change": "ignore",
    "on_configuration_change": "apply",
    "grants": {"select": ["reader"]},
    "packages": [],
    "docs": {"show": False},
    "contract": {"enforced": False},
    "concurrent_batches": False,
}
# Seeds and snapshots inherit these from models, and do nothing with most.
OF_MODELS = {"incremental_strategy": "append", "batch_size": "day", "lookback": 2, "begin": "2024-01-01"}
OF_MODELS |= {"event_time": "id", "unique_key": "id", "full_refresh": True, "schema": "kept"}


def configs(settings):
    return {f"+{name}": value for name, value in settings.items()}


FLAGS = """
    require_batched_execution_for_custom_microbatch_strategy require_resource_names_without_spaces
    require_explicit_package_overrides_for_builtin_materializations source_freshness_run_project_hooks
    skip_nodes_if_on_run_start_fails state_modified_compare_more_unrendered_values state_modified_compare_vars
    require_yaml_configuration_for_mf_time_spines require_nested_cumulative_type_params validate_macro_args
    require_all_warnings_handled_by_warn_error require_generic_test_arguments_property version_check
    require_unique_project_resource_names require_ref_searches_node_package_before_root
    enable_truthy_nulls_equals_macro duckdb_float_as_double"""
FOLDERS = ("model", "macro", "seed", "test", "analysis", "docs", "asset", "function", "snapshot")
SETTINGS = {
    "name": "theirs",
    "profile": "unused",
    "version": "1.0.0",
    "config-version": 2,
    "require-dbt-version": ">=1.11.0",
    **{f"{kind}-paths": [f"my_{kind}"] for kind in FOLDERS},
    "target-path": "built",
    "clean-targets": ["built"],
    "packages-install-path": "vendor",
    "quoting": {"database": False, "schema": False, "identifier": False},
    "query-comment": {"comment": "it's for {{ target.name }}; copy x to y", "append": True},
    "dispatch": [{"macro_namespace": "tools", "search_order": ["theirs", "tools"]}],
    "restrict-access": True,
    "dbt-cloud": {"project-id": 1},
    "on-run-start": ["create or replace macro twice(x) as x * 2"],
    "on-run-end": ["select 1"],
    "vars": {"region": "{{ env_var('REGION', 'south') }}"},
    "flags": {
        **dict.fromkeys(FLAGS.split(), True),
        "indirect_selection": "cautious",
        "warn_error_options": {"error": ["LogTestResult"]},
    },
    "models": {"theirs": configs({**ON_BUILT, "access": "protected", "freshness": {"build_after": {"count": 1, "period": "day"}}})},
    "seeds": configs(ON_BUILT | OF_MODELS | {"materialized": "seed"}),
    "snapshots": configs(ON_BUILT | OF_MODELS | {"materialized": "snapshot"}),
    "data_tests": configs(ON_RELATIONS | {"materialized": "test"}),
    "unit_tests": configs(ON_ANY_NODE),
    "sources": configs(ON_ANY_NODE),
    **{kind: {"+enabled": True} for kind in ("analyses", "metrics", "semantic-models", "saved-queries", "exposures")},
}  # fmt: skip
TARGET = {
    "type": "duckdb",
    "path": "shop.duckdb",
    "database": "shop",
    "schema": "mine",
    "config_options": {"default_null_order": "nulls_first"},
    "settings": {"integer_division": True},
    "extensions": [],
    "extension_repositories": [],
    "secrets": [{"type": "http", "name": "unused", "bearer_token": "none"}],
    "external_root": "out",
    "attach": [{"path": ":memory:", "alias": "spare"}],
    "filesystems": [{"fs": "memory"}],
    "module_paths": ["plugins"],
    "plugins": [{"module": "adds_shout"}],
    "disable_transactions": True,
}
ENVIRONMENT = {
    "REGION": "north",
    "DBT_PROFILE": "theirs",
    "DBT_STORE_FAILURES": "true",
    "DBT_INDIRECT_SELECTION": "cautious",
    "DBT_VERSION_CHECK": "true",
    "DBT_WARN_ERROR_OPTIONS": "{error: [LogTestResult]}",
    "DBT_TARGET_PATH": "built",
    # The command line overrides these three, for a run as for the plain build.
    "DBT_TARGET": "dev",
    "DBT_PROFILES_DIR": "..",
    "DBT_PROJECT_DIR": "..",
}
ROWS = "select id, rate from {{ ref('rates') }}"
MODELS = {
    "shouted": "{{ config(materialized='table') }} select shout('{{ var('region') }}') as region, 7 / 2 as half, twice(2) as four, "
    "(select list(x order by x) from (values (1), (null)) t(x)) as ordered",
    "flagged": "select 19.99::{{ dbt.type_float() }} as price, {{ dbt.equals('null', 'null') }} as same",
    "dispatched": "select {{ tools.answer() }} as answer",
    "headed": "{{ config(materialized='table', schema='other', sql_header='set variable n = 4;') }} select getvariable('n') as n",
    "laid_out": "{{ config(materialized='table', partitioned_by='id', partition_by='id', sorted_by='id', sort_by='id', table_properties='') }}" + ROWS,
    "predicated": "{{ config(materialized='incremental', unique_key='id', predicates=['id > 0']) }}" + ROWS,
    "as_csv": "{{ config(materialized='external', format='csv', delimiter='|', csv_read_options={'all_varchar': true}) }}" + ROWS,
    "as_json": "{{ config(materialized='external', location='out/rates.json', json_read_options={'auto_detect': true}) }}" + ROWS,
    "as_parquet": "{{ config(materialized='external', options={'compression': 'zstd'}, parquet_read_options={'binary_as_string': true}, "
    "plugin='adds_shout', partition_columns=[], glue_register=false, glue_database='unused') }}" + ROWS,
    "custom": "{{ config(materialized='first_row') }}" + ROWS,
    "priced_v1": ROWS,
    "priced_v2": "select id, rate * 100 as rate from {{ ref('rates') }}",
    "latest": "select a.rate as latest, b.rate as newer from {{ ref('priced') }} a join {{ ref('priced', v=2) }} b using (id)",
    "unselected": "{{ config(tags=['by_hand']) }} select 1 as id",
    "spine": "select date '2024-01-01' as date_day, 1 as id",
}  # fmt: skip
FILES = {
    "dbt_project.yml": yaml.safe_dump(SETTINGS),
    "profiles.yml": yaml.safe_dump({"theirs": {"target": "dev", "outputs": {"prod": TARGET}}}),
    "selectors.yml": """
        selectors:
          - name: nightly
            default: true
            definition: {union: [{method: fqn, value: "*"}, {exclude: [{method: tag, value: by_hand}]}]}""",
    "dependencies.yml": "packages: [{local: ../tools}]",
    "vendor/tools/dbt_project.yml": "name: tools",
    "vendor/tools/macros/answer.sql": "{% macro answer() %}{{ adapter.dispatch('answer', 'tools')() }}{% endmacro %}"
    "{% macro default__answer() %}1{% endmacro %}",
    "vendor/tools/models/sources.yml": "sources: [{name: given, schema: nowhere, tables: [{name: rates}]}]",
    "vendor/tools/models/packaged.sql": "select * from {{ source('given', 'rates') }} -- {{ ref('rates') }}",
    "plugins/adds_shout.py": """
        from dbt.adapters.duckdb.plugins import BasePlugin
        class Plugin(BasePlugin):
            def configure_connection(self, connection):
                connection.execute("create or replace macro shout(x) as upper(x)")
            def store(self, target):
                pass""",
    "out/.keep": "",
    "my_macro/own.sql": """
        {% macro default__answer() %}42{% endmacro %}
        {% materialization first_row, default %}
            {% call statement('main') %}create or replace table {{ this }} as {{ sql }} order by 1 limit 1{% endcall %}
            {% do adapter.commit() %}
            {{ return({'relations': [this.incorporate(type='table')]}) }}
        {% endmaterialization %}""",
    "my_seed/prices.csv": "id,rate\n1,10\n2,21\n",
    "my_seed/rates.csv": "id,rate\n1,10\n2,20\n",
    "my_seed/seeds.yml": "seeds: [{name: prices, config: {alias: costs, fast: false}}]",
    "my_snapshot/history.sql": "{% snapshot history %}{{ config(alias='past', strategy='timestamp', updated_at='at_time') }}"
    "select id, timestamp '2024-01-01' as at_time from {{ ref('rates') }}{% endsnapshot %}",
    "my_analysis/never_run.sql": "select nonsense from {{ ref('rates') }}",
    "my_docs/notes.md": "{% docs rate %}In cents.{% enddocs %}",
    "my_test/of_the_unselected.sql": "select * from {{ ref('unselected') }}",
    "my_test/passes.sql": "select * from {{ ref('rates') }} where id < 0",
    **{f"my_model/{name}.sql": sql for name, sql in MODELS.items()},
    "my_model/all.yml": """
        groups: [{name: shop, owner: {name: Ada}}]
        sources:
          - {name: given, overrides: tools, schema: mine_kept}
          - name: watched
            schema: mine_kept
            tables:
              - name: rates
                config: {loaded_at_field: id, freshness: {error_after: {count: 1, period: hour}}}
              - name: costs
                config: {loaded_at_query: select now()}
        models:
          - {name: priced, latest_version: 1, versions: [{v: 1}, {v: 2}], description: "{{ doc('rate') }}"}
          - name: spine
            time_spine: {standard_granularity_column: date_day}
            columns: [{name: date_day, granularity: day}]
        unit_tests:
          - {name: answers, model: dispatched, given: [], expect: {rows: [{answer: 42}]}}
        exposures: [{name: board, type: dashboard, owner: {name: Ada}, depends_on: ["ref('unselected')"]}]
        semantic_models:
          - name: days
            model: ref('spine')
            defaults: {agg_time_dimension: date_day}
            entities: [{name: id, type: primary}]
            dimensions: [{name: date_day, type: time, type_params: {time_granularity: day}}]
            measures: [{name: counted, agg: sum, expr: "1"}]
        metrics: [{name: total, label: Total, type: simple, type_params: {measure: counted}}]
        saved_queries: [{name: totals, query_params: {metrics: [total]}}]""",
}  # fmt: skip
