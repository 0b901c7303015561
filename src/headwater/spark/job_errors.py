"""Turns what a job raises into the error that its run reports."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyspark.errors import AnalysisException

from headwater.project.errors import StepError
from headwater.project.tables import Table
from headwater.spark.engines import how_to_get_java
from headwater.spark.faults import summary_of, transient
from headwater.spark.row_ids import MissingIds
from headwater.spark.sail.guard import FailedOnSail
from headwater.spark.sail.operations import UNPROVED

_MISTAKES_IN_CODE = (AnalysisException, AttributeError, ImportError, MissingIds, NameError, SyntaxError)


@contextmanager
def job_errors(root: Path, job: Table, *, planning: bool) -> Iterator[None]:
    """Re-raise a job's exception as a transient error, or as a StepError that names the job's line."""
    try:
        yield
    except StepError:
        raise
    except (Exception, SystemExit) as error:
        if fault := transient(error, job.file):
            raise fault from None
        text = summary_of(error)
        frames = [(Path(f.filename), f.lineno) for f in traceback.extract_tb(error.__traceback__)]
        own = [f"{file}:{line}" for path, line in frames for file in job.code if path == root / file]
        summary = f"{own[-1] if own else job.file} raised {type(error).__name__}"
        if planning and isinstance(error, _MISTAKES_IN_CODE):
            raise StepError(f"{summary}: {text}".splitlines()[0], structural=True) from error
        raise StepError(summary, detail=text) from error


def without_a_second_opinion(job: Table, failure: FailedOnSail) -> StepError:
    """Return the error for a job that failed on Sail, when there is no Java to try it on Apache Spark.

    The data is the likely cause, so the day is held.
    """
    text = summary_of(failure.error)
    what = text[text.index(UNPROVED) :].splitlines()[0] if UNPROVED in text else "it failed on Sail"
    summary = f"{failure.place or job.file}: {what}. If the data is right, let Apache Spark run it. {how_to_get_java()}"
    return StepError(summary, detail="" if UNPROVED in text else text)
