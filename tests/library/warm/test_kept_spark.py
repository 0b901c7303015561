"""Apache Spark stays up between runs, and carries nothing from one to the next."""

import os

import pytest
from pyspark.errors import PySparkException
from pyspark.sql import functions as F

from headwater._compat.pyspark.sessions import connect
from headwater.spark.kept.lease import borrowed
from headwater.spark.session_pool import SessionPool
from tests.library.warm.machine import eventually, is_gone


@pytest.fixture
def kept(machine, monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("SPARK_") and "CONNECT_MODE" not in name]:
        monkeypatch.delenv(name)  # which a Spark of this process's own has set
    for name, value in machine.variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    return machine


@pytest.mark.slow
@pytest.mark.needs("java")
def test_runs_share_a_jvm_and_nothing_else(kept, monkeypatch, tmp_path, capfd):
    def look():
        print("from a UDF", flush=True)
        return f"{os.environ.get('SHOP_PASSWORD')} {os.getpid()}"

    def run(number):
        monkeypatch.setenv("SHOP_PASSWORD", f"hunter{number}")
        (tmp_path / "rates.csv").write_text(f"{number}\n")
        pool = SessionPool(tmp_path, "UTC")
        spark = pool.get("local[1]")
        assert spark.read.csv("rates.csv").cache().first()[0] == str(number)
        password, python = spark.range(1).select(F.udf(look)()).first()[0].split()
        assert password == f"hunter{number}"
        assert not spark.catalog.tableExists("mine")
        spark.range(1).createTempView("mine")
        (jvm,) = {child for server in kept.servers() for child in server.children() if child.name() == "java"}
        return pool, spark, jvm, int(python)

    pool, spark, jvm, python = run(1)
    assert "SHOP_PASSWORD" not in jvm.environ()
    eventually(lambda: "from a UDF" in capfd.readouterr().err)
    stranger = connect(f"sc://{spark.client._builder.endpoint}", retries=0)
    with pytest.raises(PySparkException, match="UNAUTHENTICATED"):
        stranger.conf.get("spark.master")
    stranger.release_session_on_close = False
    stranger.stop()
    pool.close()
    eventually(lambda: is_gone(python))

    pool, spark, same, _ = run(2)
    assert same == jvm
    spark.range(1).createGlobalTempView("shared")  # every session would see it, so this JVM must go
    pool.close()
    eventually(lambda: is_gone(jvm.pid))
    assert not kept.sockets("spark")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("HEADWATER_WARM", "0"),
        ("PYSPARK_SUBMIT_ARGS", "--jars mine.jar pyspark-shell"),
        ("SPARK_CONF_DIR", "conf"),
        ("JAVA_TOOL_OPTIONS", "-Dhttp.proxyPassword=hunter2"),
    ],
)
def test_a_spark_with_settings_of_its_own_is_not_kept(kept, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with borrowed("local") as address:
        assert address is None
    assert not kept.servers()


def test_nor_is_one_for_sql_that_reads_the_jvms_variables(kept, shop):
    shop.job("named", "spark", "return spark.sql(\"select '${env:REGION}' as region\")")
    assert SessionPool(shop.root, "UTC")._kept("local") is None
