"""PySpark jobs: the helpers that they import, and the engine that runs them through Spark Connect.

Jobs use `job`, `day_key` and the row id helpers exported here. Inside, `discovery` finds the jobs in
spark_jobs/, `runner` runs one, `sail` decides whether Sail can stand in for Apache Spark, and `tracing` works
out lineage from its plan.
"""

import inspect
from collections.abc import Callable, Sequence
from typing import TypeVar

from headwater.spark.day_keys import day_key
from headwater.spark.row_ids import collect_ids, distinct, ids, join, union

F = TypeVar("F", bound=Callable[..., object])

__all__ = ["collect_ids", "day_key", "distinct", "ids", "job", "join", "union"]

APPLIED = "_headwater_job_settings"  # a global of each module, which lists the settings that it has applied


def job(
    *,
    independent_days: bool = False,
    lookback_days: int = 0,
    whole: bool = False,
    quarantine_up_to: str = "0%",
    learned: object = None,
    owner: str = "",
    tags: Sequence[str] = (),
    columns: object = None,
) -> Callable[[F], F]:
    """Settings for a job. They are read from the file's text, so give literal values.

    independent_days: a day's rows come out the same however many other days the inputs hold, so a
        range of days can run as one job. It counts only where the job's plan cannot show this, as with a UDF.
    lookback_days: how many earlier days the daily inputs hold, besides the day being built.
    whole: the daily inputs hold all their days, and the job builds one whole table from them.
    quarantine_up_to: the share of a day's rows that its gate may set aside without holding the day.
    learned: the settings of its learned checks, as in a contract.
    columns: by name, a column's `description`, `tags` and `drop_tags`.
    """
    given = {
        name: value
        for name, value in locals().items()
        if value != inspect.signature(job).parameters[name].default
    }

    def decorate(function: F) -> F:
        # Noted in the module that is being imported, since another decorator may hide the function.
        frame = inspect.currentframe()
        while frame and frame.f_code.co_name != "<module>":
            frame = frame.f_back
        if frame:
            frame.f_globals.setdefault(APPLIED, []).append(given)
        return function

    return decorate
