"""What `maintain`, `verify` and `forget` do to branches."""

from datetime import timedelta

import fsspec
import pytest

from headwater.maintenance import expiry
from headwater.project.errors import Refused
from tests.library.branching.building import build
from tests.library.maintenance.forgetting import ANN, HEADER, PEOPLE, WHERE, traces
from tests.library.workspace import daily

ORDERS = "{{ source('raw', 'orders') }}"


def data_files(shop, table):
    return {name for name in shop.lake_files() if name.startswith(f"tables/{table}/data/")}


def amounts(shop, table, branch=None):
    return sorted(shop.project.sql(f"from {table}", branch=branch)["amount"].to_pylist())


def test_maintain_keeps_a_branchs_files_and_those_under_it_and_no_others(shop):
    shop.source(load="merge", key=["id"])
    for n in range(1, 8):
        shop.deliver(n, (n, n))
    shop.run(1, 6)
    shop.model("marts.priced", f"select id, amount * 5 as amount from {ORDERS}")
    shop.job("tried", "raw_orders", "return raw_orders.select('id')")
    build(shop, "dropped")
    (shop.root / "spark_jobs/tried.py").unlink()
    shop.model("marts.copied", f"{{{{ config(materialized='table') }}}} select id, amount from {ORDERS}")
    build(shop)
    under = data_files(shop, "raw/orders")
    shop.project.drop_branch("dropped")
    assert data_files(shop, "clean/tried")
    assert shop.project.maintain(retention="0").compacted
    shop.project.maintain(retention="0")
    assert not data_files(shop, "clean/tried")
    assert under < data_files(shop, "raw/orders")
    assert amounts(shop, "marts.priced", "change") == [5, 10, 15, 20, 25, 30]
    shop.project.promote("change")
    shop.project.maintain(retention="0")
    assert amounts(shop, "marts.copied") == [1, 2, 3, 4, 5, 6]
    assert shop.project.verify().is_whole


def test_maintain_names_and_sweeps_an_idle_branch(shop, monkeypatch):
    shop.source()
    shop.deliver(1, (1, 1))
    shop.run(1)
    shop.model("marts.copied", daily() + f"select _day, id from {ORDERS}")
    build(shop)
    assert shop.project.maintain().expired_branches == ()
    monkeypatch.setattr(expiry, "BRANCHES_LAST", timedelta())
    planned = shop.project.maintain(dry_run=True)
    assert (planned.expired_branches, planned.abandoned_runs, planned.swept_files) == (("change",), 0, 1)
    assert "Expired the idle branch change." in shop.cli("maintain").output
    assert (shop.project.branches(), data_files(shop, "marts/copied")) == ([], set())


def test_a_branch_that_has_lost_a_file_is_refused_found_and_dropped(shop):
    shop.source()
    shop.deliver(1, (1, 3))
    shop.run(1)
    shop.model("marts.copied", daily() + f"select _day, amount from {ORDERS}")
    build(shop)
    (lost,) = data_files(shop, "marts/copied")
    files, path = fsspec.url_to_fs(f"{shop.project.settings.lake}/{lost}")
    files.rm(path)
    with pytest.raises(Refused, match="lost or damaged file"):
        shop.project.promote("change")
    assert "on the branch change: lost rows" in shop.cli("verify").output
    assert (shop.project.verify(mend=True).is_whole, shop.project.branches()) == (True, [])
    build(shop)
    shop.project.promote("change")
    assert amounts(shop, "marts.copied") == [3]


def test_forget_drops_branches_with_all_that_they_hold(shop, monkeypatch):
    shop.source(columns=PEOPLE)
    shop.deliver(1, (1, ANN, 5), (2, "bo@example.org", 6), header=HEADER)
    shop.run(1)
    shop.model("marts.loud", daily() + f"select _day, id, upper(email) as shouted from {ORDERS}")
    shop.dbt_tests("loud", shouted=[{"accepted_values": {"arguments": {"values": ["x"]}}}])
    build(shop)
    with monkeypatch.context() as patch:
        patch.setattr("headwater.lake.private_branches.are_needed", lambda settings: True)
        assert build(shop, "mine")[0].is_private
    assert any(name.startswith("tables/marts/loud") for name in traces(shop))
    said = shop.cli("forget", "orders", "--where", WHERE, "--yes").output
    assert "The branch change is dropped" in said
    assert "The branch mine is dropped" in said
    assert (traces(shop), shop.project.branches()) == (set(), [])
