"""Delivered files, and the row ids that point into them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby
from pathlib import PurePosixPath

import sqlalchemy as sa

from headwater.project.code import digest
from headwater.state import codec, schema
from headwater.state.database import Database

# A row id is the delivery's id followed by ten digits of record number.
RECORDS_PER_DELIVERY = 10**10
_FIRST_ID, _ID_COUNT = 10**8, 8 * 10**8


@dataclass(frozen=True)
class Delivery:
    """One delivered file, as loaded into one source for one day. The lake keeps its bytes under `sha256`."""

    table: str
    day: date
    file: str  # its name where it was delivered
    sha256: str
    size: int
    id: int = 0  # 0 until it is registered


def register(database: Database, files: Sequence[Delivery]) -> list[Delivery]:
    """Store the deliveries and return them with ids. An id is a hash, so every lake gives the same row ids."""
    settled: dict[Delivery, Delivery] = {}
    attempt = 0
    while pending := [file for file in files if file not in settled]:
        hashes = (int(digest(f.table, f.day, f.file, f.sha256, attempt), 16) for f in pending)
        proposed = [replace(f, id=_FIRST_ID + h % _ID_COUNT) for f, h in zip(pending, hashes, strict=True)]
        database.add_missing(schema.deliveries, [{"id": d.id, "body": codec.dump(d)} for d in proposed])
        stored = lookup(database, (delivery.id for delivery in proposed))
        settled |= {f: d for f, d in zip(pending, proposed, strict=True) if stored[d.id] == d}
        attempt += 1
    return [settled[file] for file in files]


def lookup(database: Database, ids: Iterable[int]) -> dict[int, Delivery]:
    wanted = sa.bindparam("ids", list(ids), sa.BigInteger, expanding=True, literal_execute=True)
    query = sa.select(schema.deliveries.c.body).where(schema.deliveries.c.id.in_(wanted))
    return {delivery.id: delivery for delivery in database.records(Delivery, query)}


def of_table(database: Database, table: str) -> list[Delivery]:
    """Return every delivery that a source has had, including those whose files have been swept."""
    body = schema.deliveries.c.body
    found = database.records(Delivery, sa.select(body).where(body.contains(f'"{table}"', autoescape=True)))
    return [delivery for delivery in found if delivery.table == table]


def with_hash(database: Database, sha256: str) -> list[Delivery]:
    """Return every delivery of these bytes, to any source."""
    body = schema.deliveries.c.body
    return database.records(Delivery, sa.select(body).where(body.contains(sha256)))


def describe_records(database: Database, row_ids: Sequence[int]) -> str:
    """Return where rows came from, as in 'records 71, 305 of orders_2026-03-02.csv'."""
    known = lookup(database, {row_id // RECORDS_PER_DELIVERY for row_id in row_ids})
    places = []
    for delivery_id, ids in groupby(sorted(row_ids), lambda row_id: row_id // RECORDS_PER_DELIVERY):
        numbers = [str(row_id % RECORDS_PER_DELIVERY) for row_id in ids]
        if delivery_id in known:
            file = PurePosixPath(known[delivery_id].file).name
            places.append(f"record{'s' * (len(numbers) > 1)} {', '.join(numbers)} of {file}")
    return "; ".join(places)


def in_order(database: Database, ids: Sequence[int]) -> tuple[Delivery, ...]:
    """Return the deliveries with these ids, in the same order."""
    known = lookup(database, ids)
    return tuple(known[number] for number in ids)
