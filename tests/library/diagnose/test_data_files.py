"""A changed seed or data file is reported as data, though its digest counts as a table's code."""

import pytest

from tests.library.workspace import day, statuses

READ = "select * from read_csv('files/rates.csv')"


def hold(shop, path, *, sql=None, edited=None):
    """Publish a day, hold the next for a missing rate, and return its likely cause."""
    shop.source()
    shop.write(f"dbt_project/{path}", "store,rate\nA,1\nB,2\n")
    shop.model("marts.rated", "select id, rate from {{ source('raw', 'orders') }}, {{ ref('rates') }}")
    if sql:
        shop.model("staging.rates", sql)
    shop.dbt_tests("rated", rate=["not_null"])
    shop.deliver(1, (1, 5))
    assert statuses(shop.run(1)) == "p"
    shop.write(f"dbt_project/{path}", "store,rate\nA,1\nB,\n")
    if edited:
        shop.model("staging.rates", edited)
    shop.deliver(2, (2, 5))
    result = shop.run(2)
    assert statuses(result) == "h"
    return shop.project.cause(result.days[0])


@pytest.mark.slow
@pytest.mark.parametrize(("path", "sql"), [("seeds/rates.csv", None), ("files/rates.csv", READ)])
def test_a_changed_file_is_a_change_of_data(shop, path, sql):
    cause = hold(shop, path, sql=sql)
    assert (cause.table.partition(".")[2], cause.since, cause.kind) == ("rates", day(2), "data")
    assert f"{path} changed that day" in cause.evidence
    assert cause.diff is None


@pytest.mark.slow
def test_a_file_that_changes_with_its_model_is_a_change_of_code(shop):
    cause = hold(shop, "files/rates.csv", sql=READ, edited=f"{READ} where store > ''")
    assert cause.kind == "code"
    assert "where store > ''" in cause.diff
