import os
from contextlib import contextmanager
from datetime import date

import pytest
import yaml

from headwater.testing.throwaway_lake import throwaway_lake
from tests.library.workspace import ORDERS, at_most, day

ROW = {"id": 1, "amount": 5}


@pytest.fixture
def opened(shop, tmp_path_factory):
    """Opens a throwaway lake, and fails if the project's folder or any folder beside it changes meanwhile."""

    def files():
        return {path: path.is_file() and path.read_bytes() for path in shop.root.parent.rglob("*")}

    @contextmanager
    def opened():
        before = files()
        with throwaway_lake(shop.root, tmp_path_factory.mktemp("lake")) as lake:
            yield lake
        assert files() == before

    return opened


def test_every_kind_of_source_reads_only_what_the_test_delivers(shop, opened, monkeypatch, tmp_path):
    monkeypatch.setenv("HEADWATER_LAKE", str(tmp_path / "real_lake"))
    monkeypatch.setenv("HEADWATER_DATABASE", f"sqlite:///{tmp_path}/real.db")
    transport = {"type": "file", "log_file_path": str(tmp_path / "events")}
    monkeypatch.setenv("OPENLINEAGE_CONFIG", str(shop.write("openlineage.yml", yaml.dump({"transport": transport}))))  # fmt: skip
    shop.deliver(1, (9, 9))
    shop.source(path=f"{shop.root}/landing/orders/{{date}}.csv", format="csv", separator=",")
    shop.source("queried", sql={"url": "${NOT_SET}", "query": "select * from t where d = :date"})
    shop.source("fetched", http={"url": "${NOT_SET}/{date}"}, records="data")
    shop.source("whole", path="${NOT_SET}/all.xlsx", load="snapshot", sheet="All")
    shop.source("pushed", push=True)
    on = {"type": "date", "format": "%d/%m/%Y"}
    shop.source("split", ORDERS | {"on": on}, path="${NOT_SET}/all.csv", day_from="on")
    names = ("orders", "queried", "fetched", "whole", "pushed")
    with opened() as lake:
        for name in names:
            lake.deliver(name, day(1), [ROW])
        lake.deliver("raw.split", day(1), [ROW | {"on": date(2024, 1, 1)}])
        lake.publish("shop", day(1))
        for name in (*names, "split"):
            assert lake.rows(f"select id, amount from raw.{name}") == [ROW]
    assert os.environ["HEADWATER_LAKE"] == str(tmp_path / "real_lake")


def test_publish_says_why_a_day_was_not_published(shop, opened):
    shop.source()
    shop.suite("raw.orders", at_most("amount", 1))
    shop.deliver(1, (1, 1))
    with opened() as lake:
        with pytest.raises(AssertionError, match="2024-01-01 is waiting"):
            lake.publish("shop", day(1))
        lake.deliver("orders", day(1), [ROW])
        with pytest.raises(AssertionError, match=r"is held\n.*raw.orders.*amount"):
            lake.publish("shop", day(1))


@pytest.mark.slow
def test_dbt_writes_nothing_outside_and_attaches_nothing(shop, opened, monkeypatch, tmp_path):
    monkeypatch.setenv("DBT_TARGET_PATH", str(tmp_path / "target"))
    shop.source()
    hook = f"copy {{{{ this }}}} to '{tmp_path}/export.csv'"
    shop.model("marts.all", f"{{{{ config(post_hook={hook!r}) }}}} from {{{{ source('raw', 'orders') }}}}")
    output = {"type": "duckdb", "attach": [{"path": str(shop.write("real.duckdb", "not a database"))}]}
    profiles = {"headwater": {"target": "dev", "outputs": {"dev": output}}}
    shop.write("dbt_project/profiles.yml", yaml.dump(profiles))
    with opened() as lake:
        lake.deliver("orders", day(1), [ROW])
        lake.publish("shop", day(1))
        assert lake.rows('select id, amount from marts."all"') == [ROW]
