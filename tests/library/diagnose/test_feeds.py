"""`diagnose` on a feed that behaves as real ones do: restless, skewed, weekly, and made of stores with numbers."""

import random
from datetime import timedelta
from math import exp
from statistics import mean

import pytest

from headwater.api.views.profiles import series
from headwater.api.views.reader import Reader
from headwater.api.views.tables import table_view
from tests.library.workspace import Workspace, day

FIRST, LAST = 36, 44  # the faulty days
DAYS = 47
COLUMNS = ("diluted", "cents", "dead", "stuck", "skewed", "calm")


def date(n):
    return day(1) + timedelta(n - 1)


def rows_of(n):
    """Each fault is in a column of its own."""
    chance, is_bad = random.Random(n), FIRST <= n <= LAST
    weather = exp(chance.gauss(0, 0.7)) * (0.5 if date(n).weekday() == 6 else 1)
    for store in range(101, 131):
        for till in range(3):
            value = round(weather * store * exp(chance.gauss(0, 0.2)), 1)
            if not (store == 120 and n == 30):
                yield {
                    "store": store,
                    "diluted": value / 1000 if is_bad else value,
                    "cents": value * 100 if is_bad and store == 107 else value,
                    "dead": 0 if is_bad and store == 111 else value,
                    "stuck": 90 + till if is_bad and store == 115 else value,
                    "skewed": -5000 if (store, till) == (101, 0) else chance.randint(1, 9),
                    "calm": round(chance.gauss(200, 5) * {39: 1.15, 40: 1.609}.get(n, 1)),
                }


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    shop = Workspace(tmp_path_factory.mktemp("feed") / "shop")
    shop.source(columns={"store": "bigint", **dict.fromkeys(COLUMNS, "double")}, learned="off")
    for n in range(1, DAYS + 1):
        lines = (",".join(map(str, row.values())) for row in rows_of(n))
        shop.write(f"landing/orders/{date(n)}.csv", "\n".join([f"store,{','.join(COLUMNS)}", *lines]) + "\n")
    assert shop.project.run("shop", date(1), date(DAYS)).settled
    return shop


def top(shop, column, n):
    return next(iter(shop.project.diagnose(f"raw.orders.{column}".rstrip("."), date(n)).causes), None)


@pytest.mark.parametrize(("column", "store"), [("diluted", None), ("cents", "107"), ("dead", "111")])
@pytest.mark.parametrize("asked", [FIRST, FIRST + 4])
def test_a_fault_is_told_whole_from_any_of_its_days(shop, column, store, asked):
    cause = top(shop, column, asked)
    assert (cause.column, cause.since, cause.until) == (column, date(FIRST), date(LAST))
    assert cause.convincing
    assert (cause.segment and (cause.segment.column, cause.segment.value)) == (store and ("store", store))


def test_the_repair_that_is_offered_covers_the_later_days(shop):
    said = shop.cli("diagnose", "raw.orders.cents", "--date", date(FIRST)).stdout
    assert f"headwater repair raw.orders --from {date(FIRST)} --to {date(LAST)}" in said


def test_a_store_that_repeats_itself(shop):
    assert top(shop, "stuck", FIRST + 4).segment.value == "115"


def test_a_store_that_is_missing(shop):
    cause = top(shop, "", 30)
    assert (cause.column, cause.since, cause.segment.value) == (None, date(30), "120")


def test_a_small_change_on_the_day_before_is_not_the_start_of_a_large_one(shop):
    assert top(shop, "calm", 40).since == date(40)


def test_weekends_with_no_delivery_do_not_end_a_fault(new_workspace):
    shop = new_workspace()
    shop.source(learned="off", optional=True)
    for n in (n for n in range(1, 31) if day(n).weekday() < 5):
        shop.deliver(n, *((at, (40 + (at * n) % 17) * (100 if 18 <= n <= 29 else 1)) for at in range(50)))
    shop.run(1, 30)
    cause = top(shop, "amount", 22)
    assert (cause.since, cause.until) == (day(18), day(29))


def test_good_days_have_no_convincing_cause(shop):
    causes = (top(shop, "cents", n) for n in (*range(2, FIRST, 3), LAST + 1, DAYS))
    assert [cause for cause in causes if cause and cause.convincing] == []


def test_means_are_exact(shop):
    assert top(shop, "calm", 40).after == pytest.approx(mean(row["calm"] for row in rows_of(40)))
    reader = Reader.open(shop.root)
    (skewed,) = (s for s in series(reader, table_view(reader, "raw.orders"), 1, None) if s.column == "skewed")
    assert skewed.measure == "mean"
    assert skewed.points[0].value == pytest.approx(mean(row["skewed"] for row in rows_of(DAYS)))


def test_what_a_learned_check_warned_of_is_never_called_no_change(new_workspace):
    small = new_workspace()
    small.source(columns={"amount": "double"})
    chance = random.Random(0)
    for n in range(1, 25):
        amounts = [round(chance.lognormvariate(3, 0.3), 2) for _ in range(200)]
        small.deliver(n, *((amount,) for amount in [*amounts, *[4000.5] * (n == 24)]), header="amount")
    (warning,) = small.run(1, 24).days[-1].findings
    assert "has a value" in warning.message
    assert small.project.diagnose("raw.orders", day(24)).causes[0].column == "amount"


def test_days_that_were_sent_again_and_held_are_one_fault(new_workspace):
    resent = new_workspace()
    resent.source(columns={"amount": "double"})

    def deliver(days, factor):
        for n in days:
            chance = random.Random(n)
            resent.deliver(
                n, *((round(chance.gauss(50, 3) * factor, 2),) for _ in range(50)), header="amount"
            )

    deliver(range(1, 15), 1)
    resent.run(1, 14)
    deliver(range(12, 15), 100)
    resent.run(12, 14)
    assert resent.project.diagnose("raw.orders.amount", day(14)).causes[0].since == day(12)
