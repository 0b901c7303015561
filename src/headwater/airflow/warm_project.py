"""The project as a task sees it: its heavy methods run in a warm process, if a server is up."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from headwater.api import Project
from headwater.api.forking import Call, NotWarm, call_in_process
from headwater.project.code import mentions
from headwater.warm import processes

# Airflow's variables and context can be read only in the task's own process.
_USES_AIRFLOW = r"(?m)^\s*(from|import)\s+airflow\b"


def _warmly(method: Callable[..., Any]) -> Any:
    def call(project: Project, *arguments: Any, **options: Any) -> Any:
        if mentions(project.settings.root, _USES_AIRFLOW):
            return method(project, *arguments, **options)
        with suppress(NotWarm):
            return call_in_process(project, Call(method, arguments, options), only_warm=True)
        try:
            return method(project, *arguments, **options)
        finally:
            processes.warm_up()

    return call


class WarmProject(Project):
    """A project whose methods that load an engine run in a fork of the warm server. The first starts that server."""

    crawl = _warmly(Project.crawl)
    maintain = _warmly(Project.maintain)
    monitor = _warmly(Project.monitor)
    repair = _warmly(Project.repair)
    retrain = _warmly(Project.retrain)
    run = _warmly(Project.run)
    run_approved = _warmly(Project.run_approved)
    stage = _warmly(Project.stage)
