"""Scaffolds a source, and checks a project's files."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from headwater.project.errors import UsageError
from headwater.project.settings import Settings

if TYPE_CHECKING:
    from headwater.authoring.check import Checked
    from headwater.execute.context import RunContext


def scaffold_source(
    settings: Settings,
    name: str,
    sample: str | PathLike[str],
    sheet: str | None,
    encoding: str | None,
    headers: Mapping[str, str] | None,
    records: str | None,
    day: date | None,
) -> tuple[list[str], date | None]:
    """Write a new source's files from a sample, which is a path or an HTTP address."""
    from headwater.authoring.new_source import new_source
    from headwater.authoring.web_source import WebRequest, is_address

    if isinstance(sample, str) and is_address(sample):
        return new_source(settings, name, WebRequest(sample, headers or {}, records, day), sheet, encoding)
    if headers or records or day:
        raise UsageError("Headers, records and a date go only with an HTTP address.")
    return new_source(settings, name, Path(sample), sheet, encoding)


def check(context: RunContext) -> Checked:
    """Check the project's definitions, and the files that higher layers read: monitors, policies and the glossary."""
    from headwater.access.review import check_policies
    from headwater.authoring.check import check_project
    from headwater.extensions.features.monitoring.checking import check_monitors
    from headwater.extensions.search.glossary import read_glossary

    return check_project(
        context, [check_monitors, check_policies, lambda context: read_glossary(context.settings.root)]
    )
