"""Reads a kept delivery, and checks that it still has the bytes that were stored.

A delivery is stored under its own hash. A redacted one stays under that name with other bytes, so its hash is
recorded in the database.
"""

import zipfile
import zlib
from pathlib import Path

import sqlalchemy as sa

from headwater.lake.store import Lake
from headwater.project.code import digest, file_digest
from headwater.project.errors import DamagedFile
from headwater.state import erasures, schema
from headwater.state.documents import recall, remembered


def checked(lake: Lake, sha256: str, workspace: Path) -> Path:
    """Return the kept file on this machine. Raises DamagedFile if it is lost or is not as it was stored."""
    path = lake.delivery_path(sha256)
    for _ in range(2):  # another run may redact it between the reading of the file and of its hash
        (local,) = lake.storage.fetch([path], workspace)
        if _is_whole(lake, sha256, local):
            return local
    raise DamagedFile.changed(path)


def replace_kept(lake: Lake, sha256: str, local: Path) -> None:
    """Store a file under a delivery's name, and record its hash. A crash leaves no hash of the earlier file."""
    path, key, stored = lake.delivery_path(sha256), _key(sha256), file_digest(local)
    with lake.database.transaction() as connection:
        connection.execute(sa.delete(schema.known).filter_by(key=key))
    lake.put(local, path)
    lake.storage.make_durable([path])
    if stored != sha256:
        remembered(lake.database, str, key, lambda: stored)


def is_whole_zip(path: Path) -> bool:
    """Whether a file is a zip whose members all match the checksums that it holds."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError):
        return False


def _is_whole(lake: Lake, sha256: str, local: Path) -> bool:
    found = file_digest(local)
    if recorded := recall(lake.database, str, _key(sha256)):
        return found == recorded
    if found == sha256:
        # If the file was redacted, an original that was copied back from a backup counts as damage.
        return not any(done.redacted for done in erasures.screenings(lake.database, sha256).values())
    from headwater.ingest.formats.redacted import readings_in

    # A redacted file with no recorded hash still has the checksums of a zip.
    return is_whole_zip(local) and readings_in(local) is not None


def _key(sha256: str) -> str:
    return digest("redacted", sha256)
