"""Spark Connect sessions: on Sail in this process, on a local Apache Spark, or on a cluster."""

import os
import secrets
import socket
import sys
import warnings
from collections.abc import Iterable
from functools import cache

from pyspark import SparkContext
from pyspark.sql import SparkSession

from headwater._compat.pyspark.sessions import activate, connect, start_jvm
from headwater.project.errors import HeadwaterError
from headwater.spark.engines import has_java, how_to_get_java

_LOOPBACK = "127.0.0.1"
# Set alike on every engine, so that a job gives the same rows on each.
_ZONE = "spark.sql.session.timeZone"
_SETTINGS = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
}


def open_session(engine: str, timezone: str = "UTC") -> SparkSession:
    """Open a session on `engine`: "sail", an sc:// address, or the master of a local Apache Spark."""
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    address = engine if engine.startswith("sc://") else _sail() if engine == "sail" else _local_spark(engine)
    session = connect(address, retries=4)  # by default an unreachable server is retried for ten minutes
    restore(session, [_ZONE, *_SETTINGS], timezone)
    activate(session)
    return session


def restore(session: SparkSession, settings: Iterable[str], timezone: str) -> None:
    """Put back settings that a job changed, so that the next job's rows do not depend on it."""
    own = {**_SETTINGS, _ZONE: timezone}
    for name in settings:
        session.conf.set(name, own[name]) if name in own else session.conf.unset(name)


@cache
def _sail() -> str:
    """Start Sail in this process, and return its address."""
    os.environ.setdefault("RUST_LOG", "off")
    from pysail.spark import SparkConnectServer

    server = SparkConnectServer(_LOOPBACK, 0)
    server.start()
    _servers.append(server)
    assert server.listening_address is not None
    return f"sc://{_LOOPBACK}:{server.listening_address[1]}"


@cache
def _local_spark(master: str) -> str:
    """Start an Apache Spark that lasts as long as this process, and return its address."""
    context, address = start_local_spark(master, piped=False)
    _servers.append(context)
    return address


def start_local_spark(master: str, *, piped: bool) -> tuple[SparkContext, str]:
    """Start Apache Spark with a Connect server. Return it, and its address with the token that it asks for."""
    if not has_java():
        raise HeadwaterError(f"HEADWATER_SPARK is {master}. {how_to_get_java()}")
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
    token = secrets.token_hex(32)
    # As a plain header, since PySpark's `token=` would ask for TLS.
    return start_jvm(settings, token, piped=piped), f"sc://{_LOOPBACK}:{port}/;authorization=Bearer%20{token}"


_servers: list[object] = []  # each stops when it is collected
