"""What the learned checks hold, warn of and pass, on a month of generated days."""

import re
from datetime import date, datetime, timedelta

import duckdb
import numpy as np
import pandas as pd
import pytest

from headwater.checks.learned.baseline import CheckContext
from headwater.checks.learned.checks import judge_day
from headwater.checks.learned.profiling import profile_days

TODAY = date(2024, 3, 13)
CONNECTION = duckdb.connect()


def profile(day, frame):
    CONNECTION.register("frame", frame)
    return next(profile_days(CONNECTION, lambda _: "from frame", {day: len(frame)}, "UTC", by_segment=True))


class Feed:
    """28 days that `make(day, rng)` generates, and a 29th to change."""

    def __init__(self, make, today=TODAY):
        rng, self.day = np.random.default_rng(1), today
        self.days = {(day := today - timedelta(28 - n)): make(day, rng) for n in range(29)}
        self.earlier = [profile(day, frame) for day, frame in self.days.items() if day != today]
        self.today, self.yesterday = self.days[today], self.days[today - timedelta(1)]

    def findings(self, frame, country=None):
        days = self.days | {self.day: frame}
        context = CheckContext(country=country, texts=lambda column, day: days[day][column].dropna().unique())
        return judge_day("t", profile(self.day, frame), self.earlier, context)

    def holds(self, frame, country=None):
        return [f"{f.check.name}: {f.message}" for f in self.findings(frame, country) if f.holds]


def times(day, rng, rows):
    return datetime(day.year, day.month, day.day, 7) + pd.to_timedelta(np.sort(rng.uniform(0, 14, rows)), "h")


def rides(day, rng):
    """The weather moves both the rows and the wind."""
    rows = int(500 * rng.lognormal(0, 0.2))
    wind = (rng.gamma(3, 0.6, rows) * rng.lognormal(0, 0.3)).round(1)
    dust = (rng.lognormal(4, 0.4, rows) * rng.lognormal(0, 0.9)).round()
    return pd.DataFrame({"at": times(day, rng, rows), "wind": wind, "dust": dust})


def sales(day, rng):
    store = rng.permutation(np.repeat(np.arange(101, 113), rng.poisson(40, 12)))
    amount = (rng.lognormal(3, 0.5, len(store)) * (store - 95) / 10).round(2)
    return pd.DataFrame({"shop": store, "amount": amount, "items": rng.integers(1, 9, len(store))})


def tickets(day, rng):
    """Thirty rows a day."""
    return pd.DataFrame(
        {
            "status": rng.choice(["Open", "Closed", "Waiting", "Solved"], 30),
            "subject": [f"Problème {n} with order {n * 7}" for n in rng.integers(1, 10**6, 30)],
            "link": [f"https://example.com/{n}" for n in rng.integers(1, 10**6, 30)],
        }
    )


@pytest.fixture(scope="module")
def city():
    return Feed(rides)


@pytest.fixture(scope="module")
def chain():
    return Feed(sales)


@pytest.fixture(scope="module")
def scratch():
    return Feed(tickets)


def test_ordinary_days_have_no_finding(city, chain, scratch):
    assert [feed.findings(feed.today) for feed in (city, chain, scratch)] == [[], [], []]


def test_a_storm_only_warns(city):
    storm = city.today[::6].assign(wind=lambda rows: (rows.wind * 7.3).round(1))
    found = city.findings(storm)
    assert {(f.check.name, f.holds) for f in found} >= {("volume", False), ("scale", False)}
    assert not any(f.holds for f in found)


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (lambda rows: rows[rows["at"].dt.hour < 14], "at has no time after 13:5"),
        (lambda rows: rows[rows["at"].dt.hour > 13], "at has no time before 14:0"),
        (lambda rows: rows[~rows["at"].dt.hour.between(10, 16)], "at has no time between 09:"),
        (lambda rows: pd.concat([rows, rows[::4]]), "20% of rows repeat another"),
        (lambda rows: rows.assign(dust=rows.dust / 1000), "scale: dust is about 0.00"),
        (lambda rows: rows.assign(dust=rows.dust * 100), "scale: dust is about"),
        (lambda rows: rows.assign(wind=rows.wind * 3.6), "scale: wind is about 3.6x"),
        (
            lambda rows: rows.assign(wind=rows.wind.mask(rows.index % 30 == 0, 9999)),
            "wind is 9999 in 3% of rows",
        ),
        (
            lambda rows: rows.assign(at=datetime(1970, 1, 1), dust=rows.dust + rows.index % 7 / 7),
            "days earlier than usual",
        ),
        (lambda rows: rows.assign(wind=-rows.wind), "opposite sign"),
    ],
)
def test_the_marks_of_a_fault_hold_a_restless_feed(city, fault, said):
    (held,) = city.holds(fault(city.today))
    assert said in held


def test_more_decimals_alone_are_no_change_of_unit(city):
    assert city.holds(city.today.assign(dust=city.today.dust + np.arange(len(city.today)) % 10 / 10)) == []


@pytest.mark.parametrize(
    ("today", "country", "is_held"),
    [
        (date(2024, 11, 28), "US", False),
        (date(2024, 11, 29), "US", False),
        (date(2024, 11, 28), "DE", True),
        (date(2024, 11, 28), None, True),
        (date(2024, 12, 25), None, False),
        (date(2024, 8, 15), "DE-SL", False),
    ],
)
def test_a_steady_feed_may_be_quiet_around_its_countrys_holidays(today, country, is_held):
    feed = Feed(lambda day, rng: pd.DataFrame({"n": rng.random(rng.integers(990, 1010))}), today)
    (finding,) = feed.findings(feed.today[:600], country)
    assert (finding.check.name, finding.holds, "around" in finding.message) == (
        "volume",
        is_held,
        not is_held,
    )


def in_shop(column, change):
    return lambda feed: feed.today.assign(**{column: feed.today[column].mask(feed.today.shop == 107, change)})


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (in_shop("amount", lambda values: (values * 100).round()), "its usual level where shop is 107"),
        (in_shop("items", lambda values: values * 10), "its usual level where shop is 107"),
        (in_shop("amount", 0), "amount is 0 in every row where shop is 107"),
        (lambda feed: feed.today.query("shop != 107"), "there are no rows where shop is 107"),
        (
            lambda feed: pd.concat([feed.today.query("shop != 107"), feed.yesterday.query("shop == 107")]),
            "the rows where shop is 107 repeat the values of 2024-03-12",
        ),
    ],
)
def test_a_fault_in_one_shop_is_held_and_the_shop_named(chain, fault, said):
    (held,) = chain.holds(fault(chain))
    assert (held.startswith("segment"), said in held) == (True, True), held


def test_where_shops_often_close_a_closed_one_only_warns():
    feed = Feed(
        lambda day, rng: sales(day, rng).query(
            f"shop != {101 + day.day % 3}" if day.weekday() == 6 else "shop > 0"
        )
    )
    (finding,) = feed.findings(feed.today.query("shop != 107"))
    assert (finding.check.name, finding.holds) == ("segment", False)


def test_nulls_that_come_with_a_segment_only_warn():
    def make(day, rng):
        is_guest = rng.random(400) < (0.4 if day == TODAY else 0.05)
        born = np.where(is_guest, np.nan, rng.integers(1950, 2000, 400))
        return pd.DataFrame({"kind": np.where(is_guest, "guest", "member"), "born": born})

    feed = Feed(make)
    assert [(f.check.name, f.holds) for f in feed.findings(feed.today) if f.check.column == "born"] == [
        ("nulls", False)
    ]


def a_sixth(feed, column, change):
    return feed.today.assign(**{column: feed.today[column].mask(feed.today.index % 6 == 0, change)})


@pytest.mark.parametrize(
    ("column", "change", "check"),
    [
        ("status", lambda values: values.str.upper(), "categories"),
        ("status", lambda values: values.str[:3], "categories"),
        (
            "status",
            lambda values: values.map({"Open": "1", "Closed": "2", "Waiting": "3", "Solved": "4"}),
            "categories",
        ),
        ("subject", "n/a", "default"),
        ("subject", lambda values: values.str.encode("utf-8").str.decode("cp1252"), "garbled"),
        ("subject", lambda values: values.str.encode("utf-8").str.decode("mac_roman"), "garbled"),
        ("subject", lambda values: values.str.replace("è", "?"), "garbled"),
        ("subject", lambda values: values.str.replace("è", "&egrave;"), "garbled"),
        ("subject", lambda values: values.str.upper(), "format"),
        ("link", lambda values: values.str.removeprefix("https://"), "format"),
    ],
)
def test_a_small_feed_is_judged_by_its_pooled_history(scratch, column, change, check):
    (held,) = scratch.holds(a_sixth(scratch, column, change))
    assert held.startswith(f"{check}: {column}"), held


def test_a_query_in_a_url_is_not_garbled(scratch):
    links = scratch.today.assign(link=scratch.today.link + "/watch?v=abc&t=1")
    assert "garbled" not in [finding.check.name for finding in scratch.findings(links)]


def test_one_new_category_only_warns(scratch):
    (finding,) = scratch.findings(a_sixth(scratch, "status", "Escalated"))
    assert (finding.message, finding.holds) == ("status has gained 'Escalated', in 17% of rows", False)


def test_a_column_that_is_rarely_filled_has_no_categories_to_lose():
    def make(day, rng):
        note = "late" if day < TODAY else "early"
        return pd.DataFrame(
            {"n": rng.random(100), "note": [note if n < day.day % 3 else None for n in range(100)]}
        )

    feed = Feed(make)
    assert feed.findings(feed.today.assign(note=["early"] * 2 + [None] * 98)) == []


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda values: values.str[:20], "ends at 20 characters"),
        (lambda values: values.mask(values.index % 2 == 0, "Gone"), "is 'Gone' in 50%"),
    ],
)
def test_free_text_that_is_cut_off_or_replaced(scratch, change, said):
    (held,) = scratch.holds(scratch.today.assign(subject=change(scratch.today.subject)))
    assert said in held


@pytest.mark.parametrize(
    ("change", "said"), [(lambda values: values * 100, "its usual level"), (0, "is 0 in every row")]
)
def test_one_row_a_store_where_most_stores_close_now_and_then(change, said):
    def make(day, rng):
        stores = np.flatnonzero((rng.random(200) < 0.85) | (np.arange(200) < 10))
        return pd.DataFrame({"store_id": stores, "visitors": np.ceil(rng.lognormal(2.7, 0.5, len(stores)))})

    feed = Feed(make)
    (held,) = feed.holds(
        feed.today.assign(visitors=feed.today.visitors.mask(feed.today.store_id == 3, change))
    )
    assert (said in held, "where store_id is 3" in held) == (True, True)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(6))
def test_no_odd_day_breaks_a_check(seed):
    """Days are empty, tiny, all null, constant or of extreme numbers, in any order."""
    rng = np.random.default_rng(seed)
    pools = ([0.0], [np.nan], [1e308, -1e308, 1.0], [1e-320, 0.0], [1.0, 2.0, 3.0], [-5.0, 7.5, np.nan, 0.0])
    earlier = []
    for n in range(40):
        rows, day = rng.choice([0, 1, 2, 30, 30, 30, 30]), TODAY + timedelta(n)
        pool = pools[(seed + (rng.random() < 0.3) * rng.integers(6)) % 6]
        frame = pd.DataFrame(
            {
                "shop_id": np.arange(rows) % rng.choice([1, 3, 3, 3]),
                "a": rng.choice(pool, rows),
                "b": rng.choice(pools[rng.integers(6)], rows),
                "text": pd.array(
                    rng.choice(np.array(["", "x", None, "É?é"], object)[: rng.integers(1, 5)], rows), "str"
                ),
                "at": times(day, rng, rows).where(rng.random(rows) < rng.choice([0, 1, 1, 1])),
            }
        )
        today = profile(day, frame)
        found = judge_day("t", today, earlier[-28:], CheckContext())
        assert not any(re.search(r"\bnan", finding.message) for finding in found), found
        earlier.append(today)
