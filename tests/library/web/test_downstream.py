"""The pages show nothing of a restricted table through the tables that are made from it."""

import pytest

from tests.library.access.test_downstream import DERIVED, build_payroll


@pytest.mark.slow
def test_no_page_shows_restricted_values_downstream(client, shop, monkeypatch):
    build_payroll(shop)
    monkeypatch.setenv("HEADWATER_PROJECT", str(shop.root))
    viewer = client("viewer")

    def shown(policy):
        shop.write("access.yml", f"policies: [{{roles: viewer, datasets: raw.payroll, {policy}}}]")
        pages = [viewer.get(f"tables/{name}{tab}") for name in DERIVED for tab in ("", "/rows")]
        assert {page.status_code for page in pages} <= {200, 404}
        text = "".join(page.text for page in pages).replace(",", "")
        return [wage for wage in ("86421", "97532") if wage in text]

    assert shown("access: data") == ["86421", "97532"]
    assert shown("mask: wage") == []
    assert shown("rows: \"region = 'EU' and :user = 'viewer'\"") == ["86421"]
    assert "86421" in viewer.text("tables/staging.renamed/rows").replace(",", "")
    assert shown("access: hidden") == []
    for path in ("tables", "search?q=kind:table", "releases/1", "lineage"):
        assert [name for name in DERIVED if name.partition(".")[2] in viewer.text(path).split()] == []
