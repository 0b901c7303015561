"""PostgreSQL, Redis, SFTP and S3 servers, which tests start for themselves on loopback."""

import asyncio
import gc
import logging
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from urllib.parse import quote

HOST = "127.0.0.1"
SECRET = "t0p/s3cr@t+x"


def free_port():
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


def find_initdb():
    return shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)


class Postgres:
    def __init__(self, folder):
        self.port, self._folder, self._numbers = free_port(), folder, count()
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        Path(folder, "password").write_text(SECRET)
        if self._user:
            shutil.chown(folder, self._user)
        self._call("initdb", "-Ushop", "-Ascram-sha-256", "--pwfile=password", "--no-sync", "-EUTF8")

    @classmethod
    @contextmanager
    def running(cls):
        with tempfile.TemporaryDirectory() as folder:
            server = cls(folder)
            server.start()
            try:
                yield server
            finally:
                server.stop()

    def start(self):
        self._call("pg_ctl", "-w", "-l", "log", "-o", f"-k '' -h {HOST} -p {self.port} -F -N 300", "start")

    def stop(self):
        self._call("pg_ctl", "-m", "fast", "stop")

    def url(self, name="postgres", password=quote(SECRET, safe="")):  # noqa: B008
        return f"postgresql://shop:{password}@{HOST}:{self.port}/{name}"

    def execute(self, sql):
        import psycopg

        with psycopg.connect(self.url(), autocommit=True) as connection:
            return connection.execute(sql).rowcount

    def new_database(self, copy_of=None):
        if self.execute("select from pg_stat_activity") > 100:
            gc.collect()  # projects that earlier tests opened hold their connections until then
        name, template = f"lake{next(self._numbers)}", (copy_of or "template1").rpartition("/")[2]
        self.execute(f"select pg_terminate_backend(pid) from pg_stat_activity where datname = '{template}'")
        self.execute(f"create database {name} template {template}")
        return self.url(name)

    def _call(self, program, *arguments):
        subprocess.run(
            [Path(find_initdb()).with_name(program), "-D", f"{self._folder}/data", *arguments],
            user=self._user,
            cwd=self._folder,
            check=True,
            stdout=subprocess.DEVNULL,
        )


class Redis:
    """It keeps both kinds of file, uncompressed, so that a test can search them."""

    def __init__(self, folder):
        import redis

        self.port, self.folder = free_port(), Path(folder)
        self.url = f"redis://:{quote(SECRET, safe='')}@{HOST}:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)

    @classmethod
    @contextmanager
    def running(cls):
        with tempfile.TemporaryDirectory() as folder:
            server = cls(folder)
            server.start()
            try:
                yield server
            finally:
                server.stop()

    def start(self):
        import redis

        settings = {"bind": HOST, "port": self.port, "requirepass": SECRET, "dir": self.folder}
        settings |= {"appendonly": "yes", "appendfsync": "no", "rdbcompression": "no"}
        arguments = [part for name, value in settings.items() for part in (f"--{name}", str(value))]
        self._process = subprocess.Popen(["redis-server", *arguments], stdout=subprocess.DEVNULL)
        while self._process.poll() is None:
            with suppress(redis.ConnectionError):
                return self.client.ping()
            time.sleep(0.02)
        raise RuntimeError("redis-server did not start")

    def stop(self):
        self._process.terminate()
        self._process.wait()


@contextmanager
def sftp_server(folder):
    """Serves a folder to anyone with the password. Yields its port, and its line for known_hosts."""
    import asyncssh

    class Server(asyncssh.SSHServer):
        def password_auth_supported(self):
            return True

        def validate_password(self, username, password):
            return password == SECRET

    async def listen():
        jailed = lambda channel: asyncssh.SFTPServer(channel, chroot=bytes(folder))  # noqa: E731
        return await asyncssh.listen(
            HOST, 0, server_factory=Server, server_host_keys=[key], sftp_factory=jailed
        )

    key, loop = asyncssh.generate_private_key("ssh-ed25519"), asyncio.new_event_loop()
    server = loop.run_until_complete(listen())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield server.get_port(), f"[{HOST}]:{server.get_port()} ".encode() + key.export_public_key()
    finally:
        loop.call_soon_threadsafe(server.close)


class S3:
    """moto. It refuses the requests for which `fails(method, path)` is true."""

    def __init__(self):
        import s3fs
        from moto.server import create_backend_app
        from werkzeug.serving import make_server

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self.fails, self._numbers = lambda method, path: False, count()
        self._moto = create_backend_app("s3")
        self._server = make_server(HOST, 0, self._answer, threaded=True)
        self.endpoint = f"http://{HOST}:{self._server.port}"
        self.environment = {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "id-s3cr",
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_SESSION_TOKEN": "token-s3cr",
            "AWS_MAX_ATTEMPTS": "1",
            "NO_PROXY": HOST,
            "no_proxy": HOST,
        }
        self.files = s3fs.S3FileSystem(
            key="shop", secret=SECRET, endpoint_url=self.endpoint, use_listings_cache=False
        )

    @classmethod
    @contextmanager
    def running(cls):
        store = cls()
        threading.Thread(target=store._server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield store
        finally:
            store._server.shutdown()

    def new_lake(self, copy_of=None):
        bucket = f"lake{next(self._numbers)}"  # one each, since moto scans a whole bucket for every listing
        self.files.mkdir(bucket)
        url = f"s3://{bucket}/shop"
        if copy_of:
            self.files.copy(f"{copy_of}/", url, recursive=True)
        return url

    def _answer(self, request, respond):
        if not self.fails(request["REQUEST_METHOD"], request["PATH_INFO"]):
            return self._moto(request, respond)
        # Some servers quote the request's credentials, as this does.
        said = f"{request.get('HTTP_AUTHORIZATION')} {request.get('HTTP_X_AMZ_SECURITY_TOKEN')}"
        respond("500 Internal Server Error", [])
        return [f"<Error><Code>InternalError</Code><Message>{said}</Message></Error>".encode()]
