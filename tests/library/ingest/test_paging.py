"""An API's day is published whole or not at all. Every server here is a mock on loopback."""

import base64
import socket
import threading
from contextlib import suppress

import pytest
import yaml

from headwater.ingest.connectors.web_client import WebClient
from headwater.ingest.fetch_errors import RequestRefused
from headwater.ingest.paging.walk import PageWalk
from headwater.project.errors import ProjectError, TransientError
from headwater.project.remotes import Pages
from tests.library.ingest.apis import APIS
from tests.library.ingest.serving import serving
from tests.library.servers import SECRET
from tests.library.workspace import statuses

A, B, C, D = ({"id": n, "amount": n} for n in (1, 2, 3, 4))
CURSOR = {"cursor": "cursor", "parameter": "at"}
NUMBERED = {"first_page": 1, "parameter": "at"}
GONE = (404, {}, {"detail": "no such page"})


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr("headwater.ingest.connectors.retrying.pause", taken.append)
    monkeypatch.setenv("SHOP_SECRET", SECRET)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    return taken


def rows(how_many):
    return [{"id": f"r{n}", "amount": n} for n in range(how_many)]


def read(server, pages, records="data", query=""):
    with WebClient({}) as client:
        walk = PageWalk(client.page, Pages(**pages), records)
        return [record for page in walk.pages(f"{server.url}/{query}", {}) for record in page]


def in_turn(*answers):
    """Gives each answer once, and then the last one for ever."""
    left = list(answers)
    return serving(lambda query: left.pop(0) if len(left) > 1 else left[0])


def wrong_ways(right):
    """No `pages`, every other API's, and the right one with each of its settings wrong."""
    yield {}
    yield from (pages for _, pages in APIS.values())
    yield from (right | {name: value[:-1]} for name, value in right.items() if isinstance(value, str))
    name = right.get("parameter", "page")
    yield from ({"first_page": first, "parameter": name} for first in (0, 1, 2))
    yield {"offset": True, "parameter": name}
    yield {"last_record": "amount", "parameter": name}


@pytest.mark.parametrize("api", APIS, ids=lambda api: api.__name__)
def test_well_known_apis(shop, api):
    records, pages = APIS[api]
    held = rows(8)
    with serving(lambda query: api(held, query)) as server:
        header = "Authorization: Bearer ${SHOP_SECRET}"
        made = shop.cli(
            "new", "source", "shop.orders", "--from", f"{server.url}/?day=2024-01-01", "--header", header
        )
        assert made.exit_code == 0, made.output
        text = (shop.root / "sources/shop/orders.yml").read_text()
        contract = yaml.safe_load(text)
        assert (contract.get("records"), contract["http"]["pages"]) == (records, pages)
        assert SECRET not in text
        assert {headers["Authorization"] for _, headers in server.requests} == {f"Bearer {SECRET}"}

        request = {"url": server.url + "/?day={date}"}
        shop.source(columns=contract["columns"], http=request, records=records)
        with suppress(ProjectError):
            shop.run(1)
        assert bool(shop.project.releases()) == ("link_header" in pages)
        shop.write("sources/shop/orders.yml", text)
        shop.run(1)
        assert shop.column("select id from raw.orders") == [row["id"] for row in held]

        for wrong in wrong_ways(pages):
            with suppress(RequestRefused):
                assert read(server, wrong, records) == held, wrong
        for size in (0, 1, 3, 4, 6):
            held = rows(size)
            assert read(server, pages, records) == held
            if size <= 3:
                assert read(server, {}, records) == held


@pytest.mark.parametrize(
    ("beside", "headers", "named"),
    [
        ({"more": True}, {}, "more"),
        ({"info": {"more_records": "true"}}, {}, "info.more_records"),
        ({"a": {"b": {"pageInfo": {"hasNextPage": True}}}}, {}, "a.b.pageInfo.hasNextPage"),
        ({"last": False}, {}, "last"),
        ({"exceededTransferLimit": True}, {}, "exceededTransferLimit"),
        ({"continuation": "x"}, {}, "continuation"),
        ({"cursor": "x"}, {}, "cursor"),
        ({"_links": {"next": {"href": "/2"}}}, {}, "_links.next.href"),
        ({"link": [{"relation": "next", "url": "/2"}]}, {}, "link.next"),
        ({"total": "3"}, {}, "total: 3"),
        ({"count": 3}, {}, "count: 3"),
        ({"@odata.count": 3}, {}, "@odata.count: 3"),
        ({"x": {"y": {"totalResults": 3}}}, {}, "x.y.totalResults: 3"),
        ({"meta": {"last_page": 2}}, {}, "meta.last_page: 2"),
        ({"total": 2, "next_cursor": "x"}, {}, "next_cursor"),
        ({"limit": 2, "offset": 0}, {}, "limit"),
        ({}, {"X-Total-Count": 3}, "header.x-total-count: 3"),
        ({}, {"X-Next-Page": 2}, "header.x-next-page"),
        ({}, {"Content-Range": "0-1/3"}, "header.content-range.total: 3"),
        ({}, {"X-Pagination": '{"TotalCount": 3}'}, "header.x-pagination.TotalCount: 3"),
    ],
)
def test_a_sign_of_more_is_refused_until_it_is_ignored(beside, headers, named):
    with in_turn((200, headers, {"data": [A, B], **beside})) as server:
        with pytest.raises(RequestRefused, match=f"'{named}'.*more pages"):
            read(server, {})
        assert read(server, {"ignore": named.partition(":")[0]}) == [A, B]


@pytest.mark.parametrize(
    "beside",
    [
        {"total": 2, "page": 1, "total_pages": 1, "per_page": 2},
        {"count": 2, "next": None, "previous": None},
        {"offset": 0, "limit": 50},
        {"offset": "0", "next_cursor": 0, "next_page": False},
        {"cursor": "x", "has_more": False},
        {"total": 12.5, "total_amount": 300, "summary": {"total": 300, "count": 7}},
        {"total": 300, "total_count": 2},
        {"paging": {"count": 100, "total": 2, "page": 1, "pages": 1}},
        {"nextSyncToken": "x", "@odata.deltaLink": "/x", "next_update": "2024-01-02"},
        {"rate_limit": {"total": 5000, "remaining": 4999}, "quota_remaining": 10},
        {"_shards": {"total": 5}, "timed_out": False, "errors": [], "error": None},
        {"project": {"name": "x", "done": False}, "completed": 0},
        {"total": 2, "limit": 100, "_links": {"next": "/?offset=100"}},
    ],
)
def test_a_complete_answer_is_not_refused(beside):
    data = [A | {"total": 99, "has_more": True}, B]
    with in_turn((200, {"X-RateLimit-Limit": 2}, {"data": data, **beside})) as server:
        assert read(server, {}) == data


FIRST, SECOND = {"data": [A, B], "cursor": "1"}, {"data": [C], "cursor": "2"}


@pytest.mark.parametrize(
    ("pages", "answers"),
    [
        (CURSOR, [FIRST, SECOND | {"has_more": False}, (500, {}, {})]),
        (CURSOR, [FIRST, SECOND, {"data": None, "cursor": None}]),
        (CURSOR, [FIRST, SECOND, {"cursor": None}]),
        (CURSOR, [FIRST, SECOND, {"data": [], "cursor": "2"}]),
        (CURSOR, [FIRST, SECOND]),
        (CURSOR, [FIRST, SECOND, GONE]),
        (CURSOR, [FIRST, {"data": [], "cursor": "2"}, {"data": [C]}]),
        (
            CURSOR,
            [FIRST | {"incomplete_results": False, "done": True, "tags": {"more": False}}, {"data": [C]}],
        ),
        (NUMBERED, [{"data": [A, B, C]}, GONE]),
        (NUMBERED, [{"data": [A, B]}, {"data": [C]}]),
        (NUMBERED, [{"data": [A, B], "total": 3}, {"data": [C], "total": 3}, {"data": [], "total": 0}]),
        (NUMBERED, [{"data": [A, B], "total": 2}, {"data": [C], "total": 1}, (204, {}, b"")]),
        (
            {},
            [(200, {"Link": '</?a=1;2,3>; title="a, b"; REL="next last"'}, {"data": [A, B]}), {"data": [C]}],
        ),
        (
            {"next_url": "links.next"},
            [{"data": [A, B], "links": [{"rel": "next", "href": "/2"}]}, {"data": [C]}],
        ),
        (CURSOR | {"cursor": "header.X-Next"}, [(200, {"X-Next": "x"}, {"data": [A, B]}), {"data": [C]}]),
    ],
)
def test_ways_for_pages_to_end(pages, answers):
    with in_turn(*answers) as server:
        assert read(server, pages) == [A, B, C]


@pytest.mark.parametrize(
    ("pages", "answers", "message"),
    [
        (CURSOR, [FIRST, GONE], "404 Not Found for page 2"),
        (CURSOR, [FIRST], "repeats an earlier one"),
        (CURSOR, [FIRST, SECOND | {"has_more": True}], "repeats an earlier one"),
        (CURSOR, [FIRST, {"error": "slow down"}], "failure in 'error'"),
        (CURSOR, [FIRST, {"message": "slow down"}], "no list at 'data'"),
        (CURSOR, [FIRST | {"total": 4}, {"data": [C]}], "3 records came"),
        (CURSOR | {"cursor": "resume_form"}, [{"data": [A], "resume_from": "x"}], "'resume_from'"),
        (NUMBERED, [{"data": [A], "has_more": True}, GONE], "nothing shows that page 1 was the last"),
        (NUMBERED, [{"data": [A], "has_more": True}, {"data": []}], "'has_more'"),
        (NUMBERED | {"first_page": 2}, [{"data": [C]}, {"data": []}], "would skip pages"),
        ({"offset": True, "parameter": "page"}, [{"data": [A, B]}, {"data": []}], "Use 'first_page'"),
        (NUMBERED, [{"data": [A]}, (400, {}, {})], "400 Bad Request for page 2"),
        (NUMBERED, [{"data": [A, B], "count": 2}], "repeats an earlier one"),
        (NUMBERED, [{"data": [A, B]}, {"data": [B, C]}], "records of the page before"),
        (NUMBERED, [{"data": [C], "first": False, "last": True}], "not the first"),
        ({}, [(200, {"Link": "</2>; rel=next"}, {"data": [A, B]}), GONE], "404 Not Found for page 2"),
        ({}, [(206, {"Content-Range": "0-1/*"}, {"data": [A, B]})], "206"),
    ],
)
def test_pages_that_end_without_evidence(pages, answers, message):
    with in_turn(*answers) as server, pytest.raises(RequestRefused, match=message):
        read(server, pages)


def test_a_bare_list_that_stops_at_a_round_number_needs_pages():
    rows = [{"id": n} for n in range(1000)]
    with in_turn((200, {}, rows)) as server, pytest.raises(RequestRefused, match="exactly 1,000 records"):
        read(server, {}, None)
    with in_turn((200, {}, rows)) as server:
        assert len(read(server, {"link_header": True}, None)) == 1000


def test_a_page_as_full_as_the_request_allows_needs_pages():
    with serving(lambda query: [A, B, C][int(query.get("$offset", 0)) :][:2]) as server:
        with pytest.raises(RequestRefused, match=r"as many records as '\$limit' allows"):
            read(server, {}, None, "?$limit=2")
        with pytest.raises(RequestRefused, match="can have no 'cursor'"):
            read(server, CURSOR, None)
        assert read(server, {"offset": True, "parameter": "$offset"}, None, "?$limit=2&$offset=0") == [
            A,
            B,
            C,
        ]


def test_a_day_is_read_again_if_a_deletion_shifts_its_pages(shop):
    shifted = [{"data": [A, B], "total": 4}, {"data": [D], "total": 3}, {"data": []}]
    with in_turn(*shifted, {"data": [B, C], "total": 3}, {"data": [D], "total": 3}, {"data": []}) as server:
        shop.source(http={"url": server.url + "/{date}", "pages": NUMBERED}, records="data")
        shop.run(1)
    assert shop.column("select id from raw.orders") == [2, 3, 4]


def test_answers_that_ask_for_patience_are_waited_for(shop, pauses):
    later = [(202, {"Retry-After": 9}, b"id,amount\n"), (403, {"Retry-After": 20}, {})]
    with in_turn(*later, (403, {"X-RateLimit-Remaining": 0}, {}), b"id,amount\n1,5\n") as server:
        shop.source(path=server.url + "/{date}.csv")
        assert statuses(shop.run(1)) == "p"
    assert [int(seconds) for seconds in pauses] == [9, 20, 4]
    assert shop.column("select amount from raw.orders") == [5]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((206, {"Content-Range": "bytes 0-13/99"}, b"id,amount\n1,5\n"), "only part of the file"),
        ((200, {"Link": '</2>; rel="next"'}, b"id,amount\n1,5\n"), "more pages"),
        ({"data": [A], "total": 2}, "more pages"),
        ((304, {}, b""), "answered 304"),
        ((403, {}, {}), "answered 403"),
    ],
)
def test_part_of_a_file_is_no_delivery(shop, pauses, answer, message):
    with in_turn(answer) as server:
        shop.source(path=server.url + "/{date}", records="data")
        with pytest.raises(ProjectError, match=message):
            shop.run(1)
    assert pauses == []


@pytest.mark.parametrize(
    ("reply", "error", "retries"), [(b"", TransientError, 3), (b"not TLS", ProjectError, 0)]
)
def test_a_handshake_is_tried_again_only_if_it_was_cut_off(shop, pauses, reply, error, retries):
    def hang_up():
        for _ in range(retries + 1):
            with listener.accept()[0] as connection:
                connection.recv(2**16)
                connection.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=hang_up, daemon=True).start()
        shop.source(http={"url": f"https://127.0.0.1:{listener.getsockname()[1]}/{{date}}"})
        with pytest.raises(error, match="SSLError"):
            shop.run(1)
    assert len(pauses) == retries


def test_a_login_in_the_address_goes_to_every_page_and_no_other_server(shop, monkeypatch):
    monkeypatch.setenv("SHOP_SECRET", SECRET + "€")
    with (
        in_turn([C]) as other,
        in_turn(
            (200, {"Link": '<HOST/2>; rel="next"'}, [A, B]), (302, {"Location": other.url}, {})
        ) as server,
    ):
        shop.source(http={"url": server.url.replace("//", "//etl:${SHOP_SECRET}@") + "/{date}"})
        shop.run(1)
    login = "Basic " + base64.b64encode(f"etl:{SECRET}€".encode()).decode()
    assert [headers["Authorization"] for _, headers in server.requests + other.requests] == [
        login,
        login,
        None,
    ]
    assert shop.column("select id from raw.orders") == [1, 2, 3]
