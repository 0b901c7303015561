import json
import shutil
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headwater.extensions.features import joining
from headwater.extensions.features.keys import moments
from headwater.extensions.features.lookup import Lookup
from headwater.extensions.features.online.keys import microseconds
from headwater.extensions.features.timelines import View
from headwater.lake.duck import columns_of
from headwater.project.errors import HeadwaterError, UsageError
from headwater.project.features import FeatureSpec
from tests.library.workspace import Workspace, daily, errors

CASE = {"k": "text", "event": "date", "created": "date", "v": "bigint"}


def view_model(source, columns="*", **spec):
    return f"{{{{ config(meta={{'features': {spec!r}}}) }}}}\nselect {columns} from {{{{ source('raw', '{source}') }}}}"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    shop = Workspace(tmp_path_factory.mktemp("features") / "shop")
    shop.source("facts", CASE | {"id": "bigint"}, load="snapshot", path="facts.csv")
    shop.write(
        "facts.csv",
        "k,id,event,created,v\n007,7,2024-05-01,2024-05-01,1\n007,7,2024-05-03,2024-05-03,2\nB,8,2024-05-01,2024-05-01,5\n",
    )
    shop.model(
        "features.by_code",
        view_model(
            "facts", "k, event, created, v", entity=["k"], event_time="event", known_at="created", ttl="3d"
        ),
    )
    shop.model(
        "features.by_id", view_model("facts", "id, event, v, v * 1.5 as w", entity="id", event_time="event")
    )
    assert shop.run(1).settled
    return shop


@pytest.fixture
def copy(built, shop):
    shop.become_copy_of(built)
    return shop


def test_the_outside_cases(shop, outside_data):
    for case in ("tie", "leak"):
        shutil.copy(outside_data / f"input-cases/pit-{case}/features.csv", shop.root / f"{case}.csv")
        shop.source(case, CASE, load="snapshot", path=f"{case}.csv")
        shop.model(f"features.{case}", view_model(case, entity=["k"], event_time="event", known_at="created"))
    shop.run(1)
    for case, value in (("tie", 3), ("leak", 1)):
        labels, out = outside_data / f"input-cases/pit-{case}/labels.csv", shop.root / "out.csv"
        assert (
            shop.cli("features", "join", case, "--requests", labels, "--at", "ts", "--out", out).exit_code
            == 0
        )
        assert out.read_text() == f"k,ts,v\nA,2024-05-04,{value}\n"


HOURS = st.one_of(st.integers(0, 6), st.integers(0, 6), st.integers(0, 6), st.none())
KEYS = st.sampled_from(["a", "a", "b", None])


@pytest.mark.slow
@settings(max_examples=200)
@given(
    st.lists(
        st.tuples(KEYS, st.integers(0, 1), HOURS, HOURS, st.sampled_from([1, 2, None]), st.integers(0, 1)),
        max_size=14,
    ),
    st.lists(st.tuples(KEYS, st.integers(0, 1), HOURS), max_size=12),
    st.booleans(),
    st.sampled_from([None, 1, 3]),
    st.sampled_from(["UTC", "Asia/Kolkata"]),
)
def test_it_agrees_with_a_brute_force_join(rows, requests, has_known, ttl, zone):
    def times_of(records, place):
        return [None if r[place] is None else datetime(2024, 1, 1, r[place]) for r in records]

    def column(records, place, kind):
        return pa.array([record[place] for record in records], kind)

    def keys_of(records):
        return {"k": column(records, 0, pa.string()), "j": column(records, 1, pa.int64())}

    times = {
        name: pa.array(times_of(rows, place), pa.timestamp("us"))
        for name, place in (("e", 2), ("c", 3))[: 1 + has_known]
    }
    stored = pa.table(
        {**keys_of(rows), **times, "x": column(rows, 4, pa.int64()), "y": column(rows, 5, pa.int64())}
    )
    instants = [
        moment and moment.replace(tzinfo=ZoneInfo(zone)).astimezone(UTC) for moment in times_of(requests, 2)
    ]
    asked = pa.table({**keys_of(requests), "t": pa.array(instants, pa.timestamp("us", "UTC"))})
    spec = FeatureSpec(
        entity=["k", "j"], event_time="e", known_at="c" if has_known else None, ttl=ttl and f"{ttl}h"
    )
    with duckdb.connect() as connection:
        connection.register("stored", stored)
        connection.execute("create schema f; create table f.v as from stored")
        columns = {name: kind for name, kind, *_ in connection.execute("describe f.v").fetchall()}
        found = joining._of_view(connection, View("f.v", spec, columns, zone), asked, asked["t"])

    def expected(k, j, at):
        usable = [
            (e, c if has_known else 0, x is None, x or 0, y)
            for own_k, own_j, e, c, x, y in rows
            if None not in (k, at, e) and (own_k, own_j) == (k, j) and e <= at
            if (not has_known or (c is not None and c <= at)) and (not ttl or at - e <= ttl)
        ]
        return {"x": max(usable)[3] or None, "y": max(usable)[4]} if usable else {"x": None, "y": None}

    assert found.to_pylist() == [expected(*request) for request in requests]


def joined(key, asked, at=None, zone="UTC"):
    """Whether each request finds the one row of a view, which holds from 2024 on."""
    requests = pa.table(pl.from_arrow(pa.table({"k": asked, "t": at or ["2024-02-01"] * len(asked)})))
    with duckdb.connect() as connection:
        connection.execute("set TimeZone = 'UTC'; create schema f")
        connection.execute(f"create table f.v as select {key} as k, date '2024-01-01' as e, 1 as x")
        view = View("f.v", FeatureSpec(entity="k", event_time="e"), columns_of(connection, "from f.v"), zone)
        times = joining._instants(connection, moments(requests, "t", zone), zone)
        return joining._of_view(connection, view, requests, times)["x"].is_valid().to_pylist()


@pytest.mark.parametrize(
    ("key", "asked"),
    [
        ("7::ubigint", ["7", "6.6"]),
        ("7::hugeint", [Decimal("7.0"), Decimal("7.4")]),
        ("7.5::decimal(9, 1)", [7.5, 7.54]),
        ("0::double", [-0.0, 1.0]),
        ("date '2024-01-01'", [datetime(2024, 1, 1), datetime(2024, 1, 1, 5)]),
        ("timestamp '2024-01-01 09:00'", ["2024-01-01T00:00Z", "2024-01-01T09:00Z"]),
        ("timestamptz '2024-01-01 00:00Z'", [datetime(2024, 1, 1, 9), datetime(2024, 1, 1)]),
        ("'a'::enum('a', 'b')", pa.array(["a", "z"]).dictionary_encode()),
    ],
)
def test_a_key_is_neither_rounded_nor_moved_to_another_zone(key, asked):
    assert joined(key, asked, zone="Asia/Tokyo") == [True, False]


def test_a_moment_is_never_taken_for_a_later_one():
    new_year = 1_704_067_200 * 10**9
    assert joined(1, [1, 1], pa.array([new_year - 1, new_year], pa.timestamp("ns"))) == [False, True]


@pytest.mark.parametrize(
    ("zone", "change"),
    [
        ("America/New_York", date(2023, 11, 5)),
        ("America/New_York", date(2023, 3, 12)),
        ("Australia/Lord_Howe", date(2023, 4, 2)),
        ("America/Santiago", date(2023, 9, 3)),
    ],
)
def test_where_the_clocks_change_a_request_is_at_the_earlier_moment(zone, change):
    times = [datetime(*change.timetuple()[:3]) + timedelta(minutes=15 * n) for n in range(-100, 200)]
    earlier = [min(at.replace(tzinfo=ZoneInfo(zone), fold=n).timestamp() for n in (0, 1)) for at in times]
    with duckdb.connect() as connection:
        offline = [joining._instants(connection, pa.chunked_array([own]), zone) for own in (times, [change])]
    found = [moment for own in offline for moment in own.cast(pa.int64()).to_pylist()]
    assert found[:-1] == [seconds * 10**6 for seconds in earlier]
    assert found == [microseconds(at, zone) for at in (*times, change)]
    assert found == [microseconds(at.isoformat(), zone) for at in (*times, change)]


def test_requests_keep_their_order_their_repeats_and_their_other_columns(built):
    frame = pd.DataFrame(
        {
            "id": [8, None, 7, 7, 7],
            "K": ["B", "B", "007", "007", "7"],
            "at": pd.to_datetime(["2024-05-05", "2024-05-04", "2024-05-02", "2024-05-02", "2024-05-03"]),
            "w": pd.Categorical(list("abcde")),
        }
    )
    made = built.project.training_set(["by_code", "features.by_id"], frame, at="at")
    found = made.to_arrow()
    assert found.column_names == ["id", "K", "at", "w", "by_code__v", "by_id__v", "by_id__w"]
    assert found["by_code__v"].to_pylist() == [None, 5, 1, 1, None]
    assert found["by_id__w"].to_pylist() == [Decimal("7.5"), None, Decimal("1.5"), Decimal("1.5"), 3]
    assert list(made.to_pandas()["w"]) == list("abcde")
    assert made.matched == {"features.by_code": 3, "features.by_id": 4}


def test_a_file_as_a_spreadsheet_saves_it_gives_the_same_set(built, tmp_path):
    (tmp_path / "plain.csv").write_text(
        "k,at,label\n007,2024-05-03 00:00,1.5\n007,2024-05-02T22:00:00-01:00,0\n"
    )
    (tmp_path / "saved.csv").write_bytes(
        "\ufeffk;at;label\r\n007;2024-05-03 00:00;1,5\r\n007;2024-05-02 23:00;0\r\n".encode()
    )
    plain, saved = (
        built.project.training_set("by_code", tmp_path / f"{n}.csv", at="at") for n in ("plain", "saved")
    )
    assert plain.to_arrow()["v"].to_pylist() == [2, 1]
    assert (saved.to_arrow(), saved.name) == (plain.to_arrow(), plain.name)
    for suffix, read in (("parquet", pq.read_table), ("arrow", pa.ipc.open_file)):
        assert plain.write(tmp_path / f"out.{suffix}") == 2
        assert read(tmp_path / f"out.{suffix}").schema.names == ["k", "at", "label", "v"]


@pytest.mark.parametrize(
    ("view", "requests", "message"),
    [
        ("by_cod", {"k": ["B"], "at": ["2024-05-01"]}, "Did you mean 'by_code'"),
        (
            "by_code",
            {"key": ["B"], "at": ["2024-05-01"]},
            "no column 'k', which is the entity of features.by_code",
        ),
        ("by_code", {"k": [7], "at": ["2024-05-01"]}, "has lost any leading zeros"),
        ("by_id", {"id": [7.5], "at": ["2024-05-01"]}, "has fractions"),
        ("by_id", {"id": ["7", "x"], "at": ["2024-05-01"] * 2}, "In request 2, id"),
        ("by_id", {"id": [7], "at": ["05/01/2024"]}, "In request 1, at could"),
        ("by_id", {"id": [7], "at": [1714521600]}, "must be a date or a timestamp"),
        ("by_id", 7, "must be a path, a frame"),
    ],
)
def test_a_request_that_could_be_misread_is_refused(built, view, requests, message):
    with pytest.raises(UsageError, match=message):
        built.project.training_set(view, requests, at="at")


@pytest.mark.slow
def test_a_set_is_rebuilt_from_its_release_after_all_else_has_expired(copy):
    labels, out = copy.write("labels.csv", "id,at\n7,2024-05-09\n8,2024-05-09\n"), copy.root / "out.csv"
    transforms = copy.write("transforms.yml", "w: scale\n")
    join = ("features", "join", "by_id", "--at", "at", "--out", out, "--json")
    made = json.loads(
        copy.cli(*join, "--requests", labels, "--name", "first", "--transforms", transforms).stdout
    )
    first = out.read_text()
    assert (made["release"], first) == (1, "id,at,v,w\n7,2024-05-09,2,-1.0\n8,2024-05-09,5,1.0\n")
    queried = copy.project.training_set("by_id", query="select id, event as t from raw.facts", at="t")
    copy.write("facts.csv", "k,id,event,created,v\nB,8,2024-05-01,2024-05-01,6\n")
    copy.run(2)
    copy.project.maintain(retention="0")
    assert copy.cli("features", "rebuild", "first", "--out", out).exit_code == 0 and out.read_text() == first
    assert copy.project.rebuild_training_set(queried.name).to_arrow() == queried.to_arrow()
    assert "Another training set is named" in copy.cli(*join, "--requests", labels, "--name", "first").output
    copy.cli(*join, "--requests", labels, "--fitted", "first")
    assert out.read_text() == "id,at,v,w\n7,2024-05-09,,\n8,2024-05-09,6,1.6666666666666667\n"
    labels.write_text("id,at\n8,2024-05-09\n7,2024-05-09\n")
    assert (
        "not the requests that first was made from"
        in copy.cli("features", "rebuild", "first", "--out", out).output
    )
    for made in copy.project.training_sets():
        copy.cli("features", "drop", made.name)
    copy.project.maintain(retention="0")
    assert [release.number for release in copy.project.releases() if release.expired] == [1]


def test_a_set_that_cannot_be_written_is_not_kept(copy):
    labels = copy.write("labels.csv", "id,at\n7,2024-05-09\n")
    join = ("features", "join", "by_id", "--at", "at", "--requests", labels, "--name", "unwritten", "--out")
    assert "parquet, csv, arrow or json" in copy.cli(*join, copy.root / "out.xlsx").output
    assert "holds the requests" in copy.cli(*join, labels).output
    assert "unwritten" not in [made.name for made in copy.project.training_sets()]
    assert labels.read_text() == "id,at\n7,2024-05-09\n"


def test_a_request_cannot_take_a_features_transform(built):
    request = {"id": 7, "at": "2024-05-09"}
    made = built.project.training_set("by_id", [request], at="at", transforms={"v": "scale"})
    with pytest.raises(UsageError, match="v is a feature"):
        built.project.training_set("by_id", [request | {"v": 1}], at="at", fitted=made.name)


def test_no_personal_value_of_the_requests_is_fitted(copy):
    columns = CASE | {"id": "bigint", "k": {"type": "text", "tags": ["pii"]}}
    copy.source("facts", columns, load="snapshot", path="facts.csv")
    query = "select id, event as t, lower(k) as who, v > 1 as big from raw.facts"
    assert copy.project.training_set(
        "by_id", query=query, at="t", transforms={"big": "one_hot"}
    ).record.fitted
    with pytest.raises(UsageError, match="who is tagged pii"):
        copy.project.training_set("by_id", query=query, at="t", transforms={"who": "one_hot"})
    with pytest.raises(UsageError, match="K is tagged pii"):
        copy.project.training_set(
            "by_code", [{"K": "B", "t": "2024-05-09"}], at="t", transforms={"K": "one_hot"}
        )


def test_a_view_is_checked_when_it_is_declared_and_built(copy):
    copy.model("features.by_id", view_model("facts", entity="id", event_tme="event"))
    with pytest.raises(HeadwaterError, match=r"by_id\.sql: features: 'event_time' is required"):
        copy.run(1)
    copy.model("features.by_id", view_model("facts", entity="id", event_time="k"))
    assert "k is VARCHAR, and must be a date or a timestamp" in errors(copy.run(1))[0].message
    copy.model(
        "features.by_id",
        view_model("facts", "id, event, v, v * 1.5 as w", entity="id", event_time="event", ttl="1h"),
    )
    copy.run(1)
    requests = [{"id": 7, "at": date(2024, 5, 1) + timedelta(1)}]
    found = (
        copy.project.training_set("by_id", requests, at="at", as_of=n).to_arrow()["v"][0].as_py()
        for n in (1, 2)
    )
    assert list(found) == [1, None]


def test_the_dbt_macro_gives_what_the_join_does_and_is_traced(copy):
    copy.write("headwater.yml", "timezone: Asia/Tokyo")
    copy.source("labels", {"k": "text", "at": "timestamp"})
    rows = [f"{k},2024-05-0{n} 00:00" for k in ("007", "B", "C") for n in range(1, 8)]
    copy.deliver(1, *rows, "007,2024-05-02 23:59", name="labels", header="k,at")
    joined = "point_in_time(source('raw', 'labels'), ref('by_code'), at='at', prefix='last_')"
    copy.model("marts.training", daily() + f"select * from {{{{ {joined} }}}}")
    assert errors(copy.run(1)) == []
    expected = copy.project.training_set(
        "by_code", query='select k, "at" from raw.labels', at="at"
    ).to_arrow()
    found = copy.project.sql('select k, "at", last_v as v from marts.training order by all')
    assert (found, found["v"].null_count) == (expected, 11)
    traced = copy.cli("lineage", "marts.training.last_v").stdout
    assert "raw.facts.v" in traced and "opaque" not in traced


def test_the_macro_refuses_what_would_give_other_values_than_the_join(copy):
    copy.source()
    copy.deliver(1, (7, 10))
    orders, spec = "{{ source('raw', 'orders') }}", {"entity": "id", "event_time": "_day", "ttl": "3d"}
    copy.model("features.spend", daily(features=spec) + f"select id, _day, amount from {orders}")
    joined = "select * from {{ point_in_time('asked', ref('spend'), at='_day') }}"
    copy.model("marts.clash", daily() + f"with asked as (from {orders}) {joined}")
    copy.model(
        "marts.short", daily(lookback_days=2) + f"with asked as (select id, _day from {orders}) {joined}"
    )
    found = " ".join(finding.message for finding in errors(copy.run(1)))
    assert "need_a_prefix" in found and "its ttl is 3d" in found


def test_many_entities_over_many_years_are_told_apart():
    """Too many to put on one line by their microseconds."""
    ids, year = np.repeat(np.arange(5000), 2), 31_536_000 * 10**6
    starts, at = np.tile([0, 100 * year], 5000), np.tile([-1, 100 * year - 1], 5000) + ids % 2
    lookup = Lookup(
        [pa.chunked_array([ids])],
        pa.chunked_array([starts]),
        [pa.chunked_array([ids])],
        pa.chunked_array([at]),
    )
    places, holds = lookup.entries()
    assert np.where(holds, places, -1).tolist() == [
        p for n in range(0, 10_000, 4) for p in (-1, n, n + 2, n + 3)
    ]
