"""When unit tests run, and what a failing one does to a run."""

import pytest

from headwater.dbt.session import DbtSession
from tests.library.workspace import daily, errors, rebuilt, statuses

pytestmark = pytest.mark.slow

UNIT_TEST = """
unit_tests:
  - name: doubles
    model: lines
    given: [{input: "source('raw', 'orders')", rows: [{id: 1, amount: 2}]}]
    expect: {format: csv, fixture: doubled}
"""


def write_model(shop, factor):
    shop.write("dbt_project/macros/factor.sql", f"{{% macro factor() %}}{factor}{{% endmacro %}}")
    shop.model("marts.lines", daily() + "select _day, amount * {{ factor() }} as amount from {{ source('raw', 'orders') }}")  # fmt: skip


def expect_amount(shop, amount):
    shop.write("dbt_project/models/unit.yml", UNIT_TEST)
    shop.write("dbt_project/tests/fixtures/doubled.csv", f"amount\n{amount}\n")


def test_it_runs_after_an_edit_and_holds_every_day_until_it_passes(shop, monkeypatch):
    ran, run_test = [], DbtSession.run_test
    monkeypatch.setattr(DbtSession, "run_test", lambda self, test: ran.append(test) or run_test(self, test))
    shop.source()
    write_model(shop, 2)
    for n in (1, 2, 3, 4):
        shop.deliver(n, (n, 5))
    assert statuses(shop.run(1)) == "p"

    expect_amount(shop, 4)
    added = shop.run(1)
    assert (statuses(added), rebuilt(added), len(ran)) == ("u", {}, 1)
    assert (statuses(shop.run(2)), len(ran)) == ("p", 1)

    write_model(shop, 3)
    broken = shop.run(3, 4)
    assert (statuses(broken), len(ran)) == ("hh", 2)
    assert "unit test doubles in dbt_project/models/unit.yml failed" in str(errors(broken)[0])
    report = shop.cli("status", "--date", "2024-01-03").output
    assert "+++,6\n    ---,4" in report
    assert "Likely cause" not in report
    assert shop.days("marts.lines") == [1, 2]

    expect_amount(shop, 6)
    assert statuses(shop.run(3, 4)) == "pp"
    expect_amount(shop, 7)
    assert statuses(shop.run(4)) == "h"
    monkeypatch.setenv("DBT_EXCLUDE_RESOURCE_TYPES", "unit_test")
    assert shop.run(4).settled


def test_it_holds_only_its_own_pipeline(shop):
    shop.source()
    shop.source("visits", pipeline="web")
    shop.deliver(1, (1, 5))
    shop.deliver(1, (1, 5), name="visits")
    write_model(shop, 2)
    assert statuses(shop.run(1)) == "p"
    expect_amount(shop, 5)
    assert statuses(shop.run(1, pipeline="web")) == "p"


def test_a_fixture_need_not_know_of_headwaters_own_columns(shop):
    shop.source()
    shop.deliver(1, (1, 5))
    shop.model("staging.copied", "select * from {{ source('raw', 'orders') }}")
    whole_rows = UNIT_TEST.replace("lines", "copied").replace("csv, fixture: doubled", "sql, rows: 'select 1 id, 2 amount'")  # fmt: skip
    shop.write("dbt_project/models/unit.yml", whole_rows)
    assert errors(shop.run(1)) == []


def test_a_source_with_another_name_is_an_input_too(shop):
    shop.source()
    shop.deliver(1, (1, 5))
    shop.write("dbt_project/models/sources.yml", "sources: [{name: shop, tables: [{name: orders}]}]")
    shop.model("marts.lines", "select amount * 2 as amount from {{ source('shop', 'orders') }}")
    expect_amount(shop, 5)
    shop.write("dbt_project/models/unit.yml", UNIT_TEST.replace("'raw'", "'shop'"))
    (finding,) = errors(shop.run(1))
    assert "actual differs from expected" in finding.message
