"""A pushed row keeps the reading under which it was acknowledged, and whatever is acknowledged can be published."""

import random
from datetime import date

import pytest

from headwater.ingest.formats.pushed import pack
from headwater.lake.store import Lake
from headwater.state import pushes, schema
from tests.library.workspace import day, errors, statuses

COLUMNS = {"id": "bigint", "price": "double", "due": "date"}
# Each request, and what its rows mean.
REQUESTS = [
    ([{"price": "1.234"}], [(1.234, None)]),
    ([{"price": "2,5"}], [(2.5, None)]),
    ([{"price": "1.234"}, {"price": "2,5"}], [(1234, None), (2.5, None)]),
    ([{"price": "1,234"}, {"price": "0.5"}], [(1234, None), (0.5, None)]),
    ([{"due": "03/04/2026"}, {"due": "13/04/2026"}], [(None, date(2026, 4, 3)), (None, date(2026, 4, 13))]),
    ([{"due": "03/04/2026"}, {"due": "03/14/2026"}], [(None, date(2026, 3, 4)), (None, date(2026, 3, 14))]),
    ([{"price": "1.234"}, {"price": "2,5", "due": "never"}], [(1234, None)]),
    ([{"price": "1.234"}], [(1.234, None)]),
]


def readings(shop, table):
    return shop.rows(f"select id, price, due from {table}")


def push_all(shop):
    expected = []
    for n, (rows, meanings) in enumerate(REQUESTS, 1):
        shop.project.push("orders", [{"id": 10 * n + at, **row} for at, row in enumerate(rows)], day=day(1))
        expected += [(10 * n + at, *meaning) for at, meaning in enumerate(meanings)]
    return expected


def push_with_no_note(shop, *lines):
    """Store a push as it was stored before conventions were noted."""
    content, database = b"".join(line + b"\n" for line in lines), Lake(shop.project.settings).database
    with database.transaction() as connection:
        pushes.take_turn(connection, "raw.orders", len(content))
        connection.execute(
            schema.pushes.insert(),
            {
                "source": "raw.orders",
                "day": day(1),
                "size": len(content),
                "lines": pack(day(1), content).lines,
            },
        )


def test_each_request_keeps_its_reading_in_live_in_raw_and_in_every_rebuild(shop):
    shop.source(columns=COLUMNS, push=True, learned="off")
    expected = push_all(shop)
    assert readings(shop, "live.orders") == expected
    assert statuses(shop.run(1)) == "p" and readings(shop, "raw.orders") == expected
    shop.source(columns=COLUMNS | {"note": "text"}, push=True, learned="off", decimal=",", dates="day_first")
    shop.project.push("orders", [{"id": 99, "price": "1.234", "due": "03/04/2026"}], day=day(1))
    expected.append((99, 1234, date(2026, 4, 3)))
    assert statuses(shop.run(1)) == "p" and readings(shop, "raw.orders") == expected
    shop.project.forget("orders", "id in (31, 51)", reason="asked", user="ada")
    shop.source(columns=COLUMNS, push=True, learned="off")
    assert statuses(shop.run(1)) == "p"
    assert readings(shop, "raw.orders") == [row for row in expected if row[0] not in (31, 51)]


def test_a_reading_holds_where_its_evidence_went_to_another_day(shop):
    shop.source(columns=COLUMNS, push=True, day_from="due")
    shop.project.push("orders", [{"id": 1, "due": "02/01/2024"}, {"id": 2, "due": "13/01/2024"}])
    assert statuses(shop.run(2)) == "p"
    assert readings(shop, "raw.orders") == [(1, None, day(2))]


def test_a_columns_own_setting_holds_for_the_pushes_that_came_under_it(shop):
    for id_, mark in enumerate([{}, {"decimal": ","}, {"decimal": "."}, {}]):
        shop.source(columns=COLUMNS | {"price": {"type": "double", **mark}}, push=True, decimal=".")
        shop.project.push("orders", [{"id": id_, "price": "1.234"}], day=day(1))
    assert shop.rows("select id, price from live.orders") == [(0, 1.234), (1, 1234), (2, 1.234), (3, 1.234)]


def test_a_push_that_was_acknowledged_on_another_columns_evidence_keeps_that_reading(shop):
    shop.source(columns={"price": "double", "fee": "double"}, push=True)
    note = b'#{"columns": ["price", "fee"], "styles": {"fee": [","]}}'
    push_with_no_note(shop, note, b'{"price": "1.234", "fee": "2,5"}')
    shop.project.push("orders", [{"price": "5.678", "fee": "2,5"}], day=day(1))
    assert shop.rows("select price, fee from live.orders") == [(1234, 2.5)]


def test_a_renamed_column_keeps_its_reading_and_one_that_was_text_takes_todays(shop):
    shop.source(columns={"price": "double", "fee": "text"}, push=True)
    shop.project.push("orders", [{"price": "1.234", "fee": "1.234"}], day=day(1))
    shop.source(
        columns={"cost": {"type": "double", "aliases": ["price"]}, "fee": "double"}, push=True, decimal=","
    )
    assert shop.rows("select cost, fee from live.orders") == [(1.234, 1234)]


@pytest.mark.slow
def test_a_fresh_feature_keeps_the_reading(shop):
    shop.source(columns=COLUMNS, push=True)
    spec = {"entity": "id", "event_time": "at_", "fresh": True}
    shop.model(
        "features.spent",
        f"{{{{ config(materialized='table', meta={{'features': {spec}}}) }}}} "
        "select id, max(_day) as at_, sum(price) as spent from {{ source('raw', 'orders') }} group by id",
    )
    for id_, price in ((0, "1"), (1, "1.234"), (2, "2,5")):
        shop.project.push("orders", [{"id": id_, "price": price}], day=day(1))
        assert id_ or shop.run(1).settled
    assert [shop.project.features("spent", {"id": n})["spent"] for n in (1, 2)] == [1.234, 2.5]


@pytest.mark.parametrize("is_sealed", [False, True])
def test_a_lake_recovers_from_pushes_that_crashed_its_runs(shop, monkeypatch, is_sealed):
    shop.source(columns=COLUMNS | {"to": {"type": "struct", "columns": {"city": "text"}}}, push=True)
    push_with_no_note(shop, rb'{"id": 1, "\ud83d": 1, "to": {"city": "a", "\udc00": 2}}')
    push_with_no_note(shop, b'{"id": 2, "to": {"City": "b"}}')
    if is_sealed:
        monkeypatch.setattr("headwater.ingest.formats.pushed.joined", iter)
    assert statuses(shop.run(1)) == "p"
    assert shop.rows('select id, "to".city from raw.orders') == [(1, "a"), (2, "b")]


def test_pushes_that_waited_through_an_upgrade_are_each_read_alone(shop):
    shop.source(columns=COLUMNS, push=True)
    push_with_no_note(shop, b'{"id": 1, "price": "1.234"}')
    push_with_no_note(shop, b'{"id": 2, "price": "2,5"}', b'{"id": 3, "price": "1.234"}')
    expected = [(1, 1.234, None), (2, 2.5, None), (3, 1234, None)]
    assert readings(shop, "live.orders") == expected
    assert statuses(shop.run(1)) == "p" and readings(shop, "raw.orders") == expected


ANY_TYPE = {
    **{
        kind[:3] + "_": kind
        for kind in ("text", "bigint", "double", "decimal(18,2)", "boolean", "date", "timestamp", "json")
    },
    "list_": {"type": "list", "items": "text"},
    "struct_": {"type": "struct", "columns": {"a": "text", "b": "double"}},
}
ODD_KEYS = [r"\ud83d", r"\udc00x", r"\u0000", r"a\nb", "", " ", "k" * 5000, "_day", "ID", r"\u001b[2J"]
ODD_VALUES = [
    *(
        r'"\ud83d"',
        r'"a\u0000b"',
        r'"\ud83d\ude00"',
        r'["\udc00"]',
        r'{"\ud83d": 1}',
        r'{"a": "\ud83d"}',
        '""',
    ),
    *("1e999", "-1e308", "1e-999999999", "1e99999999999999999999", "9" * 30, "9" * 5000, "NaN", "-Infinity"),
    *(
        "9223372036854775807",
        "-9223372036854775808",
        '"0000-01-01"',
        '"9999-12-31"',
        '"0001-01-01T00:00:00+14:00"',
    ),
    *(
        '"9999-12-31T23:59:59-14:00"',
        '"0000-01-01 00:00"',
        '"2024-01-02T09"',
        '{"a": 1, "a": 2}',
        '{"a": 1, "A": 2}',
        '{"A": 1}',
        '{"a": 1}',
    ),
    *("[" * depth + "]" * depth for depth in (50, 150, 900, 5000)),
]


def odd_lines():
    yield from (f'"{key}": 1' for key in ODD_KEYS)
    yield from (f'"struct_": {{"{key}": 1}}' for key in ODD_KEYS)
    yield from (f'"{column}": {value}' for column in (*ANY_TYPE, "other") for value in ODD_VALUES)
    yield from (
        ", ".join(f'"k{first}_{n}": 1' for n in range(keys))
        for first, keys in enumerate((6000, 6000, 11_000))
    )
    yield '"tex_": "a", "tex_": "b"'


@pytest.mark.slow
@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_every_line_is_published_or_quarantined_as_its_receipt_says(shop, request, monkeypatch, database):
    if database == "postgres":
        monkeypatch.setenv("HEADWATER_DATABASE", request.getfixturevalue("postgres").new_database())
        monkeypatch.setenv("HEADWATER_LAKE", str(shop.root / "lake"))
    shop.source(columns={"id": "bigint", **ANY_TYPE}, push=True)
    lines, project, accepted = list(enumerate(odd_lines())), shop.project, []
    random.Random(1).shuffle(lines)
    for some in (lines[at : at + 7] for at in range(0, len(lines), 7)):
        content = "\n".join(f'{{"id": {n}, {fields}}}' for n, fields in some)
        rejected = {found.line for found in project.push("orders", content.encode(), day=day(1)).rejected}
        accepted += [n for line, (n, _) in enumerate(some, 1) if line not in rejected]
    before = shop.rows("select * exclude (_row_id) from live.orders")
    assert list(map(str, errors(shop.run(1)))) == []
    assert shop.column("select id from raw.orders") == sorted(accepted)
    assert repr(shop.rows("select * exclude (_row_id) from raw.orders")) == repr(before)
    kept = shop.column("select _unparsed ->> '_line' from quarantine.raw_orders")
    assert len(kept) == len(lines) - len(accepted) > 0
    assert shop.cli("status").exit_code == 0
    project.forget("orders", f"id = {accepted[0]}", reason="asked", user="ada")
    assert shop.column("select id from live.orders") == sorted(accepted[1:])


def test_half_a_surrogate_pair_from_python_is_rejected_and_not_replaced(shop):
    shop.source(columns={"name": "text"}, push=True)
    (rejected,) = shop.project.push("orders", [{"name": "a\ud83d"}, {"name": "b"}], day=day(1)).rejected
    assert rejected.reasons == ("name has half of a \\u surrogate pair, which is no character",)
