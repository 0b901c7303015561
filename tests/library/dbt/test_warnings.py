"""dbt's `warn_error` flags, and macros with which a project changes how tests are judged."""

import pytest

from headwater.project.errors import ProjectError
from tests.library.workspace import daily, errors, statuses

pytestmark = pytest.mark.slow


@pytest.fixture
def lines(shop):
    shop.source()
    shop.model("staging.lines", daily() + "select * from {{ source('raw', 'orders') }}")
    shop.dbt_tests("lines", amount=[{"not_null": {"config": {"severity": "warn"}}}])
    shop.deliver(1, (1, ""))
    return shop


def set_flag(shop, flag):
    file = shop.root / "dbt_project/dbt_project.yml"
    file.write_text(file.read_text().replace("flags:\n", f"flags:\n  {flag}\n"))


@pytest.mark.parametrize(
    ("flag", "status"),
    [
        ("warn_error: true", "h"),
        ("warn_error_options: {error: [LogTestResult]}", "h"),
        ("warn_error_options: {error: all}\n  require_all_warnings_handled_by_warn_error: true", "h"),
        ("warn_error_options: {error: all, warn: [LogTestResult]}", "p"),
        ("warn_error_options: {error: all, silence: [LogTestResult]}", "p"),
    ],
)
def test_a_flag_makes_a_tests_warning_an_error(lines, flag, status):
    set_flag(lines, flag)
    assert statuses(lines.run(1)) == status


def test_the_environment_makes_warnings_errors(lines, monkeypatch):
    monkeypatch.setenv("DBT_WARN_ERROR", "true")
    assert [finding.check.name for finding in errors(lines.run(1))] == ["not_null"]
    monkeypatch.delenv("DBT_WARN_ERROR")
    monkeypatch.setenv("DBT_ENGINE_WARN_ERROR_OPTIONS", "{error: [NodeNotFoundOrDisabled]}")
    lines.write("dbt_project/tests/lost.sql", "select * from {{ ref('nowhere') }}")
    with pytest.raises(ProjectError, match="nowhere"):
        lines.run(1)
    monkeypatch.delenv("DBT_ENGINE_WARN_ERROR_OPTIONS")
    result = lines.run(1)
    assert statuses(result) == "p"
    assert "dbt test lost was skipped: nothing is named nowhere" in [
        f.message for f in result.days[0].findings
    ]


def test_a_project_may_rewrite_a_tests_filter_and_its_counting(lines):
    lines.dbt_tests("lines", amount=[{"not_null": {"config": {"where": "id > __limit__"}}}])
    lines.write(
        "dbt_project/macros/judging.sql",
        """
        {% macro get_where_subquery(relation) %}
            (from {{ relation }} where {{ config.get('where', '') | replace('__limit__', '1') }})
        {% endmacro %}
        {% macro get_test_sql(main_sql, fail_calc, warn_if, error_if, limit) %}
            select count(*) as failures, count(*) > 0 as should_warn, count(*) > 1 as should_error from ({{ main_sql }})
        {% endmacro %}""",
    )
    lines.deliver(2, (2, ""))
    lines.deliver(3, (3, ""))
    assert statuses(lines.run(1, 3)) == "pph"
