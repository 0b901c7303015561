"""Calendars, late days, history files and merges."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.library.workspace import at_most, day, errors, rebuilt, statuses

TIMED = {"id": "bigint", "at": "timestamp"}


def dates(result):
    return [outcome.day.day for outcome in result.days]


def test_days_outside_the_calendar_never_wait(shop):
    shop.source(delivered="weekdays")
    shop.source("refunds", delivered="30 6 * * 1", pipeline="support")
    shop.job("net", "raw_orders, raw_refunds", "return raw_orders.unionByName(raw_refunds)")
    shop.deliver(1, (1, 1), name="refunds")
    assert statuses(shop.run(1, 2, pipeline="support")) == "pp"
    for n in (5, 7, 8):
        shop.deliver(n, (n, 1))
    result = shop.run(4, 8)  # Thursday to Monday
    assert (statuses(result), result.days[2].findings) == ("wpppp", ())
    assert shop.days("clean.net") == [5, 7]
    assert statuses(shop.run(8, pipeline="support")) == "w"


def test_a_run_takes_in_late_and_corrected_days_within_its_look_back(shop):
    shop.source(late_days=3)
    shop.job("copy", "raw_orders", "return raw_orders")
    for n in (1, 2, 4, 5):
        shop.deliver(n, (n, 1))
    shop.run(1, 4)
    for n in (1, 2, 3):
        shop.deliver(n, (n, 9))
    result = shop.run(5)
    assert (dates(result), statuses(result), len(shop.project.releases())) == ([2, 3, 5], "ppp", 2)
    assert shop.rows("select id, amount from clean.copy") == [(1, 1), (2, 9), (3, 9), (4, 1), (5, 1)]


def test_files_that_were_there_before_the_first_run_are_history_not_news(shop):
    shop.source()
    for n in (1, 2, 4, 5):
        shop.deliver(n, (n, 1))
    assert dates(shop.run(4)) == [4]
    shop.deliver(3, (3, 1))
    assert dates(shop.run(5)) == [3, 5]


def test_a_held_day_is_taken_again_only_when_its_files_change(shop):
    shop.source()
    shop.deliver(1, "1,x")
    shop.deliver(2, (2, 1))
    shop.run(1)
    assert dates(shop.run(2)) == [2]
    shop.deliver(1, (1, 1))
    assert statuses(shop.run(2)) == "pu"


def test_mending_the_contract_takes_rows_back_from_the_kept_bytes(shop):
    shop.source(quarantine_up_to="50%")
    file = shop.deliver(1, "1,5,a", "2,2.5,b", header="id,amount,note")
    assert "column 'note' that the contract lacks" in str(shop.run(1).days[0].findings)
    file.unlink()
    shop.source(columns={"id": "bigint", "amount": "double", "note": "text"}, quarantine_up_to="50%")
    shop.run(1)
    assert shop.rows("select amount, note from raw.orders") == [(2.5, "b"), (5, "a")]
    assert shop.rows("from quarantine.raw_orders") == []


def history(shop, *rows, **settings):
    shop.source(columns=TIMED, path="landing/history.csv", day_from="at", **settings)
    shop.write("landing/history.csv", "id,at\n" + "".join(f"{number},2024-01-{at}\n" for number, at in rows))


def test_a_history_file_is_split_by_the_projects_days(shop):
    shop.write("headwater.yml", "timezone: America/New_York")
    history(shop, (1, "02T03:00Z"), (2, "02T12:00Z"), (4, "04T12:00Z"))
    result = shop.run(1, 5)
    assert (statuses(result), errors(result)[0].check.name) == ("pphpw", "not_empty")
    assert shop.rows("select day(_day), id, _row_id % 100 from raw.orders") == [
        (1, 1, 1),
        (2, 2, 2),
        (4, 4, 3),
    ]


def test_a_longer_history_rebuilds_only_the_days_that_differ(shop):
    rows = [(n, f"{n:02} 12:00") for n in range(1, 21)]
    history(shop, *rows)
    shop.run(1, 20)
    history(shop, (21, "21 12:00"), *rows, (99, "02 13:00"))
    result = shop.run(21)
    assert (dates(result), rebuilt(result)) == ([2, 21], {"raw.orders": 2})


def test_a_rolling_export_loses_no_day_that_has_rolled_off(shop):
    history(shop, (1, "01 12:00"), (2, "02 01:00"), (3, "02 23:00"))
    shop.run(1, 2)
    history(shop, (3, "02 23:00"), (4, "03 12:00"))
    result = shop.run(1, 3)
    assert statuses(result) == "uhp"
    assert "may be cut off" in str(errors(result)[0])
    assert shop.column("select id from raw.orders") == [1, 2, 3, 4]


def test_a_row_with_no_readable_day_is_accounted_for(shop):
    history(shop, (1, "01 12:00"), (2, "99 12:00"), (3, "02 12:00"), quarantine_up_to="50%")
    assert statuses(shop.run(1, 2)) == "pp"
    assert shop.rows("select id, day(_day) from quarantine.raw_orders") == [(2, 1)]


def test_a_merge_rewrites_only_the_files_affected(shop):
    shop.source(load="merge", key=["id"])
    shop.job("copy", "raw_orders", "return raw_orders")
    for n, rows in enumerate(([(1, 1), (2, 1)], [(3, 1), (4, 1)], [(4, 2), (5, 2)]), 1):
        shop.deliver(n, *rows)
    shop.run(1, 3)
    from tests.library.lake.test_iceberg import assert_agree, stock

    assert shop.rows("select id, amount from clean.copy") == [(1, 1), (2, 1), (3, 1), (4, 2), (5, 2)]
    files = [task.file.file_path for task in stock(shop, "raw.orders").scan().plan_files()]
    assert [sum(f"_day={day(n)}" in file for file in files) for n in (1, 2, 3)] == [1, 0, 1]
    assert_agree(shop, "raw.orders")


def test_a_merge_is_gated_on_its_delivery_and_replayed_under_a_new_type(shop):
    shop.source(load="merge", key=["id"])
    shop.suite("raw.orders", at_most("amount", 100))
    for n, rows in enumerate(([("007", 1)], [(7, 999)], [(8, 1), (8, 2)], [(9, 1)]), 1):
        shop.deliver(n, *rows)
    assert statuses(shop.run(1, 4)) == "phhp"
    assert statuses(shop.approve(2, 3)) == "ph"
    assert shop.rows("select id, amount from raw.orders") == [(7, 999), (9, 1)]
    shop.suite("raw.orders")
    shop.source(columns={"id": "text", "amount": "bigint"}, load="merge", key=["id"])
    shop.run(4)
    assert shop.column("select id from raw.orders") == ["007", "7", "9"]


@pytest.mark.slow
@settings(max_examples=12)
@given(
    st.lists(
        st.tuples(st.integers(1, 4), st.dictionaries(st.integers(1, 5), st.integers(0, 9), min_size=1)),
        min_size=1,
        max_size=6,
    )
)
def test_a_merge_gives_the_same_table_in_any_order_and_after_a_replay(new_workspace, deliveries):
    shop = new_workspace()
    shop.source(load="merge", key=["id"])
    for n, rows in deliveries:
        shop.deliver(n, *rows.items())
        shop.run(n)
    expected = {key: value for _, rows in sorted(dict(deliveries).items()) for key, value in rows.items()}
    assert shop.rows("select id, amount from raw.orders") == sorted(expected.items())
    before = shop.tables()
    shop.run(1, 4, force=True)
    assert shop.tables() == before


def test_a_correction_that_moves_a_days_last_row_does_not_leave_it_behind(shop):
    history(shop, (1, "01 12:00"), (2, "02 12:00"), (3, "03 12:00"), allow_empty=True)
    shop.run(1, 3)
    history(shop, (1, "01 12:00"), (2, "02 12:00"), (3, "02 13:00"), allow_empty=True)
    shop.run(1, 3)
    assert shop.rows("select id, day(_day) from raw.orders") == [(1, 1), (2, 2), (3, 2)]


def test_exports_that_overlap_double_nothing(shop):
    shop.source(columns=TIMED, path="landing/export_*.csv", day_from="at")
    shop.write("landing/export_1.csv", "id,at\n1,2024-01-01\n2,2024-01-02\n")
    shop.run(1, 2)
    shop.write("landing/export_2.csv", "id,at\n1,2024-01-01\n2,2024-01-02\n9,2024-01-02\n3,2024-01-03\n")
    result = shop.run(3)
    assert (dates(result), statuses(result)) == ([2, 3], "hp")
    assert shop.column("select id from raw.orders") == [1, 2, 3]


def test_a_snapshots_date_does_not_make_that_day_late(shop):
    shop.source()
    shop.source("rates", {"rate": "bigint"}, load="snapshot")
    shop.deliver(1, "1", name="rates", header="rate")
    for n in (1, 2, 3):
        shop.deliver(n, (n, n))
    assert [statuses(shop.run(n)) for n in (2, 3, 1)] == ["p", "p", "p"]


def test_looking_again_for_a_missing_file_records_nothing_more(shop):
    shop.source()
    assert shop.project.stage("shop", "ingest", day(1)).waiting == (day(1),)
    events = shop.project.events()
    assert shop.project.stage("shop", "ingest", day(1)).waiting == (day(1),)
    assert shop.project.events() == events
    assert [outcome.day for outcome in shop.project.status().pipelines[0].waiting] == [day(1)]
