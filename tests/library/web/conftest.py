import subprocess

import pytest

from tests.library.features.monitored import declare
from tests.library.web.client import COLUMNS, ORDERS_MONITOR, Client, deliver_orders
from tests.library.web.server import airflow_app, configured
from tests.library.workspace import Workspace, at_most, daily


@pytest.fixture(scope="session")
def airflow_server(tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    return home, airflow_app(home)


@pytest.fixture
def app(airflow_server):
    home, found = airflow_server
    with configured(home):
        yield found


@pytest.fixture(scope="session")
def lake(tmp_path_factory):
    """In shop, days 1 to 3 are published, 4 and 5 are held, 6 waits and 7 lacks a column. The rest have a day each."""
    shop = Workspace(tmp_path_factory.mktemp("lake") / "shop")
    shop.source(columns=COLUMNS, owner="finance", description="One row per order.")
    shop.suite("raw.orders", at_most("amount", 100))
    shop.model(
        "marts.sales",
        daily(independent_days=True)
        + "select _day, id, amount * 100 as cents, email as contact from {{ source('raw', 'orders') }}",
    )
    shop.suite("marts.sales", at_most("cents", 10_000))
    declare(shop, "spend", **ORDERS_MONITOR)
    for n in range(1, 6):
        deliver_orders(shop, n, *([900 + n] if n > 3 else []))
    shop.deliver(7, (1,), header="id")
    shop.run(1, 2)
    shop.run(3, 7)
    for pipeline, name in (("billing", "bills"), ("idle", "naps"), ("lonely", "strays")):
        shop.source(name, pipeline=pipeline)
        shop.suite(f"raw.{name}", at_most("amount", 100))
        shop.deliver(1, (1, 5), name=name)
        shop.deliver(2, (2, 500), name=name)
        shop.run(1, 2, pipeline=pipeline)
    return shop


@pytest.fixture
def served(lake, monkeypatch):
    monkeypatch.setenv("HEADWATER_PROJECT", str(lake.root))
    return lake


@pytest.fixture
def copy(lake, new_workspace, monkeypatch):
    """For a test that changes the lake."""
    shop = new_workspace()
    # In another process: closing the database's file in this one would drop SQLite's locks on the shared lake.
    subprocess.run(["cp", "-Rp", f"{lake.root}/.", shop.root], check=True)
    monkeypatch.setenv("HEADWATER_PROJECT", str(shop.root))
    return shop


@pytest.fixture
def client(app):
    return lambda user="admin": Client(app, user)
