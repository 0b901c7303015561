"""Replaces a Data Docs site, without touching a folder that holds anything else."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from headwater._compat.great_expectations.data_docs import DocsEntry, Result, render_site
from headwater.project.errors import UsageError

__all__ = ["DocsEntry", "Result", "write_site"]

_MARKER = ".data-docs"  # tells a folder that may be replaced from one that holds something else


def write_site(
    folder: Path, name: str, suites: Mapping[str, Sequence[DocsEntry]], results: Sequence[Result]
) -> Path:
    """Replace the site in the folder, and return its index page."""
    if folder.exists():
        if not (folder / _MARKER).exists() and (folder.is_file() or any(folder.iterdir())):
            raise UsageError(f"{folder} holds other files, which the site would replace. Name a new folder.")
        shutil.rmtree(folder)  # an earlier page may show a value that is masked now
    folder.mkdir(parents=True)
    (folder / _MARKER).touch()
    return render_site(folder, name, suites, results)
