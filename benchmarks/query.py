"""Queries through `sql`, against DuckDB given the same files. Both open a connection; neither starts Python."""

import io
from contextlib import redirect_stderr, redirect_stdout
from datetime import date, timedelta
from statistics import median

import duckdb
import yaml

import headwater
from benchmarks.timing import ROUNDS, call, flights_csv, timed
from headwater.cli.group import cli

DAYS, FIRST = 2000, date(2013, 1, 1)
TEXT = ("carrier", "tailnum", "origin", "dest")
OPTIONS = {"csv": "format csv", "json": "format json, array", "parquet": "format parquet"}
SMALL = "select carrier, count(*) as flights, avg(dep_delay) as delay from raw.flights group by all"
ALL_FORMS = ("table", "csv", "json", "parquet", "arrow", "batches")
CASES = {
    "16 rows from 2M": (SMALL, ALL_FORMS),
    "2M rows of 21 columns": ("from raw.flights", ALL_FORMS),
    "2,000 days, one of them": ("select sum(n) from raw.days where _day = '2015-01-01'", ("table",)),
    "2,000 days, all": ("select sum(n) from raw.days", ("table", "csv")),
    "2,000 days, limit 10": ("from raw.days limit 10", ("table", "csv")),
}


def main(folder):
    compare(build(folder / "lake"), folder / "out")


def build(root):
    call("headwater", "init", root)
    header = flights_csv(root / "landing/flights.csv", 6).open().readline().strip().split(",")
    columns = {name: "text" if name in TEXT else "bigint" for name in header} | {"time_hour": "timestamp"}
    days = "select date '2013-01-01' + (range // 1000)::int as on_day, range as n"
    duckdb.sql(f"copy ({days} from range({DAYS * 1000})) to '{root}/landing/days.csv'")
    for name, contract in {
        "flights": {"columns": columns, "load": "snapshot", "null_values": ["NA"]},
        "days": {"columns": {"on_day": "date", "n": "bigint"}, "day_from": "on_day"},
    }.items():
        (root / "sources" / name).mkdir(parents=True)
        text = yaml.safe_dump({"path": f"landing/{name}.csv", **contract}, sort_keys=False)
        (root / "sources" / name / f"{name}.yml").write_text(text)
    call("headwater", "run", "flights", "--date", FIRST, cwd=root)
    call("headwater", "run", "days", "--from", FIRST, "--to", FIRST + timedelta(DAYS - 1), cwd=root)
    return root


def compare(root, out):
    project = headwater.open(root)
    print(f"  {'':<36}{'DuckDB':>10}{'Headwater':>12}   median ratio of a round, and its range")
    for label, (query, forms) in CASES.items():
        table = "days" if "raw.days" in query else "flights"
        files = sorted(map(str, (project.settings.lake / "tables/raw" / table).rglob("*.parquet")))
        direct = query.replace(f"raw.{table}", f"read_parquet({files})")
        for form in forms:
            rounds = []
            while len(rounds) < 2 * ROUNDS or sum(map(sum, rounds)) < 3:
                rounds.append((timed(bare, direct, form, out), timed(through_sql, project, query, form, out)))
            theirs, ours = zip(*rounds[1:], strict=True)  # the first round loads modules
            ratios = [b / a for a, b in rounds[1:]]
            print(
                f"  {f'{label}, {form}':<36}{median(theirs):8.3f} s{median(ours):10.3f} s"
                f"   {median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})",
                flush=True,
            )


def bare(query, form, out):
    out.unlink(missing_ok=True)
    with duckdb.connect() as connection, out.open("w") as file, redirect_stdout(file):
        connection.execute("set enable_progress_bar = false; set TimeZone = 'UTC'")
        if form in OPTIONS:
            connection.execute(f"copy ({query}) to '{out}' ({OPTIONS[form]}, use_tmp_file false)")
        elif form == "table":
            connection.sql(query).limit(1000).show(max_rows=1000, max_width=10_000)
        elif form == "arrow":
            connection.sql(query).to_arrow_table()
        else:
            sum(map(len, connection.sql(query).to_arrow_reader(100_000)))


def through_sql(project, query, form, out):
    """CSV and JSON go to standard output, which is slower than --out."""
    out.unlink(missing_ok=True)
    if form == "arrow":
        project.sql(query)
    elif form == "batches":
        with project.query(query).batches() as batches:
            sum(map(len, batches))
    else:
        arguments = [query, "--format", form, *(["--out", str(out)] if form == "parquet" else [])]
        with out.open("w") as file, redirect_stdout(file), redirect_stderr(io.StringIO()):
            cli.commands["sql"](arguments, obj=project, standalone_mode=False)
