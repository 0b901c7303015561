"""Days that are held for one cause are shown, alerted and decided together."""

import json
import re

import pytest

from headwater.project.errors import UsageError
from headwater.state import outcomes
from headwater.state.database import Database
from headwater.state.findings import LEARNED, Check, Finding, Severity
from headwater.state.outcomes import Outcome, Status
from tests.library.workspace import Workspace, at_most, daily, day, expect, statuses


def deliver(shop, n, factor=1, *, gaps=False):
    amounts = [round((100 + i + n % 3) * factor) for i in range(40)]
    shop.deliver(n, *(("" if gaps and i % 2 else 100 * n + i, a) for i, a in enumerate(amounts)))


def incidents(shop):
    return [[on.day for on in found.dates] for found in shop.project.status().pipelines[0].incidents]


def suggested(shown):
    return [
        [*found.split(), "--reason", "checked"]
        for found in re.findall(r"headwater (approve .*) --reason", shown)
    ]


@pytest.fixture(scope="module")
def repriced(tmp_path_factory):
    """Days 1 to 10 are published. From day 11 amounts are in cents, and 11 to 14 are held."""
    shop = Workspace(tmp_path_factory.mktemp("repriced") / "shop")
    shop.source()
    for n in range(1, 15):
        deliver(shop, n, 100 if n > 10 else 1)
    assert statuses(shop.run(1, 14)) == "p" * 10 + "hhhh"
    return shop


@pytest.fixture
def changed(shop, repriced):
    shop.become_copy_of(repriced)
    return shop


@pytest.fixture
def limited(shop):
    """A suite holds days 1 to 3."""
    shop.source()
    shop.suite("raw.orders", at_most("amount", 100), at_most("id", 100))
    for n in (1, 2, 3):
        shop.deliver(n, (n, 900 + n))
    assert statuses(shop.run(1, 3)) == "hhh"
    return shop


def test_a_lasting_change_is_shown_once_with_one_command(changed):
    shown = changed.cli("status").stdout
    assert "2024-01-11 is held, and so are 2024-01-12 to 2024-01-14: one incident of 4 days" in shown
    assert (shown.count("  error "), len(suggested(shown))) == (1, 1)
    (pipeline,) = json.loads(changed.cli("status", "--json").stdout)["pipelines"]
    (incident,) = pipeline["incidents"]
    assert incident["days"] == [held["date"] for held in pipeline["held"]]
    assert incident["review_id"] in suggested(shown)[0]


def test_a_day_that_joins_is_reported_with_its_incident(changed):
    deliver(changed, 15, 100)
    done = changed.cli("run", "shop", "--date", day(15))
    assert (done.exit_code, "one incident of 5 days" in done.stdout) == (3, True)
    assert all(f"error raw.orders {day(n)}" in done.stdout for n in (11, 15))
    assert changed.cli(*suggested(done.stdout)[0]).exit_code == 0
    assert changed.days("raw.orders") == list(range(1, 16))


@pytest.mark.parametrize(("named", "new_normal"), [(11, False), (13, False), (14, False), (13, True)])
def test_approving_any_day_releases_the_incident_at_once(changed, named, new_normal):
    result = changed.project.approve("shop", day(named), reason="cents", new_normal=new_normal)
    assert result.release.days == tuple(map(day, range(11, 15)))
    assert {finding.day for finding in result.waived} == {day(11), day(named)}
    deliver(changed, 15, 100)
    assert statuses(changed.run(15)) == "p"


@pytest.mark.parametrize("new_normal", [False, True])
def test_the_same_check_at_another_size_is_another_incident(changed, new_normal):
    for n in (13, 14):
        deliver(changed, n, 100_000)
    changed.run(13, 14)
    assert incidents(changed) == [[11, 12], [13, 14]]
    assert statuses(changed.project.approve("shop", day(12), reason="cents", new_normal=new_normal)) == "pp"
    assert incidents(changed) == [[13, 14]]


@pytest.mark.parametrize(("faulty", "groups"), [(11, [[11, 12, 13, 14]]), (13, [[11, 12, 14], [13]])])
def test_a_further_finding_is_not_waived_with_another_day(changed, faulty, groups):
    deliver(changed, faulty, 100, gaps=True)
    changed.run(faulty)
    assert incidents(changed) == groups
    assert changed.approve(14).settled
    assert incidents(changed) == [[faulty]]


def test_a_rejection_covers_the_incident_unless_it_is_alone(changed):
    assert changed.project.reject("shop", day(14), reason="a test file", alone=True) == [day(14)]
    done = changed.cli("reject", "shop", "--date", day(12), "--reason", "in cents")
    assert done.stdout == "Rejected 2024-01-11 to 2024-01-13 of shop.\n"
    assert incidents(changed) == [[11, 12, 13], [14]]


def test_a_rules_days_are_all_shown_and_the_suggested_command_decides_them(limited):
    limited.deliver(2, (999, 5))
    limited.run(2)
    assert incidents(limited) == [[1, 3], [2]]
    shown = limited.cli("status", "--date", day(3)).stdout
    assert "901" in shown and "903" in shown
    limited.deliver(4, (4, 904))
    limited.run(4)
    (command,) = suggested(shown)
    assert limited.cli(*command).exit_code == 0
    assert limited.days("raw.orders") == [1, 3]


def test_naming_one_day_of_a_rule_publishes_no_other_days_rows_and_says_what_it_waived(limited):
    done = limited.cli("approve", "shop", "--date", day(2), "--reason", "a real order")
    assert (done.exit_code, limited.days("raw.orders"), incidents(limited)) == (0, [2], [[1, 3]])
    assert done.stdout.count("raw.orders 2024-01-02: in 1 of 1 row, amount") == 1
    assert done.stdout.startswith("waived raw.orders 2024-01-02: in 1 of 1 row, amount")
    (for_the_rest,) = suggested(done.stdout)
    assert (limited.cli(*for_the_rest).exit_code, limited.days("raw.orders")) == (0, [1, 2, 3])


def test_every_waived_finding_is_printed(shop):
    shop.source()
    shop.suite("raw.orders", *(at_most("amount", limit) for limit in range(12)))
    shop.deliver(1, (1, 999))
    shop.run(1)
    done = shop.cli("approve", "shop", "--date", day(1), "--reason", "checked")
    assert done.stdout.count("waived raw.orders") == 12


def test_an_incidents_id_rejects_all_of_it(limited):
    (incident,) = json.loads(limited.cli("status", "--json").stdout)["pipelines"][0]["incidents"]
    rejected = limited.project.reject("shop", day(2), reason="wrong", reviewed=incident["review_id"])
    assert rejected == [day(1), day(2), day(3)]


def test_a_good_day_or_another_size_starts_another_incident(limited):
    limited.deliver(4, *((i, 999) for i in range(50)))
    limited.deliver(5, (5, 5))
    limited.deliver(6, (6, 999))
    limited.run(4, 6)
    assert incidents(limited) == [[1, 2, 3], [4], [6]]
    with pytest.raises(UsageError, match="Other faults hold 2024-01-04"):
        limited.approve(1, 4)


def test_days_that_a_held_snapshot_holds_are_released_with_any_of_them(shop):
    shop.source()
    shop.source("stores", load="snapshot", path="landing/stores.csv")
    shop.suite("raw.stores", at_most("amount", 100))
    shop.write("landing/stores.csv", "id,amount\n1,999\n")
    for n in (1, 2, 3):
        shop.deliver(n, (n, 5))
        assert statuses(shop.run(n)) == "h"
    assert incidents(shop) == [[1, 2, 3]]
    assert statuses(shop.approve(2)) == "ppp"


@pytest.mark.slow
def test_a_day_whose_window_lacked_the_approved_one_is_released_with_it(shop):
    shop.source()
    shop.suite("raw.orders", at_most("amount", 100))
    total = "select max(_day) as _day, sum(amount) as total from {{ source('raw', 'orders').render() }}"
    shop.model("marts.rolling", daily(lookback_days=1) + total)
    shop.suite("marts.rolling", expect("column_values_to_be_between", column="total", min_value=50))
    for n, amount in enumerate((60, 999, 5, 5), 1):
        shop.deliver(n, (n, amount))
    assert statuses(shop.run(1, 4)) == "phhh"
    result = shop.approve(2)
    assert (statuses(result), result.settled, incidents(shop)) == ("pp", True, [[4]])


@pytest.mark.slow
def test_a_day_whose_parent_rows_were_held_is_released_with_them(shop):
    shop.source()
    shop.source("refunds", optional=True)
    shop.suite("raw.orders", at_most("amount", 100))
    for name in ("orders", "refunds"):
        shop.model(
            f"marts.{name}", daily(independent_days=True) + f"select * from {{{{ source('raw', '{name}') }}}}"
        )
    shop.dbt_tests("refunds", id=[{"relationships": {"arguments": {"to": "ref('orders')", "field": "id"}}}])
    for n, amount in enumerate((5, 999, 5), 1):
        shop.deliver(n, (n, amount))
    shop.deliver(3, (2, 5), name="refunds")
    assert statuses(shop.run(1, 3)) == "phh"
    assert statuses(shop.approve(2)) == "pp"


def test_only_an_incidents_first_day_alerts(limited, monkeypatch):
    from headwater.airflow import alerts, messages

    monkeypatch.setattr(alerts, "get_current_context", dict)
    sent = []

    def fails(context):
        raise OSError("the mail server is down")

    def run(n, row, notifier=lambda context: sent.append(context["headwater"]["summary"][:10])):
        limited.deliver(n, row)
        days = limited.run(n).days
        alerts.alert_of_held_days(limited.project, "shop", days, [notifier])
        return messages.explain_held(limited.project, "shop", days)

    run(4, (4, 999), fails)
    run(5, (5, 999))  # no one has been told yet
    logged = run(6, (6, 999))
    assert logged.startswith("2024-01-06 is held: raw.orders") and "one incident of 6 days" in logged
    limited.approve(1, 5)
    run(7, (7, 999))
    assert sent == ["2024-01-05"]
    for n, row in ((8, (999, 5)), (8, (999, 5)), (8, (8, 5)), (8, (999, 5))):
        run(n, row)
    assert sent == ["2024-01-05", "2024-01-08", "2024-01-08"]


@pytest.mark.parametrize(
    "contract", [{"delivered": "weekdays"}, {"optional": True}, {"allow_empty": True}, {}]
)
def test_days_without_rows_do_not_split_an_incident(shop, contract):
    shop.source(**contract)
    shop.suite("raw.orders", at_most("amount", 100))
    for n in (5, 8):
        shop.deliver(n, (n, 900))
    for n in (6, 7) if "allow_empty" in contract else ():
        shop.deliver(n)
    assert statuses(shop.run(5, 8)) == ("hpph" if contract else "hwwh")
    assert incidents(shop) == [[5, 8]]


def test_only_the_failing_sources_rows_end_its_incident(shop):
    shop.source(delivered="weekdays")
    shop.source("visits")
    shop.suite("raw.orders", at_most("amount", 100))
    for n in range(5, 11):
        shop.deliver(n, (n, 1), name="visits")
    for n, amount in {5: 900, 8: 900, 9: 5, 10: 900}.items():
        shop.deliver(n, (n, amount))
    assert statuses(shop.run(5, 10)) == "hpphph"
    assert incidents(shop) == [[5, 8], [10]]


def test_an_approval_names_the_days_that_it_leaves_held(changed):
    for n in (13, 14):
        deliver(changed, n, 100_000)
    changed.run(13, 14)
    done = changed.cli("approve", "shop", "--date", day(11), "--reason", "cents")
    assert (done.exit_code, "Still held, 2 other days: 2024-01-13 to 2024-01-14" in done.stdout) == (0, True)


def test_an_approval_runs_again_the_later_days_of_its_column_in_other_incidents(changed):
    for n, factor in {12: 135, 13: 175, 14: 220}.items():
        deliver(changed, n, factor)
    changed.run(12, 14)
    assert incidents(changed) == [[11, 12, 13], [14]]
    assert statuses(changed.approve(11)) == "pppp"


@pytest.mark.parametrize(
    ("name", "column", "size", "groups"),
    [
        ("format", "kind", 0.02, [[1, 2]]),
        ("segment", "kind", None, [[1, 2]]),
        ("segment", "kind", 1, [[1], [2]]),
        ("format", "note", 0.4, [[1], [2]]),
    ],
)
def test_findings_about_one_columns_text_are_one_cause(shop, name, column, size, groups):
    shop.source()
    found = {1: ("categories", "kind", 0.4), 2: (name, column, size)}
    held = [
        Outcome(
            "shop",
            day(n),
            Status.HELD,
            (Finding(Check("raw.orders", c, check, Severity.ERROR, LEARNED), "", size=s),),
        )
        for n, (check, c, s) in found.items()
    ]
    with Database(shop.project.settings).transaction() as connection:
        outcomes.record(connection, "run", held)
    assert incidents(shop) == groups


def test_the_status_of_one_day_counts_all_that_are_held(limited):
    limited.run(4)
    shown = limited.cli("status", "--date", day(9)).stdout
    assert "held      3 days: 2024-01-01 to 2024-01-03" in shown and "waiting   1 day: 2024-01-04" in shown
    assert "is held" not in shown
