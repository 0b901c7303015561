"""Helpers for writing a project's files: templates, YAML text, and adding files without overwriting any."""

from collections.abc import Mapping
from pathlib import Path
from string import Template
from typing import Any

import yaml

from headwater.project.errors import UsageError
from headwater.project.tables import NAME

_TEMPLATES = Path(__file__).with_name("templates")


def add_files(root: Path, files: Mapping[str, str]) -> list[str]:
    """Write new files, given their text by path, and return the paths. If one already exists, none is written."""
    for name in files:
        if (root / name).exists():
            raise UsageError(
                f"{name} already exists, and nothing is overwritten. Remove it, or choose another name."
            )
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    return list(files)


def template(file: str, **values: str) -> str:
    """Return the text of one of the templates, with its $names filled in."""
    return Template((_TEMPLATES / f"{file}.txt").read_text(encoding="utf-8")).substitute(values)


def require_name(name: str) -> str:
    """Return `name`, or raise UsageError if it cannot name a pipeline or a table."""
    if not NAME.fullmatch(name):
        raise UsageError(
            f"'{name}' will not do as a name. Use lower-case letters, digits and _, a letter first."
        )
    return name


def inline(value: Any) -> str:
    """Return a value as one line of YAML."""
    text = yaml.safe_dump(
        [value], default_flow_style=True, sort_keys=False, allow_unicode=True, width=2**30, default_style=None
    )
    if "\n" in text.strip():
        text = yaml.safe_dump(
            [value], default_flow_style=True, sort_keys=False, width=2**30, default_style='"'
        )
    return text.strip()[1:-1]


def comment(text: str) -> str:
    """Return text as a YAML comment of one line."""
    return f"# {''.join(letter if letter.isprintable() else ' ' for letter in text)}"


def column_lines(
    columns: Mapping[str, Mapping[str, Any]], notes: Mapping[str, str], indent: str = "  "
) -> list[str]:
    """Return the YAML lines for a contract's columns, with each column's note as a comment."""
    lines = []
    for name, column in columns.items():
        note = f"  {comment(notes[name])}" if notes.get(name) else ""
        if "columns" not in column and "columns" not in column.get("items", {}):
            lines.append(f"{indent}{inline(name)}: {inline(_brief(column))}{note}")
            continue
        lines.append(f"{indent}{inline(name)}:{note}")
        for setting, value in column.items():
            if setting == "columns":
                lines += [f"{indent}  columns:", *column_lines(value, {}, indent + "    ")]
            elif setting == "items":
                lines += column_lines({"items": value}, {}, indent + "  ")
            else:
                lines.append(f"{indent}  {setting}: {inline(value)}")
    return lines


def _brief(column: Mapping[str, Any]) -> Any:
    """Return a column in its shortest form, which is the bare type if it has no other setting."""
    if list(column) == ["type"]:
        return column["type"]
    return {setting: _brief(value) if setting == "items" else value for setting, value in column.items()}
