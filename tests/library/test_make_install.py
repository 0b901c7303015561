"""`make install` picks a Python that Headwater runs on. Stand-ins for Python and uv note what they are asked."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

pytestmark = pytest.mark.needs("make")

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]

# It runs code on the real Python, under another version number and with only the packages that it "installed".
PYTHON = """#!/bin/sh
packages=${0%/*}/../packages
[ "$1" = -I ] && shift
case "$1 $2" in
-c*) exec REAL -I -S -c "
import os, sys
sys.version_info, sys._base_executable = (3, MINOR, 0), 'BASE'
if not VENV_MODULE: sys.modules['ensurepip'] = None
sys.path += ['$packages', *(open('$packages/link').read().splitlines() if os.path.exists('$packages/link') else ())]
$2" ;;
"-m venv") mkdir -p "$3/bin" "$3/packages" && cp "$0" "$3/bin/python" && touch "$3/packages/pip.py" ;;
"-m pip") case "$*" in
  *--requirement*) [ -z "$OFFLINE" ] && echo 3.MINOR >>"$HOME/installs" ;;
  *--editable*) echo "$PWD/src" >"$packages/link" ;;
  *" uv") [ -z "$OFFLINE" ] && cp "$HOME/uv" "${0%/*}/uv" ;;
  esac ;;
esac
"""
UV = """#!/bin/sh
case "$1 $2" in
"python find") [ -e "$HOME/fetched" ] && echo "$HOME/download/python3" ;;
"python install") [ -e "$HOME/download/python3" ] && touch "$HOME/fetched" ;;
venv*) "$5" -m venv "$6" ;;
"pip install") python=$4; shift 4; "$python" -m pip "$@" ;;
esac
"""


class Machine:
    """A checkout, and a PATH that holds only the shell's tools and what a test adds."""

    def __init__(self, home):
        self.home, self.checkout = home, home / "a checkout"
        (self.checkout / "src/headwater").mkdir(parents=True)
        (self.checkout / "src/headwater/__init__.py").touch()
        for name in ("Makefile", "pyproject.toml", "requirements.lock"):
            shutil.copy(ROOT / name, self.checkout)
        shutil.copytree(ROOT / "scripts", self.checkout / "scripts")
        (home / "bin").mkdir()
        for tool in ("make", "sh", "cp", "find", "mkdir", "mktemp", "rm", "touch"):
            (home / "bin" / tool).symlink_to(shutil.which(tool))
        self.add("uv", UV)

    def add(self, path, script):
        file = self.home / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(script)
        file.chmod(0o755)

    def add_python(self, path, minor, venv_module=True):
        values = {
            "MINOR": minor,
            "VENV_MODULE": venv_module,
            "BASE": self.home / path,
            "REAL": sys.executable,
        }
        script = PYTHON
        for name, value in values.items():
            script = script.replace(name, str(value))
        self.add(path, script)

    def make(self, *arguments, **variables):
        environment = {"HOME": str(self.home), "PATH": str(self.home / "bin"), **variables}
        command = ["make", "install", *arguments]
        return subprocess.run(command, cwd=self.checkout, env=environment, capture_output=True, text=True)

    def installs(self, *arguments):
        """Runs `make install`, and returns the Python of each install so far."""
        done = self.make(*arguments)
        assert done.returncode == 0, done.stderr
        return (self.home / "installs").read_text().split()


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.mark.parametrize("minor", range(10, 16))
def test_it_takes_the_versions_that_the_package_declares(machine, minor):
    machine.add_python("bin/python3", minor)
    declared = f"3.{minor}.0" in SpecifierSet(PROJECT["requires-python"])
    assert (machine.make().returncode == 0) == declared == (11 <= minor <= 13)


@pytest.mark.parametrize("path", ["bin/python3.12", ".pyenv/versions/3.12.1/bin/python3"])
def test_it_finds_another_python_beside_one_that_is_too_new(machine, path):
    machine.add_python("bin/python3", 14)
    machine.add_python("bin/python3.13", 13, venv_module=False)
    machine.add_python(path, 12)
    assert machine.installs() == ["3.12"]


@pytest.mark.parametrize("has_uv", [True, False])
def test_it_fetches_a_python_where_none_fits(machine, has_uv):
    machine.add_python("bin/python3", 14)
    machine.add_python("download/python3", 13)
    if has_uv:
        machine.add("bin/uv", UV)
    assert machine.installs() == ["3.13"]


@pytest.mark.parametrize("offline", ["", "1"])
def test_it_says_what_to_install_where_none_can_be_fetched(machine, offline):
    machine.add_python("bin/python3", 14)
    done = machine.make(OFFLINE=offline)
    assert done.returncode
    assert "needs Python 3.11, 3.12 or 3.13, with its venv module. python3 is Python 3.14" in done.stderr
    assert "brew install python@3.13" in done.stderr
    assert not (machine.checkout / ".venv").exists()


def test_a_python_that_is_named_is_used_or_refused(machine):
    for name, minor in {"python3": 11, "newer": 13, "newest": 14}.items():
        machine.add_python(f"bin/{name}", minor)
    assert machine.installs() == ["3.11"]
    assert "PYTHON names newest, which is Python 3.14" in machine.make("PYTHON=newest").stderr
    assert machine.installs() == ["3.11"]
    assert machine.installs("PYTHON=newer") == machine.installs() == ["3.11", "3.13"]


def test_it_installs_again_only_after_a_failure_or_a_new_lock(machine):
    machine.add_python("bin/python3", 12)
    assert machine.make(OFFLINE="1").returncode
    (own := machine.checkout / ".venv/packages/own.py").touch()
    assert machine.installs() == machine.installs() == ["3.12"]
    os.utime(machine.checkout / ".venv/installed", (0, 0))
    assert machine.installs() == ["3.12"] * 2
    assert own.exists()


@pytest.mark.parametrize("fault", ["too new", "python gone", "no pip", "moved", "copied"])
def test_it_replaces_an_environment_that_cannot_work(machine, fault):
    machine.add_python("bin/python3", 12)
    machine.installs()
    venv = machine.checkout / ".venv"
    match fault:
        case "too new":
            machine.add_python(venv / "bin/python", 14)
        case "python gone":
            (venv / "bin/python").unlink()
        case "no pip":
            (venv / "packages/pip.py").unlink()
        case "moved":
            machine.checkout = machine.checkout.rename(machine.home / "elsewhere")
        case "copied":
            machine.checkout = shutil.copytree(machine.checkout, machine.home / "elsewhere")
    assert machine.installs() == machine.installs() == ["3.12"] * 2


def test_the_lock_gives_intel_macs_versions_that_have_wheels():
    """`make lock` asks the registry about every wheel. These are the ones that Intel Macs have lost."""
    intel_mac = {"sys_platform": "darwin", "platform_machine": "x86_64"}
    locked = map(Requirement, (ROOT / "requirements.lock").read_text().splitlines())
    pins = {r.name: str(r.specifier)[2:] for r in locked if not r.marker or r.marker.evaluate(intel_mac)}
    for name, limit in {"cryptography": "<49", "lazy-object-proxy": "<1.12", "libcst": "<1.9"}.items():
        assert pins[name] in SpecifierSet(limit)
