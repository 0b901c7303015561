"""Reads a file that has no contract, under the contract that would be proposed for it."""

from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from headwater.ingest.problems import BadFile
from headwater.ingest.reader import FileReader
from headwater.ingest.sampling import Sample, survey_files
from headwater.ingest.survey import make_text
from headwater.ingest.values import arrow_type
from headwater.project.contracts import Contract, Source
from headwater.project.days import OPEN_END
from headwater.project.errors import HeadwaterError
from headwater.project.tables import Stage, Table, TableKind


def read_alone(path: Path, timezone: str, as_text: Collection[str] = ()) -> pa.Table:
    """Return a file as a table with inferred types, under its own column titles.

    The columns in `as_text` are left as written. Raises HeadwaterError if any row is unreadable.
    """
    surveyed = survey_files([Sample(path)], timezone)
    survey, reading = surveyed.table, surveyed.settings
    proposed, wanted = survey.columns()[0], {title.lower() for title in as_text}
    titles = dict(zip(proposed, survey.fields, strict=True))
    for name in (name for name, title in titles.items() if title.lower() in wanted):
        make_text(proposed[name])
    contract = Contract.model_validate({"path": "file", "load": "snapshot", "columns": proposed, **reading})
    source = Source(Table(path.name, Stage.INGEST, TableKind.WHOLE, "source", "", {}), contract)
    schema = pa.schema({titles[name]: arrow_type(column) for name, column in contract.columns.items()})
    batches: list[pa.RecordBatch] = []
    with TemporaryDirectory() as scratch:
        try:
            for rows in FileReader(source, timezone, Path(scratch)).read(path, path.name, OPEN_END, {}):
                for position in sorted(rows.refused):
                    number = sum(map(len, batches)) + position + 1
                    raise BadFile(
                        "format",
                        f"cannot be read: in record {number:,}, {rows.refused[position].reasons[0][1]}",
                    )
                batches.append(pa.record_batch(list(rows.columns.values()), schema=schema))
        except BadFile as problem:
            raise HeadwaterError(f"{path} {problem}.") from None
    return pa.Table.from_batches(batches, schema)
