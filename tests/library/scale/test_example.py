"""The example gives the same tables on every set-up."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest

import headwater
from headwater.project.errors import TransientError
from tests.library.example.test_flights import contents, example
from tests.library.scale.workers import run_in_stages
from tests.library.servers import HOST, free_port
from tests.library.workspace import rebuilt, statuses

WEEKS = ("2013-02-01", "2013-02-21")  # with a blizzard, and a row for quarantine


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    project, steps = example(tmp_path_factory.mktemp("embedded")), []
    project.progress = steps.append
    return project.run("flights", *WEEKS), steps, contents(project)


@pytest.mark.slow
def test_on_postgresql_and_s3_with_each_stage_on_another_worker(embedded, on_postgres, on_s3, tmp_path):
    expected, expected_steps, tables = embedded
    project = example(tmp_path / "flights")
    result, steps = run_in_stages(project.settings.root, "flights", *WEEKS)
    assert (result.release.number, statuses(result)) == (1, statuses(expected))
    assert result.release.tables == expected.release.tables
    assert sorted(steps) == sorted(expected_steps)
    assert contents(project) == tables
    assert not [path for path in tmp_path.glob("*/.headwater/**/*") if path.suffix in (".parquet", ".db")]


@contextmanager
def cluster(root, *options):
    command = [sys.executable, "infra/spark_cluster.py", *map(str, options)]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as script:
        try:
            yield script, script.stdout.readline().strip()
        finally:
            script.terminate()


@pytest.mark.slow
@pytest.mark.needs("java")
def test_on_postgresql_and_a_spark_cluster(embedded, on_postgres, new_workspace, s3, tmp_path, monkeypatch):
    root, port, ui_port = example(tmp_path / "flights").settings.root, free_port(), free_port()
    with cluster(root, "--port", port, "--ui-port", ui_port) as (script, address):
        assert address == f"sc://{HOST}:{port}"
        monkeypatch.setenv("HEADWATER_SPARK", address)
        project = headwater.open(root)
        assert rebuilt(project.run("flights", *WEEKS)) == rebuilt(embedded[0])
        assert contents(project) == embedded[2]

        master = json.load(build_opener(ProxyHandler({})).open(f"http://{HOST}:{ui_port}/json/"))
        assert [worker["coresused"] for worker in master["workers"]] == [1, 1]
        processes = psutil.Process(script.pid).children(recursive=True)
        listening = {c.laddr.ip for p in processes for c in p.net_connections() if c.status == "LISTEN"}
        assert {ip.removeprefix("::ffff:") for ip in listening} == {HOST}

        monkeypatch.setenv("HEADWATER_DATABASE", on_postgres.new_database())
        shop = with_a_job(new_workspace())
        shop.deliver(2, (2, 0))
        assert statuses(shop.run(1, 2)) == "ph"
        assert shop.column("select share from clean.shares") == [40]

        # With no hadoop-aws, Spark makes no request at all.
        for name, value in {**s3.environment, "HEADWATER_LAKE": s3.new_lake()}.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("HEADWATER_DATABASE", on_postgres.new_database())
        with pytest.raises(TransientError, match=r"hadoop-aws.*S3AFileSystem"):
            shop.run(1)

        processes = psutil.Process(script.pid).children(recursive=True)
        script.send_signal(signal.SIGINT)
        assert script.wait() == 0
        assert psutil.wait_procs(processes, 60)[1] == []


def with_a_job(shop):
    shop.source()
    shop.write("spark_jobs/_units.py", "def double(n):\n    return 2 * n\n")
    body = """
        from spark_jobs._units import double
        return raw_orders.select(F.udf(double, "long")((100 / F.col("amount")).cast("long")).alias("share"))"""
    shop.job("shares", "raw_orders", body)
    shop.deliver(1, (1, 5))
    return shop


def test_a_file_that_is_gone_is_not_read_as_empty(shop):
    project = with_a_job(shop).project

    def lose(step):
        if step.startswith("clean.shares"):
            for file in project.settings.lake.glob("tables/raw/**/*.parquet"):
                file.unlink()

    project.progress = lose
    with pytest.raises(TransientError, match="The lake has no file"):
        project.run("shop", "2024-01-01")


@pytest.mark.needs("java")
def test_the_cluster_refuses_a_port_that_is_taken(shop, s3):
    port = s3.endpoint.rpartition(":")[2]
    done = subprocess.run(
        [sys.executable, "infra/spark_cluster.py", "--port", port],
        cwd=shop.root,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (1, "")
    assert f"Port {port} cannot be used" in done.stderr
