"""Unpacks compressed files and archives, also inside one another, within a limit on their size."""

import lzma
import re
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

import pyarrow as pa
from fsspec.compression import compr

from headwater.ingest.problems import BadFile

# Real files pack to a tenth or a twentieth of their size.
MAX_EXPANSION, ALWAYS_ALLOWED = 200, 512 * 2**20
MAX_DEPTH = 4
ZIP = b"PK\x03\x04"
_CODECS: dict[bytes, Callable[[IO[bytes]], IO[bytes]]] = {
    rb"\x1f\x8b": partial(compr["gzip"], mode="rb"),
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": compr["bz2"],
    rb"\xfd7zXZ\x00": compr["xz"],
    # fsspec's reader of zstd takes a file that was cut short for a whole one.
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": partial(pa.CompressedInputStream, compression="zstd"),
}
_TAR = rb"(?s).{257}ustar(\x0000|  \x00)"
_UNSUPPORTED = rb"7z\xbc\xaf\x27\x1c|Rar!\x1a\x07|\x04\x22\x4d\x18|\x1f\x9d|\xff\x06\x00\x00sNaPpY"
_CODEC_SUFFIX = re.compile(r"(?i)\.(gz|gzip|bz2|xz|zst|zstd)$")
_NOT_DATA = re.compile(r"(?i)(^|/)(__macosx/|\.[^/]+$|(readme|licen[sc]e)(\.txt)?$)|\.(md|pdf)$")
_DAMAGE = (EOFError, zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError)


def head_of(path: Path) -> bytes:
    """Return enough of a file's first bytes to tell its kind."""
    with path.open("rb") as file:
        return file.read(tarfile.BLOCKSIZE)


def is_packed(head: bytes) -> bool:
    return head.startswith(ZIP) or any(re.match(magic, head) for magic in (*_CODECS, _TAR, _UNSUPPORTED))


def unread_workbook(kind: str) -> BadFile:
    return BadFile("format", f"is {kind}, which cannot be read. Save it as plain .xlsx, or as CSV")


class Unpacker:
    """Unpacks one delivery. The size limit applies to the total that comes out at each depth of nesting."""

    def __init__(self, packed_size: int, scratch: Path) -> None:
        self._limit, self._scratch = max(ALWAYS_ALLOWED, MAX_EXPANSION * packed_size), scratch
        self._written = Counter[int]()

    def files(self, path: Path, name: str, depth: int = 0) -> Iterator[tuple[Path, str]]:
        """Yield each plain file and its name. One is removed when the next is asked for."""
        head = head_of(path)
        with _refusing_damage():
            if not is_packed(head) or (head.startswith(ZIP) and self._is_workbook(path)):
                yield path, name
                return
            if depth == MAX_DEPTH:
                raise BadFile("limit", f"is packed over {MAX_DEPTH} times, which is the limit")
            for packed, inner in _members(path, name, head):
                with NamedTemporaryFile(dir=self._scratch) as plain:
                    self._copy(packed, plain.file, depth)
                    yield from self.files(Path(plain.name), inner, depth + 1)

    def _copy(self, packed: IO[bytes], plain: IO[bytes], depth: int) -> None:
        while block := _read(packed):
            self._written[depth] += plain.write(block)
            self._require_within_limit(self._written[depth])
        plain.flush()

    def _is_workbook(self, path: Path) -> bool:
        """Whether a zip is an .xlsx workbook. Raises BadFile for other spreadsheet formats.

        It also refuses any zip whose declared size is past the limit; zipfile enforces the declared size.
        """
        with zipfile.ZipFile(path) as archive:
            self._require_within_limit(sum(member.file_size for member in archive.infolist()))
            names = set(archive.namelist())
        if "xl/workbook.bin" in names:
            raise unread_workbook("an .xlsb workbook")
        if {"content.xml", "META-INF/manifest.xml"} <= names:
            raise unread_workbook("an OpenDocument file, such as .ods")
        return "xl/workbook.xml" in names

    def _require_within_limit(self, size: int) -> None:
        if size > self._limit:
            raise BadFile(
                "limit",
                f"unpacks to over 512 MiB and over {MAX_EXPANSION} times its size, which is the limit",
            )


def _members(path: Path, name: str, head: bytes) -> Iterator[tuple[IO[bytes], str]]:
    """Yield the data files that a file holds, open, in order of name."""
    if head.startswith(ZIP):
        yield from _zip_members(path)
    elif re.match(_TAR, head):
        yield from _tar_members(path)
    elif codec := next((codec for magic, codec in _CODECS.items() if re.match(magic, head)), None):
        with path.open("rb") as file, codec(file) as packed:
            yield packed, _CODEC_SUFFIX.sub("", name)
    else:
        raise BadFile(
            "format", "is packed in a way that cannot be read. Use zip, tar, gzip, bzip2, xz or zstd"
        )


def _zip_members(path: Path) -> Iterator[tuple[IO[bytes], str]]:
    """Yield a zip's data files, open, leaving out READMEs, macOS metadata and duplicates."""
    with zipfile.ZipFile(path) as archive:
        found: dict[tuple[int, int], str] = {}
        for member in sorted(archive.infolist(), key=lambda member: member.filename):
            if not member.is_dir() and not _NOT_DATA.search(member.filename):
                found.setdefault((member.CRC, member.file_size), member.filename)
        for name in found.values():
            with archive.open(name) as packed:
                yield packed, name


def _tar_members(path: Path) -> Iterator[tuple[IO[bytes], str]]:
    with path.open("rb") as file, tarfile.open(fileobj=file, mode="r:") as archive:
        # A later entry replaces an earlier one of its name.
        members = {member.name: member for member in archive if member.isfile()}
        # tarfile stops in silence at a cut or damaged entry. A whole archive ends with a block of zeros.
        file.seek(archive.offset)
        if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError
        for name in sorted(members):
            if not _NOT_DATA.search(name) and (packed := archive.extractfile(members[name])):
                yield packed, name


def _read(packed: IO[bytes]) -> bytes:
    try:
        return packed.read(2**22)
    except OSError as error:
        if error.errno:
            raise
        raise EOFError from None  # gzip, bz2 and Arrow report bad data as an OSError that has no number


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except _DAMAGE:
        raise BadFile("format", "is a damaged or unfinished archive") from None
    except (NotImplementedError, RuntimeError):
        raise BadFile("format", "is an archive that is encrypted, or packed in an unknown way") from None
