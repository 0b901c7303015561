"""A release lands whole or not at all."""

import signal
import subprocess
import sys

import pytest

from headwater.project.errors import HeadwaterError
from tests.library.workspace import day, statuses

# Runs day 2, and is killed just after the nth call of a function.
DYING_RUN = """
import importlib, os, signal, sys, headwater
module, name, calls = importlib.import_module(sys.argv[2]), sys.argv[3], iter(range(int(sys.argv[4]) - 1, -1, -1))
original = getattr(module, name)
def dying(*arguments, **options):
    result = original(*arguments, **options)
    return result if next(calls) else os.kill(os.getpid(), signal.SIGKILL)
setattr(module, name, dying)
headwater.open(sys.argv[1]).run("shop", "2024-01-02")
"""


@pytest.fixture
def pair(shop):
    shop.source(allow_empty=True)
    shop.source("refunds", allow_empty=True)
    for n in (1, 2, 3):
        shop.deliver(n, (n, 5))
        shop.deliver(n, (n, 5), name="refunds")
    shop.run(1)
    return shop


@pytest.mark.slow
@pytest.mark.parametrize(
    "moment",
    [
        ("shutil", "copyfile", 1),
        ("headwater.lake.iceberg", "write_metadata", 1),
        ("headwater.state.releases", "add", 1),
        ("headwater.lake.publish", "swap_pointer", 1),
        ("headwater.state.runs", "finish", 1),
    ],
)
def test_a_crash_leaves_the_last_release_whole(pair, moment):
    before = pair.tables()
    done = subprocess.run([sys.executable, "-c", DYING_RUN, pair.root, *map(str, moment)])
    assert done.returncode == -signal.SIGKILL
    assert pair.tables() == before
    pointers = pair.in_catalog("select metadata_location from iceberg_tables")
    assert all("/releases/1-" in path for (path,) in pointers)
    assert pair.run(2).release.number == 2
    assert pair.days("raw.orders") == pair.days("raw.refunds") == [1, 2]


@pytest.mark.slow
def test_a_run_that_is_overtaken_takes_in_the_other_release(pair):
    pair.job(
        "window",
        "raw_orders, day",
        "return raw_orders.agg(F.count('id').alias('n'), F.lit(day).alias('_day'))",
        lookback_days=2,
    )
    project, others = pair.project, []

    def overtake(message):
        if message == "publishing" and not others:
            others.append(
                subprocess.run(
                    [sys.executable, "-m", "headwater", "run", "shop", "--date", str(day(2))],
                    cwd=pair.root,
                    check=True,
                )
            )

    project.progress = overtake
    assert project.run("shop", day(3)).release.number == 3
    assert pair.rows("select day(_day), n from clean.window") == [(2, 2), (3, 3)]


def test_stages_hand_their_work_on(pair):
    run_id = pair.project.stage("shop", "ingest", day(2)).run_id
    assert pair.days("raw.orders") == [1]
    project, steps = pair.project, []
    project.progress = steps.append
    assert statuses(project.run("shop", day(2), resume=run_id)) == "p"
    assert steps == ["publishing"]
    assert statuses(project.run("shop", day(2), resume=run_id)) == "u"


def test_a_newer_lake_is_refused(pair):
    pair.in_catalog("update alembic_version set version_num = '9999'")
    with pytest.raises(HeadwaterError, match="Upgrade Headwater"):
        pair.project.releases()
