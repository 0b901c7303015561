"""A marker is planted in personal data, and every page is read as each role."""

import html
import json
import logging
import re
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from tests.library.features.monitored import declare
from tests.library.web.client import ORDERS_MONITOR, Client, day_page, drawn
from tests.library.web.server import configured
from tests.library.workspace import Workspace, at_most, daily, expect

EMAIL, BORN, WAGE, ABROAD = "zq7marker@example.org", 19750317, 86421, "zq7abroad"
HIDDEN = ("payroll", "grade_band")  # a table, and a column that only it has
HEADER = "id,amount,region,clerk,email,born,wage,note"
COLUMNS = {
    "id": "bigint",
    "amount": "bigint",
    "region": "text",
    "clerk": "text",
    "email": {"type": "text", "tags": ["pii"]},
    "born": {"type": "bigint", "tags": ["pii"]},
    "wage": {"type": "bigint", "tags": ["money"]},
    "note": "text",
}
POLICIES = """
roles:
  auditors: [admin]
policies:
  - {tags: [restricted], access: hidden}
  - {datasets: [marts.paid], access: data}
  - {mask: [tag:money]}
  - {roles: [viewer], access: metadata, datasets: [raw.orders, clean.*, marts.*]}
  - {name: own region, roles: [user], datasets: [raw.orders, clean.*, marts.sales], rows: "region = 'EU' and clerk = :user"}
  - {datasets: [marts.paid], rows: all}
  - {roles: [auditors], access: data, unmask: [tag:pii, tag:money]}
"""
ORDERS = "{{ source('raw', 'orders') }}"


def deliver(shop, n, *odd):
    rows = [
        (
            100 * n + at,
            10 + at,
            "EU" if at % 2 else "US",
            "editor",
            EMAIL,
            BORN,
            WAGE,
            "" if at % 2 else ABROAD,
        )
        for at in range(12)
    ]
    shop.deliver(n, *rows, *odd, header=HEADER)
    shop.deliver(n, (100 * n, 500 if n == 6 else 1), name="payroll", header="id,grade_band")


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Days 1 and 2 are published. Each later one is held in another way, and 6 by the hidden table alone."""
    shop = Workspace(tmp_path_factory.mktemp("planted") / "shop")
    shop.source(columns=COLUMNS, quarantine_up_to="10%")
    shop.source("payroll", {"id": "bigint", "grade_band": "bigint"}, tags=["restricted"], owner="paymaster")
    shop.suite("raw.payroll", at_most("grade_band", 100))
    extremes = (
        expect("column_max_to_be_between", "warning", column=name, max_value=5) for name in ("born", "wage")
    )
    shop.suite("raw.orders", at_most("amount", 100), *extremes)
    shop.job(
        "orders", "raw_orders", "return raw_orders.withColumnRenamed('email', 'reach')", independent_days=True
    )
    shop.model(
        "marts.sales",
        daily(independent_days=True)
        + "select _day, id, amount, region, clerk, upper(reach) as contact, wage as pay, "
        "if(amount = 77, reach::int, 0) as zero from {{ source('clean', 'orders') }}",
    )
    shop.model(
        "marts.paid",
        "{{ config(meta={'features': {'entity': 'id', 'event_time': 'paid_on'}}) }} "
        f"select id, amount, wage, o._day as paid_on from {ORDERS} o join {{{{ source('raw', 'payroll') }}}} using (id)",
    )
    parent = {
        "relationships": {
            "arguments": {"to": "source('raw', 'payroll')", "field": "id"},
            "config": {"severity": "warn"},
        }
    }
    shop.dbt_tests("sales", id=[parent])
    shop.write(
        "dbt_project/tests/odd.sql",
        f"select s.id, lower(o.email) as who from {{{{ ref('sales') }}}} s join {ORDERS} o using (id) where s.amount = 66",
    )
    exposure = {"name": "payroll_board", "type": "dashboard", "owner": {"name": "paymaster"}}
    exposure["depends_on"] = ["source('raw', 'payroll')", "ref('paid')"]
    shop.write("dbt_project/models/exposures.yml", yaml.safe_dump({"exposures": [exposure]}))
    deliver(shop, 1)
    deliver(shop, 2, (299, 1, "EU", "editor", EMAIL, f"{BORN}x", WAGE, ""))
    for n, amount in ((4, 66), (5, 77)):
        deliver(shop, n, (100 * n + 99, amount, "EU", "editor", EMAIL, BORN, WAGE, ""))
    deliver(shop, 3, *[(390 + at, 900, "US", "editor", EMAIL, BORN, WAGE, ABROAD) for at in range(5)])
    deliver(shop, 6)
    deliver(shop, 7)
    shop.write("landing/orders/2024-01-07.csv", f"{EMAIL.replace('example', 'email')},{BORN}\n1,2\n")
    shop.write("access.yml", POLICIES)
    shop.first_run = shop.cli("run", "shop", "--from", "2024-01-01", "--to", "2024-01-07")
    assert shop.first_run.exit_code == 3, shop.first_run.output
    assert shop.days("raw.orders") == [1, 2]
    declare(shop, "spend", **ORDERS_MONITOR | {"features": ["email", "born", "wage", "note"]})
    declare(
        shop,
        "payroll",
        **ORDERS_MONITOR | {"predictions": "raw.payroll", "label": "grade_band", "features": "id"},
    )
    assert shop.cli("monitor").exit_code == 0
    added = [
        shop.write("dbt_project/models/marts/pay.sql", f"select id, wage from {ORDERS} where id = 100"),
        shop.write("dbt_project/models/hr/bands.sql", "select * from {{ source('raw', 'payroll') }}"),
    ]
    shop.project.preview("change")
    for file in added:
        file.unlink()
    return shop


@pytest.fixture
def shop(planted, monkeypatch):
    monkeypatch.setenv("HEADWATER_PROJECT", str(planted.root))
    yield planted
    planted.write("access.yml", POLICIES)


def walk(client):
    """Follows every link and loaded part, a few of each form. Returns the pages by path."""
    days = "first=2024-01-01&last=2024-01-02"
    pending = [
        "",
        "tables",
        "lineage",
        "releases",
        "debt",
        "models",
        "search?q=id",
        "search?q=kind:table",
        "search?q=email",
        "search/suggestions?q=*",
        "search/suggestions?q=pa",
    ]
    pending += [day_page(n) for n in range(1, 8)]
    for table in ("raw.orders", "clean.orders", "marts.sales", "marts.paid", "quarantine.raw_orders"):
        pending += (f"tables/{table}{tab}" for tab in ("", "/rows", "/profile", "/versions", "/why?row=1"))
        pending += [f"impact?target={table}&{days}", f"diagnosis?target={table}&day=2024-01-02"]
    pages, forms = {}, {}
    while pending:
        path = pending.pop(0)
        form = path if "/days/2024-01-0" in path else re.sub(r"(?<==)[^&]*|\d+", "", path)
        forms[form] = forms.get(form, 0) + (path not in pages)
        if path in pages or forms[form] > (5 if re.match("impact\\?|diagnosis", path) else 2):
            continue
        response = client.get(path)
        assert response.status_code in (200, 400, 403, 404), (path, response.text)
        pages[path] = response.text
        links = re.findall(r'(?:href|data-load)="/headwater/(?!static|repair/plan)([^"#]*)', response.text)
        pending += map(html.unescape, links)
    return pages


@pytest.fixture(scope="module")
def walks(planted, airflow_server):
    home, app = airflow_server
    with configured(home), pytest.MonkeyPatch.context() as patch:
        patch.setenv("HEADWATER_PROJECT", str(planted.root))
        return {user: walk(Client(app, user)) for user in ("admin", "editor", "viewer")}


def showing(pages, *markers):
    """Numbers are shown with separators."""
    return {
        path.partition("?")[0]
        for path, page in pages.items()
        if any(str(marker) in page.lower().replace(",", "") for marker in markers)
    }


@pytest.mark.slow
def test_the_walk_reaches_every_page(walks):
    from headwater.web.app import app

    paths = {f"/{path.partition('?')[0]}" for path in walks["admin"]}
    missed = {
        route.path
        for route in app.routes
        if route.methods == {"GET"} and not any(route.path_regex.match(path) for path in paths)
    }
    # The first two show what other pages do, by way of Airflow's DAGs and runs.
    assert missed == {
        "/dags/{dag}",
        "/pipelines/{pipeline}/runs/{dag_id}/{run_id}",
        "/static/{version}/{name}",
    }


def test_only_the_role_that_may_see_the_markers_finds_them(walks):
    found = showing(walks["admin"], EMAIL)
    assert {"tables/raw.orders/rows", "tables/marts.sales/rows", "tables/marts.sales/why"} < found
    assert "tables/quarantine.raw_orders/rows" in found and any("/samples/" in path for path in found)
    assert showing(walks["admin"], WAGE) >= {"tables/raw.orders", "tables/marts.paid/features", day_page(1)}
    assert showing(walks["admin"], ABROAD) and showing(walks["admin"], *HIDDEN)
    for user in ("editor", "viewer"):
        assert showing(walks[user], "zq7", BORN, WAGE, *HIDDEN, "paymaster") == set()


@pytest.mark.slow
def test_with_no_policy_nobody_sees_pii(shop, client):
    (shop.root / "access.yml").unlink()
    pages = walk(client())
    assert showing(pages, "zq7marker", BORN) == set()
    assert showing(pages, WAGE) and showing(pages, ABROAD)
    assert "499 masked" in client().text(next(p for p in pages if "04/samples" in p and "who" in pages[p]))


def test_rows_are_filtered_and_then_statistics_are_closed(shop, client):
    editor = client("editor")
    rows = editor.text("tables/marts.sales/rows?day=2024-01-01")
    assert (rows.count(" EU "), rows.count(" US ")) == (6, 0)
    assert editor.get("tables/marts.sales/rows?column=pay&value=86421").status_code == 400
    for path in ("tables/marts.sales/profile", "diagnosis?target=marts.sales&day=2024-01-02"):
        assert editor.get(path).status_code == 403
    assert client("viewer").get("tables/marts.sales/rows").status_code == 403
    assert "contact pii varchar" in client("viewer").text("tables/marts.sales")


@pytest.mark.parametrize(
    "path",
    [
        "tables/raw.NAME",
        "tables/raw.NAME/rows",
        "tables/raw.NAME/features",
        "models/NAME",
        "tables?q=NAME",
        "lineage?target=raw.NAME",
        "lineage?target=NAME",
        "lineage?target=raw.NAMEs",
        "diagnosis?target=raw.NAME&day=2024-01-02",
        "impact?target=raw.NAME&first=2024-01-01&last=2024-01-02",
        "repair?table=raw.NAME&first=2024-01-01&last=2024-01-02",
        "search?q=NAME+-pay",
    ],
)
def test_a_hidden_table_is_answered_for_as_one_that_never_was(shop, client, path):
    editor = client("editor")
    hidden, absent = (editor.get(path.replace("NAME", name)) for name in ("payroll", "zzzzzzz"))
    assert (hidden.status_code, hidden.text.replace("payroll", "zzzzzzz")) == (
        absent.status_code,
        absent.text,
    )


def test_no_count_or_graph_has_the_hidden_table(shop, client):
    admin, editor = client(), client("editor")
    assert "6 published tables" in admin.text("tables") and "5 published tables" in editor.text("tables")
    assert "6 tables written" in admin.text("releases/1") and "5 tables written" in editor.text("releases/1")
    tables, _, _ = drawn(editor.html("lineage?target=marts.paid"))
    assert (tables["marts.paid"]["inputs"], tables["marts.paid"]["more_inputs"]) == (["raw.orders"], 0)
    assert (
        "payroll"
        not in editor.post(
            "repair/plan", table="raw.orders", first="2024-01-01", last="2024-01-02", force=True
        ).text
    )


def test_nobody_decides_on_findings_that_they_cannot_see(shop, client):
    editor = client("editor")
    assert "Your access does not cover the reason" in editor.text(day_page(6))
    for n in (3, 6):
        assert editor.post(f"{day_page(n)}/reject", reason="blind", seen=10**6).status_code == 403
    assert shop.project.decisions("shop", "2024-01-06") == []


def test_a_window_opens_and_closes(shop, client):
    today = datetime.now(UTC).date()
    for last, status in ((today + timedelta(1), 200), (today - timedelta(1), 404)):
        shop.write("access.yml", f"{POLICIES}  - {{roles: viewer, access: data, during: {{to: {last}}}}}\n")
        assert client("viewer").get("tables/raw.payroll/rows").status_code == status


@pytest.mark.slow
def test_a_broken_policy_file_closes_the_pages(shop, client):
    shop.write("access.yml", "policies:\n  - {datasets: [raw.payroll], acess: hidden}\n")
    response = client().get("tables")
    assert response.status_code == 500 and "payroll" not in response.text
    assert "access.yml:2: 'acess' is not a setting. Did you mean 'access'?" in shop.cli("check").output


@pytest.mark.slow
def test_no_command_log_event_or_record_has_a_personal_value(planted, tmp_path, capfd, caplog, monkeypatch):
    shop = Workspace(tmp_path / "copy")
    shop.become_copy_of(planted)
    shop.approve(4)
    caplog.set_level(logging.INFO)
    commands = [
        ("run", "shop", "--from", "2024-01-03", "--to", "2024-01-07"),
        ("status",),
        ("diagnose", "marts.sales", "--date", "2024-01-04"),
        ("why", "marts.sales", "--where", "id = 201", "--column", "contact"),
        ("why", "raw.orders", "--where", "id = 201", "--forward"),
        ("diff", "marts.sales", "1", "2"),
        ("search", "email"),
        ("debt",),
        ("monitor",),
    ]
    told = [planted.first_run.output]
    told += (shop.cli(*command, *form).output for command in commands for form in ((), ("--json",)))
    told += [shop.cli(*commands[3], "--prov").output, json.dumps(shop.project.events())]
    told += [*capfd.readouterr(), caplog.text, repr(shop.project.profile("raw.orders", "2024-01-01"))]
    state = (path for path in (shop.root / ".headwater").rglob("*") if path.is_file())
    kept = [path for path in state if "lake" not in path.relative_to(shop.root).parts]
    told += (path.read_bytes().decode("latin-1") for path in kept)
    assert [text[:3000] for text in told if re.search(f"(?i)zq7marker|{BORN}|{BORN:,}", text)] == []
    assert "HEADWATER_SHOW_PII=1" in planted.first_run.output
    monkeypatch.setenv("HEADWATER_SHOW_PII", "1")
    assert all(EMAIL in shop.cli(*commands[at], "--json").output.lower() for at in (0, 1, 3, 5))
