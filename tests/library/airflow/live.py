"""A project under `headwater up`, and a small client for Airflow's REST API."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import requests

from tests.library.warm.machine import Machine

HEADWATER = Path(sys.executable).with_name("headwater")


class Airflow:
    def __init__(self, process, login):
        self.process, self.url, self.user, self.password = (
            process,
            *(login[k] for k in ("url", "user", "password")),
        )
        self.session = requests.Session()
        self.session.trust_env = False
        token = self.session.post(
            f"{self.url}/auth/token", json={"username": self.user, "password": self.password}
        )
        self.token = token.json()["access_token"]
        self.session.headers["Authorization"] = f"Bearer {self.token}"

    def call(self, method, path, **options):
        response = self.session.request(method, f"{self.url}/api/v2/{path}", timeout=120, **options)
        assert response.ok, response.text
        return response.json()

    def trigger(self, dag, **conf):
        """Returns the run's path."""
        run = self.call("POST", f"dags/{dag}/dagRuns", json={"logical_date": None, "conf": conf})
        return path_of(run)

    def runs(self, dag, kind):
        return [run for run in self.call("GET", f"dags/{dag}/dagRuns")["dag_runs"] if run["run_type"] == kind]

    def tasks(self, run):
        return {task["task_id"]: task for task in self.call("GET", f"{run}/taskInstances")["task_instances"]}

    def finished(self, run):
        """Waits for the run, and returns its tasks' states."""
        until(lambda: self.call("GET", run)["state"] in ("success", "failed"))
        return {name: task["state"] for name, task in self.tasks(run).items()}

    def log(self, run, task, attempt=1):
        return self.call("GET", f"{run}/taskInstances/{task}/logs/{attempt}")["content"]


def path_of(run):
    return f"dags/{run['dag_id']}/dagRuns/{quote(run['dag_run_id'], safe='')}"


def until(find, seconds=600):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(1)
    return found


@contextmanager
def live_airflow(root, **environment):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [HEADWATER, "up", "--port", str(port), "--json"]
    with (
        Machine.made() as machine,
        subprocess.Popen(
            command,
            cwd=root,
            env=os.environ | machine.variables | environment,
            stdout=subprocess.PIPE,
            text=True,
        ) as up,
    ):
        try:
            printed = ""
            while not printed.endswith("}\n"):
                printed += (line := up.stdout.readline())
                assert line, "`headwater up` ended."
            yield Airflow(up, json.loads(printed))
        finally:
            up.terminate()
