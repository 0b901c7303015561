"""A private place for warm servers, with a small library to preload and a command that runs any Python."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

LIBRARY = """
import os
VERSION = 1
SETTING = os.environ.get("LIBRARY_SETTING")
def preload():
    return lambda: None
"""
TARGET = """
import sys
def main():
    from headwater.warm import client
    globals()["WARM"] = client.forked_from is not None
    exec(sys.argv[1], globals())
def echo():
    import os
    os.write(0, f"{os.getpid()} {os.getpgrp()} {os.environ['COLOUR']} {os.getcwd()}".encode())
    sys.exit(len(os.read(0, 100)))
"""
COMMAND = """
from headwater.warm import client, command
client.start_server.__defaults__ = ("library:preload",)
command.run("target:main", cold=False, worth_warming="target")
"""


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Machine:
    def __init__(self, root):
        self.root, self.site, self.folder = root, root / "site", root / f"headwater-{os.geteuid()}"
        self.variables = {"XDG_RUNTIME_DIR": str(root), "HEADWATER_WARM": "1"}

    @classmethod
    @contextmanager
    def made(cls):
        machine = cls(Path(tempfile.mkdtemp(dir="/tmp")).resolve())  # a socket's path must be short
        machine.site.mkdir()
        (machine.site / "library.py").write_text(LIBRARY)
        (machine.site / "target.py").write_text(TARGET)
        (machine.root / "headwater").write_text(COMMAND)
        try:
            yield machine
        finally:
            for server in machine.servers():
                server.terminate()
            shutil.rmtree(machine.root)

    def start(self, code, *, env=(), **options):
        path = os.pathsep.join(filter(None, (str(self.site), os.environ.get("PYTHONPATH"))))
        given = os.environ | self.variables | {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1"} | dict(env)
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [sys.executable, self.root / "headwater", code],
            env={name: value for name, value in given.items() if value is not None},
            text=True,
            **streams | options,
        )

    def run(self, code, given=None, **options):
        """Return the command's exit status, output and errors."""
        with self.start(code, **options) as process:
            out, err = process.communicate(given, timeout=60)
        return process.returncode, out, err

    def value(self, expression, **options):
        status, out, err = self.run(f"import os, library; print(repr(({expression})))", **options)
        assert (status, err) == (0, "")
        return eval(out)

    def headwater(self, shop, *arguments, **variables):
        """Run the real command, which must succeed."""
        done = subprocess.run(
            [Path(sys.executable).with_name("headwater"), *map(str, arguments)],
            cwd=shop.root,
            env=os.environ | shop.environment | self.variables | variables,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    def warm_up(self, **options):
        eventually(lambda: self.value("WARM", **options))
        return self

    def sockets(self, kind="python"):
        return list(self.folder.glob(f"{kind}-*.sock"))

    def servers(self):
        """Return the servers whose sockets are in this machine's own folder, with their forks."""
        found = psutil.process_iter(["cmdline"])
        return [p for p in found if any(a.startswith(f"{self.folder}/") for a in p.info["cmdline"] or ())]
