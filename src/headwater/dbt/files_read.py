"""Finds the files that dbt code reads, so that a change to one counts as a change to the code."""

import glob
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import duckdb

from headwater.project.code import digest, file_digest
from headwater.project.errors import ProjectError

_SUFFIX = r"\.(?:[ct]sv|parquet|jsonl?|ndjson|xlsx|duckdb|db)(?:\.gz|\.zst)?"
_READER = (
    r"\b(?:read_\w+|(?:parquet|sqlite|delta|iceberg)_(?:scan|metadata|schema)|sniff_csv|st_read|glob)\s*\("
)
MAY_READ_FILES = re.compile(rf"""{_READER}|{_SUFFIX}['"]""", re.IGNORECASE)
_QUOTED_PATH = rf"""['"]([^'"\n]+{_SUFFIX})['"]"""
_TOKEN = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|\w+|[][(){},]|(?:(?!--|/\*)[^\w\s])+""")
_URL = re.compile(r"(?!file:)[a-z][a-z0-9+]+://", re.IGNORECASE)
_ADVICE = "Give it a contract under sources/, and read it with source('raw', ...)."


def paths_in_sql(file: str, sql: str, *, with_listed: bool = True) -> list[str]:
    """Return the paths and patterns of the files that a query reads, and of those that it only lists with glob()."""
    tokens = _tokens(sql)
    paths: list[str] = []
    for n, token in enumerate(tokens[:-1]):
        following = tokens[n + 1]
        if token.lower() in ("from", "join", "pivot", "unpivot"):
            paths += re.findall(rf"""^['"](.+{_SUFFIX})['"]$""", following, re.IGNORECASE)
        elif re.fullmatch(_READER, token + following, re.IGNORECASE) and (
            with_listed or token.lower() != "glob"
        ):
            paths += _evaluate(file, token, " ".join(_first_argument(tokens[n + 2 :])))
    for path in filter(_URL.match, paths):
        host = re.sub(r"(?<=//)[^/]*@|\?.*", "", path)
        raise ProjectError(f"{file}: it reads {host}, of which a run would keep no copy. {_ADVICE}")
    return paths


def paths_in_text(code: str, *, is_python: bool) -> list[str]:
    """Return the data files that are written out in uncompiled code: Python, a hook, or a macro's own query."""
    before = "" if is_python else rf"(?:{_READER}|\bfrom|\bjoin)\s*"
    return [path for path in re.findall(before + _QUOTED_PATH, code, re.IGNORECASE) if not _URL.match(path)]


def files_matching(project: Path, pattern: str) -> list[Path]:
    """Return the files that a path or pattern names. A folder stands for all its files, as a Delta table does."""
    found = (
        project / name
        for name in glob.glob(str(Path(pattern).expanduser()), root_dir=project, recursive=True)
    )
    return sorted(file for path in found for file in (path, *path.rglob("*")) if file.is_file())


def digest_of_files(project: Path, pattern: str) -> str:
    return digest(*(f"{file.name} {file_digest(file)}" for file in files_matching(project, pattern)))


def _tokens(sql: str) -> list[str]:
    starts = [start for start, _ in duckdb.tokenize(sql)]
    data = sql.encode()  # DuckDB counts bytes
    pieces = (data[start:end].decode() for start, end in zip(starts, [*starts[1:], len(data)], strict=True))
    return [found[0] for piece in pieces if (found := _TOKEN.match(piece))]


def _first_argument(tokens: list[str]) -> Iterator[str]:
    depth = 0
    for token in tokens:
        if depth == 0 and token in (",", ")"):
            return
        depth += (token in "([{") - (token in ")]}")
        yield token


def _evaluate(file: str, function: str, argument: str) -> list[str]:
    """Return the paths that a reader's first argument stands for. Raises ProjectError if only a run can tell."""
    if re.fullmatch(r'"[^"]+"', argument):  # DuckDB takes a quoted name for a path here
        return [argument[1:-1]]
    try:
        ((value,),) = _calculator().execute(f"select {argument}").fetchall()
    except duckdb.Error:
        value = None
    paths = value if isinstance(value, list) else [value]
    if not all(isinstance(path, str) for path in paths):
        raise ProjectError(
            f"{file}: the path given to {function}() is known only while it runs, so a change to the file "
            "would go unnoticed. Write the path out, or take it from a var."
        )
    return paths


@cache
def _calculator() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"enable_external_access": False})
