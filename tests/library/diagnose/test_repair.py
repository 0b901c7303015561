"""`impact` covers all that a fault changed, and `repair` mends exactly that."""

import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from headwater.lake.drafts import Draft, Published
from headwater.lake.store import Lake
from headwater.project.errors import UsageError
from tests.library.workspace import TABLE_NAMES, Workspace, at_most, daily, day, rebuilt, statuses

DAYS = 6
TABLES = {
    "file": ("raw.orders", "amount"),
    "snapshot": ("raw.rates", "rate"),
    "job": ("clean.priced", "price"),
    "dimension": ("marts.rate", "rate"),
    "model": ("marts.lines", "taxed"),
}


def deliver(shop, wrong=None, days=()):
    for n in range(1, DAYS + 1):
        shop.deliver(n, (n, n * (100 if wrong == "file" and n in days else 1)), (10 + n, 7))
        shop.deliver(n, str(n), name="visits", header="n")
    for n in (1, 4):
        is_wrong = wrong == "snapshot" and any((d >= 4) == (n == 4) for d in days)
        shop.deliver(n, str(n + 50 * is_wrong), name="rates", header="rate")


def write_code(shop, wrong=None):
    shop.job(
        "priced",
        "raw_orders",
        f"return raw_orders.withColumn('price', F.col('amount') * {2 + (wrong == 'job')})",
    )
    shop.model(
        "marts.rate",
        f"select rate + {int(wrong == 'dimension')} as rate from {{{{ source('raw', 'rates') }}}}",
    )
    shop.model(
        "marts.lines",
        daily(independent_days=True)
        + f"select _day, id, price * rate + {int(wrong == 'model')} as taxed "
        + "from {{ source('clean', 'priced') }}, {{ ref('rate') }}",
    )


def shop_with_every_grain(shop):
    shop.source(learned="off")
    shop.source("visits", {"n": "bigint"})
    shop.source("rates", {"rate": "bigint"}, load="snapshot")
    write_code(shop)
    shop.model("staging.seen", "{{ config(event_time='_day') }} select * from {{ ref('lines') }}")
    shop.model(
        "marts.window",
        daily(lookback_days=1)
        + "select max(_day) as _day, sum(taxed) as total from {{ ref('seen').render() }}",
    )
    shop.model("marts.ids", daily() + "select _day, id from {{ ref('lines') }}")
    shop.model("marts.total", "select sum(taxed) as total, count(*) as lines from {{ ref('lines') }}")
    shop.model(
        "marts.log",
        "{{ config(materialized='incremental', unique_key='_day') }} select * from {{ ref('window') }}",
    )
    shop.model("marts.traffic", daily() + "select _day, n from {{ source('raw', 'visits') }}")
    deliver(shop)
    return shop


def files(shop):
    draft = Draft(Published(Lake(shop.project.settings)))
    return {
        (name, part.day): part.files
        for name in draft.heads
        for part in draft.partitions(name, draft.days(name))
    }


def cells(shop):
    """Each column's values, by table, column and day. A table that is not daily has one day, None."""
    found = {}
    with shop.project.cursor(TABLE_NAMES) as cursor:
        for (name,) in cursor.fetchall():
            for row in cursor.sql(f"from {name}").to_arrow_table().to_pylist():
                on = None if name == "marts.log" else row.get("_day")
                for column in row.keys() - {"_row_id"}:
                    found.setdefault((name, column, on), []).append(row[column])
    return {key: sorted(values) for key, values in found.items()}


@pytest.fixture(scope="module")
def from_scratch(tmp_path_factory):
    shop = shop_with_every_grain(Workspace(tmp_path_factory.mktemp("scratch") / "shop"))
    assert shop.run(1, DAYS).settled
    return shop.tables(), cells(shop)


@pytest.mark.slow
@settings(max_examples=4)
@given(
    wrong=st.sampled_from(list(TABLES)),
    span=st.tuples(st.integers(1, DAYS), st.integers(1, DAYS)).map(sorted),
)
@example(wrong="file", span=[2, 3])
@example(wrong="snapshot", span=[4, 4])
@example(wrong="job", span=[3, 3])
@example(wrong="dimension", span=[2, 5])
@example(wrong="model", span=[5, 6])
def test_after_a_repair_the_lake_is_as_if_built_from_scratch(new_workspace, from_scratch, wrong, span):
    shop, (table, column), (first, last) = shop_with_every_grain(new_workspace()), TABLES[wrong], span
    deliver(shop, wrong, range(first, last + 1))
    # A dimension's version serves several days, so its wrong code lasts until it is repaired.
    last = DAYS if wrong == "dimension" else last
    for start, end, code in ((1, first - 1, None), (first, last, wrong), (last + 1, DAYS, None)):
        write_code(shop, code)
        assert start > end or shop.run(start, end).settled

    tables, right = from_scratch
    reached = {r.table: r for r in shop.project.impact(f"{table}.{column}", day(first), day(last)).tables}
    damaged = [key for key, values in cells(shop).items() if values != right[key]]
    assert damaged
    for name, column, on in damaged:
        assert column in reached[name].columns
        assert reached[name].whole or on in reached[name].days
    assert not {"marts.ids", "marts.traffic", "raw.visits"} & reached.keys()

    deliver(shop)
    write_code(shop)
    before, releases = files(shop), len(shop.project.releases())
    plan = shop.project.repair(table, day(first), day(last), dry_run=True).plan
    assert (files(shop), len(shop.project.releases())) == (before, releases)
    result = shop.project.repair(table, day(first), day(last)).result
    assert result.settled
    assert shop.tables() == tables
    assert len(shop.project.releases()) == releases + 1
    assert rebuilt(result) == {step.table: len(step.days) or 1 for step in plan}
    for (name, on), found in files(shop).items():
        if name not in reached or not (
            reached[name].whole or on in reached[name].days or wrong == "snapshot"
        ):
            assert found == before[name, on], (name, on)
    assert shop.project.repair(table, day(first), day(last)).plan == ()


@pytest.fixture
def doubled(shop):
    shop.source()
    shop.source("visits", {"n": "bigint"})
    shop.suite("clean.doubled", at_most("twice", 100))
    shop.job("doubled", "raw_orders", "return raw_orders.withColumn('twice', F.col('amount') * 2)")
    for n in (1, 2):
        shop.deliver(n, (n, 30))
        shop.deliver(n, "1", name="visits", header="n")
    shop.run(1, 2)
    return shop


def test_it_takes_no_other_table_and_no_other_day(doubled):
    for n in (1, 2):
        doubled.deliver(n, (n, 3))
        doubled.deliver(n, "9", name="visits", header="n")
    report = json.loads(doubled.cli("repair", "raw.orders", "--date", day(2), "--json").stdout)
    assert [(step["table"], step["why"]) for step in report["plan"]] == [
        ("raw.orders", "a new delivery"),
        ("clean.doubled", "reads raw.orders"),
    ]
    assert report["changes"][1]["columns"][1] == {"column": "twice", "before": 60, "after": 6}
    assert doubled.column("select twice from clean.doubled") == [6, 60]
    assert doubled.column("select n from raw.visits") == [1, 1]


def test_a_repair_that_fails_its_gate_publishes_nothing_and_can_be_tried_again(doubled):
    doubled.deliver(2, (2, 90))
    assert doubled.cli("repair", "raw.orders", "--date", day(2)).exit_code == 3
    assert doubled.column("select twice from clean.doubled") == [60, 60]
    doubled.deliver(2, (2, 9))
    assert "sum of twice: 60 → 18" in doubled.cli("repair", "raw.orders", "--date", day(2)).stdout
    assert doubled.project.status().pipelines[0].held == ()


def test_where_the_rows_change_in_number_it_names_the_columns_whose_mean_moved(doubled):
    doubled.deliver(2, (2, 3), (2, 3))
    report = doubled.cli("repair", "raw.orders", "--date", day(2)).stdout
    assert ("rows: 1 → 2" in report, "sum of amount: 30 → 6" in report, "of id" in report) == (
        True,
        True,
        False,
    )


def test_a_view_that_became_a_table_is_not_said_to_have_been_empty(doubled):
    select = "select id from {{ source('raw', 'orders') }}"
    doubled.model("marts.all", "{{ config(materialized='view') }}" + select)
    doubled.run(2)
    doubled.model("marts.all", "{{ config(materialized='table') }}" + select)
    assert "built anew, with 2 rows" in doubled.cli("repair", "marts.all", "--date", day(2)).stdout


def test_a_held_day_is_run_whole_and_one_never_run_is_left_out(doubled):
    for n in (3, 4):
        doubled.deliver(n, (n, 90))
        doubled.deliver(n, "1", name="visits", header="n")
    assert statuses(doubled.run(3)) == "h"
    doubled.deliver(3, (3, 9))
    assert statuses(doubled.project.repair("raw.orders", day(1), day(4)).result) == "uup"
    assert doubled.days("raw.visits") == doubled.days("clean.doubled") == [1, 2, 3]


@pytest.mark.parametrize(
    ("table", "n", "message"),
    [
        ("clean.doubled", 2, "upstream raw.orders has a new delivery. Repair raw.orders"),
        ("raw.orders.amount", 2, "so give raw.orders"),
        ("raw.order", 2, "Did you mean 'raw.orders'"),
        ("raw.orders", 9, "has not been run for 2024-01-09"),
    ],
)
def test_mistakes(doubled, table, n, message):
    doubled.deliver(2, (2, 3))
    with pytest.raises(UsageError, match=message):
        doubled.project.repair(table, day(n))


@pytest.mark.slow
def test_impact_follows_windows_and_names_releases_exposures_and_owners(shop):
    shop.source(owner="sales")
    shop.model(
        "marts.week",
        daily(lookback_days=2, owner="finance")
        + "select max(_day) as _day, sum(amount) as total, count(id) as n from {{ source('raw', 'orders').render() }}",
    )
    shop.model("marts.large", "select id from {{ source('raw', 'orders') }} where amount > 1")
    shop.model("marts.ids", "select id from {{ source('raw', 'orders') }}")
    shop.write(
        "dbt_project/models/exposures.yml",
        """
        exposures:
          - {name: board, type: dashboard, owner: {name: Finance, email: f@example.com}, depends_on: [ref('week')]}
          - {name: other, type: analysis, owner: {name: Nobody}, depends_on: [ref('ids')]}
        """,
    )
    for n in range(1, 7):
        shop.deliver(n, (n, n))
    for first, last in ((1, 1), (2, 3), (4, 6)):
        shop.run(first, last)
    found = json.loads(shop.cli("impact", "raw.orders.amount", "--date", day(2), "--json").stdout)
    assert {t["table"]: (t["columns"], [d[-1] for d in t["days"]], t["whole"]) for t in found["tables"]} == {
        "raw.orders": (["amount"], ["2"], False),
        "marts.week": (["total"], ["2", "3", "4"], False),
        "marts.large": (["id"], [], True),
    }
    assert found["releases"] == [2, 3]
    assert found["owners"] == {
        "sales": ["raw.orders"],
        "finance": ["marts.week"],
        "Finance <f@example.com>": ["board"],
    }
    assert shop.project.impact("raw.orders.amount", day(2), release=1).tables == ()
    assert "reached nothing" in shop.cli("impact", "raw.orders", "--date", day(9)).stdout
