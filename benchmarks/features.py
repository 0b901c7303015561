"""Features of each plane and day, beside Feast: the join for 334,264 flights, and online reads of one plane."""

import http.client
import json
import os
import shutil
import subprocess
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from secrets import token_hex
from statistics import median

import duckdb
import numpy as np
import pandas as pd

import headwater
from benchmarks.timing import BIN, flights_csv, peer_python, report, timed
from headwater.api.template import write_project
from headwater.project.settings import isolated
from tests.library.features.serving import publish
from tests.library.servers import Redis

ROUNDS, READS = 5, 2000
AT = datetime(2014, 1, 2, tzinfo=UTC)
CONTRACT = """
path: planes.parquet
load: snapshot
columns: {tailnum: text, as_of: timestamp, flights: bigint, dep_delay: double, arr_delay: double, miles: bigint}
"""
MODEL = """
{{ config(meta={'features': {'entity': 'tailnum', 'event_time': 'as_of', 'ttl': '30d'}}) }}
select * from {{ source('raw', 'planes') }}
"""
BARE = """
select requests.*, columns(['flights', 'dep_delay', 'arr_delay', 'miles'])
from requests asof left join (select *, as_of as since from '{}') as planes
on requests.tailnum = planes.tailnum and event_timestamp >= since
"""


def main(folder):
    csv = flights_csv(folder / "flights.csv", 1)
    project, requests = _project(folder / "one", csv, 1)
    keys = duckdb.sql(
        f"select distinct tailnum from '{folder}/one/planes.parquet' where as_of > '2013-12-05' order by all"
    ).fetchnumpy()["tailnum"]
    keys = np.random.default_rng(0).choice(keys, READS).tolist()
    (folder / "one/keys.json").write_text(json.dumps(keys))
    peer = [peer_python("feast[duckdb]==0.69.0"), Path(__file__).with_name("feast_peer.py"), folder / "one"]
    with subprocess.Popen(peer, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as feast:

        def ask(work):
            print(work, file=feast.stdin, flush=True)
            return json.loads(feast.stdout.readline())

        assert json.loads(feast.stdout.readline()) == "ready"
        _reads(project, keys, ask)
        _joins(project, requests, _project(folder / "ten", csv, 10), ask)
    _days(folder)


def _project(root, csv, copies):
    """Each copy of the year has planes of its own, so both the requests and the view grow."""
    write_project(root, example=False)
    flights = f"""(
        select * replace (tailnum || copy as tailnum), time_hour + to_minutes(minute) as event_timestamp
        from read_csv('{csv}', nullstr = 'NA'), range({copies}) t(copy) where tailnum is not null)"""
    with duckdb.connect() as connection:
        connection.execute(f"""
            set TimeZone = 'UTC';
            copy (select row_number() over () as id, tailnum, event_timestamp from {flights})
                to '{root}/requests.parquet';
            copy (
                select tailnum, (event_timestamp::date + 1)::timestamptz as as_of, count(*) as flights,
                    avg(dep_delay) as dep_delay, avg(arr_delay) as arr_delay, sum(distance)::bigint as miles
                from {flights} group by all order by as_of, tailnum
            ) to '{root}/planes.parquet'""")
    for name, text in (
        ("sources/flights/planes.yml", CONTRACT),
        ("dbt_project/models/features/planes.sql", MODEL),
    ):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    project = _opened(root)
    assert project.run("flights", "2014-01-01").release
    return project, pd.read_parquet(root / "requests.parquet")


def _opened(root, online=""):
    project = headwater.open(root)
    project.settings = replace(isolated(project.settings), online=online)
    return project


def _joins(project, requests, tenfold, ask):
    def ours(project, requests):
        start = time.perf_counter()
        table = project.training_set("planes", requests, at="event_timestamp").to_arrow()
        seconds = time.perf_counter() - start
        assert table.num_rows == len(requests)
        return seconds, table["miles"].to_numpy()

    def bare():
        """With no TTL, no rule for ties, and in any order."""
        start = time.perf_counter()
        with duckdb.connect() as connection:
            connection.register("requests", requests)
            connection.sql(BARE.format(project.settings.root / "planes.parquet")).to_arrow_table()
        return time.perf_counter() - start

    times = defaultdict(list)
    for _ in range(ROUNDS):
        (theirs, rows, their_miles), (seconds, miles) = ask("join"), ours(project, requests)
        assert np.nansum(miles) == their_miles, (np.nansum(miles), their_miles)
        for name, value in (
            ("feast", theirs),
            ("ours", seconds),
            ("bare", bare()),
            ("ten", ours(*tenfold)[0]),
        ):
            times[name].append(value)
    report(f"Join: Feast's DuckDB store, which gave {rows:,} rows", times["feast"])
    report("Join: bare DuckDB ASOF", times["bare"], times["feast"])
    report(f"Join: Headwater, {len(requests):,} rows", times["ours"], times["feast"])
    report("Join: Headwater, ten times the rows on both sides", times["ten"])
    print(f"  Ten times the rows took {median(times['ten']) / median(times['ours']):.1f} times as long.")


def _days(folder):
    """The same view as a daily table. Each timed release brings the same rows, with a later time."""
    spec, planes = {"entity": "tailnum", "event_time": "as_of", "ttl": "30d"}, folder / "one/planes.parquet"

    def rows(n):
        return f"from '{planes}' where as_of = timestamptz '2013-01-01 00:00Z' + to_days({n})"

    projects, times = {}, defaultdict(list)
    for days in (10, 365):
        write_project(folder / f"days{days}", example=False)
        projects[days] = _opened(folder / f"days{days}")
        publish(projects[days], {"planes": (spec, {n: rows(n) for n in range(1, days + 1)})})
    for n in range(400, 400 + ROUNDS):
        for days, project in projects.items():
            later = f"select * replace (as_of + to_days({n}) as as_of) {rows(3)}"
            publish(project, {"planes": (spec, {n: later})}, follow=False)
            times[days].append(timed(project.online_service().catch_up))
    for days, seconds in times.items():
        report(f"Store: a day's release, on {days} days of history", seconds)


def _reads(project, keys, ask):
    def each(read):
        seconds, miles = [], 0
        for key in keys:
            start = time.perf_counter()
            row = read({"tailnum": key})
            seconds.append(time.perf_counter() - start)
            miles += row["miles"]
        return seconds, miles

    with ExitStack() as stack:

        def reading(project, views="planes", **options):
            reader = stack.enter_context(project.online(views, **options))
            return lambda request: reader.get(request, AT)

        sample = pd.DataFrame({"tailnum": keys, "at": AT})
        steps = {"dep_delay": ["impute", "scale"], "flights": {"one_hot": 3}}
        project.training_set("planes", sample, at="at", name="model", transforms=steps)
        contenders = {
            "SQLite": reading(project),
            "SQLite, logging 1%": reading(project, log=0.01),
            "SQLite, with three transforms": reading(project, "model"),
            "SQLite over HTTP": stack.enter_context(_served(project.settings.root)),
        }
        if shutil.which("redis-server"):
            contenders["Redis"] = reading(
                _opened(project.settings.root, stack.enter_context(Redis.running()).url)
            )
        times = defaultdict(list)
        for _ in range(ROUNDS):
            seconds, their_miles = ask("reads")
            times["Feast's SQLite store"] += seconds
            for name, read in contenders.items():
                seconds, miles = each(read)
                assert miles == their_miles
                times[f"Headwater, {name}"] += seconds
    theirs = np.percentile(times["Feast's SQLite store"], [50, 99])
    for name, seconds in times.items():
        own = np.percentile(seconds, [50, 99])
        cells = (
            f"p{p} {t * 1e6:7.0f} us {slow / t:5.1f}x"
            for p, t, slow in zip((50, 99), own, theirs, strict=True)
        )
        print(f"  {'Read: ' + name:<52}{'   '.join(cells)}", flush=True)


@contextmanager
def _served(root):
    token = token_hex()
    environment = {k: v for k, v in os.environ.items() if not k.startswith("HEADWATER_")}
    with subprocess.Popen(
        [BIN / "headwater", "-C", root, "serve", "--port", "0", "--json"],
        env=environment | {"HEADWATER_TOKEN": token},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as server:
        try:
            url = json.loads(b"".join(server.stdout.readline() for _ in range(3)))["url"]
            connection = http.client.HTTPConnection(url.removeprefix("http://"))

            def read(request):
                body = json.dumps({"views": ["planes"], "requests": [request], "at": AT.isoformat()}).encode()
                connection.request("POST", "/features", body, {"authorization": f"Bearer {token}"})
                return json.load(connection.getresponse())["rows"][0]

            yield read
        finally:
            server.terminate()
