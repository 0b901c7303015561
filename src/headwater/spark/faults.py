"""Tells failures of Spark or the lake, which are worth a retry, from errors in a job or its data."""

import re

from pyspark.errors import PySparkException

from headwater.project.errors import TransientError
from headwater.project.settings import without_credentials

_OF_THE_SERVER = re.compile(
    r"StatusCode\.UNAVAILABLE|RETRIES_EXCEEDED|INVALID_HANDLE\.SESSION"
    r"|No space left on device|Dis[kc] quota exceeded|File too large|Read-only file system"
    r"|ExecutorLostFailure|FetchFailedException|stopped SparkContext|SparkContext was shut down"
)
_OF_THE_STORE = re.compile(r"org\.apache\.hadoop\.fs\.s3a|software\.amazon\.awssdk|Generic S3 error")
# These are the job's own mistakes, unless the file is one of the lake's.
_OF_A_FILE = re.compile(r"PATH_NOT_FOUND|FAILED_READ_FILE|Mkdirs failed|Permission denied")
_IN_THE_LAKE = re.compile(r"tables/\S+/data/[0-9a-f]{16}|scratch/[0-9a-f]{32}")


def summary_of(error: BaseException) -> str:
    """Return an error's message without its JVM stack trace."""
    return str(error).split("\n\nJVM stacktrace")[0].strip()


def transient(error: BaseException, job_file: str) -> TransientError | None:
    """Return the error as one to retry if Spark or the lake failed, and None if the job is at fault."""
    text = str(error) if isinstance(error, PySparkException) else ""
    if _OF_THE_SERVER.search(text):
        return TransientError(
            f"Spark failed while running {job_file}: {without_credentials(summary_of(error))}"
        )
    if _OF_THE_STORE.search(text) or (_OF_A_FILE.search(text) and _IN_THE_LAKE.search(text)):
        return out_of_reach(job_file, summary_of(error))
    return None


def out_of_reach(job_file: str, evidence: str) -> TransientError:
    """Return the error for a Spark server that cannot reach the lake."""
    return TransientError(
        f"Spark could not use the lake for {job_file}. Its server and every worker need the lake's folder at "
        f"the same path or, for S3, hadoop-aws and credentials. {without_credentials(evidence)}"
    )
