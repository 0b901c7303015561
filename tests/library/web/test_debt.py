import pytest

from headwater.api.views import debt as views
from headwater.web.visit import _Visit
from tests.library.web.client import EMAIL, MARKUP, words


@pytest.mark.slow
def test_the_page_comes_first_and_then_keeps_its_survey_until_an_edit(copy, client, monkeypatch):
    admin = client()
    assert 'data-load="/headwater/debt/report?kind=quality' in admin.html("debt?kind=quality")
    report = admin.text("debt/report")
    assert f"All debt {copy.project.debt().score} " in report
    assert "headwater status shop --date 2024-01-07" in report and EMAIL not in report
    with monkeypatch.context() as patch:
        patch.setattr(views, "in_child_process", lambda *_: pytest.fail("It was surveyed again"))
        assert report in admin.text("debt")
        filtered = admin.text("debt?owner=finance&kind=quality")
    assert "raw.orders" in filtered and "raw.bills" not in filtered and "Has no description" not in filtered

    copy.source("bills", pipeline="billing", owner=MARKUP)
    page = admin.html("debt/report")
    assert "&lt;img" in page and MARKUP not in page

    copy.write("sources/shop/secrets.yml", "columns: 3")
    broken = admin.get("debt/report")
    assert "headwater check" in broken.text and "secrets" not in broken.text


def test_other_pipelines_are_in_no_row_or_sum(served, client):
    clerk = client("clerk")
    report = clerk.text("debt/report")
    (bills,) = (table for table in served.project.debt().tables if table.name == "raw.bills")
    assert f"All debt {bills.score} " in report and "1 of 1 table," in report
    assert "too early to tell for 1 table." in report
    assert not any(word in report for word in ("orders", "finance", "shop", "naps"))
    guessed = clerk.get("debt/report?owner=finance")
    assert "No table has the owner" in words(guessed.text) and "Did you mean" not in guessed.text


def test_a_hidden_table_is_in_no_reach(served, client, monkeypatch):
    admin = client()
    assert "raw.orders finance · reaches 1 table" in admin.text("debt/report")
    monkeypatch.setattr(_Visit, "sees", lambda visit, name, tags=(): name != "marts.sales")
    report = admin.text("debt/report")
    assert "raw.orders finance · reaches 0 tables" in report and "4 of 4 tables" in report
    others = [table for table in served.project.debt().tables if table.name != "marts.sales"]
    assert f"All debt {sum(item.points for table in others for item in table.items)} " in report
    assert "sales" not in report
