"""Every route, found from the application itself, is tried by each kind of user."""

import re
import subprocess
import sys
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.library.web.client import day_page

EVENTS = "api/v1/lineage"
FIELDS = {
    "first": "2024-01-03",
    "last": "2024-01-03",
    "table": "raw.orders",
    "reason": "why not",
    "seen": 999,
}
QUERY = "?target=raw.orders.amount&day=2024-01-04&table=raw.orders&first=2024-01-03&last=2024-01-03"
# They show the names of tables and columns, or list only what the user may read.
OPEN_TO_ANY_READER = {"", "dags/shop", "tables", "lineage", "releases", "static/1/base.css"}
OPEN_TO_ANY_READER |= {"search", "search/suggestions", "debt", "debt/report", "models", "branches"}


@pytest.fixture
def branch(served):
    model = served.write("dbt_project/models/marts/previewed.sql", "from {{ source('raw', 'orders') }}")
    served.project.preview("change")
    model.unlink()
    yield "change"
    served.project.drop_branch("change")


@pytest.fixture
def routes(client, served, branch):
    """Each method's paths, filled in with things of the pipeline shop."""
    from headwater.web.app import app

    run = client().post("pipelines/shop/runs", first="2024-01-01").headers["location"].rpartition("/")[2]
    attempt = re.search(r"/samples/(\d+)/", client().html(day_page(4)))[1]
    values = {"pipeline": "shop", "dag": "shop", "dag_id": "shop", "run_id": run, "day": "2024-01-04"}
    values |= {"attempt": attempt, "position": 0, "number": 1, "version": 1, "subject": "spend"}
    found = {"GET": [], "POST": []}
    for route in app.routes:
        (method,) = route.methods
        name = {"static": "base.css", "branches": branch}.get(route.path.split("/")[1], "raw.orders")
        found[method].append(route.path_format.format(name=name, **values)[1:])
    assert len(found["GET"]) > 15 and len(found["POST"]) > 5
    return found


def forms(routes):
    return [path for path in routes["POST"] if path not in (EVENTS, "search/votes")]


@pytest.mark.slow
def test_every_route_needs_a_login(routes, client):
    anonymous, stale = client(None), client(None)
    for method, paths in routes.items():
        for path in paths:
            stale.http.cookies["_token"] = "no.longer.valid"
            assert anonymous.http.request(method, path + QUERY).status_code == 401, path
            assert stale.http.request(method, path + QUERY).status_code in (401, 403), path
    for path in routes["GET"]:
        login = urlsplit(anonymous.get(path + QUERY).headers["location"])
        assert login.path == "/api/v2/auth/login"
        assert parse_qs(login.query) == {"next": [f"/headwater/{path}{QUERY}"]}


@pytest.mark.slow
def test_a_viewer_reads_every_page_and_changes_nothing(routes, client, served):
    viewer = client("viewer")
    for path in routes["GET"]:
        response = viewer.get(path + QUERY)
        assert response.status_code == 200, path
        assert "default-src 'none'; script-src 'self';" in response.headers["content-security-policy"]
        assert 'method="post"' not in response.text
    for path in forms(routes):
        response = viewer.post(path, **FIELDS)
        assert (response.status_code, "right to edit" in response.text) == (403, True), path
    assert served.project.decisions("shop", "2024-01-04") == []


def test_rights_to_one_dag_give_none_to_another_pipeline(routes, client):
    clerk = client("clerk")
    for path in routes["GET"]:
        assert clerk.get(path + QUERY).status_code == (200 if path in OPEN_TO_ANY_READER else 403), path
    for path in forms(routes):
        assert clerk.post(path, **FIELDS).status_code == 403, path
    for path in ("", "releases", "dags/shop"):
        assert "/pipelines/shop" not in clerk.html(path)
    assert clerk.get(day_page(2, "lonely")).status_code == 403
    assert "Approve and publish" in clerk.text(day_page(2, "billing"))
    assert "/dags/invoices/runs/" in clerk.html(
        clerk.post("pipelines/billing/runs", first="2024-01-01").headers["location"]
    )


@pytest.mark.parametrize(
    "headers",
    [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://testserver:81"},
        {"Origin": "null"},
    ],
)
def test_no_form_is_taken_from_another_site(routes, client, headers):
    admin = client()
    for path in forms(routes):
        response = admin.post(path, headers, **FIELDS)
        assert (response.status_code, "another site" in response.text) == (403, True), path


def test_no_form_is_taken_without_the_users_own_token(routes, client):
    admin = client()
    for path in forms(routes):
        for token in ("", "é", client("editor").token):
            response = admin.post(path, {}, token=token, **FIELDS)
            assert (response.status_code, "not made for this login" in response.text) == (403, True), path


def loaded_by(code):
    listing = f"import sys; {code}; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", listing], check=True, capture_output=True, text=True)
    return set(done.stdout.split())


@pytest.mark.slow
def test_the_plugin_loads_no_page_and_the_pages_load_no_engine(app):
    ours = {name for name in loaded_by("import headwater.web.plugin") if name.startswith("headwater")}
    timetable = {"headwater.timetable", *(f"headwater.project{name}" for name in ("", ".days", ".errors"))}
    assert ours == {"headwater", "headwater.web", "headwater.web.plugin", *timetable}
    assert not loaded_by("import headwater.web.app") & {"dbt", "great_expectations", "pyspark", "pysail"}
