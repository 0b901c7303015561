"""Writers that contend for a few hot days: batched and reordered, against first come, first served."""

import multiprocessing
import random
import shutil
import time
from datetime import UTC, date, datetime, timedelta
from functools import cache
from statistics import median
from uuid import uuid4

import headwater
from benchmarks.timing import ROUNDS, call
from headwater.lake.commits import group_commit
from headwater.lake.commits.requests import CommitRequest, Queued, QueueState
from headwater.lake.commits.run_lock import RunLock
from headwater.lake.drafts import Draft, Published
from headwater.lake.publish import PUBLISHING
from headwater.lake.store import Lake
from headwater.lineage.emitter import Emitter
from headwater.lineage.release_events import ReleaseEvents
from headwater.maintenance.runs import publish
from headwater.project.tables import TableKind
from headwater.state import runs
from headwater.state.partitions import Partition
from headwater.state.releases import Release
from headwater.state.runs import Run

RELEASES, READS = 192, 4
DAYS = [date(2024, 1, 1) + timedelta(n) for n in range(365)]
# Writers, the tables of a release, and Zipf's exponent. The latest day is the hottest.
CASES = ((8, 1, 0.9), (8, 3, 0.9), (8, 3, 1.2), (24, 3, 0.9))
MODULUS = 1_000_003


def main(folder):
    for case in CASES:
        rounds = [
            {way: measure(folder / uuid4().hex, way, *case, n) for way in (first_come, batched)}
            for n in range(ROUNDS)
        ]
        print("  writers {}, tables {}, skew {}".format(*case))
        rates = {way: median(one[way][0] for one in rounds) for way in rounds[0]}
        for way, rate in rates.items():
            restarts = [count for one in rounds for count in one[way][1]]
            print(
                f"    {way.__name__:<11}{rate:7.1f} releases/s {rate / rates[first_come]:5.2f}x"
                f"  restarts: {sum(restarts) / len(restarts):.2f} each, at most {max(restarts)}",
                flush=True,
            )


def batched(settings, lake, propose):
    publish(lake, propose)


def first_come(settings, lake, propose):
    """The same validation and the same commit, one run at a time, and without the cost of a queue."""
    while True:
        request = propose()
        lake.storage.make_durable(file.path for change in request.changes for file in change.written[0].files)
        with lake.database.locks.hold(PUBLISHING):
            batch = group_commit.validate(lake, [Queued(0, QueueState.WAITING, request)])
            if batch.passed:
                group_commit.commit(
                    lake, batch, ReleaseEvents(Emitter(settings, lake.database, request.run, None))
                )
                return


@cache
def prepared(folder, tables):
    root = folder / f"{len(tables)} tables"
    call("headwater", "init", root)
    (root / "dbt_project/dbt_project.yml").unlink()
    (root / "sources/load").mkdir()
    for table in tables:
        contract = "{path: counts.csv, day_from: at, columns: {at: date, n: bigint}}"
        (root / f"sources/load/{table.removeprefix('raw.')}.yml").write_text(contract)
    (root / "counts.csv").write_text("at,n\n" + "".join(f"{day},1\n" for day in DAYS))
    call("headwater", "run", "load", "--from", DAYS[0], "--to", DAYS[-1], cwd=root)
    return root


def measure(root, way, count, width, skew, seed):
    """Returns the releases a second, and how often each started over."""
    tables = tuple(f"raw.counts{n}" for n in range(width))
    project = headwater.open(shutil.copytree(prepared(root.parent, tables), root))
    project.maintain()  # for its new place
    context = multiprocessing.get_context("spawn")
    start, results = context.Barrier(count + 1), context.Queue()
    writers = [
        context.Process(
            target=write, args=(root, way, tables, skew, RELEASES // count, f"{seed}-{n}", start, results)
        )
        for n in range(count)
    ]
    for writer in writers:
        writer.start()
    start.wait()
    began = time.perf_counter()
    done = {run_id: work for _ in writers for run_id, work in results.get().items()}
    seconds = time.perf_counter() - began
    for writer in writers:
        writer.join()

    serial = dict.fromkeys(DAYS, 1)
    for release in project.releases(len(done))[::-1]:
        read, written, _ = done[release.run_id]
        serial[written] = (sum(serial[day] for day in read) + 1) % MODULUS
    for table in tables:
        assert serial == {row["_day"]: row["n"] for row in project.sql(f"from {table}").to_pylist()}
    return len(done) / seconds, [restarts for _, _, restarts in done.values()]


def write(root, way, tables, skew, releases, seed, start, results):
    """Each release replaces one day of each table, as a real Parquet file, with a sum over a few days of the first."""
    from headwater.lake import iceberg  # noqa: F401 (imports are not timed)

    settings, chance, done = headwater.open(root).settings, random.Random(seed), {}
    lake, weights = Lake(settings), [1 / rank**skew for rank in range(len(DAYS), 0, -1)]
    connection = lake.connect()
    start.wait()
    for _ in range(releases):
        written, *others = chance.choices(DAYS, weights, k=1 + READS)
        read, tries = sorted({written, *others}), []
        with RunLock(lake.database) as run_lock:
            run = run_lock.join(Run(str(uuid4()), "load", (written,), datetime.now(UTC)))
            runs.begin(lake.database, run)

            def propose(run=run, read=read, tries=tries):
                tries.append(run)
                return commit_request(lake, connection, tables, run, read)

            way(settings, lake, propose)
        done[run.id] = (read, written, len(tries) - 1)
    results.put(done)


def commit_request(lake, connection, tables, run, read):
    draft = Draft(Published(lake))
    parts = [draft.partition(tables[0], day) for day in read]
    rows = lake.select(parts, draft.schema(tables[0], parts))
    ((total,),) = connection.execute(f"select (sum(n) + 1) % {MODULUS} from ({rows})").fetchall()
    for head in map(draft.heads.get, tables):
        query = f"select {total} as n, date '{run.days[0]}' as _day"
        ((day, files),) = lake.write(
            connection, query, head.name, head.schema, run.days, TableKind.DAILY
        ).items()
        draft.stage(head, [Partition(head.name, day, head.schema, files, version=run.id)])
    release = Release(0, run.id, run.pipeline, run.started_at, run.days, ())
    return CommitRequest(run, draft.base.release, draft.read_write_set(), release, draft.changes())
