from urllib.parse import unquote

import pytest

from tests.library.execute.test_review import hold_for_three_faults
from tests.library.web.client import MARKUP, day_page, deliver_orders, words
from tests.library.workspace import day


def started(client, response):
    """The run as Airflow's own API has it."""
    assert response.status_code == 303, response.text
    *_, dag, run = response.headers["location"].split("/")
    found = client.http.get(f"http://testserver/api/v2/dags/{dag}/dagRuns/{run}").json()
    assert found["dag_run_id"] == unquote(run)
    return found["triggering_user_name"], found["conf"]


def decided(shop, n, pipeline="shop"):
    return [(d.user, d.reason, d.rejects) for d in shop.project.decisions(pipeline, day(n))]


def test_a_range_is_run_in_the_users_name(client, served):
    editor = client("editor")
    response = editor.post("pipelines/shop/runs", first=day(1), last=day(3))
    assert started(editor, response) == ("editor", {"date": "2024-01-01", "to": "2024-01-03"})
    assert "Queued in Airflow" in editor.text(response.headers["location"])
    assert started(editor, editor.post("pipelines/shop/runs", first=day(2), last=""))[1]["to"] == "2024-01-02"
    assert editor.post("pipelines/shop/runs", first=day(3), last=day(1)).status_code == 400


@pytest.mark.slow
def test_an_approval_is_recorded_for_the_login_and_runs_in_airflow(client, copy):
    editor, before = client("editor"), copy.project.releases()
    response = editor.decide("approve", 4, last=day(5), user="someone else")
    conf = {"date": "2024-01-04", "to": "2024-01-05", "approved": True, "new_normal": False}
    assert started(editor, response) == ("editor", conf)
    assert decided(copy, 4) == decided(copy, 5) == [("editor", "checked", False)]
    assert copy.project.releases() == before
    release = copy.project.run_approved("shop", day(4), day(5)).release
    assert "Approved by editor 2024-01-04 to 2024-01-05 checked" in editor.text(f"releases/{release.number}")


@pytest.mark.slow
def test_a_rejected_day_stays_held_and_can_still_be_approved(client, copy):
    admin = client()
    page = admin.html(admin.decide("reject", 4, reason=MARKUP).headers["location"])
    assert decided(copy, 4) == [("admin", MARKUP, True)]
    assert "2024 Rejected" in words(page) and "Failed: amount" in words(page) and MARKUP not in page
    assert admin.decide("approve", 4).status_code == 303
    assert copy.project.run_approved("shop", day(4)).release


def test_findings_that_were_not_shown_are_not_approved(client, copy):
    admin = client()
    seen = admin.html(day_page(4)).partition('name="seen" value="')[2].partition('"')[0]
    deliver_orders(copy, 4, 555)
    copy.run(4)
    assert "changed since this page was loaded" in admin.decide("approve", 4, seen=seen).text
    assert "changed since this page was loaded" in admin.decide("approve", 4, last=day(6)).text
    assert decided(copy, 4) == []


def test_through_lists_the_later_findings(client, served):
    page = client().text(day_page(4))
    assert "Through 2024-01-05" in page and "2024-01-05 raw.orders: in 1 of 6 rows, amount" in page


def test_an_incident_is_listed_once_and_decided_whole_from_any_of_its_days(client, copy):
    admin = client()
    assert "2024-01-04 to 2024-01-05 Held One incident of 2 days" in admin.text("pipelines/shop")
    page = admin.text(day_page(5))
    assert "All 2 days of this incident" in page and "2024-01-04 raw.orders: in 1 of 6 rows, amount" in page
    _, conf = started(admin, admin.decide("approve", 5, last="all"))
    assert (conf["date"], conf["to"]) == ("2024-01-04", "2024-01-05")
    assert decided(copy, 4) == decided(copy, 5) == [("admin", "checked", False)]


def test_through_stops_at_another_fault(client, shop, monkeypatch):
    hold_for_three_faults(shop)
    monkeypatch.setenv("HEADWATER_PROJECT", str(shop.root))
    admin = client()
    assert admin.decide("approve", 1, last=day(3), seen=10**6).status_code == 400
    assert "Through" not in admin.text(day_page(1))
    assert [decided(shop, n) for n in (1, 2, 3)] == [[], [], []]


def test_what_cannot_be_approved_is_refused_with_the_reason(client, copy):
    admin = client()
    assert "needs a reason" in admin.decide("approve", 4, reason="  ").text
    assert "2024-01-07 cannot be approved" in admin.decide("approve", 7).text
    assert "no working DAG" in admin.decide("approve", 2, "lonely").text
    assert decided(copy, 4) == decided(copy, 7) == decided(copy, 2, "lonely") == []


def test_a_run_of_a_paused_dag_says_why_it_waits(client, served):
    admin = client()
    following = admin.post("pipelines/idle/runs", first=day(1)).headers["location"]
    assert "The DAG idle is paused" in admin.text(following)


@pytest.mark.slow
def test_a_repair_shows_its_plan_and_runs_in_airflow(client, copy):
    admin, before = client(), copy.project.releases()
    asked = {"table": "raw.orders", "first": day(2), "last": day(2)}
    assert "Nothing to rebuild" in admin.post("repair/plan", **asked).text
    deliver_orders(copy, 2, 15)
    plan = admin.post("repair/plan", **asked).text
    assert "raw.orders 2024-01-02 a new delivery marts.sales 2024-01-02 reads raw.orders" in words(plan)
    assert 'action="/headwater/pipelines/shop/repairs"' in plan
    conf = {"date": "2024-01-02", "to": "2024-01-02", "repair": "raw.orders", "force": False}
    assert started(admin, admin.post("pipelines/shop/repairs", **asked)) == ("admin", conf)
    assert copy.project.releases() == before
