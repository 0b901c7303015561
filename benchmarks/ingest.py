"""A 466 MB CSV of 5M flights, to typed Parquet."""

import shutil
import time
from datetime import date
from pathlib import Path

import duckdb
import yaml

import headwater
from benchmarks.timing import ROUNDS, call, flights_csv, peer_python, report, seconds_and_peak, timed
from headwater.ingest.connectors import open_connector
from headwater.ingest.load import Load
from headwater.lake import duck
from headwater.lake.schemas import Schema
from headwater.lake.store import Lake
from headwater.project.contracts import load_sources
from headwater.project.tables import TableKind
from headwater.state.deliveries import Delivery

EXAMPLE = Path(__file__).parents[1]
DAY, ROWS = date(2013, 1, 1), 15 * 336_776


def main(folder):
    root = folder / "project"
    call("headwater", "init", root)
    shutil.rmtree(root / "dbt_project")
    contract = yaml.safe_load((EXAMPLE / "sources/flights/flights.yml").read_text())
    del contract["key"]  # the year is in the file 15 times
    (root / "sources/flights").mkdir()
    (root / "sources/flights/flights.yml").write_text(yaml.safe_dump(contract, sort_keys=False))
    suite = (EXAMPLE / "expectations/raw/flights.json").read_text()
    (root / "expectations/raw.flights.json").write_text(suite)
    file = flights_csv(root / f"landing/flights/flights/flights_{DAY}.csv", 15)
    dlt = peer_python("dlt[parquet,duckdb]==1.31.0")

    def with_dlt(reader):
        shutil.rmtree(folder / "dlt", ignore_errors=True)
        return float(call(dlt, Path(__file__).with_name("dlt_peer.py"), file, folder / "dlt", reader))

    def bare():
        with duckdb.connect() as connection:
            connection.execute(f"copy (from read_csv('{file}', nullstr = 'NA')) to '{folder}/bare.parquet'")

    rounds = [
        (timed(bare), with_dlt("duckdb"), with_dlt("arrow"), *_steps(root), *_whole_run(root))
        for _ in range(ROUNDS)
    ]
    copy, dlt_duckdb, dlt_arrow, keeping, reading, whole, peaks = zip(*rounds, strict=True)
    report("DuckDB COPY", copy)
    report("dlt, reading with DuckDB", dlt_duckdb, copy)
    report("dlt, reading with Arrow", dlt_arrow, copy)
    report("Headwater: read, type and write", reading, copy)
    report("Headwater: keep the bytes", keeping)
    report(f"`headwater run`, gate included; peak {max(peaks):.2f} GB", whole)
    flights_csv(file, 150)
    seconds, peak = _whole_run(root)
    report(f"`headwater run` on ten times as much; peak {peak:.2f} GB", [seconds])


def _steps(root):
    """The seconds to keep the file, and to load it, by the calls that a run makes."""
    shutil.rmtree(root / ".headwater", ignore_errors=True)
    settings = headwater.open(root).settings
    lake, (source,) = Lake(settings), load_sources(settings)
    start = time.perf_counter()
    (kept,) = open_connector(settings, lake, source).fetch(DAY)
    middle = time.perf_counter()
    with duck.connect(lake.scratch) as connection:
        load = Load(
            lake, source, "UTC", {DAY: [Delivery("raw.flights", DAY, kept.name, kept.sha256, kept.size)]}
        )
        query = load.query(connection)
        schema = lake.documents.keep(Schema().evolve(duck.columns_of(connection, query)))
        files = lake.write(connection, query, "raw.flights", schema, [DAY], TableKind.DAILY)[DAY]
    assert (sum(file.rows for file in files), load.findings) == (ROWS, [])
    lake.database.close()
    return middle - start, time.perf_counter() - middle


def _whole_run(root):
    shutil.rmtree(root / ".headwater", ignore_errors=True)
    return seconds_and_peak("headwater", "run", "flights", "--date", DAY, cwd=root)
