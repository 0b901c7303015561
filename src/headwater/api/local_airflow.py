"""Starts and stops Airflow for one project, on this machine's loopback address. It is behind `headwater up`."""

import json
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import requests
from filelock import FileLock, Timeout

from headwater.project.errors import HeadwaterError
from headwater.project.settings import Settings, child_environment, environment_value

HOST, USER = "127.0.0.1", "admin"
# Log servers listen on every address. On one machine the API server reads the logs from disk.
_COMPONENTS = {
    "api-server": (),
    "scheduler": ("--skip-serve-logs",),
    "dag-processor": (),
    "triggerer": ("--skip-serve-logs",),
}
_DEFAULTS = {
    "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
    "AIRFLOW__CORE__PARALLELISM": "4",
    "AIRFLOW__DAG_PROCESSOR__REFRESH_INTERVAL": "10",
    "AIRFLOW__DAG_PROCESSOR__PARSING_PROCESSES": "1",
}
_ON_SQLITE = {"AIRFLOW__DATABASE__SQL_ALCHEMY_CONNECT_ARGS": "headwater.state.airflow_sqlite.CONNECT_ARGS"}
_SECONDS_TO_START, _SECONDS_TO_PARSE, _SECONDS_TO_SETTLE, _SECONDS_TO_STOP = 300, 60, 60, 15


@dataclass(frozen=True)
class Login:
    """The address of Airflow's pages, and the credentials for them."""

    url: str
    user: str
    password: str


class LocalAirflow:
    """Airflow's components, run as child processes with their home folder in the project."""

    def __init__(self, settings: Settings, port: int, progress: Callable[[str], None]) -> None:
        self._settings, self._port, self._progress = settings, port, progress
        self.home = settings.airflow_home
        self._url = f"http://{HOST}:{port}"
        self._passwords = self.home / "passwords.json"
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    @contextmanager
    def running(self) -> Iterator[Login]:
        """Start the components, yield once they are ready, and stop them all on exit."""
        if find_spec("airflow") is None:
            raise HeadwaterError("Airflow is not installed. Install Headwater with its `airflow` extra.")
        self.home.mkdir(parents=True, exist_ok=True)
        self.home.chmod(0o700)  # it holds the password, and the key that signs logins
        try:
            lock = FileLock(self.home / "up.lock").acquire(blocking=False)
        except Timeout:
            raise HeadwaterError("`headwater up` is already running for this project.") from None
        with lock:
            self._require_free_port()
            login = Login(self._url, USER, self._password())
            try:
                self._progress("preparing Airflow's database")
                if self._start("migrate", "db", "migrate").wait():
                    raise self._failure("migrate")
                del self._processes["migrate"]
                self._progress("starting Airflow")
                for name, options in _COMPONENTS.items():
                    self._start(name, name, *options)
                self._wait_until_ready(login)
                yield login
            finally:
                self._stop()

    def watch(self) -> None:
        """Restart any component that dies, until interrupted. It is an error if one dies again soon after."""
        restarted: dict[str, float] = {}
        while True:
            time.sleep(0.5)
            for name in self._ended():
                if name in restarted and time.monotonic() - restarted[name] < _SECONDS_TO_SETTLE:
                    raise self._failure(name)
                self._progress(f"Airflow's {name} stopped; see {self._log(name)}. Starting it again")
                _end_all([self._processes[name]])
                self._start(name, name, *_COMPONENTS[name])
                restarted[name] = time.monotonic()

    def _require_free_port(self) -> None:
        try:
            socket.create_server((HOST, self._port)).close()
        except OSError as error:
            raise HeadwaterError(
                f"Port {self._port} cannot be used: {error.strerror}. Give another with --port."
            ) from None

    def _password(self) -> str:
        passwords = json.loads(self._passwords.read_bytes()) if self._passwords.exists() else {}
        if USER not in passwords:
            passwords[USER] = secrets.token_urlsafe(12)
            self._passwords.write_text(json.dumps(passwords), encoding="utf-8")
        return str(passwords[USER])

    def _environment(self) -> dict[str, str]:
        defaults = (
            _DEFAULTS if environment_value("AIRFLOW__DATABASE__SQL_ALCHEMY_CONN") else _DEFAULTS | _ON_SQLITE
        )
        return child_environment(
            **{name: environment_value(name) or value for name, value in defaults.items()},
            PATH=f"{Path(sys.executable).parent}{os.pathsep}{environment_value('PATH') or ''}",
            HEADWATER_PROJECT=str(self._settings.root),
            AIRFLOW_HOME=str(self.home),
            AIRFLOW_CONFIG=str(self.home / "airflow.cfg"),
            AIRFLOW__CORE__DAGS_FOLDER=str(self._settings.root / "dags"),
            AIRFLOW__CORE__EXECUTOR="LocalExecutor",
            AIRFLOW__CORE__AUTH_MANAGER="airflow.api_fastapi.auth.managers.simple.simple_auth_manager.SimpleAuthManager",
            AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS="false",
            AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE=str(self._passwords),
            AIRFLOW__CORE__EXECUTION_API_SERVER_URL=f"{self._url}/execution/",
            AIRFLOW__API__HOST=HOST,
            AIRFLOW__API__PORT=str(self._port),
            AIRFLOW__API__BASE_URL=self._url,
            AIRFLOW__SCHEDULER__ENABLE_HEALTH_CHECK="false",
            # Tasks call the API server, and a proxy would not find it.
            no_proxy=",".join(
                filter(None, (environment_value("no_proxy") or environment_value("NO_PROXY"), HOST))
            ),
        )

    def _start(self, name: str, *arguments: str) -> subprocess.Popen[bytes]:
        with self._log(name).open("ab" if name in self._processes else "wb") as log:
            # In a session of its own, so that Ctrl-C reaches this process alone, which then stops the rest in order.
            self._processes[name] = subprocess.Popen(
                [sys.executable, "-m", "airflow", *arguments],
                cwd=self.home,
                env=self._environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        return self._processes[name]

    def _wait_until_ready(self, login: Login) -> None:
        with requests.Session() as session:
            session.trust_env = False

            def get(path: str) -> dict[str, Any]:
                response = session.get(f"{self._url}/api/v2/{path}", timeout=30)
                response.raise_for_status()
                return dict(response.json())

            def is_healthy() -> bool:
                health = get("monitor/health")
                credentials = {"username": login.user, "password": login.password}
                token = session.post(f"{self._url}/auth/token", json=credentials, timeout=30)
                token.raise_for_status()
                session.headers["Authorization"] = f"Bearer {token.json()['access_token']}"
                return all(health[name]["status"] == "healthy" for name in ("scheduler", "dag_processor"))

            def has_dags() -> bool:
                texts = (file.read_bytes() for file in (self._settings.root / "dags").rglob("*.py"))
                expected = sum(b"DAG(" in text or b"@dag" in text for text in texts)
                return bool(
                    sum(get(f"{kind}?limit=1")["total_entries"] for kind in ("dags", "importErrors"))
                    >= expected
                )

            if not self._wait_for(is_healthy, _SECONDS_TO_START):
                raise HeadwaterError(
                    f"Airflow did not come up in {_SECONDS_TO_START} s. Its logs are in {self.home}."
                )
            self._wait_for(has_dags, _SECONDS_TO_PARSE)

    def _wait_for(self, holds: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            with suppress(requests.RequestException):
                if holds():
                    return True
            time.sleep(0.5)
            for name in self._ended():
                raise self._failure(name)
        return False

    def _ended(self) -> list[str]:
        return [name for name, process in self._processes.items() if process.poll() is not None]

    def _failure(self, name: str) -> HeadwaterError:
        last = self._log(name).read_text(encoding="utf-8", errors="replace").splitlines()[-15:]
        return HeadwaterError("\n".join([f"Airflow's {name} stopped. The end of {self._log(name)}:", *last]))

    def _log(self, name: str) -> Path:
        return self.home / f"{name}.log"

    def _stop(self) -> None:
        """Stop all the components. The API server goes last, since tasks report their end to it."""
        self._progress("stopping Airflow")
        server = [self._processes.pop("api-server")] if "api-server" in self._processes else []
        for group in (list(self._processes.values()), server):
            _end_all(group)
        self._processes.clear()


def _end_all(leaders: list[subprocess.Popen[bytes]]) -> None:
    """End these processes and all that they started, and kill those that do not end in time.

    A task starts a session of its own, and a leader that has died leaves orphans. So processes are found both by
    session and by descent.
    """
    import psutil

    sessions, found = {leader.pid for leader in leaders}, set[psutil.Process]()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if os.getsid(process.pid) in sessions:
                found.update([process, *process.children(recursive=True)])
    for end, seconds in ((psutil.Process.terminate, _SECONDS_TO_STOP), (psutil.Process.kill, 2)):
        for process in found:
            with suppress(psutil.Error):
                end(process)
        found = set(psutil.wait_procs(found, seconds)[1])
