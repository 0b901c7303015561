"""An edit to comments, descriptions or layout rebuilds nothing."""

import pytest

from headwater.project.same_code import says_the_same
from tests.library.branching.building import build
from tests.library.workspace import daily, rebuilt, statuses


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("select a+1, f(b) from t", "-- it's new\nselect\n  a + 1 ,\n  f( b ) /* why */\nfrom t -- end"),
        ("from {{ ref('a') }}", "{# {{ ref('b') }} #}\nfrom\n{{ref( 'a' )}}\n"),
        ("select '--', \"a'b\"", "select '--', -- x\n \"a'b\""),
        ("{% if x %} a {% endif %}", "{% if x %}\n  -- why\n  a\n{% endif %}"),
    ],
)
def test_sql_that_says_the_same(old, new):
    assert says_the_same({"m.sql": old}, {"m.sql": new})


@pytest.mark.parametrize(
    "pattern",
    [
        "select 'a@'",
        'select 1 as "a@"',
        "select $$a@$$",
        "select $x$ $$ a@$x$",
        r"select e'\' a@'",
        "select 1 /* /* */ ' */, 'a@' -- '",
        "select {{ 'a@' }}",
        "{% set x %}a@{% endset %} select '{{ x }}'",
        "{% filter length %}a@{% endfilter %}",
        'select {{ "\'" }}a@{{ "\'" }}',
        "select {% if x %}'{% else %}'{% endif %}a@{% if x %}'{% else %}'{% endif %}",
        "select $${{ model.raw_code }}$$ @",
        "select current_query() @",
    ],
)
@pytest.mark.parametrize("edit", ["  ", " /* c */ "])
def test_text_that_can_reach_rows_counts(pattern, edit):
    assert not says_the_same(*({"m.sql": pattern.replace("@", each)} for each in (" ", edit)))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("select 1 -- a\n, 2", "select 1 -- a , 2"),
        ("select 1 - -2", "select 1 --2"),
        ("select a{{ x }}", "select a {{ x }}"),
        ("select 1 -- a\n{{ x }}", "select 1 -- a\n{{- x }}"),
        ("select 1", "-- depends_on: {{ ref('a') }}\nselect 1"),
    ],
)
def test_layout_that_changes_the_query_counts(old, new):
    assert not says_the_same({"m.sql": old}, {"m.sql": new})


@pytest.mark.parametrize(
    ("use", "is_same"),
    [
        ("{{ m(1) }}", True),
        ("{{ p.m() }}", True),
        ("'{{ m() }}'", False),
        ("{{ m() | length }}", False),
        ("{{ f(m()) }}", False),
    ],
)
def test_a_macros_comments_count_where_its_text_is_a_value(use, is_same):
    macros = (f"{{% macro m() %}} 1 {comment} {{% endmacro %}}" for comment in ("", "/* c */"))
    assert says_the_same(*({"m.sql": f"select {use}", "macro.p.m": macro} for macro in macros)) == is_same


def test_a_docstring_counts_where_it_is_read():
    for body, is_same in (("1", True), ("f.__doc__", False)):
        texts = (f'def f():\n  "{doc}"\n  return {body}  # {doc}' for doc in "ab")
        assert says_the_same(*({"f.py": text} for text in texts)) == is_same


def write(shop, note, factor=2):
    def comment(form):
        return form.format(note) if note else ""

    shop.source(description=note, columns={"id": {"type": "bigint", "description": note}, "amount": "bigint"})
    shop.job("paid", "raw_orders", comment('"""{0}"""\n# {0}\n') + "return raw_orders")
    sql, jinja = comment("-- {}\n"), comment("{{# {} #}}\n")
    shop.write(
        "dbt_project/macros/m.sql", f"{{% macro times(x) %}} {sql}{{{{ x }}}} * {factor} {{% endmacro %}}"
    )
    shop.model("staging.stg", sql + "from {{ source('clean', 'paid') }}")
    shop.model(
        "marts.twice",
        daily()
        + jinja
        + "select _day, {{ times('amount') }} as n\n"
        + sql
        + "from {{ source('clean', 'paid') }}",
    )
    shop.model(
        "marts.total",
        "{{ config(materialized='table') }} " + sql + "select count(*) as n from {{ ref('stg') }}",
    )
    shop.write("dbt_project/tests/few.sql", sql + "from {{ ref('total') }} where n > 9")
    test = f"{{not_null: {{description: '{note}'}}}}"
    column = f"{{name: n, description: '{note}', data_tests: [{test}]}}"
    shop.write(
        "dbt_project/models/twice.yml",
        f"models: [{{name: twice, description: '{note}', columns: [{column}]}}]",
    )


@pytest.mark.slow
def test_neither_a_run_nor_a_preview_rebuilds_for_a_comment(shop):
    for n in (1, 2):
        shop.deliver(n, (n, 10))
    write(shop, "")
    shop.run(1)
    write(shop, "first")
    assert (statuses(shop.run(1)), build(shop)[0].tables) == ("u", ())
    assert rebuilt(shop.run(2))["marts.twice"] == 1
    write(shop, "second", factor=3)
    assert shop.project.status().pipelines[0].older_code.keys() == {"marts.twice"}
    assert "headwater preview" in shop.cli("status").stdout
    assert build(shop)[0].tables == ("marts.twice",)
    assert "headwater promote change" in shop.cli("status").stdout
