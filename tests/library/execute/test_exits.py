"""The project's own code cannot end a run as if it had succeeded."""

import os
import subprocess
import sys

import pytest

from headwater.project.errors import ProjectError
from tests.library.workspace import errors, expect, statuses

START = "import os, sys\n"
EXPECTATION = """
from great_expectations.expectations import ExpectColumnValuesToNotBeNull

class ExpectColumnToLeave{suffix}(ExpectColumnValuesToNotBeNull):
    def _validate(self, *arguments, **options):
        {leave}
"""


@pytest.fixture
def orders(shop):
    shop.source()
    shop.deliver(1, (1, 5))
    return shop


def leave_everywhere(shop, leave, suffix):
    """Returns the tables whose code or check makes that call."""
    model = "def model(dbt, session):\n    dbt.source('raw', 'orders')\n    {}\n    return None\n"
    udf = f"raw_orders.withColumn('n', F.udf(lambda _: {leave}, 'long')('id'))"
    shop.write("spark_jobs/_leaving.py", f"{START}{leave}\n")
    shop.job("running", "raw_orders", f"{START}{leave}")
    shop.job("importing", "raw_orders", "import spark_jobs._leaving")
    shop.job("in_udf", "raw_orders", f"{START}return {udf}")
    shop.job("checked", "raw_orders", "return raw_orders")
    shop.write("expectations/custom/leaving.py", START + EXPECTATION.format(leave=leave, suffix=suffix))
    shop.suite("clean.checked", expect(f"column_to_leave_{suffix.lower()}", column="id"))
    shop.write("dbt_project/models/marts/running.py", START + model.format(leave))
    shop.write("dbt_project/models/marts/importing.py", f"{START}{leave}\n{model.format('pass')}")
    return {
        *(f"clean.{name}" for name in ("running", "importing", "in_udf", "checked")),
        "marts.running",
        "marts.importing",
    }


def test_sys_exit_holds_the_day_as_any_crash_does(orders):
    tables = leave_everywhere(orders, "sys.exit(0)", "Softly")
    result = orders.run(1)
    assert statuses(result) == "h"
    assert {finding.check.table for finding in errors(result)} == tables


@pytest.mark.slow
def test_so_does_os_exit(orders):
    tables = leave_everywhere(orders, "os._exit(0)", "Abruptly")
    command = [sys.executable, "-m", "headwater", "-C", orders.root, "run", "shop", "--date", "2024-01-01"]
    done = subprocess.run(command, env=os.environ | orders.environment, capture_output=True, text=True)
    assert done.returncode == 3, done.stderr
    (held,) = orders.project.status().pipelines[0].held
    assert {finding.check.table for finding in held.findings if finding.holds} == tables


def test_an_exit_while_importing_is_a_mistake_that_check_names(orders):
    orders.write("spark_jobs/leaving.py", f"{START}sys.exit()\ndef leaving(raw_orders): ...")
    orders.write("expectations/custom/leaving.py", f"{START}sys.exit()")
    orders.suite("raw.orders", expect("column_values_to_not_be_null", column="id"))
    checked = orders.cli("check")
    assert checked.exit_code == 1
    assert "spark_jobs/leaving.py:2: SystemExit" in checked.output
    with pytest.raises(ProjectError, match=r"custom/leaving\.py: SystemExit"):
        orders.run(1)


def test_a_process_that_a_job_forks_can_still_end(orders):
    body = "import os\nif not (child := os.fork()):\n    os._exit(0)\nassert os.waitpid(child, 0)[1] == 0\nreturn raw_orders"
    orders.job("forking", "raw_orders", body)
    assert statuses(orders.run(1)) == "p"
