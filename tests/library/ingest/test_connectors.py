"""Sources that are not folders, each on a real server that the test starts on loopback."""

import json
from contextlib import ExitStack
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from headwater.project.errors import ProjectError, TransientError
from tests.library.ingest.serving import serving
from tests.library.servers import SECRET, sftp_server
from tests.library.workspace import day, statuses


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr("headwater.ingest.connectors.retrying.pause", taken.append)
    monkeypatch.setenv("SHOP_SECRET", SECRET)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    return taken


def assert_no_secret(shop, *texts):
    stored = [path.read_bytes() for path in (shop.root / ".headwater").rglob("*") if path.is_file()]
    assert not any(b"s3cr" in content for content in (*stored, *(str(text).encode() for text in texts)))


@pytest.fixture
def serve():
    """Starts servers, and stops them after the test."""
    with ExitStack() as servers:
        yield lambda answer: servers.enter_context(serving(answer))


def orders(start, size=2):
    return [{"id": n, "amount": n} for n in range(5)][int(start) : int(start) + size]


def after(query):
    start = int(query.get("at", 0))
    return start, start + 2 if start + 2 < 5 else None


PAGED = {
    "link": ({}, lambda q: (200, {"Link": f'<?at={after(q)[1]}>; rel="next"'} if after(q)[1] else {}, {"data": orders(after(q)[0])})),
    "url": ({"next_url": "links.next"}, lambda q: {"data": orders(after(q)[0]), "links": {"next": after(q)[1] and f"/?at={after(q)[1]}&key={SECRET}"}}),
    "cursor": ({"cursor": "more", "parameter": "at"}, lambda q: {"data": orders(after(q)[0]), "more": after(q)[1]}),
    "page": ({"first_page": 1, "parameter": "page"}, lambda q: {"data": orders(2 * int(q["page"]) - 2)}),
    "offset": ({"offset": True, "parameter": "at"}, lambda q: {"data": orders(q["at"])}),
}  # fmt: skip


def api(shop, server, **http):
    request = {
        "url": server.url,
        "params": {"day": "{date}", "token": "${SHOP_SECRET}"},
        "headers": {"X-Api-Key": "${SHOP_SECRET}"},
    }
    shop.source(http=request | http, records="data")


@pytest.mark.parametrize("way", PAGED)
def test_pages(shop, serve, way, caplog):
    caplog.set_level("DEBUG")
    server = serve(PAGED[way][1])
    api(shop, server, pages=PAGED[way][0])
    assert statuses(shop.run(1)) + statuses(shop.run(1)) == "pu"
    assert shop.column("select id from raw.orders") == [0, 1, 2, 3, 4]
    assert "day=2024-01-01" in server.requests[0][0]
    assert {headers["X-Api-Key"] for _, headers in server.requests} == {SECRET}
    assert_no_secret(shop, caplog.text)


@pytest.mark.parametrize(
    ("answer", "http", "message"),
    [
        ((401, {}, {}), {}, "answered 401"),
        (b"<html>", {}, "not JSON"),
        ({"data": orders(0), "next_cursor": "x"}, {}, "so there are more pages"),
        ({"data": orders(0)}, {"pages": {"first_page": 1, "parameter": "page"}}, "repeats an earlier one"),
        ({"data": orders(0), "meta": {"hasMore": True}}, {"pages": {"next_url": "typo"}}, "'meta.hasMore'"),
        ({}, {"url": "http://me@example.com:pw@127.0.0.1/"}, "holds a password"),
        ({"rows": []}, {}, "no list at 'data'"),
        ({}, {"headers": {"X-Api-Key": "${UNSET_NAME}"}}, "UNSET_NAME} is not set"),
        ({}, {"headers": {"Authorization": "Bearer abc"}}, "holds a secret"),
    ],
)
def test_what_retrying_cannot_mend_is_not_retried(shop, serve, pauses, answer, http, message):
    api(shop, serve(lambda query: answer), **http)
    with pytest.raises(ProjectError, match=message):
        shop.run(1)
    assert pauses == []


def test_bad_data_is_held_and_not_fetched_twice(shop, serve):
    server = serve(lambda query: {"data": [{"id": "x", "amount": 1}]})
    api(shop, server)
    run_id = shop.project.stage("shop", "ingest", day(1)).run_id
    assert statuses(shop.run(1, resume=run_id)) == "h"
    assert len(server.requests) == 1


def test_credentials_go_to_no_other_server(shop, serve):
    other = serve(lambda query: {"data": orders(0)})
    api(shop, serve(lambda query: (302, {"Location": other.url}, {})))
    shop.run(1)
    assert "X-Api-Key" not in other.requests[0][1]
    api(shop, serve(lambda query: (200, {"Link": f'<{other.url}>; rel="next"'}, {"data": orders(2)})))
    with pytest.raises(ProjectError, match="another server"):
        shop.run(1)
    assert len(other.requests) == 1


def test_backoff_and_retry_after(shop, serve, pauses):
    answers = iter(
        [
            (503, {}, {}),
            (200, {"Content-Length": 99}, b"cut"),
            (429, {"Retry-After": "17"}, {}),
            {"data": orders(0)},
        ]
    )
    api(shop, serve(lambda query: next(answers)))
    assert statuses(shop.run(1)) == "p"
    assert [int(seconds) for seconds in pauses] == [1, 2, 17]


def test_a_source_that_keeps_failing_opens_its_breaker(shop, serve):
    answer = [(503, {}, {})]
    server = serve(lambda query: answer[0])
    api(shop, server)
    for message in (*["answered 503"] * 3, "left alone until"):
        with pytest.raises(TransientError, match=message):
            shop.run(1)
    assert len(server.requests) == 3 * 4
    assert "raw.orders failed 3 times in a row, and its circuit breaker is open" in shop.cli("status").stdout
    answer[0] = {"data": orders(0)}
    assert statuses(shop.run(1, force=True)) == "p"
    assert shop.project.status().pipelines[0].failing_sources == ()


def test_a_long_retry_after_is_honoured_by_later_runs(shop, serve):
    server = serve(lambda query: (429, {"Retry-After": "3600"}, {}))
    api(shop, server)
    for _ in range(2):
        with pytest.raises(TransientError):
            shop.run(1)
    assert len(server.requests) == 1


def test_a_file_at_an_address_with_a_secret_from_airflow(shop, serve, monkeypatch, tmp_path):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    monkeypatch.setenv("AIRFLOW_CONN_SHOP", json.dumps({"conn_type": "http", "password": "s3cret"}))
    server = serve(
        lambda query: b"id,amount\n1,5\n" if query == {"d": "01", "token": "s3cret"} else (404, {}, {})
    )
    shop.source(path=server.url + "/{date}.csv?d={date:%d}&token=${conn.shop.password}")
    result = shop.run(1, 2)
    assert statuses(result) == "pw"
    assert_no_secret(shop, result)


def test_a_query_bound_to_the_day(shop, postgres):
    url, execute = postgres.url(password="${SHOP_SECRET}"), postgres.execute
    execute("""
        create table orders (id bigint, amount numeric, at timestamptz, tags text[], extra jsonb);
        insert into orders values (1, 12345678901234567890.12, '2024-01-01 23:30-05', '{a,""}', '{"k": 0.12345678901234567890}'),
                                  (2, null, '2024-01-02 00:00-05', null, null)""")
    shop.write("headwater.yml", "timezone: America/New_York")
    columns = {
        "id": "bigint",
        "amount": "decimal(30,2)",
        "at": "timestamp",
        "tags": {"type": "list", "items": "text"},
        "extra": "json",
    }
    shop.source(
        columns=columns,
        sql={"url": url, "query": "select * from orders where at >= :start and at < :end order by id::int"},
    )
    assert statuses(shop.run(1)) == "p"
    assert shop.rows("select * exclude (_day, _row_id) from raw.orders") == [
        (
            1,
            Decimal("12345678901234567890.12"),
            datetime(2024, 1, 2, 4, 30, tzinfo=UTC),
            ["a", ""],
            '{"k": 0.12345678901234567890}',
        )
    ]
    execute("insert into orders (id, at) values (3, '2024-01-01 12:00-05')")
    assert statuses(shop.run(2)) == "pp"
    assert shop.rows("select day(_day), id from raw.orders") == [(1, 1), (1, 3), (2, 2)]
    assert_no_secret(shop)


@pytest.mark.parametrize(
    ("query", "password", "message"),
    [
        ("select nope", SECRET, 'column "nope" does not exist'),
        ("select 1", "wr0ng-s3cr", "password authentication failed"),
        ("select lo_create(0) as id into copied", SECRET, "INTO|read-only"),
    ],
)
def test_a_query_that_is_refused(shop, postgres, pauses, monkeypatch, query, password, message):
    monkeypatch.setenv("SHOP_SECRET", password)
    shop.source(sql={"url": postgres.url(password="${SHOP_SECRET}"), "query": query}, load="snapshot")
    with pytest.raises(ProjectError, match=message) as raised:
        shop.run(1)
    assert pauses == []
    assert_no_secret(shop, raised.value)


def test_a_database_that_is_down_is_retried(shop, tmp_path, pauses):
    shop.source(sql={"url": f"postgresql://shop@/postgres?host={tmp_path}", "query": "select :date"})
    with pytest.raises(TransientError):
        shop.run(1)
    assert len(pauses) == 3


@pytest.mark.slow
def test_an_object_store(shop, s3, monkeypatch):
    s3.files.mkdir("drops")
    s3.files.pipe("drops/orders/2024-01-01-a.csv", b"id,amount\n1,5\n")
    options = {"key": "${SHOP_SECRET}", "secret": "${SHOP_SECRET}", "endpoint_url": s3.endpoint}
    monkeypatch.setenv("SHOP_SECRET", "s3cret")
    shop.source(path="s3://drops/orders/{date}-?.csv", options=options)
    assert statuses(shop.run(1, 2)) + statuses(shop.run(1)) == "pwu"
    s3.files.pipe("drops/orders/2024-01-01-a.csv", b"id,amount\n1,6\n")
    s3.files.pipe("drops/orders/2024-01-02-a.csv", b"id,amount\n2,7\n")
    assert statuses(shop.run(2)) == "pp"
    assert shop.column("select amount from raw.orders") == [6, 7]
    assert_no_secret(shop)


def test_sftp_checks_the_servers_key(shop, tmp_path, monkeypatch):
    with sftp_server(shop.root) as (port, known_host):
        monkeypatch.setenv("HOME", str(tmp_path))
        shop.deliver(1, (1, 5))
        shop.source(path=f"sftp://shop:${{SHOP_SECRET}}@127.0.0.1:{port}/landing/orders/{{date}}*.csv")
        with pytest.raises(ProjectError, match="not trusted"):
            shop.run(1)
        (tmp_path / ".ssh").mkdir()
        (tmp_path / ".ssh/known_hosts").write_bytes(known_host)
        assert statuses(shop.run(1, 2)) == "pw"
    assert shop.column("select amount from raw.orders") == [5]
    assert_no_secret(shop)
