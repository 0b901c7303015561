import re
import socket
import threading
from contextlib import contextmanager

import pytest
import uvicorn
from playwright.sync_api import expect

from headwater.state import entries, schema
from headwater.state.database import Database
from headwater.state.entries import Entry, EntryKind
from tests.library.web.client import MARKUP
from tests.library.web.test_browser import chromium

OTHERS = [
    Entry(
        "order_board",
        EntryKind.EXPOSURE,
        description=MARKUP,
        place="javascript:alert(1)",
        reads=("marts.sales",),
    ),
    Entry("order_study", EntryKind.NOTEBOOK, place="notebooks/study.ipynb", reads=("raw.orders",)),
]


@pytest.fixture
def database(copy):
    found = Database(copy.project.settings)
    entries.supply(found, "test", OTHERS)
    return found


def listed(page):
    return re.findall(r'name="key" value="(.*?)"', page)


def suggested(user, typed):
    return [result["name"] for result in user.get(f"search/suggestions?q={typed}").json()["results"]]


def test_results_link_and_explain_and_their_text_stays_text(client, database):
    viewer = client("viewer")
    page = viewer.html("search?q=ordrs")
    assert listed(page)[0] == "table:raw.orders" and "exposure:order_board" in listed(page)
    assert 'href="/headwater/tables/raw.orders"' in page and "is in the name, as orders" in page
    assert 'href="javascript' not in page and MARKUP not in page + viewer.html(f"search?q={MARKUP}")
    assert "Show more" in viewer.text("search?q=order&limit=1")
    assert "Nothing matches" in viewer.text("search?q=xylophone")
    assert "Did you mean" in viewer.text("search?q=kind:tabel")
    assert (suggested(viewer, "raw.ord")[0], suggested(viewer, "ownr:x")) == ("raw.orders", [])


def test_a_viewers_thumb_counts_and_shows_as_theirs_alone(client, database):
    viewer = client("viewer")
    assert viewer.post("search/votes", q="order", key="notebook:order_study", thumb=1).status_code == 303
    own, others = viewer.html("search?q=orders"), client().html("search?q=orders")
    assert [page.count('aria-pressed="true"') for page in (own, others)] == [1, 0]
    assert "1 up" in others
    assert viewer.post("search/votes", q="order", key="notebook:order_study", thumb=9).status_code == 400


def test_a_hidden_table_is_in_no_answer(client, copy, database):
    copy.write("access.yml", "policies:\n  - {roles: [viewer], datasets: [marts.sales], access: hidden}\n")
    viewer, admin = client("viewer"), client()
    for query in ("sal", "salse", "cents", "kind:column", "board", "*"):
        assert re.search("marts.sales|order_board", admin.html(f"search?q={query}").partition("<ol")[2]), (
            query
        )
        told = viewer.html(f"search?q={query}").partition("Ways to search")[0] + str(suggested(viewer, query))
        assert not re.search("sales|order_board", told), query
    fan_out = [
        re.search(r"(\d) readers? downstream", u.text("search?q=name:orders"))[1] for u in (viewer, admin)
    ]
    assert fan_out == ["1", "2"]
    hidden, absent = (viewer.post("search/votes", q="x", key=f"table:marts.{n}") for n in ("sales", "none"))
    assert (hidden.status_code, hidden.text) == (404, absent.text)


@contextmanager
def listening(app):
    with socket.create_server(("127.0.0.1", 0)) as port:
        server = uvicorn.Server(uvicorn.Config(app, lifespan="off", log_config=None))
        thread = threading.Thread(target=server.run, args=([port],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{port.getsockname()[1]}/headwater/"
        finally:
            server.should_exit = True
            thread.join()


@pytest.mark.slow
@pytest.mark.needs("chromium")
def test_the_keyboard_alone_picks_a_suggestion_and_gives_a_thumb(app, client, database):
    with listening(app) as address, chromium() as page:
        page.context.add_cookies([{"name": "_token", "value": client().bearer, "url": address}])
        page.goto(f"{address}tables")
        page.keyboard.type("/raw.ord")
        expect(page.get_by_role("option").first).to_contain_text("raw.orders")
        page.keyboard.press("Escape")
        expect(page.get_by_role("listbox")).to_be_hidden()
        page.keyboard.press("ArrowDown")
        expect(page.get_by_role("listbox")).to_be_visible()
        page.keyboard.press("ArrowDown")
        expect(page.get_by_role("option", selected=True)).to_contain_text("raw.orders")
        page.keyboard.press("Enter")
        page.wait_for_url("**/tables/raw.orders")
        page.keyboard.type("/study\n")
        thumb = page.get_by_role("button", name="A good result: order_study")
        for pressed in ("true", "false", "true"):
            thumb.press("Enter")
            expect(thumb).to_have_attribute("aria-pressed", pressed)
    cast = {(vote.key, vote.clicks, vote.thumb) for vote in database.rows(schema.search_votes.select())}
    assert cast == {("table:raw.orders", 1, 0), ("notebook:order_study", 0, 1)}
