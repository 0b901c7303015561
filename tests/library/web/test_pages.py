import html
import json
import re

import pytest

from tests.library.web.client import COLUMNS, EMAIL, MARKUP, day_page, deliver_orders, drawn, words
from tests.library.workspace import at_most, day


def parts(page):
    return [html.unescape(address) for address in re.findall(r'data-load="([^"]+)" (?!data-form)', page)]


def charts(page):
    found = re.findall(r"""(?s)data-readings='(.*?)'.*?class="what">(.*?)</span>""", page)
    return {words(title): [reading[1:] for reading in json.loads(readings)] for readings, title in found}


def crawl(user):
    pages, pending = {}, ["/headwater/"]
    while pending:
        if (address := pending.pop()) not in pages:
            pages[address] = page = user.html(address)
            found = map(html.unescape, re.findall(r'(?:href|src)="(/headwater/[^"#]*)', page))
            # Days go on for ever, and owners take seconds to read.
            pending += (
                a for a in (*found, *parts(page)) if not re.search(r"days/(?!2024-01-0[1-7])|audience", a)
            )
    return pages


def test_the_calendar_shows_each_days_state(client, served):
    page = client().html("pipelines/shop")
    states = [state for _, state in re.findall(r'aria-label="(2024-\S+): ([a-z ]+)"', page)]
    assert states == [*["published"] * 3, "held", "held", "waiting", "held", *["not run"] * 359]
    assert "Published in 2024 3 days Held 3 days Waiting for files 1 day" in words(page)


def test_a_dags_tab_shows_its_pipeline(client, served):
    assert "<h1>billing</h1>" in client().html("dags/invoices")
    assert "unrelated runs no Headwater pipeline" in client().text("dags/unrelated")


def test_a_paused_or_missing_dag_is_told(client, served):
    assert "The DAG idle is paused" in client().text("pipelines/idle")
    assert "Airflow has no DAG for lonely" in client().text(day_page(2, "lonely"))


def test_a_held_day_shows_findings_rows_checks_and_its_cause(client, served):
    admin = client()
    page = admin.html(day_page(4))
    cause, rows, _ = map(admin.html, parts(page))
    assert "Error raw.orders.amount Diagnose in 1 of 6 rows, amount fails" in words(page)
    assert "Great Expectations Failed: amount values to be between" in words(page)
    assert '<td class="checked">904</td>' in rows
    assert "raw.orders.amount data changed on 2024-01-04" in words(cause)
    assert "target=marts.sales.cents" in cause


def test_a_good_day_is_not_blamed_for_the_others_of_its_run(client, served):
    text = client().text(day_page(3))
    assert "Readers get this day from Release 2" in text
    assert "Passed: amount values to be between" in text
    assert "Failed" not in text


def test_waiting_and_unrun_days(client, served):
    assert "no file matches landing/orders/2024-01-06" in client().text(day_page(6))
    assert "This day has not been run" in client().text(day_page(20))


def test_reruns_keep_the_days_story_straight(client, copy):
    copy.run(3)
    assert "Passed: amount" in client().text(day_page(3))
    deliver_orders(copy, 3, 999)
    copy.run(3)
    assert "Readers still get the version in Release 2" in client().text(day_page(3))


def test_a_tables_columns_profile_and_versions(client, served):
    admin = client()
    text = admin.text("tables/raw.orders")
    assert "One row per order. Source · 3 days, 2024-01-01 to 2024-01-03 · owned by finance" in text
    assert "amount bigint 0% 5 10 14" in text
    rows = charts(admin.html("tables/raw.orders/profile"))["Rows"]
    assert rows[2:4] == [["2024-01-03", "5"], ["2024-01-04, held", "6"]]
    assert re.search(
        "2024-01-01 to 2024-01-02 2 10 First published", admin.text("tables/raw.orders/versions")
    )


def test_tables_are_found_by_part_of_a_name(client, served):
    assert re.findall(r'href="/headwater/tables/(.*?)"', client().html("tables?q=ORD")) == ["raw.orders"]
    assert "No table matches" in client().text("tables?q=%25")


def test_the_graph_has_tables_columns_and_links(client, served):
    tables, links, marks = drawn(client().html("lineage?target=raw.orders.amount"))
    assert {name: table["inputs"] for name, table in tables.items()} == {
        "raw.orders": [],
        "marts.sales": ["raw.orders"],
    }
    assert ["raw.orders", "amount", "marts.sales", "cents", "transformation"] in links
    assert marks == {"focus": "raw.orders", "column": "amount", "turn": 0}
    assert drawn(client().html("lineage?pipeline=shop"))[0].keys() == tables.keys()


def test_a_diagnosis_marks_its_path_and_an_impact_its_reach(client, served):
    admin = client()
    marks = drawn(admin.html(f"diagnosis?target=marts.sales.cents&day={day(4)}"))[2]
    assert [(step["table"], step["column"]) for step in marks["path"]] == [
        ("raw.orders", "amount"),
        ("marts.sales", "cents"),
    ]
    page = admin.html(f"impact?target=raw.orders.amount&first={day(1)}&last={day(2)}")
    assert "marts.sales 2024-01-01 to 2024-01-02 cents" in words(page)
    assert admin.text(*parts(page)) == "finance raw.orders"


def test_a_release_lists_what_it_wrote_and_left_out(client, served):
    text = client().text("releases/2")
    assert "raw.orders 1 5 marts.sales 1 5" in text
    assert "Left out 2024-01-07 Held 2024-01-06 Waiting 2024-01-05 Held 2024-01-04 Held" in text
    assert re.findall(r'releases/(\d+)"', client().html("releases?pipeline=shop")) == ["2", "1"]
    assert re.findall(r'releases/(\d+)"', client().html("releases?before=4")) == ["3", "2", "1"]


@pytest.mark.slow
def test_every_link_leads_somewhere_and_values_stay_text(client, served):
    pages = crawl(client())
    everything = "".join(pages.values())
    assert len(pages) > 100
    assert html.escape(MARKUP) in everything and MARKUP not in everything
    assert EMAIL not in everything
    assert not re.search(r'(?:src|href)="(?:https?:)?//| style="|<style|<script>', everything)


@pytest.mark.slow
def test_a_column_is_hidden_once_it_is_tagged_and_wherever_it_flows(client, copy):
    admin = client()
    assert "contact pii varchar 0% 1 Not shown" in admin.text("tables/marts.sales")
    assert "cents mean" in charts(admin.html("tables/marts.sales/profile"))
    copy.source(columns=COLUMNS | {"amount": {"type": "bigint", "tags": ["pii"]}})
    assert "cents pii bigint 0% 5 Not shown" in admin.text("tables/marts.sales")
    assert "cents mean" not in charts(admin.html("tables/marts.sales/profile"))
    cause, *rows = map(admin.text, parts(admin.html(day_page(4))))
    assert "in values that are masked" in cause
    assert rows and not any(re.search(r"\b904(00)?\b", text) for text in rows)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("pipelines/nope", 404, "There is no pipeline"),
        ("pipelines/nope/days/2024-01-01", 404, "There is no pipeline"),
        ("pipelines/shop/days/yesterday", 400, "day: Input should be a valid date"),
        ("pipelines/shop/days/9999-12-31", 200, "has not been run"),
        ("pipelines/shop/days/2024-01-04/samples/1/7", 400, "no such finding"),
        ("pipelines/shop/runs/invoices/x", 404, "no such run"),
        ("pipelines/shop?year=1", 200, "Published in 1"),
        ("tables/raw.nope", 404, "No table raw.nope is published"),
        ("tables/raw.orders/profile?until=0001-01-01", 200, "No profile"),
        ("tables?page=99999999999999999999", 400, "page:"),
        ("releases/77", 404, "There is no release 77"),
        ("lineage?target=raw.ordres", 400, "Did you mean"),
        ("lineage?target=%3Cimg%3E", 400, "&lt;img&gt;"),
        ("diagnosis?target=raw.orders&day=2023-01-01", 400, "neither published nor held"),
        ("diagnosis?target=raw.orders&day=2024-01-02&cause=9", 200, "Diagnosis of raw.orders"),
        ("impact?target=raw.orders&first=2024-01-02&last=2024-01-01", 400, "before it starts"),
        ("impact?target=raw.orders&first=2024-01-04&last=2024-01-04", 200, "It reached no reader"),
        ("static/1/nope.js", 404, "no such file"),
    ],
)
def test_odd_addresses_get_a_plain_answer(client, served, path, status, message):
    response = client().get(path)
    assert (response.status_code, message in response.text) == (status, True)


def test_a_project_that_has_never_run(client, shop, monkeypatch):
    monkeypatch.setenv("HEADWATER_PROJECT", str(shop.root))
    said = {"": "No day has been run yet", "tables": "Nothing is published yet", "lineage": "No lineage yet"}
    for path, message in (said | {"releases": "No release yet"}).items():
        assert message in client().text(path)


def test_without_the_variable_the_project_is_found_from_the_dags_folder(client, lake, monkeypatch):
    assert "No headwater.yml in" in client().get("").text
    monkeypatch.setenv("AIRFLOW__CORE__DAGS_FOLDER", str(lake.root / "dags"))
    assert "raw.orders" in client().html("tables")


def test_links_follow_airflows_base_url(app, client, served, monkeypatch):
    admin = client()
    monkeypatch.setattr(app, "root_path", "/flow")
    page = admin.html("http://testserver/flow/headwater/pipelines/shop")
    assert '"/flow/dags/shop"' in page
    assert all(
        address.startswith(("/flow/", "#")) for address in re.findall(r'(?:href|src|action)="(.*?)"', page)
    )


def test_an_edit_that_caused_a_fault_is_shown_as_a_diff(client, copy):
    model = copy.root / "dbt_project/models/marts/sales.sql"
    model.write_text(model.read_text().replace("* 100", "* 10000"))
    deliver_orders(copy, 8)
    copy.run(8)
    page = client().html(f"diagnosis?target=marts.sales.cents&day={day(8)}")
    assert "Code changed 2024-01-08" in words(page)
    assert re.search(r'"added">\+select _day, id, amount \* 10000', page)


@pytest.mark.slow
def test_the_pages_read_postgresql(client, shop, postgres, monkeypatch):
    monkeypatch.setenv("HEADWATER_DATABASE", postgres.new_database())
    monkeypatch.setenv("HEADWATER_PROJECT", str(shop.root))
    shop.source(columns=COLUMNS)
    shop.suite("raw.orders", at_most("amount", 100))
    deliver_orders(shop, 1)
    deliver_orders(shop, 2, 900)
    shop.run(1, 2)
    admin = client()
    assert "Failed: amount" in words(crawl(admin)[f"/headwater/{day_page(2)}"])
    assert "Queued" in admin.text(admin.post("pipelines/shop/runs", first=day(1)).headers["location"])
