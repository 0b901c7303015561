"""Says whether a process may use a warm server, and which one.

A child can take on its caller's folder, variables and streams. It cannot take on what was settled when the server
started, such as its limits or a variable that a library read as it was imported. All that goes into the address.
"""

import hashlib
import os
import re
import resource
import stat
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

# The variables that Python or a preloaded library reads as it starts. The server is given these and no others.
_AT_IMPORT = re.compile(
    r"(HOME|TZ|LOCALTIME|LANG|LANGUAGE|TMPDIR|TEMP|TMP|SQLITE_TMPDIR|SOURCE_DATE_EPOCH|XDG_CACHE_HOME|LOCPATH)$"
    r"|(SSL_CERT_FILE|SSL_CERT_DIR|SPARK_CONNECT_LOG_LEVEL|PYSPARK_PIN_THREAD|GLIBC_TUNABLES)$"
    r"|PYTHON|PYTZ_|PYDANTIC_|LC_|LD_|DYLD_|MALLOC_|MIMALLOC_|JE_|DUCKDB_JE_|OPENSSL_|OMP_|OPENBLAS_|GOTO_|MKL_|KMP_"
    r"|VECLIB_|NPY_|NUMPY_|SCIPY_|PANDAS_|ARROW_|GRPC_|PROTOCOL_BUFFERS_|NETWORKX_|TQDM_"
)
SECRET = re.compile("SECRET|TOKEN|PASS|KEY|CREDENTIAL", re.IGNORECASE)
_LONGEST_SOCKET_PATH = 103  # bytes, on macOS


def is_enabled() -> bool:
    """Return whether warm workers are on: as HEADWATER_WARM says, or else wherever CI is not set."""
    choice = os.environ.get("HEADWATER_WARM", "")
    if choice not in ("", "0", "1"):
        return False  # the settings report it
    return choice == "1" or not (choice or os.environ.get("CI"))


def import_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that a server is started with."""
    chosen = {
        name: value
        for name, value in sorted(environment.items())
        if _AT_IMPORT.match(name) and not SECRET.search(name)
    }
    if paths := chosen.get("PYTHONPATH"):  # the server has another working folder
        chosen["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, paths.split(os.pathsep)))
    return chosen


def address_of(kind: str, *details: object) -> Path | None:
    """Return the socket of the server of this kind that fits this process, or None if it must do without."""
    if not is_enabled() or _has_memory_limit():
        return None
    try:
        key = (sys.executable, __file__, import_variables(os.environ), _confinement(), details)
        address = _private_folder() / f"{kind}-{hashlib.sha256(ascii(key).encode()).hexdigest()[:20]}.sock"
    except OSError:
        return None
    return address if len(os.fsencode(address)) <= _LONGEST_SOCKET_PATH else None


def umask() -> int:
    """Return the umask. It can only be read by setting it, so for that moment it is a strict one."""
    mask = os.umask(0o077)
    os.umask(mask)
    return mask


def _private_folder() -> Path:
    parent = os.environ.get("XDG_RUNTIME_DIR") or os.environ.get("TMPDIR") or "/tmp"
    folder = Path(parent, f"headwater-{os.geteuid()}").absolute()
    with suppress(FileExistsError):
        folder.mkdir(0o700)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
        raise PermissionError(f"{folder} is not private")
    return folder


def _has_memory_limit() -> bool:
    """Return whether `ulimit` caps memory. Libraries that a command never uses would count against the cap."""
    limits = (resource.RLIMIT_AS, resource.RLIMIT_DATA)
    return any(resource.getrlimit(limit)[0] != resource.RLIM_INFINITY for limit in limits)


def _confinement() -> list[object]:
    """Return the limits and rights that a process inherits. A command must not escape them through a server."""
    limits = sorted({getattr(resource, name) for name in dir(resource) if name.startswith("RLIMIT_")})
    found: list[object] = [resource.getrlimit(limit) for limit in limits]
    found += os.getegid(), sorted(os.getgroups()), os.getpriority(os.PRIO_PROCESS, 0)
    if sys.platform == "linux":
        own = Path("/proc/self")
        found += sorted(os.sched_getaffinity(0)), Path("/").stat().st_ino
        found += re.findall(r"(?m)^(?:Cap|NoNewPrivs|Seccomp).*", (own / "status").read_text())
        for name in ("cgroup", "attr/current", "oom_score_adj"):
            with suppress(OSError):
                found.append((own / name).read_bytes())
        for name in ("mnt", "net", "pid", "user"):
            with suppress(OSError):
                found.append((own / "ns" / name).readlink())
    return found
