"""Airflow's API server on a project, with a client that has logged in."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import requests

from benchmarks.timing import BIN, call
from headwater.api.views.overview import pipeline_summaries
from headwater.api.views.reader import Reader

_DAGS = """
from airflow.sdk import DAG

for name in {}:
    globals()[name] = DAG(name, tags=[f"headwater:{{name}}"], is_paused_upon_creation=False)
"""


@contextmanager
def airflow_server(root):
    """With one DAG for each pipeline, and no scheduler to take turns with."""
    home = root.with_name(f"{root.name}-airflow")
    (home / "dags").mkdir(parents=True)
    (home / "dags/all.py").write_text(
        _DAGS.format([found.name for found in pipeline_summaries(Reader.open(root), ())])
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "HEADWATER_PROJECT": str(root),
    }
    call("airflow", "db", "migrate", env=settings)
    call("airflow", "dags", "reserialize", env=settings)
    command = [BIN / "airflow", "api-server", "--host", "127.0.0.1", "--port", str(port)]
    environment = {"PATH": os.environ["PATH"], **settings}
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        try:
            yield _client(server, home, f"http://127.0.0.1:{port}")
        finally:
            server.terminate()


def _client(server, home, url):
    session = requests.Session()
    session.trust_env = False
    while "Authorization" not in session.headers:
        assert server.poll() is None, "Airflow's API server stopped."
        time.sleep(1)
        with suppress(requests.ConnectionError):
            session.get(f"{url}/api/v2/version")
            password = json.loads((home / "simple_auth_manager_passwords.json.generated").read_bytes())[
                "admin"
            ]
            login = session.post(f"{url}/auth/token", json={"username": "admin", "password": password})
            session.headers["Authorization"] = f"Bearer {login.json()['access_token']}"

    def get(path, document=None):
        """With a document, it posts."""
        response = session.request("POST" if document else "GET", f"{url}/headwater/{path}", json=document)
        response.raise_for_status()
        return response.text

    return get
