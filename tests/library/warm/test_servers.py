"""When a server is used, and when it ends."""

import os
import resource
import socket
import subprocess
import sys

import pytest

from headwater.warm import addresses, channel, daemons
from tests.library.warm.machine import eventually, is_gone


def test_the_first_command_is_cold_and_starts_a_server_that_has_no_secrets(machine):
    secrets = {"SHOP_URL": "hunter2", "PYTHON_INDEX_TOKEN": "hunter2", "TZ": "Asia/Tokyo"}
    assert machine.value("WARM", env=secrets) is False
    eventually(machine.sockets)
    (server,) = machine.servers()
    assert "hunter2" not in server.environ().values()
    assert (server.cwd(), machine.folder.stat().st_mode & 0o777) == ("/", 0o700)
    assert machine.value("WARM, os.environ['SHOP_URL']", env=secrets) == (True, "hunter2")


@pytest.mark.parametrize(
    ("variables", "enabled"),
    [
        ({}, True),
        ({"CI": "true"}, False),
        ({"HEADWATER_WARM": "0"}, False),
        ({"CI": "true", "HEADWATER_WARM": "1"}, True),
    ],
)
def test_it_can_be_turned_off(monkeypatch, variables, enabled):
    monkeypatch.setattr(os, "environ", variables)
    assert addresses.is_enabled() == enabled


def test_what_is_settled_at_the_start_has_a_server_of_its_own(machine):
    machine.warm_up(env={"TZ": "UTC"})
    zone = "WARM, __import__('time').timezone"
    assert machine.value(zone, env={"TZ": "JST-9"}) == (False, -9 * 3600)
    assert machine.warm_up(env={"TZ": "JST-9"}).value(zone, env={"TZ": "JST-9"}) == (True, -9 * 3600)
    assert machine.value(zone, env={"TZ": "UTC"}) == (True, 0)

    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (99, 99))

    machine.warm_up(env={"TZ": "UTC"}, preexec_fn=few_files)
    assert machine.value("WARM, os.sysconf('SC_OPEN_MAX')", env={"TZ": "UTC"}, preexec_fn=few_files) == (
        True,
        99,
    )


def test_a_variable_that_a_library_reads_and_the_server_lacks_makes_the_command_cold(warm):
    assert warm.value("WARM, library.SETTING", env={"LIBRARY_SETTING": "on"}) == (False, "on")
    assert warm.value("WARM, library.SETTING") == (True, None)


@pytest.mark.skipif(sys.platform != "linux", reason="macOS does not enforce it")
def test_a_command_under_a_memory_limit_starts_no_server(machine):
    machine.value("WARM", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**33, 2**33)))
    assert not machine.folder.exists()


@pytest.mark.parametrize(
    ("group", "file"),
    [("0::/jobs/one", "jobs/memory.max"), ("4:memory:/jobs/one", "memory/jobs/one/memory.limit_in_bytes")],
)
def test_a_cgroups_memory_limit_is_found(tmp_path, group, file):
    files = {"proc/self/cgroup": group, "sys/fs/cgroup/memory.max": "max", f"sys/fs/cgroup/{file}": "1000"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert daemons._memory(tmp_path) == 1000


def test_a_folder_that_others_can_use_is_refused(machine):
    machine.folder.mkdir()
    machine.folder.chmod(0o777)
    assert machine.value("WARM") is False
    assert not list(machine.folder.iterdir())


def test_a_peer_must_be_the_same_user(monkeypatch):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        assert channel.is_own(ours)
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
        assert not channel.is_own(ours)


def test_an_upgrade_is_seen_by_the_next_command_and_spares_a_running_one(machine):
    (old, *_) = machine.warm_up().servers()
    with machine.start("print(WARM, flush=True); print(input())") as running:
        assert running.stdout.readline() == "True\n"
        library = machine.site / "library.py"
        before = library.stat()
        library.write_text(library.read_text().replace("VERSION = 1", "VERSION = 2"))
        os.utime(library, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert machine.value("WARM, library.VERSION") == (False, 2)
        eventually(lambda: is_gone(old.pid))
        assert machine.warm_up().value("WARM, library.VERSION") == (True, 2)
        assert (running.communicate("done\n")[0], running.returncode) == ("done\n", 0)


def test_a_new_package_is_seen_and_other_files_are_not(machine):
    machine.warm_up()
    (machine.site / "report.csv").touch()
    assert machine.value("WARM")
    (machine.site / "plugin-1.0.dist-info").mkdir()
    assert not machine.value("WARM")


def test_a_killed_server_is_replaced(machine):
    for server in machine.warm_up().servers():
        server.kill()
        eventually(lambda server=server: is_gone(server.pid))
    assert not machine.value("WARM")
    machine.warm_up()


def test_a_library_that_leaves_a_thread_is_never_forked(machine):
    with (machine.site / "library.py").open("a") as library:
        library.write(
            "import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()"
        )
    machine.value("WARM")
    eventually(lambda: "started a thread" in next(machine.folder.glob("*.log")).read_text())
    assert not machine.sockets()
    eventually(lambda: not machine.servers())
    machine.value("WARM")
    assert not machine.servers()  # it is not tried again at once


def test_a_server_ends_when_it_is_idle_or_one_too_many(machine, monkeypatch):
    monkeypatch.setattr(daemons, "_SECONDS_BETWEEN_LOOKS", 0.01)
    listeners = []
    for number in range(5):
        listeners.append(daemons.Listener.open(machine.root / f"python-{number}.sock"))
        os.utime(machine.root / f"python-{number}.sock", (number, number))
    assert sorted(path.stem[-1] for path in machine.root.glob("*.sock")) == [*"1234"]
    assert listeners[0].accept() is None
    monkeypatch.setattr(daemons, "IDLE_SECONDS", 0.03)
    busy = iter([True] * 9)
    assert listeners[1].accept(is_busy=lambda: next(busy, False)) is None
    for listener in listeners:
        listener.close()


def test_the_command_imports_no_library_before_it_reaches_a_server():
    code = "import sys; before = {*sys.modules}; import headwater.cli; print(*{*sys.modules} - before)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {name.partition(".")[0] for name in imported} - sys.stdlib_module_names == {"headwater"}
