"""New files are synced with the folders that lead to them, one by one or with their whole file system."""

import ctypes
import errno
import os
import sys
from types import SimpleNamespace

import pytest

from headwater.lake.storage import syncing

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="syncfs is Linux's")
PATHS = [f"table/{n}/data" for n in range(40)]


@pytest.fixture
def synced(tmp_path, monkeypatch):
    """The paths that are synced one by one, in a folder that has PATHS."""
    for path in PATHS:
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text("rows")
    found = set()
    monkeypatch.setattr(syncing, "sync", lambda path: found.add(path.removeprefix(f"{tmp_path}/")))
    monkeypatch.setattr(syncing, "_can_sync_at_once", lambda *_: True)
    return found


def test_a_few_files_are_synced_with_their_folders(tmp_path, synced):
    syncing.sync_files(tmp_path, PATHS[:1])
    assert synced == {"", "table", "table/0", "table/0/data"}


@on_linux
def test_many_are_synced_at_once_and_a_lost_one_is_noticed(tmp_path, synced):
    syncing.sync_files(tmp_path, PATHS)
    assert not synced
    with pytest.raises(FileNotFoundError):
        syncing.sync_files(tmp_path, [*PATHS, "table/lost"])


def test_each_is_synced_if_the_file_system_cannot_be(tmp_path, synced, monkeypatch):
    monkeypatch.setattr(syncing, "_libc", lambda: SimpleNamespace(syncfs=lambda _: -1))
    syncing.sync_files(tmp_path, PATHS)
    assert synced > set(PATHS)


def test_a_file_that_the_disk_did_not_take_is_an_error(tmp_path, synced, monkeypatch):
    def failing(*_):
        ctypes.set_errno(errno.EIO)
        return -1

    monkeypatch.setattr(
        syncing, "_libc", lambda: SimpleNamespace(syncfs=lambda _: 0, sync_file_range=failing)
    )
    with pytest.raises(OSError, match="table/0/data"):
        syncing.sync_files(tmp_path, PATHS)


@on_linux
@pytest.mark.parametrize(
    ("kind", "dirty_kb", "at_once"),
    [
        ("ext4", 100, True),
        ("xfs", 100, True),
        ("nfs4", 100, False),
        ("fuse.ext4", 100, False),
        ("ext4", 10**6, False),
    ],
)
def test_only_a_local_file_system_with_little_else_to_write_is_synced_whole(
    tmp_path, monkeypatch, kind, dirty_kb, at_once
):
    device = tmp_path.stat().st_dev
    texts = {
        "mountinfo": f"1 0 999:9 / / rw - ext4 a rw\n2 1 {os.major(device)}:{os.minor(device)} / /x rw - {kind} b rw\n",
        "meminfo": f"MemTotal: 1 kB\nDirty:      {dirty_kb} kB\n",
    }
    monkeypatch.setattr(type(tmp_path), "read_bytes", lambda path: texts[path.name].encode())
    assert syncing._can_sync_at_once(tmp_path, 40) is at_once
