"""Opens Spark Connect sessions, chooses the one that PySpark finds, and starts a JVM for one."""

import os
import subprocess
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any, cast

from pyspark import SparkConf, SparkContext, java_gateway
from pyspark.sql import SparkSession
from pyspark.sql.connect.client.retries import DefaultPolicy
from pyspark.sql.connect.session import SparkSession as ConnectSession

from headwater._compat.pyspark.patching import replaced

_CONNECT_MODE = "SPARK_CONNECT_MODE_ENABLED"  # makes pyspark.sql.functions build Connect plans


def connect(address: str, *, retries: int) -> SparkSession:
    """Return a new session on the server at an sc:// address, and put PySpark in Connect mode."""
    os.environ[_CONNECT_MODE] = "1"
    session = ConnectSession(address)
    session.client.set_retry_policies([DefaultPolicy(max_retries=retries)])
    return cast(SparkSession, session)


def activate(session: SparkSession) -> None:
    """Make it the session that UDFs and MLlib find."""
    ConnectSession._default_session = ConnectSession._active_session.session = session  # type: ignore[assignment]


def lent(session: SparkSession) -> AbstractContextManager[None]:
    """Within the block, `SparkSession.builder.getOrCreate()` returns this session, with its SQL settings applied."""

    def get(builder: SparkSession.Builder) -> SparkSession:
        for name, value in builder._options.items():
            if name.startswith("spark.sql."):
                session.conf.set(name, value)
        return session

    return replaced(SparkSession.Builder, "getOrCreate", get)


def start_jvm(settings: Mapping[str, str]) -> SparkContext:
    """Start Apache Spark on this machine. PySpark refuses to in Connect mode, so that is suspended."""
    os.environ.pop(_CONNECT_MODE, None)
    try:
        with replaced(java_gateway, "Popen", _without_forking):
            return SparkContext(conf=SparkConf().setAll(list(settings.items())))
    finally:
        os.environ[_CONNECT_MODE] = "1"


def _without_forking(command: list[str], preexec_fn: object, **options: Any) -> subprocess.Popen[bytes]:
    """Start the JVM without a fork.

    PySpark forks to keep Ctrl-C from the JVM, and gRPC can abort such a fork once Sail has been used.
    A process group of its own does the same with no fork. The JVM still ends with this process, as its input closes.
    """
    return subprocess.Popen(command, process_group=0, **options)
