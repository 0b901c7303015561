"""Adds a file, a line and a suggestion to dbt's and DuckDB's errors about the project."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from headwater.project.contracts import contract_files
from headwater.project.errors import suggest
from headwater.project.settings import Settings

# The ways in which DuckDB and Jinja name what they cannot find.
_MISSING = re.compile(
    r"""(?:[Cc]olumn|named|[Tt]able|key|with name) "([^"]+)"|with name (\w+)|'(\w+)' is undefined"""
)


def locate(settings: Settings, error: Exception) -> str:
    """Return the message of an error in parsing the project, with its file and line."""
    text = " ".join(str(error).split())
    paths = re.findall(r"[\w./-]+\.(?:sql|py|ya?ml|csv)\b", text)
    files = (file for path in paths for file in settings.dbt_project.glob(f"**/{path.lstrip('./')}"))
    if (file := next(files, None)) is None:
        return f"dbt_project/dbt_project.yml: {text}"
    said = re.search(r"\bline (\d+)", text)
    line = int(said[1]) if said else 1
    if missing := re.search(r"depends on a (node|source) named '([^']+)'", text):
        known = [path.stem for path in settings.dbt_project.glob("[ms]*/**/*.*")]
        if missing[1] == "source":
            known = [f"raw.{path.stem}" for path in contract_files(settings.root)]
            known += [f"clean.{path.stem}" for path in settings.root.glob("spark_jobs/**/*.py")]
        name = missing[2].rpartition(".")[2]
        line = _line_with(file.read_text(encoding="utf-8"), rf"""['"]{re.escape(name)}['"]""")
        text = f"it reads '{missing[2]}', which was not found.{suggest(missing[2], known)}"
    return f"{file.relative_to(settings.root).as_posix()}:{line}: {text}"


def locate_in_sql(project: str, node: Any, complaint: str, sql: str, columns: Iterable[str]) -> str:
    """Return a complaint about a node with its file, its line and a suggestion.

    `sql` is the node's compiled code, and `columns` are those of its inputs.
    """
    places = (Path(node.original_file_path), Path("dbt_packages", node.package_name, node.original_file_path))
    file = next((place for place in places if (project / place).is_file()), places[0])
    text = (project / file).read_text(encoding="utf-8") if (project / file).is_file() else node.raw_code
    message = complaint.strip().partition("\n")[0]
    found = _MISSING.search(message)
    name = found[found.lastindex or 0] if found else ""
    if hinted := re.search(r'Did you mean "([^"]+)"', complaint):
        message += suggest(name, [hinted[1], hinted[1].rpartition(".")[2]])
    elif name and re.search("not found|does not (have|exist)", message):
        nearby = re.findall(r'"([^"]+)"', "".join(re.findall("Candidate.*", complaint)))
        hint = suggest(name, [other for other in (*nearby, *columns) if other != name])
        message = f"{message.rstrip('.!')}.{hint}"
    if "Table with name" in message:
        message += " Read tables through ref() or source()."
    if file.suffix == ".sql":
        line = _source_line(text, sql, complaint, name)
    else:
        line = _entry_line(text, node, name)
        message = f"{node.name}: {message}"
    return f"dbt_project/{file.as_posix()}:{line}: {message}"


def _source_line(text: str, sql: str, complaint: str, name: str) -> int:
    """Return the line of a template that gave the line of SQL at fault, or else the first with the name."""
    written, compiled = ([line.strip() for line in code.splitlines()] for code in (text, sql))
    first, last = 0, len(written)
    if said := re.search(r"^LINE (\d+):", complaint, re.MULTILINE):
        at = int(said[1]) - 1
        for change, start, end, own_start, own_end in SequenceMatcher(
            None, written, compiled, False
        ).get_opcodes():
            if own_start <= at < own_end:
                if change == "equal" or end - start == own_end - own_start:
                    return start + at - own_start + 1
                first, last = start, end
    lines = (*range(first, last), *range(len(written)))
    word = re.compile(rf"\b{re.escape(name)}\b", re.IGNORECASE)
    return next((n for n in lines if name and word.search(written[n])), min(first, len(written) - 1)) + 1


def _entry_line(text: str, node: Any, name: str) -> int:
    """Return the line of a YAML file that has the name, under the entry of the node or of the one that it tests."""
    owner = (getattr(node, "file_key_name", None) or node.name).rpartition(".")[2]
    entry = re.search(rf"""name:\s*['"]?{re.escape(owner)}\b""", text)
    start = entry.start() if entry else 0
    word = re.compile(rf"\b{re.escape(name or getattr(node, 'column_name', None) or owner)}\b")
    found = word.search(text, start) or word.search(text)
    return text.count("\n", 0, found.start() if found else start) + 1


def _line_with(text: str, pattern: str) -> int:
    found = re.search(pattern, text)
    return text.count("\n", 0, found.start()) + 1 if found else 1
