"""Tasks are forks of a scheduler that has imported the engines."""

import os
import subprocess
import sys

import pytest

from tests.library.workspace import daily, day

TASKS = """
import logging, os, sys
from multiprocessing import resource_tracker
from headwater.api.warm_airflow import warm

logging.basicConfig(level=logging.INFO)
warm()
logging.disable(logging.INFO)
assert "headwater.execute" not in sys.modules
for day in sys.argv[1:]:
    if not os.fork():
        import headwater
        headwater.open(".").run("shop", day)
        os._exit(resource_tracker._resource_tracker._pid is not None)
    assert os.wait()[1] == 0
"""


@pytest.mark.slow
def test_tasks_share_no_random_numbers_or_ids_and_log_no_noise(shop):
    shop.source()
    shop.job(
        "drawn", "raw_orders", "import numpy\nreturn raw_orders.withColumn('n', F.lit(numpy.random.rand()))"
    )
    shop.model(
        "marts.runs",
        daily() + "select _day, n, '{{ invocation_id }}' as id from {{ source('clean', 'drawn') }}",
    )
    for n in (1, 2):
        shop.deliver(n, (n, n))
    command = [sys.executable, "-c", TASKS, str(day(1)), str(day(2))]
    done = subprocess.run(
        command, cwd=shop.root, env=os.environ | shop.environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert shop.rows("select count(distinct n), count(distinct id) from marts.runs") == [(2, 2)]
