"""Worker processes give the lake that one process gives, and a worker's end fails only its own task."""

import json
import os

import pytest

from headwater.project.errors import ProjectError, TransientError
from headwater.warm import processes
from tests.library.workspace import at_most, daily, errors, statuses

ORDERS = "{{ source('raw', 'orders') }}"
slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def _two_workers(monkeypatch):
    monkeypatch.setenv("HEADWATER_WORKERS", "2")


def python_model(shop, name, body, reads="dbt.source('raw', 'orders')"):
    shop.write(
        f"dbt_project/models/marts/{name}.py",
        f"import os, time\ndef model(dbt, session):\n    rows = {reads}\n    {body}\n",
    )


def described(result):
    return [
        (outcome.day, outcome.status, [(f.check, f.message, f.day) for f in outcome.findings])
        for outcome in result.days
    ]


def dbt_results(shop):
    results = json.loads((shop.root / "dbt_project/target/run_results.json").read_text())["results"]
    return [(each["unique_id"], each["status"], each["failures"]) for each in results]


@slow
def test_held_days_findings_and_dbts_results_are_those_of_one_process(new_workspace, monkeypatch):
    seen = []
    for workers in ("1", "2"):
        monkeypatch.setenv("HEADWATER_WORKERS", workers)
        shop = new_workspace()
        shop.source()
        shop.suite("marts.left", at_most("amount", 100))
        shop.model("marts.left", daily() + f"select _day, id, amount from {ORDERS}")
        shop.model("marts.right", daily() + f"select _day, id, nullif(amount, 7) as amount from {ORDERS}")
        shop.model(
            "marts.cast", daily() + f"select _day, (amount * 3)::tinyint as n from {ORDERS} where id = 2"
        )
        shop.model(
            "marts.total", "select count(*) n from {{ ref('left') }} join {{ ref('right') }} using (_day)"
        )
        shop.dbt_tests("right", amount=["not_null"])
        for n, row in enumerate([(1, 5), (1, 500), (1, 7), (2, 60), (1, 9)], 1):
            shop.deliver(n, row)
        result = shop.run(1, 5)
        assert statuses(result) == "phhhp"
        seen.append((described(result), shop.tables(), dbt_results(shop)))
    assert seen[0] == seen[1]


@slow
def test_independent_tables_are_built_at_once_and_each_only_once(shop, tmp_path, capsys):
    shop.source()
    shop.deliver(1, (1, 5))
    shop.model("marts.random", f"select uuid()::text as u from {ORDERS}")
    for name, other in (("a", "b"), ("b", "a")):  # each can end only once the other has begun
        body = (
            f"os.mkdir('{tmp_path}/{name}'); print('building {name}')\n"
            f"    assert any(time.sleep(0.05) or os.path.exists('{tmp_path}/{other}') for _ in range(2000))\n"
            "    return rows.project(f'u, {os.getpid()} as pid')"
        )
        python_model(shop, name, body, "dbt.ref('random')")
    assert shop.run(1).settled
    ((u, first),), ((v, second),) = shop.rows("from marts.a"), shop.rows("from marts.b")
    assert [u] == [v] == shop.column("select u from marts.random")
    assert len({first, second, os.getpid()}) == 3
    assert "building a" in "".join(capsys.readouterr())


@slow
def test_a_crash_holds_only_the_day_that_causes_it(shop):
    shop.source()
    for n in (1, 2):
        shop.deliver(n, (1, n))
    body = """
        import ctypes
        if raw_orders.where("amount = 2").count():
            ctypes.string_at(0)
        return raw_orders
    """
    shop.job("orders", "raw_orders", body)
    result = shop.run(1, 2)
    assert statuses(result) == "ph"
    (error,) = errors(result)
    assert error.check.table == "clean.orders"
    assert error.message == "build failed: its worker process crashed (Segmentation fault)"
    assert shop.days("clean.orders") == [1]


@slow
def test_a_killed_worker_is_tried_again_alone_and_then_named(shop, tmp_path):
    shop.source()
    shop.deliver(1, (1, 5))
    once = f"os.path.exists('{tmp_path}/killed') or (os.mkdir('{tmp_path}/killed'), os.kill(os.getpid(), 9))"
    python_model(shop, "once", f"{once}\n    return rows")
    assert shop.run(1).settled
    python_model(shop, "always", "os.kill(os.getpid(), 9)\n    return rows")
    shop.deliver(2, (1, 5))
    (error,) = errors(shop.run(2))
    assert error.check.table == "marts.always"
    assert "killed (SIGKILL), as happens when the machine runs out of memory" in error.message


@slow
def test_workers_share_the_memory_and_a_task_that_needs_more_runs_alone(shop, monkeypatch):
    monkeypatch.setenv("HEADWATER_MEMORY", "400MiB")
    size = "current_setting('memory_limit') as size"
    shop.source()
    shop.deliver(1, (1, 5))
    shop.model("marts.many", f"select 1 as n, {size} from range(3000000)")
    shop.model("marts.reader", f"select count(*) as n, {size} from {{{{ ref('many') }}}}")
    assert shop.run(1).settled
    assert shop.rows("select distinct m.size, r.size from marts.many m, marts.reader r") == [
        ("200.0 MiB", "400.0 MiB")
    ]
    shop.model("marts.big", "select len(list(range)) as n from range(200000000)")
    with pytest.raises(TransientError, match=r"big\.sql: Out of Memory.*HEADWATER_MEMORY"):
        shop.run(1)


@slow
def test_models_keep_one_session_where_a_hook_may_leave_something_in_it(shop):
    shop.source()
    shop.deliver(1, (1, 5))
    shop.model("marts.first", f"{{{{ config(post_hook='create macro twice(n) as 2 * n') }}}} from {ORDERS}")
    for name in ("a", "b"):
        shop.model(f"marts.{name}", "select twice(amount) as n from {{ ref('first') }}")
    assert shop.run(1).settled
    assert shop.rows("from marts.a, marts.b") == [(10, 10)]


def test_the_run_builds_by_itself_if_no_worker_can_start(shop, monkeypatch):
    start = processes.start
    monkeypatch.setattr(processes, "start", lambda target, stdin: start("os:getpid", stdin=stdin))
    shop.source()
    shop.deliver(1, (1, 5))
    assert shop.run(1).settled
    assert shop.rows("select id, amount from raw.orders") == [(1, 5)]


@pytest.mark.parametrize("value", ["0", "many", "-1", "2.5", "1000"])
def test_the_setting_must_be_a_count(shop, monkeypatch, value):
    monkeypatch.setenv("HEADWATER_WORKERS", value)
    with pytest.raises(ProjectError, match="HEADWATER_WORKERS must be a whole number"):
        shop.run(1)
