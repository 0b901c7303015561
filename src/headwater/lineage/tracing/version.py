"""The version of the tracers, under which their results are cached."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

from headwater.project.code import digest, file_digest


@cache
def tracer_version(*others: Path) -> str:
    """Return a digest of the tracers' code and sqlglot's version. `others` are more modules that a result needs."""
    files = [*sorted(Path(__file__).parent.glob("*.py")), *others]
    return digest(version("sqlglot"), *map(file_digest, files))
