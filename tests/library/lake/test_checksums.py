"""A new file's record, and the check that a file still matches it."""

import time
from dataclasses import replace
from zlib import crc32

import duckdb
import pytest

from headwater.lake import checksums


@pytest.fixture(params=[10, 100_000])
def written(request, tmp_path):
    path = tmp_path / "rows.parquet"
    duckdb.execute(f"copy (select hash(range) from range({request.param})) to '{path}'")
    return path, request.param, checksums.described(str(path), "kept.parquet", None)


def test_a_file_is_described_by_its_own_bytes(written):
    path, rows, file = written
    assert (file.rows, file.size, file.crc32) == (rows, len(path.read_bytes()), crc32(path.read_bytes()))


def test_a_file_is_read_again_only_once_it_has_changed(written, monkeypatch):
    path, _, file = written
    with monkeypatch.context() as patch:
        patch.delattr(checksums, "crc32_of")
        assert checksums.is_as_written(str(path), file)
    assert not checksums.is_as_written(str(path), replace(file, crc32=file.crc32 ^ 1))
    time.sleep(0.02)  # a file's times move in ticks
    path.write_bytes(path.read_bytes().replace(b"PAR1", b"PAR2"))
    assert not checksums.is_as_written(str(path), file)
