"""The version of the tracers, under which their results are cached."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

from headwater.project.code import digest, file_digest


@cache
def tracer_version(*others: Path) -> str:
    """`others` are further modules that the result depends on."""
    files = [*sorted(Path(__file__).parent.glob("*.py")), *others]
    return digest(version("sqlglot"), *map(file_digest, files))
