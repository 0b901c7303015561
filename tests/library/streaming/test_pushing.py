from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import count

import pytest

from headwater.ingest.pushing.accepting import TooLarge
from headwater.project.errors import ProjectError, UsageError
from headwater.state.pushes import BacklogFull, KeyReused
from tests.library.workspace import at_most, day, statuses

COLUMNS = {"id": {"type": "bigint", "required": True}, "amount": "bigint"}


@pytest.fixture
def pushed(shop):
    shop.source(columns=COLUMNS, push=True)
    return shop


def push(shop, n, *ids, amount=1, **options):
    return shop.project.push("orders", [{"id": i, "amount": amount} for i in ids], day=day(n), **options)


def live(shop):
    return shop.column("select id from live.orders")


def test_accepted_rows_are_live_at_once_and_raw_only_after_a_run(pushed):
    assert live(pushed) == [] and statuses(pushed.run(1)) == "w"
    push(pushed, 1, 1, 2)
    push(pushed, 2, 3)
    assert (live(pushed), pushed.tables()) == ([1, 2, 3], {})
    assert statuses(pushed.run(1)) == "p"
    assert (live(pushed), pushed.column("select id from raw.orders")) == ([1, 2, 3], [1, 2])
    assert pushed.rows("select id, _day from live.orders where _row_id is null") == [(3, day(2))]
    assert statuses(pushed.run(1)) == "u"
    (record,) = pushed.project.why("raw.orders", "id = 2").sources
    assert (record.file, record.record) == ("push/raw.orders/2024-01-01/000000000001.jsonl", 2)
    with pytest.raises(UsageError, match="is the present"):
        pushed.project.sql("from live.orders", as_of=1)
    assert pushed.rows("select live.id from raw.orders as live where id = 1") == [(1,)]


def test_each_bad_line_comes_back_with_its_reason_and_the_rest_land(pushed):
    lines = [
        b'{"id": 1}',
        b"",
        b'{"id": 2, "amount": 2.5}',
        b'{"amount": 3}',
        b"{oops",
        b"[1]",
        b'{"ID": "4"}\r',
        b'{"id": "\xff"}',
    ]
    receipt = pushed.project.push("raw.orders", b"\xef\xbb\xbf" + b"\n".join(lines), day=day(1))
    assert {r.line: r.reasons for r in receipt.rejected} == {
        3: ("amount has more decimal places than bigint keeps",),
        4: ("id is missing, and the contract requires it",),
        **dict.fromkeys((5, 6, 8), ("the row is not a whole JSON object",)),
    }
    assert (receipt.accepted, live(pushed)) == (2, [1, 4])
    assert statuses(pushed.run(1)) == "p" and pushed.rows("select id, amount from raw.orders") == [
        (1, None),
        (4, None),
    ]


def test_a_retry_lands_once_even_after_its_rows_are_published(pushed):
    first = push(pushed, 1, 1, key="a")
    pushed.run(1)
    again = push(pushed, 1, 1, key="a")
    assert (again.repeated, again.accepted, first.repeated, live(pushed)) == (True, 1, False, [1])
    with pytest.raises(KeyReused):
        push(pushed, 1, 2, key="a")
    push(pushed, 1, 1)
    pushed.run(1)
    assert pushed.column("select id from raw.orders") == [1, 1]


def test_limits_refuse_a_request_whole(shop):
    shop.source(columns=COLUMNS, push=True, max_backlog_mb=50 / 2**20)
    push(shop, 1, 1, 2, key="a")
    with pytest.raises(BacklogFull, match="Run its pipeline"):
        push(shop, 1, 3, key="b")
    with pytest.raises(TooLarge):
        shop.project.push("orders", b"{}\n" * 100_001)
    assert push(shop, 1, 1, 2, key="a").repeated and live(shop) == [1, 2]
    shop.run(1)
    assert not push(shop, 1, 3, key="b").repeated and live(shop) == [1, 2, 3]


def test_rows_go_to_their_own_day_and_a_late_one_is_taken_by_the_next_run(shop):
    shop.write("headwater.yml", "timezone: America/New_York")
    shop.source(columns={"id": "bigint", "at": "timestamp"}, push=True, day_from="at")
    rows = [{"id": 1, "at": "2024-01-02T03:00:00Z"}, {"id": 2, "at": "2024-01-30 10:00"}, {"id": 3}]
    receipt = shop.project.push("orders", rows)
    assert (receipt.days, [r.line for r in receipt.rejected]) == ({day(1): 1, day(30): 1}, [3])
    assert statuses(shop.run(30)) == "pp"
    shop.project.push("orders", [{"id": 4, "at": "2024-01-01 01:00"}])
    assert statuses(shop.run(30)) == "pu"
    assert shop.rows("select id, day(_day) from raw.orders") == [(1, 1), (2, 30), (4, 1)]


def test_with_no_day_given_rows_belong_to_today(pushed):
    before = datetime.now(UTC).date()
    (on,) = pushed.project.push("orders", [{"id": 1}]).days
    assert before <= on <= datetime.now(UTC).date()


def test_a_held_or_rolled_back_day_stays_live_and_outlasts_upkeep(pushed):
    pushed.suite("raw.orders", at_most("amount", 100))
    push(pushed, 1, 1)
    pushed.run(1)
    push(pushed, 2, 2, amount=500)
    assert statuses(pushed.run(2)) == "h"
    push(pushed, 2, 3)
    assert (live(pushed), pushed.days("raw.orders")) == ([1, 2, 3], [1])
    assert statuses(pushed.run(2)) == "h" and statuses(pushed.approve(2)) == "p"
    pushed.project.rollback(1)
    pushed.project.maintain(retention="0")
    assert (live(pushed), pushed.days("raw.orders")) == ([1, 2, 3], [1])
    assert statuses(pushed.approve(2)) == "p" and pushed.column("select id from raw.orders") == [1, 2, 3]


@pytest.mark.slow
@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_no_reader_sees_a_row_twice_or_misses_one_across_the_handover(shop, request, monkeypatch, database):
    if database == "postgres":
        monkeypatch.setenv("HEADWATER_DATABASE", request.getfixturevalue("postgres").new_database())
        monkeypatch.setenv("HEADWATER_LAKE", str(shop.root / "lake"))
    shop.source(columns=COLUMNS, push=True, learned="off")
    acknowledged, numbers, is_over = [], count(), []
    project = shop.project

    def write():
        while not is_over:
            project.push("orders", [{"id": (n := next(numbers))}], day=day(1 + n % 2))
            acknowledged.append(n)

    def read():
        while not is_over:
            due, seen = set(acknowledged), live(shop)
            assert len(seen) == len(set(seen)) and due <= set(seen)
        return True

    push(shop, 1, -1)
    with ThreadPoolExecutor() as pool:
        workers = [pool.submit(work) for work in (write, write, read)]
        try:
            for _ in range(4):
                shop.run(1, 2)
        finally:
            is_over.append(True)
    assert [worker.result() for worker in workers][-1]
    shop.run(1, 2)
    assert shop.column("select id from raw.orders") == [-1, *sorted(acknowledged)]


def test_mistakes_are_named(shop):
    shop.source("files")
    for name, message in (
        ("files", "needs 'push: true'"),
        ("nothing", "no source 'nothing'"),
        ("../x", "no source"),
    ):
        with pytest.raises(UsageError, match=message):
            shop.project.push(name, [{"id": 1}])
    shop.source(push=True, load="merge", key=["id"])
    with pytest.raises(ProjectError, match="pushed rows are daily"):
        shop.project.push("orders", [{"id": 1}])


@pytest.mark.slow
def test_forget_reaches_rows_that_wait_and_keeps_the_person_out(shop):
    shop.source(columns={"id": "bigint", "name": "text"}, push=True)
    spec = {"entity": "id", "event_time": "_day"}
    shop.model(
        "marts.names", f"{{{{ config(meta={{'features': {spec}}}) }}}} from {{{{ source('raw', 'orders') }}}}"
    )

    def send(n):
        return shop.project.push(
            "orders", [{"id": n, "name": "zq7marker"}, {"id": -n, "name": "other"}], day=day(n)
        )

    send(1)
    shop.run(1)
    asked = [{"id": n, "at": day(5)} for n in (1, -1)]
    shop.project.training_set("names", asked, at="at", name="first", transforms={"name": "one_hot"})
    send(2)
    assert shop.project.forget("orders", "name = 'zq7marker'").plan.records == 2
    assert [r.reasons for r in send(3).rejected] == [("the row is of a person who has been erased",)]
    assert live(shop) == [-3, -2, -1]
    assert statuses(shop.run(3)) == "pp" and shop.column("select id from raw.orders") == [-3, -2, -1]
    assert not [
        path
        for path in (shop.root / ".headwater").rglob("*")
        if path.is_file() and b"zq7" in path.read_bytes()
    ]
    again = shop.project.rebuild_training_set("first", asked)
    assert not again.is_exact and again.to_arrow()["name_erased_1"].to_pylist() == [0, 0]
