"""Opens Spark Connect sessions, chooses the one that PySpark finds, and starts a JVM for one."""

import os
import subprocess
import threading
from collections.abc import Callable, Mapping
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


def start_jvm(settings: Mapping[str, str], token: str, *, piped: bool) -> SparkContext:
    """Start Apache Spark on this machine. PySpark refuses to in Connect mode, so that is suspended.

    Its Connect server asks for `token`. If it is `piped`, its output is for `relay_output`.
    """

    def popen(command: list[str], preexec_fn: object, env: dict[str, str], **options: Any) -> object:
        # PySpark forks to keep Ctrl-C from the JVM, and gRPC can abort such a fork once Sail has been used. A process
        # group of its own does the same with no fork. The JVM still ends with this process, as its input closes.
        if piped:
            options |= {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        secret = {"SPARK_CONNECT_AUTHENTICATE_TOKEN": token}  # other users can read a command line
        return subprocess.Popen(command, process_group=0, env=env | secret, **options)

    was_connect = os.environ.pop(_CONNECT_MODE, None)
    try:
        with replaced(java_gateway, "Popen", popen):
            return SparkContext(conf=SparkConf().setAll(list(settings.items())))
    finally:
        if was_connect:
            os.environ[_CONNECT_MODE] = was_connect


def relay_output(context: SparkContext, show: Callable[[bytes], None]) -> None:
    """Pass what a piped JVM prints to `show`, from a thread."""

    def relay() -> None:
        while output := cast(Any, context)._gateway.proc.stdout.read1():
            show(output)

    threading.Thread(target=relay, daemon=True).start()


def release_rdds(session: SparkSession) -> None:
    """Drop the stored rows of every session's local checkpoints and shuffles."""
    context = cast(Any, session.sparkContext)
    for rdd in context._jsc.getPersistentRDDs().values():
        rdd.unpersist()
    context._jvm.System.gc()  # Spark deletes a shuffle's files when it is collected


def stop_python_workers(session: SparkSession) -> None:
    """Stop the Python processes that the JVM keeps for UDFs, which its sessions share. It starts others on demand."""
    environment = cast(Any, session.sparkContext)._jsc.env()
    field = environment.getClass().getDeclaredField("pythonWorkers")
    field.setAccessible(True)
    factories = field.get(environment)
    each = factories.valuesIterator()
    while each.hasNext():
        each.next().stop()
    factories.clear()
