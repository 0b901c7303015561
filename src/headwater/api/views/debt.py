"""The survey of debt. It needs the project's definitions, so is made apart from the server, and kept."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from threading import Lock

import sqlalchemy as sa

from headwater.api.project import Project
from headwater.api.views.apart import apart
from headwater.api.views.reader import Reader
from headwater.dbt.sources import GENERATED
from headwater.extensions.debt.survey import DebtSurvey
from headwater.project.code import digest
from headwater.project.errors import ProjectError
from headwater.state import schema

_KEPT_SECONDS = 300  # lateness and use change with the clock alone
_DECLARING = ("sources", "spark_jobs", "expectations", "dbt_project")
_NOT_CODE = ("target", "logs", "dbt_packages", "__pycache__", GENERATED)

_kept: dict[Project, tuple[str, float, DebtSurvey]] = {}
_one_at_a_time = Lock()


def kept_survey(reader: Reader) -> DebtSurvey | None:
    """The last one, unless a run or an edit has come since."""
    if reader.project not in _kept:
        return None
    state, made, survey = _kept[reader.project]
    return survey if time.monotonic() - made < _KEPT_SECONDS and state == _state(reader) else None


def current_survey(reader: Reader) -> DebtSurvey:
    with _one_at_a_time:
        if survey := kept_survey(reader):
            return survey
        state = _state(reader)
        try:
            survey = apart(reader.project, Project.survey_debt)
        except ProjectError:
            # The error may name a table that this user cannot see.
            raise ProjectError("The project's files do not load. `headwater check` says why.") from None
        _kept[reader.project] = state, time.monotonic(), survey
        return survey


def _state(reader: Reader) -> str:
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
