"""The tasks of a run share nothing but the database and the lake."""

import pytest

from tests.library.scale.workers import run_in_stages, worker
from tests.library.workspace import day, statuses


@pytest.fixture(autouse=True)
def _shared(on_postgres, tmp_path, monkeypatch):
    monkeypatch.setenv("HEADWATER_LAKE", str(tmp_path / "lake"))


@pytest.mark.slow
def test_only_the_first_task_needs_the_landing_folder(shop):
    shop.source()
    shop.source("stock", load="merge", key=["id"])
    shop.source("prices", load="snapshot")
    shop.source("stores", load="snapshot", path="landing/stores.csv")
    shop.source("events", {"id": "bigint", "on": "date"}, path="landing/events.csv", day_from="on")
    shop.write("landing/stores.csv", "id,amount\n1,1\n")
    shop.write("landing/events.csv", "id,on\n" + "".join(f"{n},{day(n)}\n" for n in (1, 2, 3, 4)))
    shop.deliver(1, (1, 9), name="prices")
    for n in (1, 2, 3):
        shop.deliver(n, (n, "x" if n == 2 else 5))
        shop.deliver(n, (1, n), name="stock")
    result, _ = run_in_stages(shop.root, "shop", day(1), day(4))
    assert statuses(result) == "phpw"
    assert shop.days("raw.orders") == shop.days("raw.events") == [1, 3]
    assert [shop.column(f"select amount from raw.{n}") for n in ("stock", "prices", "stores")] == [
        [3],
        [9],
        [1],
    ]
    assert statuses(worker(shop.root).approve("shop", day(2), reason="checked")) == "p"


@pytest.mark.parametrize("published_first", ["earlier", "later"])
def test_of_two_runs_of_a_day_the_later_files_win(shop, published_first):
    shop.source()
    runs = {}
    for name, amount in (("earlier", 5), ("later", 6)):
        shop.deliver(1, (1, amount))
        runs[name] = shop.project.stage("shop", "ingest", day(1)).run_id
    for run_id in (runs.pop(published_first), *runs.values()):
        worker(shop.root).run("shop", day(1), resume=run_id)
    assert shop.column("select amount from raw.orders") == [6]
