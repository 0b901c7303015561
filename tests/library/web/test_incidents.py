import pytest

from tests.library.execute.test_incidents import deliver
from tests.library.web.client import day_page
from tests.library.web.test_actions import decided, started
from tests.library.workspace import at_most, statuses


@pytest.fixture
def shop(shop, monkeypatch):
    monkeypatch.setenv("HEADWATER_PROJECT", str(shop.root))
    return shop


@pytest.mark.slow
def test_a_change_is_decided_from_the_page_of_any_of_its_days(client, shop):
    shop.source()
    for n in range(1, 14):
        deliver(shop, n, 100 if n > 10 else 1)
    assert statuses(shop.run(1, 13)).endswith("phhh")
    admin = client()
    assert "One incident of 3 days 2024-01-11 to 2024-01-13" in admin.text(day_page(12))
    _, conf = started(admin, admin.decide("approve", 12, last="all"))
    assert [bool(decided(shop, n)) for n in (11, 12, 13)] == [True, False, False]
    assert statuses(shop.project.run_approved("shop", conf["date"], conf["to"])) == "ppp"


def test_a_days_page_keeps_its_warnings_through_reruns_and_rollbacks(client, shop):
    shop.source(learned={"scale": "warn", "drift": "off"})
    shop.suite("raw.orders", at_most("amount", 1000, severity="warning"))
    for n in range(1, 12):
        deliver(shop, n, 100 if n > 10 else 1)
    shop.run(1, 10)
    shop.run(11)
    admin = client()
    for step in (
        lambda: shop.run(11),
        lambda: shop.run(11, force=True),
        lambda: [shop.project.rollback(number, reason="a drill") for number in (1, 3)],
    ):
        step()
        assert "0 errors, 2 warnings" in admin.text(day_page(11))
