"""Gives dbt's and DuckDB's complaints about the project a file, a line and a suggestion."""

import re

from headwater.project.contracts import contract_files
from headwater.project.errors import suggest
from headwater.project.settings import Settings
from headwater.project.tables import Table


def locate(settings: Settings, error: Exception) -> str:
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


def locate_in_model(table: Table, complaint: str) -> str:
    """DuckDB quotes the compiled line, which is looked for in the model's own text."""
    quoted = re.search(r"LINE \d+: (?:\.\.\.)?(.{1,15})", complaint)
    line = _line_with(table.code[table.file], re.escape(quoted[1].split('"')[0].strip())) if quoted else 1
    return f"{table.file}:{line}: {complaint.splitlines()[0]}"


def _line_with(text: str, pattern: str) -> int:
    found = re.search(pattern, text)
    return text.count("\n", 0, found.start()) + 1 if found else 1
