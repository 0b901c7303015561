"""The survey behind the debt page. It needs the project's definitions, so is made in a child process and cached."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from threading import Lock

import sqlalchemy as sa

from headwater.api.project import Project
from headwater.api.views.child_process import in_child_process
from headwater.api.views.reader import Reader
from headwater.dbt.sources import GENERATED
from headwater.extensions.debt.survey import DebtSurvey
from headwater.project.code import digest
from headwater.project.errors import ProjectError
from headwater.state import schema

_CACHE_SECONDS = 300  # lateness and use change with the clock alone
_DECLARING = ("sources", "spark_jobs", "expectations", "dbt_project")
_NOT_CODE = ("target", "logs", "dbt_packages", "__pycache__", GENERATED)

_cache: dict[Project, tuple[str, float, DebtSurvey]] = {}
_one_at_a_time = Lock()


def cached_survey(reader: Reader) -> DebtSurvey | None:
    """Return the cached survey, or None if it is old, or a run or an edit has come since."""
    if reader.project not in _cache:
        return None
    state, made, survey = _cache[reader.project]
    return survey if time.monotonic() - made < _CACHE_SECONDS and state == _state(reader) else None


def current_survey(reader: Reader) -> DebtSurvey:
    """Return the cached survey, or make a new one."""
    with _one_at_a_time:
        if survey := cached_survey(reader):
            return survey
        state = _state(reader)
        try:
            survey = in_child_process(reader.project, Project.survey_debt)
        except ProjectError:
            # The error may name a table that this user cannot see.
            raise ProjectError("The project's files do not load. `headwater check` says why.") from None
        _cache[reader.project] = state, time.monotonic(), survey
        return survey


def _state(reader: Reader) -> str:
    """Return a digest that changes with each run, and with each edit to the project's files."""
    latest = (
        sa.select(sa.func.max(c)).scalar_subquery() for c in (schema.releases.c.number, schema.outcomes.c.id)
    )
    stamps = (stamp for name in _DECLARING for stamp in _stamps(reader.settings.root / name))
    return digest(*reader.database.rows(sa.select(*latest)), *sorted(stamps))


def _stamps(folder: Path | str) -> Iterator[tuple[str, int]]:
    try:
        for entry in list(os.scandir(folder)):
            if entry.name in _NOT_CODE or entry.name.startswith(".") or ".duckdb" in entry.name:
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _stamps(entry.path)
            else:
                yield entry.path, entry.stat(follow_symlinks=False).st_mtime_ns
    except FileNotFoundError:  # the project has no such folder, or a deployment is replacing it
        return
