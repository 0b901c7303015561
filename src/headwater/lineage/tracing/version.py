"""The version of the tracers, under which their results are cached."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

from headwater import _compat
from headwater.project.code import digest, file_digest


@cache
def tracer_version(*others: Path) -> str:
    """Return a digest of the tracers' code and sqlglot's version. `others` are more modules that a result needs."""
    parser = Path(_compat.__file__).with_name("sqlglot.py")  # not imported, since that would load sqlglot
    files = [*sorted(Path(__file__).parent.glob("*.py")), parser, *others]
    return digest(version("sqlglot"), *map(file_digest, files))
