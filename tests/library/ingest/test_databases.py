"""SQL sources: which day a row is in, what its values are, and how its query is read."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import psycopg
import pytest

from headwater.project.errors import ProjectError
from headwater.project.sql_parameters import parameters_in
from tests.library.ingest.test_connectors import assert_no_secret, serve  # noqa: F401
from tests.library.servers import SECRET
from tests.library.workspace import day, statuses

BY_DAY = "select * from orders where at >= :start and at < :end order by id"


@pytest.fixture
def server(postgres, monkeypatch):
    """Runs SQL in a new PostgreSQL database, which is at ${SHOP}."""
    url = postgres.new_database()
    monkeypatch.setenv("SHOP", url)
    with psycopg.connect(url, autocommit=True) as connection:
        yield connection


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP", f"sqlite:///{tmp_path}/shop.db")
    with closing(sqlite3.connect(tmp_path / "shop.db", isolation_level=None)) as connection:
        yield connection


def source(shop, query, columns, zone="America/New_York", **settings):
    shop.write("headwater.yml", f"name: shop\ntimezone: {zone}")
    shop.source(columns=columns, sql={"url": "${SHOP}", "query": query}, **settings)


def edges(first, zone):
    """The first and last second of three days, and a time a few hours into each."""
    starts = [datetime.combine(first + timedelta(n), datetime.min.time(), ZoneInfo(zone)) for n in range(4)]
    steps = (timedelta(seconds=-1), timedelta(0), timedelta(hours=4))
    return [(start.astimezone(UTC) + step).astimezone(ZoneInfo(zone)) for start in starts for step in steps]


def assert_days(shop, first, moments):
    last = first + timedelta(2)
    assert statuses(shop.project.run("shop", first, last)) == "ppp"
    right = [(n, at.date()) for n, at in enumerate(moments) if first <= at.date() <= last]
    assert shop.rows("select id, _day from raw.orders order by id") == right


def local(at):
    return str(at.replace(tzinfo=None))


def utc(at):
    return local(at.astimezone(UTC))


@pytest.mark.parametrize(
    ("zone", "first", "kind", "spell", "declared"),
    [
        ("America/New_York", date(2024, 3, 9), "timestamp", local, {}),
        ("America/Sao_Paulo", date(2018, 11, 3), "timestamp", local, {}),  # it has no midnight on the 4th
        ("America/New_York", date(2024, 11, 2), "timestamp", utc, {"timezone": "UTC"}),
        ("Asia/Tokyo", date(2024, 1, 1), "timestamptz", str, {}),
        ("Asia/Tokyo", date(2024, 1, 1), "timestamp", local, {"type": "timestamp_ntz"}),
    ],
)
def test_postgres_rows_are_in_the_day_of_their_time(shop, server, zone, first, kind, spell, declared):
    moments = edges(first, zone)
    server.execute(f"create table orders (id int, at {kind})")
    server.cursor().executemany("insert into orders values (%s, %s)", enumerate(map(spell, moments)))
    source(shop, BY_DAY, {"id": "bigint", "at": {"type": "timestamp", **declared}}, zone)
    assert_days(shop, first, moments)


@pytest.mark.parametrize(
    ("spell", "declared", "condition"),
    [
        (local, {}, "at >= :start and at < :end"),
        (lambda at: local(at).replace(" ", "T"), {}, "o.at between :start and datetime(:end, '-1 second')"),
        (local, {}, "datetime(at) >= datetime(:start) and datetime(at) < datetime(:end)"),
        (local, {}, "date(at) = date(:start)"),
        (lambda at: utc(at) + "Z", {}, ':start <= coalesce(at, at) and :end > "at"'),
        (utc, {"timezone": "UTC"}, "at >= :start and at < :end"),
        (datetime.timestamp, {"format": "epoch_seconds"}, "at >= :start and at < :end"),
        (datetime.timestamp, {"format": "epoch_seconds"}, "at >= unixepoch(:start) and at < unixepoch(:end)"),
    ],
)
def test_sqlite_rows_are_in_the_day_of_their_time(shop, file, spell, declared, condition):
    first = date(2024, 3, 30)
    moments = edges(first, "Europe/Berlin")
    file.execute("create table orders (id, at)")
    file.executemany("insert into orders values (?, ?)", enumerate(map(spell, moments)))
    columns = {"id": "bigint", "at": {"type": "timestamp", **declared}}
    source(shop, f"select * from orders o where {condition} order by id", columns, "Europe/Berlin")
    assert_days(shop, first, moments)


def test_a_sqlite_value_that_is_in_no_day_stops_the_run(shop, file):
    file.executescript("create table orders (id, at); insert into orders values (1, 1704100000)")
    source(shop, BY_DAY, {"id": "bigint", "at": "timestamp"})
    with pytest.raises(ProjectError, match=r"at is compared with :start.*'format'"):
        shop.run(1)


def test_bounds_for_columns_in_two_zones_are_refused(shop, server):
    columns = {"a": "timestamp", "b": {"type": "timestamp", "timezone": "UTC"}}
    source(shop, "select * from orders where a >= :start and b < :end", columns)
    with pytest.raises(ProjectError, match="same 'timezone'"):
        shop.run(1)


TEXTS = {"type": "list", "items": "text"}
VALUES = [
    ("date 'infinity'", "text", "infinity"),
    ("timestamptz '-infinity'", "text", "-infinity"),
    ("timestamp 'infinity'", {"type": "timestamp", "null_values": ["infinity"]}, None),
    ("date '0044-03-15 BC'", "text", "0044-03-15 BC"),
    ("date '12024-01-01'", "text", "12024-01-01"),
    ("time '24:00'", "text", "24:00:00"),
    ("timestamptz '2024-01-01 12:00+09'", "text", "2024-01-01T03:00:00+00:00"),
    ("array[date 'infinity', '2024-01-02']", TEXTS, ["infinity", "2024-01-02"]),
    ("interval '1 month'", "text", "1 mon"),
    ("array[interval '-1 hour']", TEXTS, ["-01:00:00"]),
    ("numeric 'NaN'", "text", "NaN"),
    ("numeric '-Infinity'", "double", float("-inf")),
    ("0.1::float8 + 0.2::float8", "double", 0.1 + 0.2),
    ("int4range(1, null)", "text", "[1,)"),
    ("daterange('2024-01-01', 'infinity')", "text", "[2024-01-01,infinity)"),
    ("'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid", "text", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
    ("'{\"a\":1.10}'::json", "json", '{"a": 1.10}'),
    ("'\\x00ff'::bytea", "text", "00ff"),
    ("(-1200.5)::numeric::money", "decimal(9,2)", Decimal("-1200.50")),
    ("'ok'::mood", "text", "ok"),
    ("array['ok', 'so, so', null]::mood[]", TEXTS, ["ok", "so, so", None]),
    (":date::date", "date", day(1)),
    ("':date 5% %s %(x)s a :b' /* :end's */", "text", ":date 5% %s %(x)s a :b"),
    ("$q$it's :start$q$ || E'\\' :x' -- :nope 100%\n", "text", "it's :start' :x"),
    ("(array[1, 2, 3])[:2]", {"type": "list", "items": "bigint"}, [1, 2]),
    ("7 % 4", "bigint", 3),
]


def test_postgres_values_arrive_whole_whatever_the_servers_settings(shop, server):
    server.execute("create type mood as enum ('ok', 'so, so')")
    for setting in ("DateStyle = German", "extra_float_digits = 0", "TimeZone = 'Asia/Tokyo'"):
        server.execute(f"alter database {server.info.dbname} set {setting}")
    query = "select " + ", ".join(f"{sql} as c{n}" for n, (sql, _, _) in enumerate(VALUES))
    source(shop, query, {f"c{n}": kind for n, (_, kind, _) in enumerate(VALUES)})
    assert statuses(shop.run(1)) == "p"
    assert shop.rows("select * exclude (_day, _row_id) from raw.orders") == [tuple(v for _, _, v in VALUES)]


def test_infinity_in_a_date_column_holds_the_day_and_names_the_column(shop, server):
    source(shop, "select :date as day, date 'infinity' as valid_to", {"day": "date", "valid_to": "date"})
    result = shop.run(1)
    assert statuses(result) == "h"
    assert "valid_to" in str(result)


def test_only_parameters_outside_literals_and_comments_count():
    assert parameters_in("select ':date', \":end\", x::date /* :start */, :next_date::date -- :date") == {
        "next_date"
    }


def test_repeated_column_names(shop, file):
    source(
        shop, "select 1 as id, 1 as id, 'a :b' as x, 3 as x, :date as day", {"id": "bigint", "day": "date"}
    )
    assert statuses(shop.run(1)) == "p"
    assert shop.column("select id from raw.orders") == [1]
    source(shop, "select 1 as id, 2 as id, :date as day", {"id": "bigint", "day": "date"})
    with pytest.raises(ProjectError, match="two columns named 'id'"):
        shop.run(2)


def ingested(shop):
    """The last ingest event's inputs, and each column's links."""
    event = [e for e in shop.project.events() if e["job"]["name"] == "ingest.raw.orders"][-1]
    fields = event["outputs"][0]["facets"]["columnLineage"]
    links = {name: field["inputFields"] for name, field in fields["fields"].items()} | {"": fields["dataset"]}
    return [(i["namespace"], i["name"]) for i in event["inputs"]], {
        name: {(f["name"], f["field"], f["transformations"][0]["subtype"]) for f in found}
        for name, found in links.items()
    }


def test_a_query_is_named_by_the_tables_that_it_reads(shop, server, postgres, monkeypatch):
    name = server.info.dbname
    server.execute(f"""
        create schema sales; alter database {name} set search_path = public, sales;
        create table sales.orders (id int, cents int, who int, at date); create table "People" (who int, "Full Name" text);
        insert into sales.orders values (1, 500, 7, '2024-01-01'); insert into "People" values (7, 'Ada')""")
    query = """with recent as (select * from Orders) select id, cents / 100 as amount, "Full Name"
        from recent join "People" using (who) where at = :date::date"""
    columns = {"id": "bigint", "amount": "bigint", "full_name": "text"}
    source(shop, query, columns)
    shop.run(1)
    namespace, orders, people = (
        f"postgres://127.0.0.1:{postgres.port}",
        f"{name}.sales.orders",
        f"{name}.public.People",
    )
    inputs, links = ingested(shop)
    assert inputs == [(namespace, people), (namespace, orders)]
    assert links["id"] == {(orders, "id", "IDENTITY")}
    assert links["amount"] == {(orders, "cents", "TRANSFORMATION")}
    assert links["full_name"] == {(people, "Full Name", "IDENTITY")}
    assert links[""] == {(orders, "at", "FILTER"), (orders, "who", "JOIN"), (people, "who", "JOIN")}
    assert "raw.orders.amount" in shop.cli("lineage", f"{orders}.cents", "--down").stdout
    assert_no_secret(shop)


def test_a_sqlite_table_is_named_by_its_file(shop, file):
    file.executescript("create table orders (id, at); insert into orders values (1, '2024-01-01 10:00')")
    source(shop, BY_DAY, {"id": "bigint", "at": "timestamp"})
    shop.run(1)
    inputs, links = ingested(shop)
    assert (inputs, links["id"]) == ([("sqlite", "shop.orders")], {("shop.orders", "id", "IDENTITY")})


@pytest.mark.parametrize(
    ("url", "value", "name"),
    [
        ("SERVER/v1/${KEY}/orders/{date}?key=${KEY}", "s3cret", "v1/${KEY}/orders/*"),
        ("${KEY}/orders?day={date}", "SERVER", "orders"),
        ("${KEY}/{date}", "SERVER/hooks/s3cret", "${KEY}/*"),
    ],
)
def test_an_api_is_named_by_its_server_and_path(shop, serve, monkeypatch, url, value, name):  # noqa: F811
    server = serve(lambda query: [{"id": 1, "amount": 5}])
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("KEY", value.replace("SERVER", server.url))
    shop.source(http={"url": url.replace("SERVER", server.url)})
    shop.run(1)
    assert ingested(shop)[0] == [(server.url, name)]
    assert_no_secret(shop)


@pytest.mark.slow
def test_a_connection_made_in_the_local_airflow(shop, server, postgres, tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(shop.project.settings.airflow_home))
    fields = {"conn_type": "postgres", "host": "127.0.0.1", "port": postgres.port, "login": "shop"}
    fields |= {"password": SECRET, "schema": server.info.dbname, "extra": {"application_name": "etl"}}
    for command in (["db", "migrate"], ["connections", "add", "shop", "--conn-json", json.dumps(fields)]):
        subprocess.run([sys.executable, "-m", "airflow", *command], check=True, capture_output=True)
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "elsewhere"))
    query = "select :date as day, current_setting('application_name') as app"
    shop.source(columns={"day": "date", "app": "text"}, sql={"url": "${conn.shop}", "query": query})
    assert statuses(shop.run(1)) == "p"
    assert shop.column("select app from raw.orders") == ["etl"]
    shop.source(columns={"day": "date", "app": "text"}, sql={"url": "${conn.other}", "query": query})
    with pytest.raises(ProjectError, match=r"conn\.other} is not set"):
        shop.run(2)


def test_a_query_that_cannot_be_traced_depends_on_all_of_its_tables(shop, server):
    server.execute("create table a as select 1 as id; create table b as select 1 as id, 5 as amount")
    query = "select * from a, lateral (select amount from b where b.id = a.id) found"
    source(shop, query, {"id": "bigint", "amount": "bigint"}, load="snapshot")
    shop.run(1)
    tables = {f"{server.info.dbname}.public.{name}" for name in "ab"}
    assert {link[:2] for link in ingested(shop)[1]["amount"]} == {(table, "*") for table in tables}
