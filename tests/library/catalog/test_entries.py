"""The project's tables in the catalog, as releases, held days and edits change them."""

import subprocess
import sys
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa

from headwater.api import following
from headwater.extensions.search.catalog.published import CATALOG
from headwater.project import extension_points
from headwater.state import entries
from headwater.state.database import Database
from headwater.state.entries import EntryColumn
from tests.library.workspace import Workspace, at_most, day, statuses

COLUMNS = {
    "id": {"type": "bigint", "description": "The till's number."},
    "amount": {"type": "bigint", "description": "In cents.", "tags": ["money"]},
}
EXPOSURE = """
exposures:
  - name: board
    type: dashboard
    description: What the board sees.
    url: https://ada:hunter2@bi.example/board?token=hunter2
    owner: {name: Ada}
    depends_on: ["ref('sales')"]
"""


def catalog(shop, after=0):
    return {c.key: c.entry for c in entries.changes(Database(shop.project.settings), after) if c.entry}


def last_change(shop):
    return shop.in_catalog("select max(change) from catalog_entries")[0][0]


@pytest.fixture
def small(tmp_path):
    shop = Workspace(tmp_path / "small")
    shop.source(columns=COLUMNS, description="One row per order.", fresh_within="6h", delivered="weekdays")
    for n in range(1, 6):
        shop.deliver(n, (n, n))
    return shop


def test_a_run_enters_sources_jobs_models_and_exposures(small):
    small.job("paid", "raw_orders", "return raw_orders.withColumn('amount', F.col('amount') * 2)")
    small.model("marts.sales", "select id as sale, amount from {{ source('clean', 'paid') }}")
    small.write("dbt_project/models/exposures.yml", EXPOSURE)
    release = small.run(4, 5).release
    found = catalog(small)
    assert {key: entry.also for key, entry in found.items()} == {
        "table:raw.orders": ("source",),
        "table:clean.paid": ("job",),
        "table:marts.sales": ("model",),
        "exposure:board": (),
    }
    assert found["table:raw.orders"].columns[1] == EntryColumn("amount", "BIGINT", "In cents.", ("money",))
    sales = found["table:marts.sales"]
    assert [(c.name, c.description) for c in sales.columns] == [
        ("sale", "The till's number."),
        ("amount", ""),
    ]
    assert (sales.reads, sales.pipeline, sales.in_lake, sales.passing) == (
        ("clean.paid",),
        "shop",
        True,
        True,
    )
    assert [column.tags for column in sales.columns] == [(), ("money",)]
    assert sales.created == sales.updated == release.published_at
    assert sales.fresh_until == datetime(2024, 1, 9, 6, tzinfo=UTC)  # the 5th is a Friday
    assert (found["exposure:board"].place, found["exposure:board"].reads) == (
        "https://bi.example/board",
        ("marts.sales",),
    )

    small.source(columns={**COLUMNS, "id": {"type": "bigint", "description": "Reworded."}})
    (small.root / "dbt_project/models/exposures.yml").unlink()
    assert statuses(small.run(5)) == "u"
    found = catalog(small)
    assert found["table:marts.sales"].columns[0].description == "Reworded."
    assert found["table:marts.sales"].tags == ("money",)
    assert "exposure:board" not in found


def test_a_run_changes_only_its_own_entries(small):
    small.source("stock", pipeline="depot")
    first = small.run(1).release
    assert not catalog(small)["table:raw.stock"].in_lake
    before = last_change(small)
    small.run(1)
    assert last_change(small) == before
    second = small.run(2).release
    ((key, orders),) = catalog(small, before).items()
    assert (key, orders.created, orders.updated) == (
        "table:raw.orders",
        first.published_at,
        second.published_at,
    )
    before = last_change(small)
    small.project.maintain()
    small.project.crawl()
    assert "table:raw.orders" not in catalog(small, before)


def test_passing_follows_the_latest_day(small):
    def passing():
        return catalog(small)["table:raw.orders"].passing

    small.suite("raw.orders", at_most("amount", 100))
    small.deliver(2, (2, 500))
    small.deliver(3, (3, 500))
    small.run(1)
    assert small.run(3).release is None
    assert passing() is False
    small.approve(3)
    assert passing() is True
    assert statuses(small.run(2)) == "h"
    assert passing() is True


def test_a_rollback_and_a_deleted_contract_show(small):
    small.run(1)
    small.source("stock", pipeline="depot")
    small.deliver(1, (1, 1), name="stock")
    small.run(1, pipeline="depot")
    assert catalog(small)["table:raw.stock"].in_lake
    small.project.rollback(1)
    stock = catalog(small)["table:raw.stock"]
    assert (stock.in_lake, stock.updated) == (False, None)
    (small.root / "sources/depot/stock.yml").unlink()
    small.run(2)
    assert list(catalog(small)) == ["table:raw.orders"]


def test_a_failing_follower_spoils_neither_the_release_nor_the_others(small, monkeypatch, caplog):
    seen, is_broken = [], True

    def advance(settings, lake, lag):
        if is_broken:
            raise ValueError("a row's value")
        seen.append((lag.seen, lag.latest))

    followers = [extension_points.Follower("store", advance), CATALOG]
    monkeypatch.setattr(extension_points, "_load_followers", lambda: followers)
    assert statuses(small.run(1)) + statuses(small.run(2)) == "pp"
    assert catalog(small)["table:raw.orders"].in_lake
    assert "The store could not be updated" in caplog.text
    assert "a row's value" not in caplog.text
    is_broken = False
    small.project.catch_up()
    small.project.catch_up()
    small.project.repair("raw.orders", day(1), force=True)
    assert seen == [(0, 2), (2, 3)]


def test_catching_up_after_a_crash_needs_none_of_the_projects_code(small, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(following, "catch_up", lambda settings, lake: None)
        small.run(1)
    assert catalog(small) == {}
    small.write("spark_jobs/broken.py", "raise SystemExit(9)")
    script = (
        "import headwater, sys; headwater.open(sys.argv[1]).catch_up();"
        "assert not {'dbt', 'pyspark', 'great_expectations'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, small.root], check=True)
    orders = catalog(small)["table:raw.orders"]
    assert (orders.description, orders.in_lake) == ("One row per order.", True)

    project, queries = small.project, []
    project.catch_up()
    sa.event.listen(project._lake.database._engine, "before_cursor_execute", lambda *a: queries.append(a[2]))
    project.catch_up()
    assert len(queries) == 1
