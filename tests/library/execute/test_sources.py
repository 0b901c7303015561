"""Which delivery a day takes."""

import pytest

from tests.library.workspace import at_most, day, errors, rebuilt, statuses


@pytest.fixture
def priced(shop):
    shop.source()
    shop.source("rates", {"rate": "bigint"}, load="snapshot")
    body = "return raw_orders.crossJoin(raw_rates.select('rate'))"
    shop.job("priced", "raw_orders, raw_rates", body, independent_days=True)
    for n in (1, 2, 3, 4, 5):
        shop.deliver(n, (n, 1))
    return shop


def rate(shop, n, value):
    return shop.deliver(n, str(value), name="rates", header="rate")


def rates_by_day(shop):
    return [value for _, value in shop.rows("select _day, rate from clean.priced")]


def test_a_day_reads_the_latest_snapshot_on_or_before_it_else_the_earliest(priced):
    rate(priced, 2, 20)
    rate(priced, 4, 40)
    priced.run(4, 5)
    priced.run(1, 3)
    assert rates_by_day(priced) == [20, 20, 20, 40, 40]
    assert priced.column("select rate from raw.rates") == [40]


def test_a_late_snapshot_rebuilds_the_days_that_should_have_read_it(priced):
    rate(priced, 1, 10)
    rate(priced, 5, 50)
    priced.run(1, 5)
    rate(priced, 3, 30)
    assert rebuilt(priced.run(3)) == {"raw.rates": 1, "clean.priced": 2}
    assert rates_by_day(priced) == [10, 10, 30, 30, 50]


def test_a_bad_snapshot_holds_the_days_that_read_it(priced):
    priced.suite("raw.rates", at_most("rate", 100))
    rate(priced, 1, 10)
    rate(priced, 3, 999)
    rate(priced, 5, 50)
    assert statuses(priced.run(1, 5)) == "pphhp"
    assert statuses(priced.approve(3, 4)) == "pp"


def test_a_snapshot_with_no_date_takes_the_first_day_published_with_it(priced):
    priced.source("rates", {"rate": "bigint"}, load="snapshot", path="landing/rates.csv")
    priced.write("landing/rates.csv", "rate\n10\n")
    priced.deliver(1, "1,oops")
    assert statuses(priced.run(1, 3)) == "hpp"
    assert priced.days("raw.rates") == [2]
    priced.write("landing/rates.csv", "rate\n40\n")
    priced.run(4, 5)
    assert statuses(priced.run(2, 5)) == "uuuu"
    assert rates_by_day(priced) == [10, 10, 40, 40]


def test_a_day_waits_for_every_source(priced):
    result = priced.run(1)
    assert statuses(result) == "w"
    assert (
        str(result.days[0].findings[0])
        == "raw.rates 2024-01-01: no file matches landing/rates/2024-01-01*.csv"
    )


@pytest.mark.parametrize("load", ["daily", "snapshot"])
def test_an_optional_source_holds_nobody_and_is_taken_in_when_it_comes(shop, load):
    shop.source()
    shop.source("rates", {"rate": "bigint"}, optional=True, load=load)
    shop.job(
        "priced",
        "raw_orders, raw_rates",
        "return raw_orders.join(raw_rates.select('rate'), F.lit(True), 'left')",
    )
    shop.deliver(1, (1, 1))
    assert statuses(shop.run(1)) == "p"
    assert rates_by_day(shop) == [None]
    rate(shop, 1, 10)
    shop.run(1)
    assert rates_by_day(shop) == [10]


def test_kept_bytes_stand_when_all_files_have_left(shop):
    shop.source()
    file = shop.deliver(1, (1, 5))
    shop.run(1)
    file.unlink()
    assert statuses(shop.run(1)) == "u"
    shop.source(columns={"id": "text", "amount": "bigint"})
    assert statuses(shop.run(1)) == "p"
    assert shop.rows("select id, amount from raw.orders") == [("1", 5)]


def test_a_day_is_held_when_only_some_have_left(shop):
    shop.source()
    first = shop.deliver(1, (1, 5), suffix="-a")
    shop.deliver(1, (2, 5), suffix="-b")
    shop.run(1)
    first.unlink()
    result = shop.run(1)
    assert statuses(result) == "h"
    assert "2024-01-01-a.csv was loaded for this day and has left" in str(errors(result)[0])
    assert shop.column("select id from raw.orders") == [1, 2]
    shop.approve(1)
    assert shop.column("select id from raw.orders") == [2]


def test_the_same_bytes_load_once_under_any_name(shop):
    shop.source()
    first = shop.deliver(1, (1, 5))
    shop.deliver(1, (1, 5), suffix=" (copy)")
    shop.run(1)
    first.unlink()
    assert statuses(shop.run(1)) == "u"
    assert shop.column("select id from raw.orders") == [1]


@pytest.mark.parametrize("settles_in", [3, -1])
def test_a_file_that_changes_while_it_is_read_is_not_published(shop, monkeypatch, settles_in):
    import shutil

    monkeypatch.setattr("headwater.ingest.connectors.folder._COARSEST_TIMES", settles_in)
    shop.source()
    shop.deliver(1, (1, 5))
    copy = shutil.copyfile
    monkeypatch.setattr(shutil, "copyfile", lambda *paths: shop.deliver(1, (1, 5), (2, 5)) and copy(*paths))
    assert statuses(shop.run(1)) == "w"
    assert statuses(shop.run(1)) == "p"


@pytest.mark.slow
def test_a_shared_table_is_built_by_the_run_that_supplies_its_last_input(shop):
    shop.source()
    shop.source("refunds", pipeline="support")
    shop.job("net", "raw_orders, raw_refunds", "return raw_orders.unionByName(raw_refunds)")
    shop.write("dbt_project/seeds/tax.csv", "tax\n2\n")
    shop.model("marts.net", "select sum(amount * tax) from {{ source('clean', 'net') }}, {{ ref('tax') }}")
    shop.model("marts.calendar", "select 1 as one")
    for n in (1, 2):
        shop.deliver(n, (n, 10))
        shop.deliver(n, (n, -1), name="refunds")
    assert set(rebuilt(shop.run(1))) == {"raw.orders", "seeds.tax", "marts.calendar"}
    assert statuses(shop.run(1, 2, pipeline="support")) == "pp"
    assert shop.days("clean.net") == [1]
    shop.run(2)
    assert shop.days("clean.net") == [1, 2]
    assert shop.column("from marts.net") == [36]
    assert shop.project.status("support").pipelines[0].published == (day(1), day(2))
