"""Online values are the offline ones."""

import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import groupby
from operator import itemgetter
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from headwater.extensions.features.online import service, syncing
from headwater.project.errors import HeadwaterError, TransientError, UsageError
from tests.library.features.serving import SPEND, noon, offline, publish

START = datetime(2024, 1, 1, tzinfo=UTC)


def spend(n, amount, who=1):
    return f"select {who}::bigint as id, date '2024-01-{n:02}' as seen, {amount} as amount"


def set_clock(monkeypatch, moment):
    monkeypatch.setattr(syncing, "now", lambda: int(moment.timestamp() * 10**6))


@pytest.mark.slow
def test_ten_thousand_vectors_are_the_offline_ones_with_and_without_transforms(shop, store, monkeypatch):
    project = shop.project
    users = {"entity": "id", "event_time": "seen", "known_at": "known", "ttl": "2d"}
    places = {"entity": ["city", "zone"], "event_time": "seen"}
    for n in range(1, 7):
        set_clock(monkeypatch, START + timedelta(days=n - 3))  # so some entries are past, and some to come
        seen = f"timestamptz '{START}' + to_hours(({n} * 24 - hash(i, {n}) % 60)::int)"
        user_rows = f"""
            select (hash(i, {n}, 1) % 900)::bigint as id, {seen} as seen, seen + to_hours((i % 30)::int) as known,
                case i % 9 when 0 then null when 1 then 'nan'::double else i / 7 end as score,
                (i / 3)::decimal(12, 2) as price, nullif('c' || i % 7, 'c0') as kind, [i, {n}] as recent
            from range(1200) t(i)"""
        place_rows = f"select 'p' || i % 9 as city, i % 4 as zone, {seen} as seen, i * {n} as score from range(60) t(i)"
        publish(project, {"users": (users, {n: user_rows}), "places": (places, {n: place_rows})})
    draw = random.Random(1)
    requests = [
        {
            "id": draw.choice([draw.randrange(1000)] * 30 + [None]),
            "city": f"p{draw.randrange(10)}",
            "zone": draw.randrange(4),
            "basket": draw.choice([None, 1.5, 20.0, 310.0]),
            "at": START + timedelta(hours=draw.randrange(72, 240) if n % 2000 else draw.randrange(72)),
        }
        for n in range(10_000)
    ]
    requests.sort(key=itemgetter("at"))
    transforms = {
        "users__score": ["impute", "scale"],
        "price": {"bin": 5},
        "kind": {"one_hot": 4},
        "city": {"hash": 16},
        "basket": [{"impute": "median"}, {"scale": "robust"}],
    }
    names, asked = ["users", "places"], pa.Table.from_pylist(requests)
    plain = project.training_set(names, asked, at="at").to_arrow().drop_columns(asked.column_names)
    fitted = project.training_set(names, asked, at="at", name="model", transforms=transforms).to_arrow()
    assert 2000 < plain["price"].null_count < 8000
    for name, expected in ((names, plain), ("model", fitted.drop_columns(["id", "zone", "at"]))):
        wanted = list(map(repr, expected.to_pylist()))
        with project.online(name) as reader:
            served = [reader.get_many([*same], at) for at, same in groupby(requests, itemgetter("at"))]
            assert [repr(reader.get(each, each["at"])) for each in requests[::50]] == wanted[::50]
        assert [repr(row) for each in served for row in each.rows] == wanted
        assert 0 < sum(len(each.rows) for each in served if each.from_lake) <= 5


@pytest.mark.slow
@pytest.mark.parametrize("known_at", [None, "known"])
def test_any_order_of_new_changed_and_removed_days_leaves_the_offline_values(
    shop, store, monkeypatch, known_at
):
    project, draw, days = shop.project, random.Random(7), set()
    spec = {"entity": "id", "event_time": "seen", "known_at": known_at, "ttl": "4h"}
    for step in range(16):
        set_clock(monkeypatch, START + timedelta(hours=step // 2))
        rows = ", ".join(str(tuple(map(draw.randrange, (12, 10, 10, 3)))) for _ in range(9))
        hour = f"timestamptz '{START}' + to_hours"
        query = f"select id, {hour}(e) as seen, {hour}(k) as known, nullif(v, 0) as v from (values {rows}) t(id, e, k, v)"
        n = draw.choice(sorted(days)) if days and step % 3 == 2 else step + 1
        is_removed = n in days and draw.random() < 0.5
        days = days - {n} if is_removed else days | {n}
        publish(project, {"v": (spec, {n: None if is_removed else query})}, follow=step % 5 != 3)
        if step % 5 == 3:
            continue
        moments = [START + timedelta(hours=hour) for hour in range(step // 2, 15)]
        with project.online("v") as reader:
            served = [reader.get_many([{"id": who} for who in range(12)], at) for at in moments]
        assert not any(each.from_lake for each in served)
        requests = [{"id": who, "at": at} for at in moments for who in range(12)]
        assert [row for each in served for row in each.rows] == offline(project, ["v"], requests)


def test_a_new_day_reads_no_other_days_files(shop):
    project = shop.project
    publish(project, {"spend": (SPEND, {1: spend(1, 10), 2: spend(2, 20, who=2)})})
    lake = project._lake
    lake.storage.remove([file.path for file in lake.storage.files("tables") if "/data/" in file.path])
    publish(project, {"spend": (SPEND, {3: f"{spend(3, 30)} union all {spend(1, 5, who=2)}"})})
    with project.online("spend") as reader:
        assert reader.get_many([{"id": 1}, {"id": 2}], noon(3)).rows == [{"amount": 30}, {"amount": 20}]


VALUES = """
    1.10::decimal(9, 2) as price, 'nan'::double as nan, -0.0::double as zero, '-inf'::double as low, 0.1::float as f,
    18446744073709551615::ubigint as u, 99999999999999999999999999999999999999::hugeint as huge, date '0001-01-01' as d,
    timestamptz '2024-03-01 10:00:00.000001+02' as instant, timestamp '2024-03-01 10:00' as naive, time '10:11:12' as t,
    timestamp_ns '2024-03-01 10:00:00.5' as ns, interval '1 month 2 days' as span, [1.5, null]::decimal(3, 1)[] as list,
    {'a': [date '2024-01-01'], 'b': null::int} as struct, map {1: 'x'} as map, [1, 2]::float[2] as embedding,
    '\\x00\\xFF'::blob as blob, 'é\n😀' as text, true as flag, null::text as missing, '{"a": 1}'::json as json,
    'e2e4c1a0-0000-4000-8000-000000000001'::uuid as uuid, 'b'::enum('a', 'b') as enum
"""


def test_values_keep_their_types_also_when_a_later_day_is_laid_over_them(shop, store):
    project, request = shop.project, {"id": 1, "at": noon(2)}
    for n, seen in ((1, 2), (2, 1)):
        publish(project, {"all": (SPEND, {n: f"select 1 as id, date '2024-01-0{seen}' as seen, {VALUES}"})})
        (expected,) = offline(project, ["all"], [request])
        assert repr(project.features("all", request, noon(2))) == repr(expected)
        assert repr(expected["price"]) == "Decimal('1.10')"


def test_an_infinite_date_stops_nothing(shop):
    rows = "select 1 as id, date '2024-01-01' as seen, 'infinity'::date as ends"
    publish(shop.project, {"v": (SPEND, {1: rows})})
    assert shop.project.features("v", {"id": 1}, noon(1)) == {"ends": date.max}


ONE = "e2e4c1a0-0000-4000-8000-000000000001"
KEYS = {
    "42::bigint": [42, "42", "042", 42.0, np.int32(42), Decimal("42.00")],
    "'42'": ["42", 42, np.str_("42")],
    "1.50::decimal(5, 2)": [1.5, "1.5", Decimal("1.500")],
    "0.1::float": [0.1, "0.1", np.float32(0.1)],
    "date '2024-02-03'": [date(2024, 2, 3), "2024-02-03", pd.Timestamp("2024-02-03")],
    "timestamptz '2024-02-03 10:00+00'": ["2024-02-03T11:00+01:00", datetime(2024, 2, 3, 10)],
    "timestamp '2024-02-03 10:00'": ["2024-02-03 10:00", np.datetime64("2024-02-03T10:00")],
    "true": [True, "true", np.True_],
    f"'{ONE}'::uuid": [UUID(ONE), ONE.upper()],
    "'\\x00\\xFF'::blob": [b"\x00\xff", "00ff"],
}


def test_keys_match_in_any_reasonable_type_in_the_store_and_in_the_lake(shop):
    project, spec = shop.project, {"entity": "k", "event_time": "seen"}
    rows = "select {} as k, date '2024-01-01' + i::int as seen, i as v from range(2) t(i)"
    publish(project, {f"v{n}": (spec, {1: rows.format(key)}) for n, key in enumerate(KEYS)})
    for n, given in enumerate(KEYS.values()):
        with project.online(f"v{n}") as reader:
            requests = [{"K": key} for key in (*given, None)]
            assert reader.get_many(requests).rows == [{"v": 1}] * len(given) + [{"v": None}]
            assert reader.get_many(requests, noon(1)).rows == [{"v": 0}] * len(given) + [{"v": None}]
    assert project.features("v0", {"k": 42.5}) == project.features("v1", {"k": pd.NA}) == {"v": None}
    for view, key in (("v0", "s3cret"), ("v0", "1e999999999"), ("v1", 42.0), ("v1", "\ud800")):
        with pytest.raises(UsageError, match=r"^The value given for k cannot be read as \w+\.$"):
            project.features(view, {"k": key})
    with pytest.raises(UsageError, match="looked up by k"):
        project.features("v0", {"id": 1})


def test_moments_the_ttl_and_the_past(shop):
    shop.write("headwater.yml", "timezone: America/New_York")
    project = shop.project
    rows = (
        "select 1 as id, timestamptz '2023-11-05 05:00+00' + to_minutes(30 * i) as seen, i from range(5) t(i)"
    )
    future = "select 1 as id, now() + interval 1 day as seen, 9::bigint as i"
    publish(project, {"v": (SPEND, {1: rows, 2: future})})
    last = datetime(2023, 11, 5, 7, tzinfo=UTC) + timedelta(days=3)
    with project.online("v") as reader:

        def at(moment):
            served = reader.get_many([{"id": 1}], moment)
            return served.rows[0]["i"], served.from_lake

        assert [at(last), at(last + timedelta(microseconds=1)), at(None)] == [
            (4, False),
            *[(None, False)] * 2,
        ]
        assert at(datetime.now(UTC) + timedelta(days=2)) == (9, False)
        assert [at("2023-11-05T05:30Z"), at(date(2023, 11, 5))] == [(1, True), (None, True)]
        twice = datetime(2023, 11, 5, 1, 30)  # the clocks go back
        assert (
            [reader.get({"id": 1}, twice)] == offline(project, ["v"], [{"id": 1, "at": twice}]) == [{"i": 1}]
        )
        with pytest.raises(UsageError, match="not a time"):
            at("soon")


@pytest.mark.slow
def test_a_reader_never_sees_two_releases_mixed(shop, store):
    project, spec = shop.project, {"entity": "id", "event_time": "seen"}

    def release(n):
        rows = f"select i as id, date '2024-01-01' + {n} as seen, {n} as n from range(300) t(i)"
        publish(project, {"a": (spec, {n: rows}), "b": (spec | {"ttl": f"{50_000 + n}d"}, {n: rows})})

    def read():
        seen = set()
        while not writing.done():
            served = reader.get_many([{"id": who} for who in range(300)])
            assert {value for row in served.rows for value in row.values()} == {served.release}
            seen.add(served.release)
            time.sleep(0.005)
        return seen

    release(1)
    with project.online(["a", "b"]) as reader, ThreadPoolExecutor() as pool:
        writing = pool.submit(lambda: [release(n) for n in range(2, 7)])
        readings = [pool.submit(read) for _ in range(2)]
        assert all(len(reading.result()) > 1 for reading in readings)
        writing.result()


def test_views_that_change_shape_or_go_and_the_sets_made_of_them(shop, store):
    project = shop.project
    publish(project, {"spend": (SPEND, {1: spend(1, 10)}), "other": (SPEND, {1: spend(1, 777)})})
    project.training_set("spend", pa.table({"id": [1], "at": [noon(1)]}), at="at", name="model")
    with project.online("spend") as view, project.online("model") as model, project.online("other") as other:
        publish(project, {"spend": (SPEND, {2: spend(2, "'new' as kind, 20")}), "other": None})
        assert view.get({"id": 1}, noon(2)) == {"kind": "new", "amount": 20}
        assert model.get({"id": 1}, noon(2)) == {"amount": 20}
        with pytest.raises(UsageError, match="not a published feature view"):
            other.get({"id": 1})
        held = project.online_service()
        assert store is not None or held.store.read(held.current()[0], [("features.other", "1")]) == (None,)
        assert store is None or not store.client.keys("*other*")
        publish(project, {"spend": (SPEND, {3: spend(3, 30).replace("amount", "cents")})})
        with pytest.raises(HeadwaterError, match="no longer has amount"):
            model.get({"id": 1})
    project.training_set("spend", pa.table({"id": [1], "at": [noon(3)]}), at="at", name="spend")
    with pytest.raises(UsageError, match=r"Write features\.spend or set:spend"):
        project.online("spend")
    assert project.features("set:spend", {"id": 1}, noon(3)) == {"cents": 30}


def test_a_reader_catches_up_with_releases_that_another_machine_published(shop, monkeypatch):
    monkeypatch.setattr(service, "SECONDS_BETWEEN_LOOKS", 0.01)
    project = shop.project
    publish(project, {"spend": (SPEND, {1: spend(1, 10)})})
    with project.online("spend") as reader:
        publish(project, {"spend": (SPEND, {2: spend(2, 20)})}, follow=False)
        deadline = time.monotonic() + 30
        while reader.get({"id": 1}, noon(2)) != {"amount": 20}:
            assert time.monotonic() < deadline
            time.sleep(0.01)


def test_a_store_that_is_behind_an_expired_release_is_filled_again(shop):
    project = shop.project
    publish(project, {"spend": (SPEND, {1: spend(1, 10), 2: spend(2, 20, who=2)})})
    publish(project, {"spend": (SPEND, {2: None})}, follow=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(syncing, "sync", lambda *_: None)
        project.maintain(retention="0d")
    assert project.releases()[-1].expired
    assert project.features("spend", {"id": 2}, noon(2)) == {"amount": None}


KILLED = """
import os, signal, sys, headwater
from headwater.extensions.features.online.syncing import _Update
edits = _Update._edits
def dying(self):
    yield next(edits(self))
    os.kill(os.getpid(), signal.SIGKILL)
_Update._edits = dying
headwater.open(sys.argv[1]).features("a", {"id": 1})
"""


def test_a_writer_that_is_killed_leaves_the_last_release_whole(shop, store, monkeypatch):
    monkeypatch.setattr(service, "SECONDS_BETWEEN_LOOKS", 1000)
    project = shop.project
    publish(project, dict.fromkeys("ab", (SPEND, {1: spend(1, 10)})))
    with project.online(["a", "b"]) as reader:
        publish(project, dict.fromkeys("ab", (SPEND | {"ttl": "9d"}, {2: spend(2, 20)})), follow=False)
        assert subprocess.run([sys.executable, "-c", KILLED, shop.root]).returncode == -9
        assert reader.get({"id": 1}, noon(2)) == {"a__amount": 10, "b__amount": 10}
    assert project.features(["a", "b"], {"id": 1}, noon(2)) == {"a__amount": 20, "b__amount": 20}
    assert store is None or not store.client.keys("*filling*")


def test_redis_that_evicts_or_is_down_never_passes_for_missing_values(shop, redis_server, monkeypatch):
    monkeypatch.setenv("HEADWATER_ONLINE", redis_server.url)
    publish(shop.project, {"spend": (SPEND, {1: spend(1, 10)})})
    with shop.project.online("spend") as reader:
        redis_server.client.delete(*redis_server.client.keys("*shelf*"))
        assert reader.get({"id": 1}, noon(1)) == {"amount": 10}
        redis_server.stop()
        try:
            with pytest.raises(TransientError, match="Redis failed") as raised:
                reader.get({"id": 1})
            assert "s3cr" not in str(raised.value)
        finally:
            redis_server.start()
        assert reader.get({"id": 1}, noon(1)) == {"amount": 10}
