"""Airflow's own API server in this process, with its real logins, and no scheduler."""

import json
import subprocess
import sys
from contextlib import contextmanager

import pytest

# DAGs by pipeline. The pipeline "lonely" has none.
DAGS = {"shop": "shop", "flights": "flights", "billing": "invoices", "idle": "idle"}
ROLES = {"admin": "admin", "editor": "user", "viewer": "viewer", "clerk": "user"}
_DAG_FILE = f"""
from airflow.sdk import DAG, task

for pipeline, name in {{**{DAGS}, "": "unrelated"}}.items():
    tags = [f"headwater:{{pipeline}}"] if pipeline else []
    with DAG(name, tags=tags, is_paused_upon_creation=name == "idle") as globals()[name]:
        task(lambda: None, task_id="publish")()
"""


@contextmanager
def configured(home):
    """Airflow reads these whenever it needs them. Left set, they would reach another test's Airflow."""
    settings = {
        "CORE__DAGS_FOLDER": home / "dags",
        "CORE__LOAD_EXAMPLES": "false",
        "CORE__AUTH_MANAGER": "tests.library.web.rights.RightsByDag",
        "CORE__SIMPLE_AUTH_MANAGER_USERS": ",".join(f"{name}:{role}" for name, role in ROLES.items()),
        "CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": home / "passwords.json",
        "DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{home}/airflow.db",
        "LOGGING__LOGGING_LEVEL": "WARNING",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AIRFLOW_HOME", str(home))
        for name, value in settings.items():
            patch.setenv(f"AIRFLOW__{name}", str(value))
        yield


def airflow_app(home):
    (home / "dags").mkdir()
    (home / "dags/all.py").write_text(_DAG_FILE)
    (home / "passwords.json").write_text(json.dumps({name: name for name in ROLES}))
    with configured(home):
        for command in (("db", "migrate"), ("dags", "reserialize")):
            subprocess.run([sys.executable, "-m", "airflow", *command], check=True, capture_output=True)
        from airflow import settings
        from airflow.api_fastapi.app import create_app

        # Another test may have imported Airflow already, with another database.
        settings.configure_vars()
        settings.reconfigure_orm()
        return create_app("core")
