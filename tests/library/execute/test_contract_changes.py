"""A changed contract loads every published day again from its kept files, or is refused."""

import shutil

import pytest

from headwater.project.errors import ProjectError
from tests.library.workspace import ORDERS, day, errors, rebuilt, statuses

TOTAL = "select sum(amount) as total from {{ source('raw', 'orders') }}"
TIMED = {"id": "bigint", "at": "timestamp"}


def tidy(shop):
    shutil.rmtree(shop.root / "landing")


def three_days(shop, **settings):
    """Order 1 comes on every day. The files then leave the landing folder."""
    shop.source(**settings)
    for n in (1, 2, 3):
        shop.deliver(n, (1, n), (n * 10, n))
    assert statuses(shop.run(1, 3)) == "ppp"
    tidy(shop)
    shop.deliver(4, (1, 4), (40, 4))


LOADED_AS = {
    "daily": [(1, 1), (1, 2), (1, 3), (1, 4), (10, 1), (20, 2), (30, 3), (40, 4)],
    "merge": [(1, 4), (10, 1), (20, 2), (30, 3), (40, 4)],
    "snapshot": [(1, 4), (40, 4)],
}


@pytest.mark.parametrize(("before", "after"), [(a, b) for a in LOADED_AS for b in LOADED_AS if a != b])
def test_a_new_load_replays_every_delivery_and_loses_none(shop, before, after):
    three_days(shop, load=before, key=["id"])
    shop.source(load=after, key=["id"])
    assert statuses(shop.run(4)) == "p"
    assert sorted(shop.rows("select id, amount from raw.orders")) == LOADED_AS[after]
    shop.project.maintain(retention="0d")
    tidy(shop)
    shop.source(key=["id"], late_days=3)
    shop.run(4)
    assert sorted(shop.rows("select id, amount from raw.orders")) == LOADED_AS["daily"]


@pytest.mark.slow
def test_what_reads_the_source_follows(shop):
    shop.job("copy", "raw_orders", "return raw_orders")
    shop.model("marts.total", "select sum(amount) from {{ source('clean', 'copy') }}")
    three_days(shop)
    shop.source(load="merge", key=["id"])
    shop.run(4)
    assert shop.column("from marts.total") == [14]


def test_a_merge_with_a_new_key_is_merged_again(shop):
    three_days(shop, load="merge", key=["id"])
    shop.source(load="merge", key=["id", "amount"])
    shop.run(4)
    assert sorted(shop.rows("select id, amount from raw.orders")) == LOADED_AS["daily"]


@pytest.mark.parametrize("load", ["daily", "merge"])
def test_a_new_spelling_of_null_reaches_every_day(shop, load):
    three_days(shop, load=load, key=["id"])
    shop.source(
        columns={"id": "bigint", "amount": {"type": "bigint", "null_values": ["2"]}}, load=load, key=["id"]
    )
    shop.run(4)
    assert shop.rows("select amount from raw.orders where id = 20") == [(None,)]


def test_a_snapshot_that_is_read_otherwise_rebuilds_the_days_that_used_it(shop):
    shop.source()
    shop.source("rates", {"rate": "double"}, load="snapshot", decimal=".")
    shop.job("priced", "raw_orders, raw_rates", "return raw_orders.crossJoin(raw_rates.select('rate'))")
    for n, rate in ((1, "1.250"), (2, "2.250"), (3, "3.250")):
        shop.deliver(n, (n, 1))
        shop.deliver(n, rate, name="rates", header="rate")
    shop.run(1, 2)
    shop.source("rates", {"rate": "double"}, load="snapshot", decimal=",")
    shop.run(3)
    assert shop.column("select rate from clean.priced") == [1250, 2250, 3250]


def test_days_that_come_out_the_same_rebuild_nothing_else(shop):
    shop.job("copy", "raw_orders", "return raw_orders")
    three_days(shop)
    shop.source(columns={**ORDERS, "note": "text"}, key=["id"])
    shop.deliver(4, (4, 4, "new"), header="id,amount,note")
    assert rebuilt(shop.run(4)) == {"raw.orders": 4, "clean.copy": 1}
    assert shop.rows("select distinct day(_day) = 4, note from clean.copy") == [(False, None), (True, "new")]
    assert statuses(shop.run(1, force=True)) == "p"


def test_a_new_day_must_have_the_new_column(shop):
    three_days(shop)
    shop.source(columns={**ORDERS, "note": "text"})
    assert [(e.day, e.check.name) for e in errors(shop.run(4))] == [(day(4), "missing_column")]


def test_a_rename_without_an_alias_does_not_empty_the_old_days(shop):
    three_days(shop)
    shop.source(columns={"id": "bigint", "total": "bigint"})
    shop.deliver(4, (4, 4), header="id,total")
    result = shop.run(4)
    assert statuses(result) == "h"
    assert "aliases: [amount]" in str(errors(result)[0])
    assert shop.column("select sum(amount) from raw.orders") == [12]


def test_a_required_column_is_required_from_its_first_day(shop):
    three_days(shop)
    shop.deliver(4, (4, 4, "a"), header="id,amount,note")
    shop.deliver(5, (5, 5, ""), header="id,amount,note")
    shop.source(columns={**ORDERS, "note": {"type": "text", "required": True}})
    assert "'since'" in str(errors(shop.run(4))[0])
    shop.source(columns={**ORDERS, "note": {"type": "text", "required": True, "since": day(4)}})
    assert statuses(shop.run(4, 5)) == "ph"


def test_copies_of_a_whole_table_are_not_added_up(shop):
    shop.source(load="snapshot", path="landing/orders.csv")
    for n in (1, 2):
        shop.write("landing/orders.csv", f"id,amount\n1,{n}\n")
        shop.run(n)
    shop.source()
    shop.deliver(3, (2, 3))
    with pytest.raises(ProjectError, match=r"landing/orders\.csv holds the whole table"):
        shop.run(3)
    assert shop.rows("select id, amount from raw.orders") == [(1, 2)]
    shop.source(load="merge", key=["id"])
    shop.run(3)
    assert shop.rows("select id, amount from raw.orders") == [(1, 2), (2, 3)]


def by_day(shop):
    return shop.rows("select id, day(_day) from raw.orders")


def test_day_from_moves_the_rows_of_kept_files_to_their_days(shop):
    shop.source(columns=TIMED)
    shop.deliver(2, (1, "2024-01-01 23:00"), (2, "2024-01-02 10:00"), header="id,at")
    shop.deliver(3, (3, "2024-01-02 23:00"), (4, "2024-01-03 10:00"), header="id,at")
    shop.run(2, 3)
    tidy(shop)
    shop.source(columns=TIMED, day_from="at")
    shop.deliver(4, (5, "2024-01-04 10:00"), header="id,at")
    shop.run(4)
    assert by_day(shop) == [(1, 1), (2, 2), (3, 2), (4, 3), (5, 4)]
    assert statuses(shop.run(1, 4)).strip("pu") == ""
    shop.source(columns=TIMED)
    with pytest.raises(ProjectError, match="holds many days"):
        shop.run(4)
    assert len(by_day(shop)) == 5


def export(shop, *days):
    rows = "".join(f"{n}{hour},2024-01-0{n}T0{hour}:00Z\n" for n in days for hour in (1, 9))
    shop.write("landing/export.csv", f"id,at\n{rows}")


def test_a_new_time_zone_splits_the_days_again(shop):
    shop.source(columns=TIMED, path="landing/export.csv", day_from="at")
    export(shop, 2, 3)
    shop.run(2, 3)
    export(shop, 2, 3, 4)
    shop.write("headwater.yml", "timezone: America/New_York")
    shop.run(4)
    assert by_day(shop) == [(21, 1), (29, 2), (31, 2), (39, 3), (41, 3), (49, 4)]


def test_but_not_those_of_an_export_that_has_rolled_forward(shop):
    shop.source(columns=TIMED, path="landing/export.csv", day_from="at")
    export(shop, 2, 3)
    shop.run(2, 3)
    export(shop, 3, 4)
    shop.write("headwater.yml", "timezone: America/New_York")
    with pytest.raises(ProjectError, match="no longer has the earliest"):
        shop.run(4)
    assert len(by_day(shop)) == 4
