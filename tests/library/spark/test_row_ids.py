"""Row ids in whole runs. The helper's rows are checked in tests/library/lineage/test_spark_ids.py."""

import subprocess
import sys

import pytest

from headwater.lineage.graph import LineageGraph
from headwater.state.database import Database
from tests.library.workspace import at_most, day, errors, statuses

TOTALS = """
    from headwater.spark import collect_ids
    paid = raw_orders.where('amount > 0')
    return paid.groupBy('id').agg(F.sum('amount').alias('total'), collect_ids(paid))
"""


@pytest.fixture
def totals(shop):
    shop.source()
    shop.deliver(1, (1, 5), (2, 0), (1, 6), (3, 70))
    shop.job("totals", "raw_orders", TOTALS, quarantine_up_to="50%")
    return shop


def records(shop, table):
    return {key: [n % 10**10 for n in found] for key, found in shop.rows(f"select id, _row_ids from {table}")}


def test_the_package_loads_without_pyspark():
    code = "import sys; from headwater.spark import ids, join; print('pyspark' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_ids_pass_through_jobs_and_gates_and_are_recorded(totals):
    totals.suite("clean.totals", at_most("total", 20))
    body = (
        "from headwater.spark import join\nreturn join(raw_orders, clean_totals.drop('_day'), 'id', 'left')"
    )
    totals.job("shares", "raw_orders, clean_totals", body)
    totals.job("bare", "raw_orders", "return raw_orders.select('id')")
    assert statuses(totals.run(1)) == "p"
    assert records(totals, "quarantine.clean_totals") == {3: [4]}
    assert records(totals, "clean.shares") == {1: [1, 3], 2: [2], 3: [4]}
    graph = LineageGraph(Database(totals.project.settings))
    made = {name: graph.writers(name)[0].lineage for name in totals.tables()}
    assert {name: lineage.ids_lost for name, lineage in made.items()} == {
        "clean.bare": {"raw.orders": "the job drops or overwrites its ids"},
        "clean.shares": {},
        "clean.totals": {},
        "quarantine.clean_totals": None,
        "raw.orders": None,
    }
    assert made["clean.totals"].expressions == {"total": "sum(amount)"}
    assert made["clean.totals"].conditions == ("filter amount > 0",)


def test_new_ids_alone_are_no_change(totals):
    totals.run(1)
    before = records(totals, "clean.totals")
    totals.deliver(1, (3, 70), (1, 5), (1, 6))
    compared = totals.project.repair("raw.orders", day(1)).result.changes
    assert records(totals, "clean.totals") != before
    assert [found.table for found in compared if found.changed] == ["raw.orders"]
    counts = totals.project.diff("clean.totals", 1, 2).counts
    assert (counts.added, counts.removed, counts.changed) == (0, 0, 0)
    assert list(totals.project.profile("clean.totals", day(1)).columns) == ["id", "total"]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        ("raw_orders.select('id')", "ids() was given a frame with no _row_id or _row_ids. Keep ids(frame)"),
        ("raw_orders.join(raw_orders, 'id')", "Join them with headwater.spark.join"),
    ],
)
def test_a_frame_without_ids_of_its_own(totals, frame, message):
    totals.job(
        "totals", "raw_orders", f"from headwater.spark import ids\nreturn raw_orders.select(ids({frame}))"
    )
    (error,) = errors(totals.run(1))
    assert "spark_jobs/totals.py:6" in error.message
    assert message in error.message


def test_a_scaffold_joins_what_it_can_and_keeps_every_id(shop):
    shop.source()
    shop.source("rates", {"id": "bigint", "amount": "bigint", "rate": "bigint"}, key=["id"])
    shop.source("notes")
    for n in (1, 2):
        shop.deliver(n, (7, 5), (8, 6))
        shop.deliver(n, (9, 0, 0), (8, 0, 0), (7, 0, n), name="rates", header="id,amount,rate")
        shop.deliver(n, (7, 1), name="notes")
    shop.project.new_job("priced", ["raw.orders", "raw.rates", "raw.notes"])
    shop.project.new_job("again", ["clean.priced"])
    assert statuses(shop.run(1, 2)) == "pp"
    assert shop.rows("select id, amount, rate from clean.again") == [
        (7, 5, 1),
        (7, 5, 2),
        (8, 6, 0),
        (8, 6, 0),
    ]
    assert {key: sorted(found) for key, found in records(shop, "clean.again").items()} == {
        7: [1, 3],
        8: [2, 2],
    }
    hint = '# rows = join(rows, raw_notes, ["_day", "KEY"], "left")'
    assert hint in (shop.root / "spark_jobs/priced.py").read_text()
