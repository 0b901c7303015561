"""Pushed lines that are rejected are kept in quarantine."""

import json

import pytest

from tests.library.streaming.test_pushing import COLUMNS, live
from tests.library.workspace import at_most, day, statuses

PEOPLE = {"id": {"type": "bigint", "required": True}, "name": {"type": "text", "tags": ["pii"]}}


def test_a_rejected_line_is_quarantined_whole_and_does_not_hold_the_day(shop):
    shop.source(columns=COLUMNS, push=True)
    lines = [
        b'{"id": 1}',
        b'{"id": 2, "amount": "x", "more": 1}',
        b'{"amount": 3}',
        b"#{oops\xff",
        b'{"id": 5}',
    ]
    shop.project.push("orders", b"\n".join(lines), day=day(1))
    assert live(shop) == [1, 5]
    (outcome,) = shop.run(1).days
    assert (outcome.status, live(shop), shop.column("select id from raw.orders")) == (
        "published",
        [1, 5],
        [1, 5],
    )
    assert any("3 of 5 pushed lines had been rejected" in str(finding) for finding in outcome.findings)
    assert shop.rows("select _record, id, _reason, _unparsed ->> '_line' from quarantine.raw_orders") == [
        (2, 2, "amount is not a valid bigint", lines[1].decode()),
        (3, None, "id is missing, and the contract requires it", lines[2].decode()),
        (4, None, "the row is not a whole JSON object", "#{oops\\xff"),
    ]


def test_a_mended_contract_does_not_publish_what_its_sender_was_told_to_send_again(shop):
    shop.source(columns=COLUMNS, push=True)
    shop.project.push("orders", [{"id": 1}, {"id": 2, "amount": 2.5}], day=day(1))
    shop.run(1)
    shop.source(columns=COLUMNS | {"amount": "double"}, push=True)
    (line,) = shop.column("select _unparsed ->> '_line' from quarantine.raw_orders")
    assert shop.project.push("orders", line.encode(), day=day(1)).accepted == 1
    assert statuses(shop.run(1)) == "p"
    assert shop.rows("select id, amount from raw.orders") == [(1, None), (2, 2.5)]


def test_a_rejected_line_with_no_day_goes_with_its_neighbour(shop):
    shop.source(columns={"id": "bigint", "due": "date"}, push=True, day_from="due")
    shop.project.push("orders", [{"id": n, "due": due} for n, due in enumerate(("?", day(1), day(2), None))])
    assert statuses(shop.run(1, 2)) == "pp"
    assert shop.rows("select id, _day from quarantine.raw_orders") == [(0, day(1)), (3, day(2))]


@pytest.mark.slow
def test_forget_reaches_rejected_lines_and_keeps_later_ones_out(shop):
    shop.source(columns=PEOPLE, push=True)
    theirs = [
        '{"id": "x", "name": "zq7marker"}',
        r'{"id": "x", "name": "\u007aq7marker"}',
        '{"data": {"name": "zq7marker"}}',
        '{"id": 1, "name": "zq7marker"',
    ]

    def send(n):
        others = [json.dumps({"id": id_, "name": "other"}) for id_ in (n, "x")]
        return shop.project.push("orders", "\n".join([*theirs, *others]).encode(), day=day(n))

    send(1)
    shop.run(1)
    assert shop.column("select count(*) from quarantine.raw_orders") == [5]
    send(2)
    shop.project.forget("orders", "name = 'zq7marker'", reason="asked", user="ada")
    send(3)
    assert shop.run(3).settled
    assert shop.rows("select day(_day), name from quarantine.raw_orders") == [(n, "other") for n in (1, 2, 3)]
    assert shop.column("select id from raw.orders") == [1, 2, 3]
    files = (path for path in (shop.root / ".headwater").rglob("*") if path.is_file())
    assert not [path for path in files if b"q7marker" in path.read_bytes()]


def test_reports_mask_the_pii_in_a_rejected_line(shop):
    shop.source(columns=PEOPLE, push=True)
    shop.project.push("orders", b'{"id": 1}\n{"id": "x", "name": "zq7marker"}\n{zq7marker', day=day(1))
    shown = [shop.cli("run", "shop", "--date", day(1)).output, shop.cli("status").output]
    assert "2 of 3 pushed lines" in shown[0]
    assert "zq7marker" not in "".join(shown)


def test_rejected_lines_neither_use_up_the_share_nor_make_a_day_empty(shop):
    shop.source(columns=COLUMNS, push=True, quarantine_up_to="50%")
    shop.suite("raw.orders", at_most("amount", 100))
    shop.project.push(
        "orders", [{"id": 1, "amount": 1}, {"id": 2, "amount": 500}, *[{"id": "x"}] * 8], day=day(1)
    )
    shop.project.push("orders", [{"id": "x"}], day=day(2))
    assert statuses(shop.run(1, 2)) == "pp"
    assert shop.rows("select day(_day), count(*) from quarantine.raw_orders group by 1") == [(1, 9), (2, 1)]
