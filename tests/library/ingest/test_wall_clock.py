"""A `timestamp_ntz` column keeps a time as the clock showed it, whatever the project's zone."""

import sqlite3
from datetime import datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.library.workspace import day, errors, statuses

# New York's clocks skipped the first and repeated the second.
TEXTS = ["2024-03-10T02:30:00", "2024-11-03T01:30:00", "9999-12-31T23:59:59"]
TIMES = list(map(datetime.fromisoformat, TEXTS))
COLUMNS = {"seen": "timestamp_ntz"}


@pytest.fixture(autouse=True)
def in_new_york(shop):
    shop.write("headwater.yml", "name: shop\ntimezone: America/New_York\n")


def workbook(path):
    book = openpyxl.Workbook()
    for value in ("seen", *TIMES):
        book.active.append([value])
    book.save(path)


WRITERS = {
    "csv": lambda path: path.write_text("\n".join(["seen", *TEXTS])),
    "tsv": lambda path: path.write_text("seen\nMar 10 2024 2:30 am\n3 Nov 2024 01:30\n31/12/9999 23:59:59\n"),
    "jsonl": lambda path: path.write_text("\n".join(f'{{"seen": "{text}"}}' for text in TEXTS)),
    "parquet": lambda path: pq.write_table(pa.table({"seen": TIMES}), path),
    "int96.parquet": lambda path: pq.write_table(
        pa.table({"seen": TIMES}), path, use_deprecated_int96_timestamps=True, store_schema=False
    ),
    "xlsx": workbook,
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_time_as_written(shop, suffix):
    shop.source(columns=COLUMNS, path=f"landing/{{date}}.{suffix}")
    WRITERS[suffix](shop.write(f"landing/{day(1)}.{suffix}", ""))
    assert statuses(shop.run(1)) == "p"
    assert shop.column("select seen from raw.orders") == TIMES


@pytest.mark.parametrize(
    "text", ["2024-01-01T10:00:00Z", "2024-01-01 10:00:00-05:00", "1 Jan 2024 10:00 UTC"]
)
def test_a_time_with_an_offset_is_refused(shop, text):
    shop.source(columns=COLUMNS)
    shop.deliver(1, text, header="seen")
    (error,) = errors(shop.run(1))
    assert "has an offset or a zone" in error.message
    assert "change its type to timestamp in" in error.message


def test_parquet_instants_are_refused(shop):
    shop.source(columns=COLUMNS, path="landing/{date}.parquet")
    instants = pa.table({"seen": pa.array([0], pa.timestamp("us", "UTC"))})
    pq.write_table(instants, shop.write(f"landing/{day(1)}.parquet", ""))
    assert "has an offset or a zone" in errors(shop.run(1))[0].message


def test_it_gives_a_row_its_day_and_passes_through_a_job(shop):
    columns = {"seen": {"type": "timestamp_ntz", "format": "epoch_seconds"}}
    shop.source(columns=columns, path="landing/all.csv", day_from="seen")
    shop.write("landing/all.csv", "seen\n1704067200\n1704153599\n1704153600\n")
    shop.job("hours", "raw_orders", "return raw_orders.distinct().withColumn('h', F.hour('seen'))")
    shop.run(1)
    assert shop.rows("select seen::text, h, typeof(seen) from clean.hours") == [
        ("2024-01-01 00:00:00", 0, "TIMESTAMP"),
        ("2024-01-01 23:59:59", 23, "TIMESTAMP"),
    ]


def test_a_query_is_bounded_by_the_wall_clock(shop):
    inside = ["2024-01-02 00:00:00", "2024-01-02 23:59:59"]
    with sqlite3.connect(shop.root / "shop.db") as database:
        database.execute("create table orders (seen)")
        rows = ["2024-01-01 23:59:59", *inside, "2024-01-03 00:00:00"]
        database.executemany("insert into orders values (?)", zip(rows))
    query = "select * from orders where seen >= :start and seen < :end"
    shop.source(columns=COLUMNS, sql={"url": f"sqlite:///{shop.root}/shop.db", "query": query})
    shop.run(2)
    assert shop.column("select seen::text from raw.orders") == inside


def test_new_source_follows_parquets_own_types(shop):
    times = pa.table({"seen": TIMES[:1], "sent": pa.array([0], pa.timestamp("us", "UTC"))})
    pq.write_table(times, file := shop.write(f"landing/visits/{day(1)}.parquet", ""))
    assert shop.cli("new", "source", "shop.visits", "--from", file).exit_code == 0
    shop.run(1)
    assert shop.rows("select seen, typeof(sent) from raw.visits") == [(TIMES[0], "TIMESTAMP WITH TIME ZONE")]
