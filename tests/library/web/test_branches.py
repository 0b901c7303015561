"""The pages of branches, and of the releases that promote them."""

import pytest
from playwright.sync_api import expect

from tests.library.web.client import MARKUP, Client, day_page, drawn, words
from tests.library.web.test_browser import chromium
from tests.library.workspace import at_most, daily

ORDERS = "{{ source('raw', 'orders') }}"
EXPOSURE = f"""
exposures:
  - {{name: board, type: dashboard, owner: {{name: "{MARKUP}"}}, depends_on: ["ref('total')"]}}
"""


@pytest.fixture
def branched(shop, monkeypatch):
    """The branch fix/cents changes marts.sales.cents, which marts.total reads and marts.ids does not."""
    monkeypatch.setenv("HEADWATER_PROJECT", str(shop.root))
    shop.source()
    shop.model("marts.sales", daily() + f"select _day, id, amount * 10 as cents from {ORDERS}")
    shop.model("marts.ids", daily() + "select _day, id from {{ ref('sales') }}")
    shop.model("marts.total", "select sum(cents) as cents from {{ ref('sales') }}")
    shop.write("dbt_project/models/exposures.yml", EXPOSURE)
    shop.deliver(1, (1, 7), (2, 70))
    shop.run(1)
    shop.model("marts.sales", daily() + f"select _day, id, amount * 100 as cents from {ORDERS}")
    shop.suite("marts.sales", at_most("cents", 1000, severity="warning"))
    shop.project.preview("fix/cents")
    return shop


def test_a_branch_is_screened_and_its_promotion_is_named(branched, app):
    admin, clerk, page = Client(app, "admin"), Client(app, "clerk"), "branches/fix%2Fcents"
    assert ("fix/cents" in admin.text("branches"), "fix/cents" in clerk.text("branches")) == (True, False)
    assert (clerk.get(page).status_code, admin.get("branches/other").status_code) == (403, 404)
    assert "sum of cents: 770 → 7,700" in admin.text(page)
    for policy in ("{mask: [amount]}", "{datasets: [raw.orders], rows: id = 1}"):
        branched.write("access.yml", f"policies: [{policy}]")
        assert "7,700" not in admin.text(page)
    branched.write("access.yml", "policies: [{datasets: [marts.total], access: hidden}]")
    html = admin.html(page)
    assert ("marts.total" in html, "board" in words(html), "marts.sales" in drawn(html)[0]) == (
        False,
        False,
        True,
    )

    branched.project.promote("fix/cents")
    assert "Promotion of fix/cents" in admin.text("releases?pipeline=shop")
    release = admin.html("releases/2")
    assert ("Promotion of fix/cents" in words(release), "pipelines//" in release) == (True, False)
    assert release.count(day_page(1)) == 2  # beside its warning, and among its days
    assert clerk.get("releases/2").status_code == 403
    assert "promotion of fix/cents" in branched.cli("releases").stdout


@pytest.mark.slow
@pytest.mark.needs("chromium")
def test_the_graph_is_lit_where_the_branch_differs(branched, app):
    admin, faults = Client(app, "admin"), []

    def answer(route):
        response = admin.get(route.request.url.removeprefix("http://localhost"))
        route.fulfill(status=response.status_code, headers=dict(response.headers), body=response.content)

    with chromium() as page:
        page.route("**/*", answer)
        page.on("pageerror", lambda error: faults.append(error))
        page.goto("http://localhost/headwater/branches")
        page.get_by_role("link", name="fix/cents").click()
        for name, lit in (("sales", ["Changed", "cents"]), ("total", ["Changed", "cents"]), ("ids", [])):
            node = page.get_by_role("group", name=f"marts.{name}", exact=True)
            expect(node).to_be_visible()
            expect(node.locator(".flag, .lit")).to_have_text(lit)
        expect(page.locator(".world path.lit")).to_have_count(1)
        expect(page.locator("#tables")).to_contain_text("sum of cents: 770 → 7,700")
        expect(page.locator("#findings li")).to_contain_text(["Warning"])
        expect(page.locator("#audience")).to_contain_text(f"{MARKUP} (board)")
    assert faults == []
