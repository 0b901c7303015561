"""Every setting of the installed dbt is honoured or refused. One that an upgrade adds fails the first test."""

import contextlib
import json
import shutil
from collections import Counter

import pytest

from headwater.dbt.invocation import invoked
from headwater.plan.definitions import declare_sources
from headwater.project.errors import ProjectError
from tests.library.dbt import project_with_settings, test_against_plain_duckdb, test_verdicts
from tests.library.dbt.dropping_in import dbt, drop_in, relations_in, relations_of
from tests.library.dbt.settings_of_dbt import fields_of, installed_settings, named, settings_in
from tests.library.workspace import errors, statuses

OF_ALL = "enabled tags meta static_analysis "
OF_RELATIONS = OF_ALL + "alias schema database group materialized "
OF_BUILT = OF_RELATIONS + """
    incremental_strategy batch_size lookback begin persist_docs post_hook pre_hook quoting column_types full_refresh
    unique_key on_schema_change on_configuration_change grants packages docs contract event_time concurrent_batches """  # fmt: skip
# Each is set in a project that both plain dbt and Headwater build.
HONOURED = [
    *named("model", OF_BUILT + "access freshness"),
    *named("seed", OF_BUILT + "delimiter quote_columns"),
    *named("snapshot", OF_BUILT + "strategy target_schema updated_at check_cols snapshot_meta_column_names dbt_valid_to_current"),
    *named("test", OF_RELATIONS + "severity store_failures store_failures_as where limit fail_calc warn_if error_if"),
    *named("unit_test", OF_ALL),
    *named("source", OF_ALL + "event_time freshness loaded_at_field loaded_at_query"),
    *named("config", """
        csv_read_options json_read_options parquet_read_options fast format location options plugin glue_database
        glue_register partition_columns partition_by partitioned_by sort_by sorted_by table_properties sql_header
        indexes incremental_predicates predicates merge_clauses merge_exclude_columns merge_insert_condition
        merge_on_using_columns merge_returning_columns merge_update_columns merge_update_condition
        merge_update_set_expressions"""),
    *named("materialized", "view table incremental external seed snapshot test unit"),
    *named("resource", """
        model analysis test snapshot operation seed doc source macro exposure metric group saved_query
        semantic_model unit_test fixture"""),
    *named("project", """
        name config_version version model_paths macro_paths seed_paths test_paths analysis_paths docs_paths
        asset_paths function_paths snapshot_paths target_path clean_targets profile packages_install_path quoting
        on_run_start on_run_end require_dbt_version dispatch models seeds snapshots analyses sources data_tests
        unit_tests metrics semantic_models saved_queries exposures vars query_comment restrict_access dbt_cloud flags"""),
    *named("flags", project_with_settings.FLAGS + " indirect_selection warn_error_options"),
    *named("profile", """
        database schema path config_options settings extensions extension_repositories secrets external_root attach
        filesystems plugins module_paths disable_transactions"""),
    *named("env", """
        PROFILE STORE_FAILURES INDIRECT_SELECTION VERSION_CHECK WARN_ERROR_OPTIONS TARGET_PATH TARGET PROFILES_DIR
        PROJECT_DIR"""),
]  # fmt: skip
# dbt reads each as the setting after it, which is honoured, and allows only one of the two in a project.
OTHER_SPELLINGS = {
    "project.tests": "project.data_tests",
    "project.source_paths": "project.model_paths",
    "project.data_paths": "project.seed_paths",
    "flags.warn_error": "flags.warn_error_options",
    "env.WARN_ERROR": "env.WARN_ERROR_OPTIONS",
}
OF_A_CATALOG = "is_ducklake capabilities flights motherduck_token"
# These can change no row and no verdict, by reason.
WITHOUT_EFFECT = {
    "It shapes dbt's own logs, artifacts or telemetry.": [
        *named("flags", """
            debug log_format log_format_file log_level log_level_file printer_width use_colors use_colors_file
            send_anonymous_usage_stats write_json require_event_names_in_deprecations"""),
        *named("env", """
            DEBUG NO_PRINT PRINT QUIET LOG_CACHE_EVENTS LOG_FILE_MAX_BYTES LOG_FORMAT LOG_FORMAT_FILE LOG_LEVEL
            LOG_LEVEL_FILE LOG_PATH MACRO_DEBUGGING PRINTER_WIDTH SEND_ANONYMOUS_USAGE_STATS USE_COLORS
            USE_COLORS_FILE WRITE_JSON UPLOAD_TO_ARTIFACTS_INGEST_API"""),
        "project.log_path",
    ],
    "It shapes how fast dbt parses, connects or gives up.": [
        *named("flags", "cache_selected_only fail_fast partial_parse populate_cache static_parser use_experimental_parser"),
        *named("env", """
            CACHE_SELECTED_ONLY FAIL_FAST PARTIAL_PARSE PARTIAL_PARSE_FILE_PATH PARTIAL_PARSE_FILE_DIFF POPULATE_CACHE
            SINGLE_THREADED STATIC_PARSER USE_EXPERIMENTAL_PARSER USE_FAST_TEST_EDGES SQLPARSE"""),
        *named("profile", "keep_open retries"),
    ],
    "It serves only DBT_DEFER, which is refused, and options of the command line.":
        named("env", "STATE DEFER_STATE ARTIFACT_STATE_PATH FAVOR_STATE FAVOR_STATE_MODE"),
    "dbt Core exports no saved query.": named("env", "EXPORT_SAVED_QUERIES INCLUDE_SAVED_QUERY"),
    "It describes the target's own database, in whose place a run has the lake.": named("profile", OF_A_CATALOG),
    "It is short for an entry of `secrets` that signs in to AWS.": ["profile.use_credential_provider"],
    "dbt sets it, and a project does not.": [
        *named("config", "expected_rows expected_sql snapshot_table_column_names"),
        *named("project", "project_root packages"),
        *named("resource", "rpc sql_operation"),
    ],
}  # fmt: skip
REFUSED_VARIABLES = [
    {"EMPTY": "true"},
    {"SAMPLE": "3 days"},
    {"FULL_REFRESH": "true"},
    {"EVENT_TIME_START": "2024-01-01", "EVENT_TIME_END": "2024-01-02"},
    {"DEFER": "true"},
    {"DEFER_TO_STATE": "true"},
    {"RESOURCE_TYPES": "model"},
    {"EXCLUDE_RESOURCE_TYPES": "test"},
]
# The settings, the files that use them, and what is said.
REFUSED = [
    (
        {"resource.function", "materialized.function", "project.functions", *fields_of("function")},
        {"functions/one.sql": "select 1", "functions/one.yml": "functions: [{name: one, returns: {data_type: int}}]"},
        "functions/one.sql.*the function 'one'.*CREATE MACRO",
    ),
    *(
        (
            {f"materialized.{kind}", *others},
            {"models/m.sql": f"{{{{ config(materialized='{kind}') }}}} select 1"},
            f"models/m.sql.*'{kind}'.*Use 'table'",
        )
        for kind, *others in (["materialized_view"], ["clone"], ["table_function", "config.parameters"])
    ),
    (
        {"snapshot.target_database"},
        {"snapshots/s.sql": "{% snapshot s %}{{ config(target_database='other', unique_key='id', strategy='check', check_cols='all') }} select 1 as id {% endsnapshot %}"},
        "snapshots/s.sql.*'database' is 'other'.*use 'schema'",
    ),
    # Settings that are honoured, in a form that is not.
    (
        set(),
        {"profiles.yml": "theirs: {outputs: {prod: {type: duckdb, path: shop.duckdb, settings: {search_path: mine}}}}"},
        "profiles.yml.*'search_path'.*Remove the setting",
    ),
    (
        set(),
        {"models/m.sql": "{{ config(materialized='external', parquet_read_options={'filename': true}) }} select 1"},
        "models/m.sql.*'filename' adds a column.*Remove the option",
    ),
    (
        set(),
        {"tests/t.sql": "{{ config(database='other', store_failures=true) }} select 1"},
        "tests/t.sql.*'database' is 'other'.*use 'schema'",
    ),
    (
        set(),
        {
            "models/a.sql": "select 1",
            "models/b.sql": "from {{ ref('a') }}",
            "selectors.yml": "selectors: [{name: some, default: true, definition: b}]",
        },
        "selectors.yml.*picks b, but not a.*Select both",
    ),
    (
        set(),
        {
            "models/m.sql": "{{ config(materialized='incremental', incremental_strategy='microbatch', event_time='t', batch_size='day', begin='2024-01-01') }} select now() as t",
            "macros/own.sql": "{% macro get_incremental_microbatch_sql(arguments) %}select 1{% endmacro %}",
        },
        "models/m.sql.*Set require_batched_execution",
    ),
]  # fmt: skip


@pytest.fixture
def shop(shop):
    shutil.rmtree(shop.root / "dags")  # which `check` would start Airflow for
    return shop


def run(shop):
    return shop.run(1, pipeline="theirs")


def assert_refused(shop, said):
    with pytest.raises(ProjectError, match=said) as refusal:
        run(shop)
    problems = shop.project.check().problems
    assert problems
    assert all(problem.message in str(refusal.value) for problem in problems)


def test_each_setting_is_in_exactly_one_list():
    listed = Counter([*HONOURED, *OTHER_SPELLINGS])
    for names in (*WITHOUT_EFFECT.values(), *(case[0] for case in REFUSED)):
        listed.update(names)
    listed.update(name for variables in REFUSED_VARIABLES for name in named("env", variables))
    assert listed == Counter(installed_settings())
    assert set(OTHER_SPELLINGS.values()) <= set(HONOURED)


@pytest.mark.slow
def test_the_honoured_are_set_and_give_plain_dbts_rows(shop, new_workspace, tmp_path, monkeypatch):
    by_day, tested = new_workspace(), new_workspace()
    test_against_plain_duckdb.build_project(by_day)
    tested.source()
    for path, content in test_verdicts.FILES.items():
        tested.write(f"dbt_project/{path}", content)
    for other in (by_day, tested):
        declare_sources(other.project.settings)
    found = settings_in(by_day) | settings_in(tested)

    folder = drop_in(shop, project_with_settings.FILES)
    plain = shutil.copytree(folder, tmp_path / "plain")
    for name, value in project_with_settings.ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
        found |= named("env", name.removeprefix("DBT_"))
    done = dbt(plain, "build", "--target", "prod", "--project-dir", ".", "--profiles-dir", ".")
    assert done.returncode == 0, done.stdout
    with contextlib.chdir(plain):
        expected = relations_in(plain / "shop.duckdb")

    assert shop.project.check().problems == ()
    result = run(shop)
    assert (errors(result), result.failed_hooks) == ([], ())
    assert relations_of(shop, expected) == expected
    assert shop.tables().keys() == expected.keys()
    assert shop.rows("from mine.shouted") == [("NORTH", 3, 4, [None, 1])]
    assert verdicts_in(folder) == verdicts_in(plain) != {}
    assert set(HONOURED) - found - settings_in(shop) == set()


def verdicts_in(folder):
    results = json.loads((folder / "built/run_results.json").read_text())["results"]
    return {r["unique_id"]: r["status"] for r in results if r["unique_id"].startswith(("test", "unit_test"))}


@pytest.mark.slow
@pytest.mark.parametrize(("files", "said"), [case[1:] for case in REFUSED])
def test_check_and_run_name_what_is_refused(shop, files, said):
    drop_in(shop, files)
    assert_refused(shop, said)


@pytest.mark.slow
def test_a_variable_that_would_change_the_rows_is_refused_though_the_project_is_parsed(shop, monkeypatch):
    drop_in(shop, {"models/one.sql": "select 1 as one"})
    assert statuses(run(shop)) == "p"
    for variables in [*REFUSED_VARIABLES, {"PROFILES_DIR": "."}]:
        for prefix in ("DBT", "DBT_ENGINE") if "EMPTY" in variables else ("DBT",):
            with monkeypatch.context() as patch:
                for name, value in variables.items():
                    patch.setenv(f"{prefix}_{name}", value)
                assert_refused(shop, f"{prefix}_{name} is set.*Unset it")
    monkeypatch.setenv("DBT_PROFILE", "nobody")
    assert_refused(shop, "no profile 'nobody'")
    monkeypatch.setenv("DBT_EMPTY", "perhaps")
    assert_refused(shop, "DBT_ variables.*--empty")


@pytest.mark.slow
@pytest.mark.parametrize(
    "target",
    [
        "path: 'md:shop', motherduck_token: none, is_ducklake: true, flights: {}, capabilities: {supports_rename: false}",
        "path: 'ducklake:shop.ducklake'",
        "database: shop, attach: [{path: 'md:shop'}], settings: {motherduck_token: none}",
    ],
)
def test_a_run_has_nothing_to_connect_to_a_targets_catalog_with(shop, target):
    drop_in(shop, {"profiles.yml": f"theirs: {{outputs: {{prod: {{type: duckdb, {target}}}}}}}"})
    with invoked(shop.project.settings) as invocation:  # which opens no connection
        found = invocation.config.credentials
        assert (found.database, found.plugins, list(found.settings)) == ("shop", [], ["search_path"])
        assert {found.path, *(other.path for other in found.attach)} == {":memory:"}
        assert not any(getattr(found, name) for name in OF_A_CATALOG.split())
        assert not invocation.adapter.is_ducklake(invocation.adapter.Relation.create("shop", "main", "t"))


@pytest.mark.slow
def test_an_edit_to_a_flag_or_a_constraint_reaches_published_days(shop):
    project = "name: theirs\nflags: {%s}"
    contract = """models: [{name: m, config: {materialized: table, contract: {enforced: true}}, constraints: [%s],
        columns: [{name: id, data_type: int}]}]"""
    files = {
        "models/price.sql": "select 19.99::{{ dbt.type_float() }} as price",
        "models/m.sql": "select 1 as id",
        "models/m.yml": contract % "",
        "tests/warns.sql": "{{ config(severity='warn') }} from {{ ref('m') }}",
    }
    folder = drop_in(shop, files)
    assert statuses(run(shop)) == "p"
    (folder / "dbt_project.yml").write_text(project % "warn_error_options: {error: [LogTestResult]}")
    assert statuses(run(shop)) == "h"
    (folder / "dbt_project.yml").write_text(project % "duckdb_float_as_double: true")
    run(shop)
    assert shop.rows("from main.price") == [(19.99,)]
    (folder / "models/m.yml").write_text(contract % "{type: check, expression: id > 1}")
    assert statuses(run(shop)) == "h"
