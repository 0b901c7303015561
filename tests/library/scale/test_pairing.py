"""A database and a lake are used only with each other."""

import shutil

import pytest

from headwater.project.errors import ProjectError
from tests.library.lake.test_iceberg import assert_agree
from tests.library.scale.workers import worker
from tests.library.workspace import day


@pytest.fixture
def orders(shop):
    shop.source()
    shop.deliver(1, (1, 5))
    return shop


def test_a_new_database_does_not_take_over_a_lake(orders, postgres, monkeypatch):
    orders.run(1)
    monkeypatch.setenv("HEADWATER_DATABASE", postgres.new_database())
    done = orders.cli("sql", "from raw.orders")
    assert done.exit_code == 1
    assert "belongs to another database" in done.stderr


def test_a_database_does_not_take_a_new_lake(orders, request):
    orders.run(1)
    request.getfixturevalue("on_s3")
    with pytest.raises(
        ProjectError, match=r"s3://lake\d+/shop is not this database's, which was made at file://"
    ):
        orders.run(1)


def test_workers_that_share_only_the_database_are_refused(orders, on_postgres):
    run_id = orders.project.stage("shop", "ingest", day(1)).run_id
    with pytest.raises(ProjectError, match="alike on every worker"):
        worker(orders.root).run("shop", day(1), resume=run_id)


def test_looking_ties_nothing(orders, on_postgres, request):
    orders.project.status()
    request.getfixturevalue("on_s3")
    assert orders.run(1).release.number == 1


def test_a_lake_can_move_to_s3(orders, request):
    orders.run(1)
    folder, s3 = orders.project.settings.lake, request.getfixturevalue("on_s3")
    s3.files.put(f"{folder}/", orders.project.settings.lake, recursive=True)
    shutil.rmtree(folder)
    orders.deliver(2, (2, 6))
    orders.run(2)
    assert_agree(orders, "raw.orders")
    assert orders.days("raw.orders") == [1, 2]
