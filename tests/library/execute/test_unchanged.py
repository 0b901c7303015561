"""A rerun rebuilds what changed, on the days asked for, and nothing else."""

import pytest

from tests.library.workspace import at_most, daily, day, rebuilt, statuses


@pytest.fixture
def published(shop):
    shop.source()
    shop.write("spark_jobs/_rates.py", "RATE = 2\n")
    body = (
        "from spark_jobs._rates import RATE\nreturn raw_orders.withColumn('amount', F.col('amount') * RATE)"
    )
    shop.job("orders", "raw_orders", body)
    shop.write("dbt_project/macros/fee.sql", "{% macro fee() %}{{ var('fee', 1) }}{% endmacro %}")
    shop.write("dbt_project/seeds/bonus.csv", "bonus\n100\n")
    shop.model(
        "marts.lines",
        daily() + "select _day, amount + {{ fee() }} + bonus + {{ env_var('SHOP_TIP', 0) }} as amount "
        "from {{ source('clean', 'orders') }}, {{ ref('bonus') }}",
    )
    shop.deliver(1, (1, 5))
    shop.deliver(2, (2, 5))
    shop.run(1, 2)
    return shop


def add_var(shop):
    with (shop.root / "dbt_project/dbt_project.yml").open("a") as file:
        file.write("vars: {fee: 3}\n")


EDITS = {
    "module": (lambda s: s.write("spark_jobs/_rates.py", "RATE = 3\n"), {"clean.orders", "marts.lines"}, 116),
    "macro": (
        lambda s: s.write("dbt_project/macros/fee.sql", "{% macro fee() %}2{% endmacro %}"),
        {"marts.lines"},
        112,
    ),
    "var": (add_var, {"marts.lines"}, 113),
    "seed": (
        lambda s: s.write("dbt_project/seeds/bonus.csv", "bonus\n200\n"),
        {"seeds.bonus", "marts.lines"},
        211,
    ),
    "suite": (lambda s: s.suite("marts.lines", at_most("amount", 500)), {"marts.lines"}, 111),
    "test": (lambda s: s.dbt_tests("lines", amount=["not_null"]), {"marts.lines"}, 111),
}


@pytest.mark.slow
@pytest.mark.parametrize("edit", EDITS)
def test_new_code_rebuilds_only_the_days_asked_for(published, edit):
    change, tables, amount = EDITS[edit]
    change(published)
    assert rebuilt(published.run(2)) == dict.fromkeys(tables, 1)
    assert published.rows("select day(_day), amount from marts.lines") == [(1, 111), (2, amount)]
    assert set(published.project.status().pipelines[0].older_code.values()) == {(day(1),)}
    assert statuses(published.run(1, 2)) == "pu"
    assert published.project.status().pipelines[0].older_code == {}


@pytest.mark.slow
def test_a_new_contract_loads_every_day_again(published):
    published.source(key=["id"])
    assert rebuilt(published.run(2)) == {"raw.orders": 2}
    assert published.column("select amount from marts.lines") == [111, 111]
    assert published.project.status().pipelines[0].older_code == {}
    assert statuses(published.run(1, 2)) == "uu"


@pytest.mark.slow
def test_an_environment_variable_is_code(published, monkeypatch):
    monkeypatch.setenv("SHOP_TIP", "7")
    published.run(1, 2)
    assert published.column("select amount from marts.lines") == [118, 118]


def test_nothing_changed_means_nothing_done(published):
    files = published.lake_files()
    published.deliver(1, (1, 5))
    published.source(description="Prose is not code.")
    published.write("dbt_project/macros/other.sql", "{% macro other() %}{% endmacro %}")
    result = published.run(1, 2)
    assert (statuses(result), result.release) == ("uu", None)
    assert published.lake_files() == files


@pytest.mark.slow
def test_force_rebuilds_regardless(published):
    assert rebuilt(published.run(2, force=True)) == {
        "raw.orders": 1,
        "clean.orders": 1,
        "seeds.bonus": 1,
        "marts.lines": 1,
    }
    assert statuses(published.run(1, 2)) == "uu"


def test_editing_a_dimension_leaves_other_days_on_older_code(shop):
    shop.source()
    shop.source("rates", {"rate": "bigint"}, load="snapshot")
    shop.model("marts.rate", "select rate from {{ source('raw', 'rates') }}")
    shop.model(
        "marts.lines",
        daily() + "select _day, amount * rate as x from {{ source('raw', 'orders') }}, {{ ref('rate') }}",
    )
    shop.deliver(1, "2", name="rates", header="rate")
    shop.deliver(1, (1, 5))
    shop.deliver(2, (2, 5))
    shop.run(1, 2)
    shop.model("marts.rate", "select rate * 10 as rate from {{ source('raw', 'rates') }}")
    shop.run(2)
    assert shop.column("select x from marts.lines") == [10, 100]
    assert shop.project.status().pipelines[0].older_code == {"marts.lines": (day(1),)}


def test_a_new_table_is_filled_in_only_where_a_gap_would_be_wrong(shop):
    shop.source()
    for n in (1, 2, 3):
        shop.deliver(n, (n, 1))
    shop.run(1, 3)
    shop.job("copy", "raw_orders", "return raw_orders")
    assert rebuilt(shop.run(3)) == {"clean.copy": 1}
    assert shop.project.status().pipelines[0].older_code == {"clean.copy": (day(1), day(2))}
    shop.model("marts.total", "select sum(amount) from {{ source('clean', 'copy') }}")
    shop.run(3)
    assert shop.column("from marts.total") == [3]
