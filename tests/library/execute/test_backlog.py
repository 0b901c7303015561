"""A run notices every new or changed file, however old, and `status` names what no table has."""

import json

import pytest

from tests.library.execute.test_refetching import BY_UPDATE, Shop
from tests.library.workspace import day, statuses

TIMED = {"id": "bigint", "at": "date"}


def dates(result):
    return [outcome.day.day for outcome in result.days]


def left_out(shop):
    (pipeline,) = json.loads(shop.cli("status", "--json").stdout)["pipelines"]
    return {
        item["cause"]: [int(on[-2:]) for on in item["days"]] or item["details"]
        for item in pipeline["left_out"]
    }


def twenty_days(shop, **settings):
    """Day 2 waits for its file."""
    shop.source(learned="off", **settings)
    for n in {*range(1, 21)} - {2}:
        shop.deliver(n, (n, 1))
    shop.run(1, 20)
    shop.deliver(21, (21, 1))


@pytest.mark.parametrize("settings", [{}, {"load": "merge", "key": ["id"]}], ids=["daily", "merge"])
def test_old_files_that_come_or_change_are_taken(shop, settings):
    twenty_days(shop, **settings)
    shop.deliver(2, (2, 5))
    shop.deliver(3, (3, 5))
    shop.deliver(4, (104, 5), suffix="-more")
    shop.deliver(5, (5, 1))  # sent again, as it was
    assert left_out(shop) == {"not_loaded": [2, 21], "changed": [3, 4]}
    assert "no file matches" not in shop.cli("status").output
    assert dates(shop.run(21)) == [2, 3, 4, 21]
    assert shop.column("select sum(amount) from raw.orders") == [19 + 15]
    assert left_out(shop) == {}


def test_what_late_days_leaves_out_is_named(shop):
    twenty_days(shop, late_days=3)
    shop.deliver(2, (2, 5))
    shop.deliver(3, (3, 5))
    assert dates(shop.run(21)) == [21]
    assert left_out(shop) == {"not_loaded": [2], "changed": [3]}
    assert "headwater run shop --from 2024-01-02 --to 2024-01-03" in shop.cli("status").output


def test_old_files_that_are_untouched_are_not_read_again(shop, monkeypatch):
    from headwater.ingest.connectors import folder

    twenty_days(shop)
    read, file_digest = [], folder.file_digest
    monkeypatch.setattr(folder, "file_digest", lambda path: read.append(path.stem) or file_digest(path))
    shop.run(21)
    assert min(read) == "2024-01-14"


def test_status_keeps_nothing(shop):
    twenty_days(shop)
    shop.source("events", TIMED, path="landing/events.csv", day_from="at")
    shop.write("landing/events.csv", "id,at\n1,2024-01-09\n")
    shop.deliver(3, (3, 5))
    before = shop.lake_files()
    assert "raw.events has deliveries that are not loaded, for 1 day: 2024-01-09" in shop.cli("status").output
    assert shop.lake_files() == before


def test_history_and_files_with_no_day_are_named(shop):
    shop.source()
    for n in (1, 2, 3):
        shop.deliver(n, (n, 1))
    shop.write("landing/orders/2024-31-01.csv", "id,amount\n9,9\n")
    assert "not loaded, for 2 days" in shop.cli("run", "shop", "--date", day(3)).output
    assert left_out(shop) == {"not_loaded": [1, 2], "no_day": ["landing/orders/2024-31-01.csv"]}


def test_a_skipped_day_is_filled_or_named(shop):
    shop.source(delivered="weekdays")
    for n in (1, 2, 4, 15):
        shop.deliver(n, (n, 1))
    shop.run(1)
    assert dates(shop.run(15)) == [2, 4, 15]
    assert left_out(shop) == {"skipped": [3, 5, 8, 9, 10, 11, 12]}


def test_a_stray_row_of_long_ago_makes_no_gap(shop):
    shop.source(columns=TIMED, push=True, day_from="at")
    shop.project.push("orders", [{"id": 1, "at": "1970-01-01"}, {"id": 2, "at": str(day(2))}])
    assert statuses(shop.run(2)) == "pp"
    assert left_out(shop) == {}


def test_a_database_is_asked_for_a_skipped_day(shop):
    database = Shop(shop, BY_UPDATE, learned="off")
    for n in range(1, 13):
        database.put(n, n, 1)
    shop.run(1)
    assert statuses(shop.run(12)) == "p" * 11
    assert shop.days("raw.orders") == list(range(1, 13))


def export(shop, *days):
    shop.write("landing/export.csv", "id,at\n" + "".join(f"{n},{day(n)}\n" for n in days))


def test_every_new_day_of_a_longer_file_is_loaded(shop):
    shop.source(columns=TIMED, path="landing/export.csv", day_from="at", learned="off")
    export(shop, 1)
    shop.run(1)
    export(shop, *range(1, 32))
    shop.run(30)
    assert shop.days("raw.orders") == list(range(1, 31))
    assert left_out(shop) == {"not_loaded": [31]}


def test_a_row_of_another_day_outlives_its_file(shop):
    shop.source(columns=TIMED, day_from="at")
    for n, rows in enumerate(([(1, 1), (2, 2)], [(3, 2), (4, 9)], [(5, 3), (6, 1)]), 1):
        file = shop.deliver(n, *((number, day(on)) for number, on in rows), header="id,at")
        assert "h" not in statuses(shop.run(n))
        file.unlink()
    assert shop.rows("select id, day(_day) from raw.orders") == [(1, 1), (2, 2), (3, 2), (5, 3), (6, 1)]
    assert left_out(shop) == {"not_loaded": [9]}


def test_a_held_correction_is_not_dropped_when_its_file_is_tidied_away(shop):
    shop.source()
    shop.deliver(1, (1, 1))
    shop.run(1)
    file = shop.deliver(1, (1, 1), "2,x")
    assert statuses(shop.run(1)) == "h"
    file.unlink()
    shop.deliver(2, (2, 1))
    shop.run(2)
    assert [held.day for held in shop.project.status().pipelines[0].held] == [day(1)]


def test_a_late_snapshot_is_taken_however_old(shop):
    shop.source("rates", {"rate": "bigint"}, load="snapshot")
    shop.job("priced", "raw_orders, raw_rates", "return raw_orders.crossJoin(raw_rates.select('rate'))")
    shop.deliver(1, "1", name="rates", header="rate")
    twenty_days(shop)
    shop.deliver(5, "2", name="rates", header="rate")
    shop.run(21)
    assert shop.column("select min(day(_day)) from clean.priced where rate = 2") == [5]
