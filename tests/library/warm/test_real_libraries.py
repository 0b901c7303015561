"""The real command and Airflow's tasks, in forks of a server that has the real libraries."""

import json
import logging
import sqlite3

import pytest

from headwater.project.errors import TransientError, UsageError
from tests.library.warm.machine import Machine, eventually
from tests.library.workspace import Workspace, at_most, daily, day

pytestmark = pytest.mark.slow

# Records where the job ran, and a number from each generator.
DRAWS = """
import json, logging, os, random, sys, numpy
from headwater.warm import client
logging.getLogger("job").warning("drawing")
with open(os.environ["DRAWS"], "a") as file:
    seen = {"warm": bool(client.forked_from), "airflow": "airflow" in sys.modules}
    print(json.dumps(seen | {"numpy": numpy.random.rand(), "random": random.random()}), file=file)
"""


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with Machine.made() as machine:
        machine.headwater(Workspace(tmp_path_factory.mktemp("first") / "shop"), "status")
        (log,) = machine.folder.glob("*.log")
        eventually(lambda: machine.sockets() or log.read_text(), 180)
        assert log.read_text() == ""
        yield machine


@pytest.fixture
def drawing(shop, monkeypatch):
    monkeypatch.setenv("DRAWS", str(shop.root / "draws"))
    shop.source()
    shop.job("drawn", "raw_orders", DRAWS + "return raw_orders.withColumn('job', F.lit(1))")
    for n in (1, 2):
        shop.deliver(n, (n, 5))
    return shop


def draws(shop):
    return [json.loads(line) for line in (shop.root / "draws").read_text().splitlines()]


def test_each_edit_is_seen_by_the_very_next_command(started, drawing):
    shop = drawing
    shop.suite("clean.drawn", at_most("id", 9))
    shop.write("dbt_project/macros/two.sql", "{% macro two() %}1{% endmacro %}")
    shop.model(
        "marts.seen",
        daily() + "select _day, amount, job, {{ two() }} as macro, {{ env_var('N') }} as variable, "
        "'{{ invocation_id }}' as run from {{ source('clean', 'drawn') }}",
    )
    runs = set()

    def run(variable="1"):
        done = started.headwater(shop, "run", "shop", "--date", day(1), "--json", N=variable)
        assert json.loads(done.stdout) and "Warning" not in done.stderr
        ((*row, run),) = shop.rows("select amount, job, macro, variable, run from marts.seen")
        assert run not in runs
        runs.add(run)
        return row

    assert run() == [5, 1, 1, 1]
    shop.job("drawn", "raw_orders", DRAWS + "return raw_orders.withColumn('job', F.lit(2))")
    assert run() == [5, 2, 1, 1]
    shop.write("dbt_project/macros/two.sql", "{% macro two() %}2{% endmacro %}")
    assert run() == [5, 2, 2, 1]
    assert run("2") == [5, 2, 2, 2]
    shop.source(columns={"id": "bigint", "amount": "text"})
    assert run("2") == ["5", 2, 2, 2]
    found = draws(shop)
    assert {(draw["warm"], draw["airflow"]) for draw in found} == {(True, False)}
    assert all(len({draw[kind] for draw in found}) == len(found) > 2 for kind in ("numpy", "random"))


def test_fsspec_and_duckdb_are_as_in_a_new_process(started, shop):
    body = """
    import duckdb, fsspec
    size = fsspec.config.conf["mine"]["size"]
    return raw_orders.withColumn("n", F.lit(duckdb.sql(f"select count(*) from range({size})").fetchall()[0][0]))
    """
    shop.source()
    shop.deliver(1, (1, 5))
    shop.job("counted", "raw_orders", body)
    started.headwater(shop, "run", "shop", "--date", day(1), FSSPEC_MINE_SIZE="3000000")
    assert shop.column("select n from clean.counted") == [3_000_000]


@pytest.fixture
def task(started, drawing, monkeypatch):
    """The project as an Airflow task opens it."""
    from headwater.airflow.warm_project import WarmProject

    for name, value in (started.variables | drawing.environment).items():
        monkeypatch.setenv(name, value)
    return WarmProject(drawing.root, progress=logging.getLogger("progress").warning)


def test_a_task_gets_its_result_errors_progress_and_logs_from_a_fork(task, drawing, caplog):
    assert task.run("shop", day(1)).release.number == 1
    assert {draw["warm"] for draw in draws(drawing)} == {True}
    assert {("job", "drawing"), ("progress", "publishing")} <= {
        (r.name, r.getMessage()) for r in caplog.records
    }
    with pytest.raises(UsageError, match="shpo"):
        task.run("shpo", day(1))
    drawing.job("drawn", "raw_orders", "import os; os.kill(os.getpid(), 9)")
    with pytest.raises(TransientError, match="status -9"):
        task.run("shop", day(2))


def test_a_fork_reads_airflows_connections_through_its_task(task, drawing, monkeypatch):
    from airflow.sdk import Connection

    database = drawing.root / "shop.db"
    with sqlite3.connect(database) as made:
        made.executescript("create table t (id, amount); insert into t values (1, 5)")
    saved = Connection(conn_id="shop", conn_type="sqlite", host=database.name)
    monkeypatch.setattr(Connection, "get", lambda name: {"shop": saved}[name])
    drawing.source(
        sql={
            "url": f"sqlite:///{drawing.root}/${{conn.shop.host}}",
            "query": "select * from t where :date is not null",
        }
    )
    assert task.run("shop", day(1)).settled
    assert {(draw["warm"], draw["airflow"]) for draw in draws(drawing)} == {(True, False)}


def test_a_project_that_imports_airflow_runs_in_the_task_itself(task, drawing):
    drawing.write("helpers.py", "from airflow.sdk import Variable")
    drawing.job("drawn", "raw_orders", f"import helpers{DRAWS}return raw_orders")
    assert task.run("shop", day(1)).settled
    assert {draw["warm"] for draw in draws(drawing)} == {False}
