"""An approval of several days waives no finding that was not shown."""

import re

import pytest

from headwater.project.errors import UsageError
from tests.library.workspace import at_most, day, expect, statuses

RANGE = ("approve", "shop", "--from", day(1), "--to", day(3), "--reason", "checked")


def hold_for_three_faults(shop):
    shop.source()
    not_null = expect("column_values_to_not_be_null", column="amount")
    shop.suite("raw.orders", at_most("amount", 100), at_most("id", 100), not_null)
    for n, row in enumerate(("1,999", "999,5", "3,"), 1):
        shop.deliver(n, row)
    assert statuses(shop.run(1, 3)) == "hhh"


@pytest.fixture
def shop(shop):
    hold_for_three_faults(shop)
    return shop


def id_in(refusal):
    assert refusal.exit_code == 2
    return re.search(r"--reviewed (\w+)", refusal.stderr)[1]


def test_different_faults_are_shown_first_and_then_approved_by_their_id(shop):
    refusal = shop.cli(*RANGE)
    assert shop.project.releases() == shop.project.decisions("shop", day(1)) == []
    assert all(f"raw.orders {day(n)}: " in refusal.stderr for n in (1, 2, 3))
    with pytest.raises(UsageError, match="nothing was approved"):
        shop.approve(1, 2)
    assert shop.cli(*RANGE, "--reviewed", id_in(refusal)).exit_code == 0
    assert shop.days("raw.orders") == [1, 2, 3]


def test_an_id_outlasts_a_rerun_but_not_a_change(shop):
    shown = id_in(shop.cli(*RANGE))
    shop.run(1, 3, force=True)
    assert id_in(shop.cli(*RANGE)) == shown
    shop.deliver(2, "998,5")
    shop.run(2)
    assert id_in(shop.cli(*RANGE, "--reviewed", shown)) != shown
    assert shop.project.releases() == []


def test_one_cause_needs_no_id_unless_a_later_day_has_more(shop):
    shop.deliver(2, "2,500", "3,600")
    shop.deliver(3, "999,999")
    shop.run(2, 3)
    with pytest.raises(UsageError, match="hold 2024-01-03 than"):
        shop.approve(1, 3)
    assert statuses(shop.approve(1, 2)) == "pp"


def test_a_range_does_not_overrule_someones_rejection(shop):
    shop.deliver(2, "2,500")
    shop.run(2)
    shop.project.reject("shop", day(2), reason="in cents", user="grace")
    with pytest.raises(UsageError, match="rejected by grace: in cents"):
        shop.approve(1, 2)


def test_a_new_normal_releases_no_day_that_another_check_holds(new_workspace):
    shop = new_workspace()
    shop.source()
    for n in range(1, 11):
        amounts = [(100 + i + n) * (50 if n > 7 else 1) for i in range(40)]
        shop.deliver(n, *((100 * n + i, "" if n == 10 and i % 2 else a) for i, a in enumerate(amounts)))
    assert statuses(shop.run(1, 10)) == "ppppppphhh"
    shop.project.approve("shop", day(8), reason="new prices", new_normal=True)
    assert shop.days("raw.orders") == list(range(1, 10))


def test_the_suggested_command_approves_only_what_was_shown_with_it(shop):
    def approve(shown):
        return shop.cli(
            *re.search(r"headwater (approve .*) --reason", shown)[1].split(), "--reason", "checked"
        )

    stale = shop.cli("status", "--date", day(1)).stdout
    shop.deliver(1, "1,")
    current = shop.cli("run", "shop", "--date", day(1)).stdout
    assert (approve(stale).exit_code, shop.project.releases()) == (2, [])
    assert approve(current).exit_code == 0
