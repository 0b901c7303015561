"""`new source --from URL`, against mocks on loopback. tests/library/ingest/test_paging.py has the well-known APIs."""

import pytest
import yaml

from headwater.project.errors import UsageError
from tests.library.ingest.serving import serving
from tests.library.servers import SECRET
from tests.library.workspace import day, statuses

ROWS = [{"id": n, "amount": 10 * n} for n in range(5)]


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("SHOP_SECRET", SECRET)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")


def propose(shop, url, **options):
    shop.project.new_source("shop.orders", url, **options)
    return yaml.safe_load((shop.root / "sources/shop/orders.yml").read_text())


def from_zero(query):
    return ROWS[2 * int(query.get("page", 0)) :][:2]


def from_one(query):
    start = max(int(query.get("startIndex", 1)), 1)
    return {"totalResults": 5, "startIndex": start, "Resources": ROWS[start - 1 :][:2]}


def one_page_unless_asked(query):
    start = int(query.get("start_cursor", 0))
    end = start + int(query.get("page_size", 100))
    return {"results": ROWS[start:end], "next_cursor": str(end) if end < 5 else None}


@pytest.mark.parametrize(
    ("answer", "pages"),
    [
        (from_zero, {"first_page": 0, "parameter": "page"}),
        (from_one, {"offset": True, "first_offset": 1, "parameter": "startIndex"}),
        (one_page_unless_asked, {"cursor": "next_cursor", "parameter": "start_cursor"}),
        (lambda query: ROWS, None),
    ],
)
def test_paging_is_found_by_trying(shop, answer, pages):
    with serving(answer) as server:
        contract = propose(shop, server.url)
        assert (contract["http"].get("pages"), contract["load"]) == (pages, "snapshot")
        shop.run(1)
    assert shop.column("select id from raw.orders") == [0, 1, 2, 3, 4]


def test_the_days_in_an_address_become_placeholders(shop):
    with serving(lambda query: {"data": ROWS, "has_more": False}) as server:
        query = "/?api-version=2020-06-30&from={}T00:00&to={}T00:00"
        contract = propose(shop, server.url + query.format(day(3), day(4)))
    assert contract["http"]["url"] == server.url + query.format("{date}", "{next_date}")
    assert contract["load"] == "daily"


def test_a_file_at_an_address_gets_a_path(shop):
    with serving(lambda query: b"id,amount\n1,5\n") as server:
        contract = propose(shop, server.url + "/{date}.csv", day=day(2), headers={"X-Key": "${SHOP_SECRET}"})
        assert server.requests[0][0] == "/2024-01-02.csv"
        assert contract["options"] == {"headers": {"X-Key": "${SHOP_SECRET}"}}
        assert statuses(shop.run(2)) == "p"


def test_of_several_lists_the_user_names_one(shop):
    with serving(lambda query: {"sales": ROWS, "refunds": ROWS[:1], "total": 1}) as server:
        with pytest.raises(UsageError, match="--records"):
            propose(shop, server.url)
        assert propose(shop, server.url, records="refunds")["records"] == "refunds"


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"data": ROWS, "has_more": True}, "none of the usual ways to page works"),
        ({"data": []}, "no records for 2024-01-01"),
        ((401, {}, {}), "answered 401"),
        ({"ok": False, "error": "not_authed"}, "no list of records"),
        ((200, {"Content-Type": "text/html"}, b"<html>"), "a web page"),
    ],
)
def test_nothing_is_written_for_an_answer_that_cannot_be_read_whole(shop, answer, message):
    with serving(lambda query: answer) as server, pytest.raises(UsageError, match=message):
        propose(shop, server.url + "/2024-01-01")
    assert not (shop.root / "sources/shop").exists()


@pytest.mark.parametrize(
    ("login", "query", "headers"),
    [
        ("", "", {"Authorization": "Bearer s3cret"}),
        ("", "", {"Ocp-Apim-Subscription-Key": "s3cret"}),
        ("", "?key=s3cret", {}),
        ("etl:s3cret@", "", {}),
        ("s3cret:@", "", {}),
    ],
)
def test_a_secret_is_not_written_into_a_contract(shop, login, query, headers):
    with serving(lambda query: ROWS) as server, pytest.raises(UsageError, match=r"\$\{NAME\}") as raised:
        propose(shop, server.url.replace("//", f"//{login}") + query, headers=headers)
    assert "s3cret" not in str(raised.value)
    assert server.requests == []
