"""Days that need not wait for a delivery: public holidays, and those that a person approved without one."""

from datetime import UTC, date, datetime

import pytest

from headwater.execute import status
from headwater.project.errors import UsageError
from tests.library.workspace import day, statuses

KING_DAY = 15  # a Monday, and a public holiday in the United States


def business(shop, days, country="US", **settings):
    shop.write("headwater.yml", f"country: {country}\n" if country else "{}\n")
    shop.source(**{"delivered": "weekdays", **settings})
    for n in days:
        shop.deliver(n, (n, 5))


def late_days(shop, monkeypatch, now):
    class Clock(datetime):
        @classmethod
        def now(cls, _):
            return datetime(2024, 1, now, 12, tzinfo=UTC)

    monkeypatch.setattr(status, "datetime", Clock)
    return [late.day.day for late in shop.project.status().pipelines[0].late_sources]


def test_a_holiday_does_not_wait_and_a_file_that_comes_after_all_is_loaded(shop):
    business(shop, [12, 16])
    done = shop.cli("run", "shop", "--from", day(12), "--to", day(16))
    assert (done.exit_code, shop.days("raw.orders")) == (0, [12, 16])
    assert "public holiday (Martin Luther King" in done.stdout
    for shown in (done.stdout, shop.cli("status").stdout):
        assert "published 5 days: 2024-01-12 to 2024-01-16 (3 with no delivery)" in shown
    assert statuses(shop.run(KING_DAY)) == "u"
    shop.deliver(KING_DAY, (15, 5))
    assert statuses(shop.run(17)) == "pw"
    assert shop.days("raw.orders") == [12, 15, 16]


@pytest.mark.parametrize(
    ("days", "settings"),
    [
        pytest.param([12], {"country": None}, id="no country"),
        pytest.param([12], {"delivered": "daily"}, id="a daily feed"),
        pytest.param([8], {"delivered": "0 6 * * 1"}, id="a weekly feed"),
        pytest.param([1, 12], {}, id="it delivered on the last holiday"),
        pytest.param(range(6, 13), {}, id="it delivers on every day of the week"),
        pytest.param([], {}, id="it has never delivered"),
    ],
)
def test_a_holiday_waits_unless_the_feed_keeps_business_days(shop, days, settings):
    business(shop, days, **settings)
    assert statuses(shop.run(KING_DAY)) == "w"


@pytest.mark.parametrize(("last_time", "expected"), [(date(2023, 1, 16), "w"), (date(2023, 1, 13), "p")])
def test_the_same_holiday_last_year_counts_above_the_others(shop, last_time, expected):
    business(shop, [1, 12])
    shop.write(f"landing/orders/{last_time}.csv", "id,amount\n99,5\n")
    assert statuses(shop.run(KING_DAY)) == expected


@pytest.mark.parametrize(("days", "late"), [([12], []), ([1, 12], [KING_DAY])])
def test_only_a_feed_that_delivers_on_holidays_is_late_on_one(shop, monkeypatch, days, late):
    business(shop, days, fresh_within="1h")
    for n in days:
        shop.run(n)
    assert late_days(shop, monkeypatch, now=16) == late


def test_a_holiday_is_no_gap_in_a_file_of_many_days(shop):
    columns = {"sold": "date", "amount": "bigint"}
    business(shop, [], columns=columns, path="landing/all.csv", day_from="sold")
    shop.write("landing/all.csv", f"sold,amount\n{day(12)},5\n{day(16)},6\n")
    assert statuses(shop.run(12, 16)) == "ppppp"


def test_approving_a_waiting_day_goes_on_the_record_and_its_file_still_loads(shop, monkeypatch):
    business(shop, [2], fresh_within="1h")
    assert "If nothing will come: headwater approve shop --date 2024-01-03" in (
        shop.cli("run", "shop", "--from", day(2), "--to", day(3)).stdout
    )
    with pytest.raises(UsageError, match="nothing to reject"):
        shop.project.reject("shop", day(3), reason="closed")
    assert (statuses(shop.approve(3)), shop.days("raw.orders")) == ("p", [2])
    assert [(d.user, d.reason) for d in shop.project.decisions("shop", day(3))] == [("ada", "checked")]
    assert (statuses(shop.run(2, 3)), late_days(shop, monkeypatch, now=4)) == ("uu", [])
    shop.deliver(3, (3, "lots"))
    assert statuses(shop.run(3)) == "h"
    for n in (3, 4):
        shop.deliver(n, (n, 5))
    assert (statuses(shop.run(4)), shop.days("raw.orders")) == ("pp", [2, 3, 4])


def test_a_range_with_other_days_leaves_its_waiting_ones_waiting(shop):
    shop.source()
    shop.deliver(1, (1, "lots"), (2, 5))
    assert statuses(shop.run(1, 3)) == "hww"
    shop.approve(1, 3)
    with pytest.raises(UsageError, match="No day of shop is held"):
        shop.approve(1, 3)
    assert statuses(shop.approve(2, 3)) == "pp"


def test_a_day_cannot_be_approved_without_its_snapshot(shop):
    shop.source()
    shop.source("stores", load="snapshot", path="landing/stores.csv")
    shop.deliver(1, (1, 5))
    assert statuses(shop.run(1)) == "w"
    with pytest.raises(UsageError, match=r"waits for raw\.stores, a snapshot"):
        shop.approve(1)
