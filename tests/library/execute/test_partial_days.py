"""A day is not published with only some of the rows that were delivered for it."""

import pytest

from tests.library.workspace import day, errors, statuses

TIMED = {"id": "bigint", "at": "timestamp"}


def export(shop, *rows, name="export"):
    lines = "".join(f"{number},{day(n)} {hour:02}:00\n" for number, n, hour in rows)
    return shop.write(f"landing/{name}.csv", f"id,at\n{lines}")


def ids(shop):
    return shop.column("select id from raw.orders")


@pytest.mark.parametrize("key", [[], ["id"]])
@pytest.mark.parametrize("was_loaded", [False, True])
def test_an_export_that_starts_within_a_day_holds_it(shop, key, was_loaded):
    shop.source(columns=TIMED, path="landing/export*.csv", day_from="at", key=key)
    export(shop, (1, 1, 9), (2, 2, 1))
    shop.run(1, 2 if was_loaded else 1)
    export(shop, (3, 2, 9), (4, 2, 10), (5, 3, 1))
    result = shop.run(2, 3)
    assert statuses(result) == "hp"
    assert "lacks 1 row" in errors(result)[0].message
    assert statuses(shop.run(2)) == "h"
    assert statuses(shop.approve(2)) == "p"
    assert ids(shop) == [1, 3, 4, 5]
    assert statuses(shop.run(2, 3)) == "uu"


def test_an_export_that_was_tidied_away_is_missed_on_the_day_that_it_shares(shop):
    shop.source(columns=TIMED, path="landing/export*.csv", day_from="at", key=["id"])
    first = export(shop, (1, 1, 9), (2, 2, 1))
    shop.run(1)
    first.unlink()
    export(shop, (3, 2, 9), name="export2")
    assert statuses(shop.run(2)) == "h"
    export(shop, (1, 1, 9), (2, 2, 1))
    assert statuses(shop.run(2)) == "p"
    assert ids(shop) == [1, 2, 3]


@pytest.mark.parametrize("key", [[], ["id"]])
def test_an_export_that_starts_with_a_whole_day_is_published(shop, key):
    shop.source(columns=TIMED, path="landing/export.csv", day_from="at", key=key)
    export(shop, (1, 1, 9), (2, 2, 1))
    shop.run(1)
    export(shop, (2, 2, 1), (3, 2, 9), (4, 3, 1))
    assert statuses(shop.run(2)) == "p"
    assert ids(shop) == [1, 2, 3]


def test_a_row_of_a_merge_may_move_to_a_later_day(shop):
    shop.source(columns=TIMED, path="landing/export.csv", day_from="at", key=["id"], load="merge")
    export(shop, (1, 1, 9), (2, 2, 1))
    shop.run(1)
    export(shop, (3, 2, 9), (2, 3, 1))
    assert statuses(shop.run(2, 3)) == "pp"
    assert ids(shop) == [1, 2, 3]


@pytest.fixture
def parts(shop):
    """The good and the bad file of a held day."""
    shop.source()
    files = shop.deliver(1, (1, 1), suffix="_a"), shop.deliver(1, (2, "x"), suffix="_b")
    assert statuses(shop.run(1)) == "h"
    return files


@pytest.mark.parametrize(("put_back", "expected"), [(True, [1, 2]), (False, [2])])
def test_a_part_that_left_while_its_day_was_held_is_missed(shop, parts, put_back, expected):
    parts[0].unlink()
    shop.deliver(1, (2, 2), suffix="_b")
    for _ in range(2):
        (error,) = errors(shop.run(1))
        assert "_a.csv was held for this day and has left" in error.message
    if put_back:
        shop.deliver(1, (1, 1), suffix="_a")
    assert statuses(shop.run(1) if put_back else shop.approve(1)) == "p"
    assert ids(shop) == expected


@pytest.mark.parametrize(("replaced", "expected"), [(True, [1, 2]), (False, [1])])
def test_a_bad_part_may_be_taken_out_or_replaced(shop, parts, replaced, expected):
    parts[1].unlink()
    if replaced:
        shop.deliver(1, (2, 2), suffix="_fixed")
    assert statuses(shop.run(1)) == "p"
    assert ids(shop) == expected


@pytest.mark.parametrize(("limit", "check"), [("0%", "type"), ("100%", "not_empty")])
def test_a_delivery_of_only_bad_rows_is_held_for_one_reason(shop, limit, check):
    shop.source(quarantine_up_to=limit)
    shop.deliver(1, (1, "x"))
    assert [error.check.name for error in errors(shop.run(1))] == [check]


def test_each_day_that_consecutive_exports_share_stays_held(shop):
    shop.source(columns=TIMED, path="landing/export.csv", day_from="at")
    for n, status in enumerate("phh", 1):
        export(shop, (n * 10, n, 9), (n * 10 + 1, n + 1, 1))
        assert statuses(shop.run(n)) == status
    assert statuses(shop.run(2)) == "h"
    assert statuses(shop.approve(2)) == "p"
    assert ids(shop) == [10, 20]


def test_files_that_may_repeat_each_other_hold_their_day_after_they_have_left(shop):
    shop.source(columns=TIMED, path="landing/export*.csv", day_from="at")
    files = export(shop, (1, 1, 9)), export(shop, (1, 1, 9), (2, 1, 10), name="export2")
    assert statuses(shop.run(1)) == "h"
    for file in files:
        file.unlink()
    assert [error.check.name for error in errors(shop.run(1))] == ["overlap"]
