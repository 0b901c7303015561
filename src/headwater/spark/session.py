"""Spark Connect sessions: on Sail in this process, on a local Apache Spark, or on a cluster."""

import os
import shutil
import socket
import sys
import warnings
from functools import cache

from pyspark.sql import SparkSession
from pyspark.sql.connect.client.retries import DefaultPolicy
from pyspark.sql.connect.session import SparkSession as ConnectSession

from headwater.project.errors import HeadwaterError

_LOOPBACK = "127.0.0.1"
# Set alike on every engine, so that a job gives the same rows on each.
_SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.ansi.enabled": "true",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
}


def open_session(engine: str) -> SparkSession:
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    os.environ["SPARK_CONNECT_MODE_ENABLED"] = "1"  # makes pyspark.sql.functions build Connect plans
    address = engine if engine.startswith("sc://") else _sail() if engine == "sail" else _local_spark(engine)
    session = ConnectSession(address)
    # By default an unreachable server is retried for ten minutes.
    session.client.set_retry_policies([DefaultPolicy(max_retries=4)])
    for name, value in _SETTINGS.items():
        session.conf.set(name, value)
    ConnectSession._set_default_and_active_session(session)
    return session  # type: ignore[return-value]


@cache
def _sail() -> str:
    os.environ.setdefault("RUST_LOG", "off")
    from pysail.spark import SparkConnectServer

    server = SparkConnectServer(_LOOPBACK, 0)
    server.start()
    _servers.append(server)
    assert server.listening_address is not None
    return f"sc://{_LOOPBACK}:{server.listening_address[1]}"


@cache
def _local_spark(master: str) -> str:
    from pyspark import SparkConf, SparkContext

    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        raise HeadwaterError(
            "HEADWATER_SPARK=local needs Java 17 or 21. Install one, or unset it to use Sail."
        )
    with socket.create_server((_LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    os.environ.setdefault("SPARK_LOCAL_IP", _LOOPBACK)
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    settings = {
        "spark.master": "local[*]" if master == "local" else master,
        "spark.app.name": "headwater",
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": _LOOPBACK,
        "spark.connect.grpc.binding.port": str(port),
        "spark.driver.host": _LOOPBACK,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "FATAL",
        "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
    }
    del os.environ["SPARK_CONNECT_MODE_ENABLED"]
    try:
        _servers.append(SparkContext(conf=SparkConf().setAll(list(settings.items()))))
    finally:
        os.environ["SPARK_CONNECT_MODE_ENABLED"] = "1"
    return f"sc://{_LOOPBACK}:{port}"


_servers: list[object] = []  # each stops when it is collected
