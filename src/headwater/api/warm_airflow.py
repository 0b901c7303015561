"""Runs Airflow's command line with the engines already imported.

The scheduler's tasks are forks of this process, and so start at once. None of the project's files is imported, so
an edit to one shows in the next task.
"""

import os
import runpy
import sys
from importlib import import_module

from headwater.checks.loading import import_gx
from headwater.project.collector import loading

# Importing these opens nothing, and starts only the threads of BLAS, which looks after its own in a fork.
_LIBRARIES = (
    "dbt.adapters.duckdb",
    "dbt.cli.flags",
    "dbt.task.run",
    "duckdb",
    "duckdb_sqlalchemy",
    "openlineage.client",
    "pyarrow.dataset",
    "pyarrow.parquet",
    "fastavro",
    "pyspark.sql.connect.session",
    "sqlglot.dialects.duckdb",
)


def warm() -> None:
    with loading():
        import_gx()
        for name in _LIBRARIES:
            import_module(name)
    os.register_at_fork(after_in_child=import_module("numpy.random").seed)  # or all tasks would draw alike


if __name__ == "__main__":
    if sys.platform == "linux":  # on macOS, Airflow starts a new Python for each task
        warm()
    runpy.run_module("airflow", run_name="__main__")
