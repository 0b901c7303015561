"""Headwater: gated, atomic ETL and ELT on an Iceberg lake."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from os import PathLike

    from headwater.api import Project

__all__ = ["open"]


def open(path: str | PathLike[str] = ".") -> Project:
    """Open the project at or above `path`."""
    # Imported here so that a DAG file or a Spark job pays nothing for `import headwater`.
    from headwater.api import Project

    return Project(path)
