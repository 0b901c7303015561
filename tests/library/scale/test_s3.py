"""What differs when the lake is in S3."""

import re
import subprocess
import sys
import traceback
from threading import Lock

import pytest
import sqlalchemy as sa

from headwater.project.errors import ProjectError, TransientError
from headwater.state.database import Database
from tests.library.dbt.test_dev_target import dbt
from tests.library.lake.test_iceberg import assert_agree
from tests.library.servers import HOST, free_port
from tests.library.workspace import at_most, daily, day, statuses


@pytest.fixture
def pipeline(shop, on_postgres, on_s3):
    shop.source(quarantine_up_to="50%", key=["id"])
    shop.source("stock", load="merge", key=["id"])
    shop.suite("raw.orders", at_most("amount", 100))
    shop.job("orders", "raw_orders", "return raw_orders", independent_days=True)
    shop.model("marts.lines", daily() + "select * from {{ source('clean', 'orders') }}")
    shop.model(
        "marts.log", "{{ config(materialized='incremental', unique_key='id') }} from {{ ref('lines') }}"
    )
    shop.dbt_tests("lines", id=["unique"])
    for n in (1, 2, 3):
        shop.deliver(n, (n, 5), (10 + n, 500))
        shop.deliver(n, (1, n), name="stock")
    shop.run(1)
    return shop


@pytest.mark.slow
def test_every_verb(pipeline, caplog):
    caplog.set_level("DEBUG")
    shop, project = pipeline, pipeline.project
    shop.deliver(2, (2, 700))
    assert statuses(shop.run(2, 3)) == "hp"
    assert "700" in shop.cli("status", "--date", day(2)).stdout
    assert (
        project.sql("select max(amount) as n from quarantine.raw_orders", held=day(2))["n"][0].as_py() == 700
    )
    assert project.reject("shop", day(2), reason="wrong") == [day(2)]
    assert statuses(shop.approve(2)) == "p"
    assert project.diagnose("marts.lines.amount", day(2)).causes
    assert "marts.log" in shop.cli("impact", "raw.orders", "--date", day(2)).stdout
    shop.deliver(2, (2, 7))
    assert project.repair("raw.orders", day(2)).result.settled
    assert shop.column("select amount from marts.log") == [5, 5, 7]
    for table in ("marts.lines", "marts.log", "raw.stock"):
        assert_agree(shop, table)
    assert "raw.orders.amount" in shop.cli("lineage", "marts.log.amount").stdout
    assert "ERROR=0" in dbt(shop, "build")
    assert "s3cr" not in caplog.text + str(project.events())


@pytest.mark.slow
def test_a_fault_at_any_step_is_transient(pipeline, on_s3):
    """Each try takes up the last one's work, and has requests of one new kind refused, until none is left."""
    project, refused, failing, lock = pipeline.project, set(), [], Lock()

    def fails(method, path):
        kind = (method, re.search(r"deliveries|releases|tables/\w+/\w+/data|$", path)[0])
        with lock:
            if not failing and kind not in refused:
                failing.append(kind)
            return kind in failing

    database = Database(project.settings)
    on_s3.fails, result = fails, None
    while result is None:
        refused.update(failing)
        failing.clear()
        unfinished = next(
            (run.id for run in database.rows(sa.text("select id from runs where not finished"))), None
        )
        try:
            result = project.run("shop", day(2), resume=unfinished)
        except TransientError as error:
            assert str(error).startswith("S3 failed at s3://lake"), failing
            assert "s3cr" not in "".join(traceback.format_exception(error))
    assert (statuses(result), failing) == ("p", [])
    assert {("HEAD", "deliveries"), ("GET", "tables/marts/log/data"), ("PUT", "releases")} <= refused


@pytest.mark.slow
def test_a_fault_in_a_query_is_transient(shop, on_s3):
    shop.source()
    shop.deliver(1, (1, 5))
    shop.run(1)
    on_s3.fails = lambda method, path: path.endswith(".parquet")
    with pytest.raises(TransientError, match="S3 failed"):
        shop.project.sql("from raw.orders")


@pytest.mark.slow
def test_a_query_fetches_only_its_days(shop, on_s3):
    shop.source()
    for n in (1, 2, 3):
        shop.deliver(n, (n, 5))
    shop.run(1, 3)
    on_s3.fails = lambda method, path: str(day(2)) in path
    assert shop.column(f"select id from raw.orders where _day = '{day(3)}'") == [3]


@pytest.mark.parametrize("wrong", ["server", "bucket"])
def test_a_store_that_is_not_there(shop, on_s3, monkeypatch, wrong):
    shop.source()
    shop.deliver(1, (1, 5))
    if wrong == "server":
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{HOST}:{free_port()}")
    else:
        monkeypatch.setenv("HEADWATER_LAKE", "s3://nope")
    with pytest.raises(TransientError, match=r"Could not connect|bucket does not exist"):
        shop.run(1)


@pytest.mark.parametrize("address", ["gs://lake", "s3://", "s3://id:s3cr@lake/x", "s3://lake/a*"])
def test_an_address_that_is_refused(shop, monkeypatch, address):
    monkeypatch.setenv("HEADWATER_LAKE", address)
    with pytest.raises(ProjectError, match="must be a folder, or s3://") as raised:
        shop.project.releases()
    assert "s3cr" not in str(raised.value)


def test_a_missing_library_names_the_extra(shop, on_s3, monkeypatch):
    monkeypatch.setitem(sys.modules, "s3fs", None)
    monkeypatch.delitem(sys.modules, "headwater.lake.storage.s3", raising=False)
    with pytest.raises(ProjectError, match="`s3` extra"):
        shop.project.releases()


@pytest.mark.slow
def test_the_embedded_set_up_loads_no_client(shop):
    shop.source()
    shop.deliver(1, (1, 5))
    script = """
import sys, headwater
headwater.open(".").run("shop", "2024-01-01")
assert not {"s3fs", "psycopg"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], cwd=shop.root, check=True)


@pytest.mark.slow
def test_a_connect_server_reads_and_writes_the_bucket_itself(shop, on_s3, monkeypatch):
    """Sail stands in for a cluster here, since Apache Spark lacks hadoop-aws."""
    monkeypatch.setenv("AWS_ENDPOINT", on_s3.endpoint)
    monkeypatch.setenv("AWS_ALLOW_HTTP", "true")
    script = """
import sys
from pysail.spark import SparkConnectServer
server = SparkConnectServer("127.0.0.1", 0)
server.start()
print(server.listening_address[1], flush=True)
sys.stdin.read()"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        monkeypatch.setenv("HEADWATER_SPARK", f"sc://{HOST}:{server.stdout.readline().strip()}")
        shop.source(allow_empty=True)
        shop.job("orders", "raw_orders, day", "return raw_orders")  # so that it runs day by day
        shop.deliver(1, (1, 5))
        shop.deliver(2)
        assert statuses(shop.run(1, 2)) == "pp"
        assert shop.column("select amount from clean.orders") == [5]
        assert not [path for path in shop.lake_files() if path.startswith("scratch")]

        project = shop.project
        on_s3.fails = lambda method, path: method == "PUT" and "/output/" in path
        with pytest.raises(TransientError, match="Spark could not use the lake") as raised:
            project.run("shop", day(1), force=True)
        assert "s3cr" not in str(raised.value)

        on_s3.fails = lambda method, path: False
        inputs = f"{project.settings.lake}/tables/raw/orders/data"
        project.progress = lambda step: (
            step.startswith("clean.orders") and on_s3.files.rm(inputs, recursive=True)
        )
        with pytest.raises(TransientError, match="It sees 0 of the 1 rows"):
            project.run("shop", day(1), force=True)

        project.progress = lambda step: step == f"clean.orders, {day(2)}" and server.kill()
        with pytest.raises(TransientError, match="Spark failed"):
            project.run("shop", day(1), day(2), force=True)
