import sqlite3
from datetime import date

import pytest

from headwater.state import uses
from headwater.state.database import Database
from tests.library.dbt.test_dev_target import dbt, shown
from tests.library.workspace import Workspace, day


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    shop = Workspace(tmp_path_factory.mktemp("uses") / "shop")
    shop.source()
    shop.source("refunds")
    shop.model("staging.stg_orders", "select * from {{ source('raw', 'orders') }}")
    shop.model("marts.total", "select sum(amount) as total from {{ ref('stg_orders') }}")
    shop.deliver(1, (1, 10))
    shop.deliver(1, (1, 2), name="refunds")
    shop.run(1)
    return shop


@pytest.fixture
def shop(built, new_workspace):
    shop = new_workspace()
    shop.become_copy_of(built)
    return shop


def counts(shop):
    return {name: use.queries for name, use in uses.since(Database(shop.project.settings), date.min).items()}


def test_each_way_of_reading_counts_once_and_keeps_no_text(shop):
    project = shop.project
    project.sql("select 'ada@example.org' from marts.total a, marts.total b")
    project.table("MARTS.total").to_arrow()
    shop.rows("from marts.total")
    assert shop.cli("sql", "from marts.total", "--json").exit_code == 0
    project.query("from marts.total")  # never fetched
    assert counts(shop) == {"marts.total": 4}
    assert "ada@" not in repr(shop.in_catalog("select * from table_uses"))


def test_a_view_counts_for_what_it_reads_at_any_release(shop):
    shop.rows("from staging.stg_orders")
    shop.rows("from staging.stg_orders at (version => 1), raw.refunds")
    assert counts(shop) == {"staging.stg_orders": 2, "raw.orders": 2, "raw.refunds": 1}


def test_headwaters_own_reads_and_listings_do_not_count(shop):
    project = shop.project
    project.sql("show all tables")
    project.query("from raw.orders", counted=False).to_arrow()
    project.diff("raw.orders", 1).rows.to_arrow()
    project.debt()
    assert shop.cli("why", "marts.total", "--where", "true").exit_code == 0
    assert counts(shop) == {}


def test_a_query_gives_up_its_count_rather_than_wait_for_a_writer(shop):
    project = shop.project
    database = Database(project.settings)
    with database.transaction() as writer:
        writer.exec_driver_sql("delete from followers" if database.is_sqlite else "lock table table_uses")
        assert project.sql("from marts.total").num_rows == 1
    project.sql("from marts.total")
    assert counts(shop) == {"marts.total": 1}


def test_a_read_only_database_still_answers(shop):
    project = shop.project
    database = project._lake.database
    with database.transaction() as connection:  # the pool has this one connection
        connection.exec_driver_sql(
            "pragma query_only = on" if database.is_sqlite else "set default_transaction_read_only = on"
        )
    assert project.sql("from marts.total").num_rows == 1
    assert counts(shop) == {}


def test_a_count_leaves_later_writes_patient_and_durable(tmp_path, monkeypatch):
    shop = Workspace(tmp_path / "shop")
    shop.environment["HEADWATER_DATABASE"] = f"sqlite:///{tmp_path}/records.db"
    monkeypatch.setenv("HEADWATER_DATABASE", "")  # so that it is put back afterwards
    database = Database(shop.project.settings)

    def settings():
        with database.transaction() as connection:
            return [
                connection.exec_driver_sql(f"pragma {n}").scalar() for n in ("busy_timeout", "synchronous")
            ]

    before = settings()
    uses.record(database, ["raw.orders"], day(1))
    with sqlite3.connect(tmp_path / "records.db") as writer:
        writer.execute("begin immediate")
        uses.record(database, ["raw.orders"], day(2))
    assert settings() == before
    assert uses.since(database, date.min) == {"raw.orders": uses.TableUse(1, day(1))}


@pytest.mark.slow
def test_a_look_with_dbt_counts_and_a_build_does_not(shop):
    assert shop.project.releases()
    dbt(shop, "build")
    shown(shop, "select * from {{ source('raw', 'refunds') }}")
    assert counts(shop) == {"raw.refunds": 1}
