"""The tasks that keep the lake and its catalog in order."""

from os import PathLike
from typing import Any

from airflow.sdk import task

from headwater.airflow.requests import log, opened


def maintenance_task(project: str | PathLike[str], *, retention: str | None = None) -> Any:
    """Add `headwater maintain` to the current DAG. `project` is any path in the project. Its XCom is the report."""

    @task
    def maintain() -> Any:
        from headwater.state.codec import plain

        with opened(project) as found:
            return plain(found.maintain(retention=retention))

    return maintain()


def crawl_task(project: str | PathLike[str]) -> Any:
    """Add `headwater crawl` to the current DAG. `project` is any path in the project. Its XCom is the report."""

    @task
    def crawl() -> Any:
        from headwater.state.codec import plain

        with opened(project) as found:
            result = found.crawl()
        for warning in result.warnings:
            log.warning("%s", warning)
        return plain(result)

    return crawl()
