"""Has a folder's new files survive a power cut."""

import ctypes
import os
import re
import sys
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path

_MANY_FILES = 32
_BYTES_PER_SYNC = 2**20  # about what a disk writes in the time that it takes to sync one small file
_SYNC_FILE_RANGE_WAIT_BEFORE = 1


def sync_files(root: Path, paths: Collection[str]) -> None:
    """Sync the files at these paths under `root`, and the folders that lead to them."""
    if len(paths) >= _MANY_FILES and _can_sync_at_once(root, len(paths)) and _sync_at_once(root, paths):
        return
    steps = (path.split("/") for path in paths)
    with_folders = {"/".join(names[:depth]) for names in steps for depth in range(len(names) + 1)}
    with ThreadPoolExecutor(min(8, 1 + len(with_folders) // 8)) as pool:
        list(pool.map(sync, (f"{root}/{path}" for path in with_folders)))


def sync(path: Path | str) -> None:
    with _opened(path) as descriptor:
        os.fsync(descriptor)


def _can_sync_at_once(root: Path, files: int) -> bool:
    """Return whether Linux's `syncfs` is safe here, and would not wait long for what other programs have written.

    A network or FUSE file system may not pass it on to its server.
    """
    if sys.platform != "linux":
        return False
    try:
        mounts, memory = Path("/proc/self/mountinfo").read_bytes(), Path("/proc/meminfo").read_bytes()
    except OSError:
        return False
    device = root.stat().st_dev
    is_local = re.search(
        rb"(?m)^\d+ \d+ %d:%d .* - (ext4|xfs) " % (os.major(device), os.minor(device)), mounts
    )
    dirty = re.search(rb"(?m)^Dirty: +(\d+) kB", memory)
    return bool(is_local and dirty and int(dirty[1]) * 1024 <= files * _BYTES_PER_SYNC)


def _sync_at_once(root: Path, paths: Collection[str]) -> bool:
    """Sync the whole file system. Returns False if that failed or left a file out, so that each must be synced."""
    with _opened(root) as folder:
        if _libc().syncfs(folder):
            return False
        os.fsync(folder)  # without a journal, syncfs writes its last blocks after it flushes the disk's cache
        device = os.fstat(folder).st_dev
    return all(_is_written(f"{root}/{path}", device) for path in paths)


def _is_written(path: str, device: int) -> bool:
    """Return whether a file is on the synced device, and raise if the disk failed to take it.

    `syncfs` does not report an error that another process has been told of. The file itself does.
    """
    with _opened(path) as file:
        if _libc().sync_file_range(file, 0, 0, _SYNC_FILE_RANGE_WAIT_BEFORE):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), path)
        return os.fstat(file).st_dev == device


@cache
def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None, use_errno=True)
    libc.sync_file_range.argtypes = (ctypes.c_int, ctypes.c_int64, ctypes.c_int64, ctypes.c_uint)
    return libc


@contextmanager
def _opened(path: Path | str) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
