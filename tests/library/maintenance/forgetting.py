"""Ways to look for a person in a lake, and to compare it with one that never had them."""

import gzip
import io
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa
import zstandard

from headwater.lake.drafts import Draft, Published
from headwater.lake.query import open_query
from headwater.lake.store import Lake
from headwater.state import history, schema
from headwater.state.database import Database
from tests.library.workspace import TABLE_NAMES

MARKER = "zyxxyz"
ANN = f"{MARKER}@example.org"
WHERE = f"email = '{ANN}'"
PEOPLE = {"id": "bigint", "email": "text", "amount": "bigint"}
HEADER = "id,email,amount"


def decoded(content):
    """The bytes, and all that they unpack to."""
    yield content
    if content.startswith(b"\x1f\x8b"):
        yield from decoded(gzip.decompress(content))
    elif content.startswith(b"PAR1"):
        yield repr(pq.ParquetFile(pa.BufferReader(content)).read().to_pylist()).encode()
    elif zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for name in archive.namelist():
                yield from decoded(archive.read(name))
    elif content.startswith((b"SQLite format", b"\x37\x7f\x06")):
        # Free pages and the log may have profiles that no row names any more.
        for start, codec in ((b"\x78\x01", zlib), (zstandard.FRAME_HEADER, zstandard.ZstdDecompressor())):
            at = -1
            while (at := content.find(start, at + 1)) >= 0:
                with suppress(zlib.error, zstandard.ZstdError):
                    yield codec.decompressobj().decompress(
                        content[at : at + (2000 if codec is zlib else 4096)]
                    )


def inflated(cell):
    return (zstandard if cell.startswith(zstandard.FRAME_HEADER) else zlib).decompress(cell)


def traces(shop, marker=MARKER):
    """Where the marker is, in any case: in the lake, in the database, or in any other file under .headwater."""
    settings = shop.project.settings
    places = {name: list(decoded(content)) for name, content in shop.lake_files().items()}
    for path in settings.state.rglob("*"):
        if path.is_file() and not (isinstance(settings.lake, Path) and path.is_relative_to(settings.lake)):
            places[path.name] = list(decoded(path.read_bytes()))
    database = Database(settings)
    for table in schema.metadata.tables.values():
        cells = (cell for row in database.rows(sa.select(table)) for cell in row)
        places[table.name] = [inflated(c) if isinstance(c, bytes) else str(c).encode() for c in cells]
    database.close()
    forms = [marker.encode(), marker.encode("utf-16-le")]
    return {name for name, found in places.items() if any(f in c.lower() for c in found for f in forms)}


def contents(shop, release=None):
    """Every table's rows in one release, without what tells their place in a file."""
    draft = Draft(Published(Lake(shop.project.settings), release))
    query = "select columns(lambda c: c not in ('_row_id', '_record')) from {}"
    with open_query(draft, TABLE_NAMES) as connection:
        return {n: sorted(connection.execute(query.format(n)).fetchall(), key=repr) for n in draft.heads}


def kept(shop):
    return list(history.kept(Database(shop.project.settings)))
