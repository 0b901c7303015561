"""Opens a delivered file, whatever it is packed in, as batches of cells."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import NamedTemporaryFile
from typing import IO

from headwater.ingest.formats.batches import Batch, Layout
from headwater.ingest.formats.pushed import read_kept
from headwater.ingest.formats.redacted import read_redacted, readings_in
from headwater.ingest.problems import BadFile

# Real files pack to a tenth or a twentieth of their size.
MAX_EXPANSION, ALWAYS_ALLOWED = 200, 512 * 2**20
_BY_SUFFIX = {".json": "json", ".jsonl": "json", ".ndjson": "json", ".parquet": "parquet", ".xlsx": "xlsx"}
_NOT_DATA = re.compile(r"(?i)(^|/)(__macosx/|\.[^/]+$|(readme|licen[sc]e)(\.txt)?$)|\.(md|pdf)$")


def read_file(path: Path, name: str, layout: Layout, scratch: Path) -> Iterator[Iterator[Batch]]:
    """The batches of each table in a file: one, unless it is an archive of several."""
    limit = max(ALWAYS_ALLOWED, MAX_EXPANSION * path.stat().st_size)
    try:
        if _starts_with(path, b"\x1f\x8b"):
            with gzip.open(path) as packed, _unpacked(packed, limit, scratch) as plain:
                yield _read_table(plain, name.removesuffix(".gz"), layout)
        elif (readings := readings_in(path)) is not None:
            yield from read_redacted(path, readings.get(layout.source), layout)
        elif name.startswith(f"push/{layout.source}/"):
            with path.open("rb") as file:
                yield from read_kept(file, layout)
        elif _starts_with(path, b"PK\x03\x04") and not _is_workbook(path):
            with zipfile.ZipFile(path) as archive:
                for member in _data_members(archive):
                    with archive.open(member) as entry, _unpacked(entry, limit, scratch) as plain:
                        yield _read_table(plain, member, layout)
        else:
            yield _read_table(path, name, layout)
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error):
        raise BadFile("format", "is a damaged or unfinished archive") from None
    except (NotImplementedError, RuntimeError):
        raise BadFile("format", "is an archive that is encrypted, or packed in an unknown way") from None


def _read_table(path: Path, name: str, layout: Layout) -> Iterator[Batch]:
    if path.stat().st_size == 0:
        return iter(())
    kind = layout.format or _BY_SUFFIX.get(PurePosixPath(name).suffix.lower())
    if kind == "parquet" or _starts_with(path, b"PAR1\x15"):
        from headwater.ingest.formats.parquet import read_parquet

        return read_parquet(path)
    if _starts_with(path, b"\xd0\xcf\x11\xe0"):
        raise BadFile("format", "is an .xls or a password-protected workbook. Save it as plain .xlsx")
    if kind == "xlsx" or (_starts_with(path, b"PK\x03\x04") and _is_workbook(path)):
        from headwater.ingest.formats.workbook import read_workbook

        return read_workbook(path, layout)
    if kind == "json":
        from headwater.ingest.formats.json_records import read_json

        return read_json(path, layout)
    from headwater.ingest.formats.delimited import DelimitedFile

    return iter(DelimitedFile(path, layout))


def _starts_with(path: Path, magic: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(magic)) == magic


def _is_workbook(path: Path) -> bool:
    """Also refuses any zip that says it unpacks past the limit; zipfile holds it to what it says."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > max(ALWAYS_ALLOWED, MAX_EXPANSION * path.stat().st_size):
            raise _too_large()
        return "xl/workbook.xml" in archive.namelist()


def _data_members(archive: zipfile.ZipFile) -> list[str]:
    """In order of name, without notes, Finder's litter, or second copies."""
    found: dict[tuple[int, int], str] = {}
    for member in sorted(archive.infolist(), key=lambda member: member.filename):
        if not member.is_dir() and not _NOT_DATA.search(member.filename):
            found.setdefault((member.CRC, member.file_size), member.filename)
    return list(found.values())


@contextmanager
def _unpacked(packed: IO[bytes] | gzip.GzipFile, limit: int, scratch: Path) -> Iterator[Path]:
    with NamedTemporaryFile(dir=scratch) as plain:
        while block := packed.read(2**22):
            plain.write(block)
            if plain.tell() > limit:
                raise _too_large()
        plain.flush()
        yield Path(plain.name)


def _too_large() -> BadFile:
    return BadFile(
        "limit", f"unpacks to over 512 MiB and over {MAX_EXPANSION} times its size, which is the limit"
    )
