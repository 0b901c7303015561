"""Parses a delivered file into batches of untyped cells: delimited text, JSON, Parquet or Excel.

Archives are unpacked first. A format's reader takes a path and a `Layout` and yields `Batch`es; `_read_plain`
chooses the reader.
"""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from headwater.ingest.formats.archives import ZIP, Unpacker, head_of, unread_workbook
from headwater.ingest.formats.batches import Batch, Layout
from headwater.ingest.formats.footers import without_footer
from headwater.ingest.formats.headers import with_names, with_sheet_column
from headwater.ingest.formats.pushed import read_kept
from headwater.ingest.formats.redacted import read_redacted, readings_in

_BY_SUFFIX = {".json": "json", ".jsonl": "json", ".ndjson": "json", ".parquet": "parquet", ".xlsx": "xlsx"}


def read_file(path: Path, name: str, layout: Layout, scratch: Path) -> Iterator[Iterator[Batch]]:
    """Yield the batches of each table in a file: one, unless it is an archive, or several sheets are read."""
    for table in _tables(path, name, layout, scratch):
        yield (
            with_sheet_column(with_names(batch, layout), layout) for batch in without_footer(table, layout)
        )


def _tables(path: Path, name: str, layout: Layout, scratch: Path) -> Iterator[Iterator[Batch]]:
    if (readings := readings_in(path)) is not None:
        yield from read_redacted(path, readings.get(layout.source), layout)
    elif name.startswith(f"push/{layout.source}/") and not head_of(path).startswith(b"\x1f\x8b"):
        with path.open("rb") as file:
            yield from read_kept(file, layout)
    else:
        for plain, inner in Unpacker(path.stat().st_size, scratch).files(path, name):
            yield from _read_plain(plain, inner, layout)


def _read_plain(path: Path, name: str, layout: Layout) -> Iterable[Iterator[Batch]]:
    if not (head := head_of(path)):
        return [iter(())]
    kind = layout.format or _BY_SUFFIX.get(PurePosixPath(name).suffix.lower())
    if kind == "parquet" or head.startswith(b"PAR1\x15"):
        from headwater.ingest.formats.parquet import read_parquet

        return [read_parquet(path, layout)]
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        raise unread_workbook("an .xls or a password-protected workbook")
    if name.lower().endswith(".xls") and head.removeprefix(BOM_UTF8).lstrip().startswith(b"<"):
        raise unread_workbook("HTML or XML under the name of an .xls workbook")
    if kind == "xlsx" or head.startswith(ZIP):
        from headwater.ingest.formats.workbook import read_workbook

        return read_workbook(path, layout)
    if kind == "json":
        from headwater.ingest.formats.json_records import read_json

        return [read_json(path, layout)]
    from headwater.ingest.formats.delimited import read_delimited

    return [read_delimited(path, layout)]
