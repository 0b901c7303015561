import os
import socket
import subprocess
import sys

import pytest

from headwater.project.errors import TransientError
from tests.library.workspace import errors, statuses


@pytest.fixture
def orders(shop):
    shop.source(allow_empty=True)
    shop.deliver(1, (1, 5))
    shop.deliver(2, (2, 6))
    return shop


@pytest.mark.parametrize("independent", [False, True])
def test_a_job_that_counts_its_input_sees_one_day(orders, independent):
    orders.job(
        "seen",
        "raw_orders",
        "return raw_orders.withColumn('n', F.lit(raw_orders.count()))",
        independent_days=independent,
    )
    orders.run(1, 2)
    assert orders.column("select n from clean.seen") == [1, 1]


def test_a_rerun_that_gives_no_rows_empties_the_day(orders):
    orders.job("large", "raw_orders", "return raw_orders.where('amount > 5')")
    orders.run(1, 2)
    orders.deliver(2, (2, 1))
    orders.run(2)
    assert orders.rows("from clean.large") == []


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return raw_orders.select('nope')", "spark_jobs/bad.py raised AnalysisException"),
        ("return undefined", "spark_jobs/bad.py:5 raised NameError: name 'undefined' is not defined"),
        ("raw_orders.show", "returned NoneType, not a DataFrame"),
        ("return raw_orders.select('id', 'id', '_day')", "two columns named id"),
        ("return raw_orders.drop('_day')", "must return the date column _day"),
        ("return raw_orders.withColumn('_day', F.date_add('_day', 9))", "not a day that it was given"),
    ],
)
def test_mistakes(orders, body, message):
    orders.job("bad", "raw_orders", body, independent_days=True)
    result = orders.run(1, 2)
    assert statuses(result) == "hh"
    assert message in str(errors(result)[0])


@pytest.mark.slow
def test_an_unreachable_server_is_a_fault_to_retry_not_a_held_day(orders, monkeypatch):
    orders.job("copy", "raw_orders", "return raw_orders")
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HEADWATER_SPARK", f"sc://127.0.0.1:{ours.getsockname()[1]}")
        with pytest.raises(TransientError, match="Spark did not answer"):
            orders.run(1)
    assert orders.project.status().pipelines[0].held == ()


@pytest.mark.slow
@pytest.mark.needs("java")
@pytest.mark.parametrize("engine", ["sail", "local"])
def test_udfs_helpers_sql_and_types_on_each_engine(orders, engine):
    orders.write("spark_jobs/money.py", "def cents(amount):\n    return amount * 100\n")
    body = """
        from spark_jobs.money import cents
        frame = spark.sql('select *, timestamp "1500-01-01 12:00:00" as old, array(id) as ids from {t}', t=raw_orders)
        return frame.where('id = 2').withColumn('cents', F.udf(cents, 'long')('amount'))
    """
    orders.job("cents", "spark, raw_orders", body)
    command = [
        sys.executable,
        "-m",
        "headwater",
        "-C",
        orders.root,
        "run",
        "shop",
        "--from",
        "2024-01-01",
        "--to",
        "2024-01-02",
    ]
    subprocess.run(command, env={**os.environ, "HEADWATER_SPARK": engine}, check=True)
    assert orders.rows("select cents, ids, strftime(old, '%Y-%m-%d %H') from clean.cents") == [
        (600, [2], "1500-01-01 12")
    ]
