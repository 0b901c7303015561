"""Runs that overlap end as they would have one after the other."""

import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from headwater.lake import iceberg
from headwater.lake.publish import PUBLISHING
from headwater.project.errors import HeadwaterError
from headwater.state.database import Database
from tests.library.lake.test_iceberg import assert_agree
from tests.library.workspace import daily, day, rebuilt, statuses

pytestmark = pytest.mark.slow

ORDERS = "{{ source('raw', 'orders') }}"
TOTAL = f"select sum(amount) as total, count(distinct _day) as days from {ORDERS}"


def prepare(shop, days=9):
    shop.source(late_days=0)
    for n in range(1, days + 1):
        shop.deliver(n, (n, n))
    return shop


def interrupted(shop, n, others, pipeline="shop"):
    """Runs a day, calling the next of `others` each time that it is about to publish. Also returns its steps."""
    project, steps, others = shop.project, [], iter(others)

    def progress(step):
        steps.append(step.partition(",")[0].partition(" ")[0])
        if step == "publishing":
            next(others, lambda: None)()

    project.progress = progress
    return project.run(pipeline, day(n)), steps


def command(shop, n, pipeline="shop"):
    arguments = ["-m", "headwater", "-C", shop.project.settings.root, "run", pipeline, "--date", str(day(n))]
    return subprocess.Popen(
        [sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def wait_for_queue(shop, length):
    deadline = time.monotonic() + 120
    while len(shop.in_catalog("select 1 from proposals where state = 'waiting'")) != length:
        assert time.monotonic() < deadline
        time.sleep(0.02)


def as_one_batch(shop, *runs):
    """Each is (pipeline, day). They come to publish in this order, while the lock is taken."""
    with ThreadPoolExecutor(len(runs)) as pool, Database(shop.project.settings).locks.hold(PUBLISHING):
        futures = []
        for pipeline, n in runs:
            futures.append(pool.submit(interrupted, shop, n, [], pipeline))
            wait_for_queue(shop, len(futures))
    return futures


def test_a_run_is_not_troubled_by_what_it_did_not_read(shop):
    prepare(shop).source("clicks", pipeline="web")
    shop.deliver(2, (1, 1), name="clicks")
    shop.run(1)
    result, steps = interrupted(shop, 2, [lambda: (shop.run(5), shop.run(2, pipeline="web"))])
    assert (result.release.number, steps) == (4, ["raw.orders", "publishing"])
    assert shop.days("raw.orders") == [1, 2, 5]
    assert_agree(shop, "raw.orders")


def test_the_later_of_two_days_rebuilds_only_the_whole_table(shop):
    prepare(shop).model("marts.total", TOTAL)
    shop.model("marts.doubled", daily() + f"select _day, 2 * amount as amount from {ORDERS}")
    shop.run(1)
    result, steps = interrupted(shop, 2, [lambda: command(shop, 5).wait()])
    assert steps[steps.index("publishing") + 1 :] == ["another", "marts.total", "publishing"]
    assert rebuilt(result) == {"raw.orders": 1, "marts.doubled": 1, "marts.total": 1}
    assert (shop.rows("from marts.total"), shop.days("marts.doubled")) == ([(8, 3)], [1, 2, 5])


def test_two_pipelines_that_each_miss_the_others_day_still_build_their_shared_table(shop):
    prepare(shop).source("clicks", pipeline="web")
    shop.job("both", "raw_orders, raw_clicks", "return raw_orders.unionByName(raw_clicks)")
    for n in (1, 2):
        shop.deliver(n, (n, n), name="clicks")
    shop.run(1)
    shop.run(1, pipeline="web")
    interrupted(shop, 2, [lambda: command(shop, 2, "web").wait()])
    assert shop.days("clean.both") == [1, 2]


def test_a_key_that_two_days_bring_at_once_is_caught(shop):
    prepare(shop).model("marts.orders", daily() + f"select _day, id from {ORDERS}")
    shop.dbt_tests("orders", id=["unique"])
    shop.run(1)
    shop.deliver(5, (2, 5))
    result, _ = interrupted(shop, 2, [lambda: command(shop, 5).wait()])
    assert (statuses(result), shop.days("marts.orders")) == ("h", [1, 5])


def test_the_two_ends_of_a_relationship_cannot_both_skip_its_test(shop):
    prepare(shop).source("users", pipeline="web")
    shop.deliver(1, (2, 2), name="users")
    shop.model("marts.orders", f"select id from {ORDERS}")
    shop.model("marts.users", "select id from {{ source('raw', 'users') }}")
    shop.dbt_tests("orders", id=[{"relationships": {"arguments": {"to": "ref('users')", "field": "id"}}}])
    assert statuses(interrupted(shop, 1, [lambda: command(shop, 1, "web").wait()])[0]) == "h"


def test_a_run_cannot_slip_past_a_rollback(shop):
    prepare(shop).run(1)
    shop.run(2)
    shop.source(late_days=0, columns={"id": "bigint", "amount": "bigint", "note": "text"})
    shop.deliver(3, (3, 3, "x"), header="id,amount,note")
    result, steps = interrupted(shop, 3, [lambda: shop.project.rollback(1)])
    assert "another" in steps
    assert (result.release.number, shop.days("raw.orders")) == (4, [1, 3])


def test_a_batch_puts_readers_first_and_lands_at_once(shop, monkeypatch):
    """A day reads the days before it, which its learned checks compare it with."""
    prepare(shop).run(1)
    written, original = [], iceberg.write_metadata
    monkeypatch.setattr(
        iceberg, "write_metadata", lambda *given: written.append(given[2]) or original(*given)
    )
    results = [future.result() for future in as_one_batch(shop, ("shop", 2), ("shop", 3), ("shop", 4))]
    assert [(result.release.number, len(steps)) for result, steps in results] == [(4, 2), (3, 2), (2, 2)]
    assert written == [4]
    assert_agree(shop, "raw.orders")
    shop.project.rollback(3)
    assert shop.days("raw.orders") == [1, 3, 4]
    assert_agree(shop, "raw.orders")


def test_one_runs_fault_does_not_fail_its_batch(shop):
    prepare(shop).source("clicks", pipeline="web")
    for n in (1, 2):
        shop.deliver(n, (n, n), name="clicks")
    shop.run(1)
    shop.run(1, pipeline="web")
    shop.in_catalog("update iceberg_tables set metadata_location = 'theirs' where table_name = 'clicks'")
    faulty, sound = as_one_batch(shop, ("web", 2), ("shop", 2))
    assert sound.result()[0].release.number == 3
    with pytest.raises(HeadwaterError, match="Another program wrote to"):
        faulty.result()


def test_a_run_that_is_killed_in_the_queue_is_not_published(shop):
    prepare(shop).run(1)
    with Database(shop.project.settings).locks.hold(PUBLISHING):
        waiting = command(shop, 2)
        wait_for_queue(shop, 1)
        waiting.kill()
        assert waiting.wait() == -signal.SIGKILL
    shop.run(3)
    assert shop.days("raw.orders") == [1, 3]


def test_a_run_that_was_overtaken_three_times_goes_next_and_stops_only_those_that_would_spoil_it(shop):
    prepare(shop).source("clicks", pipeline="web")
    shop.deliver(1, (1, 1), name="clicks")
    shop.run(1)
    rival = threading.Thread(target=shop.run, args=(5,))

    def last_time():
        rival.start()
        wait_for_queue(shop, 1)
        shop.run(1, pipeline="web")

    interrupted(shop, 9, [lambda: shop.run(2), lambda: shop.run(3), lambda: shop.run(4), last_time])
    rival.join()
    log = [(release.pipeline, release.days[0].day) for release in shop.project.releases()[::-1]]
    assert log[4:] == [("web", 1), ("shop", 9), ("shop", 5)]


def test_eight_writers_end_with_the_serial_result(new_workspace):
    def build(shop):
        prepare(shop, 8).source("stock", load="merge", key=["id"], late_days=0)
        for n in range(1, 9):
            shop.deliver(n, (n % 3, n), name="stock")
        sums = "return raw_orders.agg(F.sum('amount').alias('amount'), F.lit(day).alias('_day'))"
        shop.job("window", "raw_orders, day", sums, lookback_days=2)
        shop.model("marts.total", TOTAL)
        return shop

    serial = build(new_workspace())
    serial.run(1, 8)
    expected, together = serial.tables(), build(new_workspace())
    assert [writer.wait() for writer in [command(together, n) for n in range(1, 9)]] == [0] * 8
    assert together.tables() == expected
    assert sorted(release.days for release in together.project.releases()) == [(day(n),) for n in range(1, 9)]
    for table in expected:
        assert_agree(together, table)
