"""Runs a Spark master, its workers and a Connect server from the pyspark package, on loopback.

    python infra/spark_cluster.py

It prints the value for HEADWATER_SPARK once the cluster is ready. Ctrl-C stops all of it.
"""

import argparse
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

from pyspark.find_spark_home import _find_spark_home

HOST = "127.0.0.1"
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_SECONDS_TO_START, _SECONDS_TO_STOP = 300, 15


class Cluster:
    def __init__(self, folder: Path) -> None:
        self._folder, self._home = folder, Path(_find_spark_home())  # type: ignore[no-untyped-call]
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, options: argparse.Namespace) -> None:
        port, master_port, ui_port = _claim_ports(options.port, options.master_port, options.ui_port)
        master = f"spark://{HOST}:{master_port}"
        self._folder.mkdir(parents=True, exist_ok=True)
        self._launch(
            "master",
            f"spark-class org.apache.spark.deploy.master.Master -h {HOST} -p {master_port} --webui-port {ui_port}",
        )
        self._wait_for(lambda: _workers(ui_port) is not None)
        for number in range(1, options.workers + 1):
            self._launch(
                f"worker-{number}",
                f"spark-class org.apache.spark.deploy.worker.Worker -h {HOST} --webui-port 0 "
                f"-c {options.cores} -m {options.memory} -d worker-{number} {master}",
            )
        settings = {
            "spark.driver.host": HOST,
            "spark.connect.grpc.binding.address": HOST,
            "spark.connect.grpc.binding.port": port,
            "spark.executor.memory": options.memory,
            "spark.sql.shuffle.partitions": 2 * options.workers * options.cores,
            "spark.ui.enabled": "false",
        }
        self._launch(
            "connect",
            f"spark-submit --class org.apache.spark.sql.connect.service.SparkConnectServer --master {master} "
            + " ".join(f"--conf {name}={value}" for name, value in settings.items()),
        )
        self._wait_for(lambda: _workers(ui_port) == options.workers and _listens(port))
        print(f"The master's page is http://{HOST}:{ui_port}. Logs are in {self._folder}.", file=sys.stderr)
        print(f"sc://{HOST}:{port}", flush=True)

    def pause(self) -> None:
        time.sleep(0.25)
        for name, process in self._processes.items():
            if process.poll() is not None:
                sys.exit(f"Spark's {name} stopped. See {self._folder / name}.log.")

    def stop(self) -> None:
        """By process group, which takes in each worker's executors."""
        for ending in (signal.SIGTERM, signal.SIGKILL):
            for process in self._processes.values():
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, ending)
            for process in self._processes.values():
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_SECONDS_TO_STOP)

    def _launch(self, name: str, command: str) -> None:
        program, *arguments = command.split()
        environment = {
            **os.environ,
            "SPARK_HOME": str(self._home),
            "SPARK_LOCAL_IP": HOST,
            "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
            "PYSPARK_PYTHON": sys.executable,
        }
        with (self._folder / f"{name}.log").open("wb") as log:
            self._processes[name] = subprocess.Popen(
                [self._home / "bin" / program, *arguments],
                cwd=self._folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def _wait_for(self, holds: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _SECONDS_TO_START
        while not holds():
            if time.monotonic() > deadline:
                sys.exit(f"Spark did not come up in {_SECONDS_TO_START} s. Its logs are in {self._folder}.")
            self.pause()


def _claim_ports(*wanted: int) -> list[int]:
    """Given a port that is taken, Spark would quietly use the next."""
    probes = []
    for port in wanted:
        try:
            probes.append(socket.create_server((HOST, port)))
        except (OSError, OverflowError):
            sys.exit(f"Port {port} cannot be used. Choose another; see --help.")
    ports = [probe.getsockname()[1] for probe in probes]
    for probe in probes:
        probe.close()
    return ports


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _workers(ui_port: int) -> int | None:
    """How many have joined, or None if the master does not answer yet."""
    with suppress(OSError, ValueError), closing(HTTPConnection(HOST, ui_port, timeout=30)) as connection:
        connection.request("GET", "/json/")
        return int(json.load(connection.getresponse())["aliveworkers"])
    return None


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for flag, default, meaning in (
        ("--port", 15002, "Spark Connect's port; 0, here or below, takes any that is free"),
        ("--master-port", 0, "the master's port"),
        ("--ui-port", 0, "the port of the master's page"),
        ("--workers", 2, "how many workers"),
        ("--cores", 1, "cores for each worker"),
        ("--memory", "1g", "memory for each worker"),
        ("--folder", ".headwater/spark", "for logs and work files"),
    ):
        parser.add_argument(flag, type=type(default), default=default, help=f"{meaning} (default: {default})")
    options = parser.parse_args()
    if min(options.workers, options.cores) < 1:
        parser.error("--workers and --cores must be at least 1")
    return options


def _leave(*_: object) -> None:
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_IGN)  # a second Ctrl-C must not cut the stopping short
    sys.exit(0)


def main() -> None:
    options = _options()
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        sys.exit("Apache Spark needs Java 17 or 21.")
    for number in _SIGNALS:
        signal.signal(number, _leave)
    cluster = Cluster(Path(options.folder).resolve())
    try:
        cluster.start(options)
        while True:
            cluster.pause()
    finally:
        cluster.stop()


if __name__ == "__main__":
    main()
