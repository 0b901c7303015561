"""Reads the headers of notebooks and saved queries. Only the header and the names of known tables are cataloged."""

import json
import re
from collections.abc import Collection
from pathlib import PurePosixPath

from headwater.extensions.search.catalog.texts import plain
from headwater.state.entries import Entry, EntryKind

_SETTING = re.compile(r"(title|description|owner|tags)\s*:(.*)", re.IGNORECASE)
_OPENING = {
    ".sql": re.compile(r"(?:\s*(?:--[^\n]*|/\*.*?\*/))+", re.DOTALL),
    ".py": re.compile(r"(?:\s*#[^\n]*)*(?:\s*r?(\"\"\"|''').*?\1)?", re.DOTALL),
}
_COMMENT_MARKS = re.compile(r"^\s*(?:--+|#+|/\*+|\*(?= )|r?\"\"\"|r?''') ?|(?:\*/|\"\"\"|''')\s*$")
_NOT_SQL = re.compile(r"--[^\n]*|/\*.*?(?:\*/|\Z)|'[^']*'", re.DOTALL)
_DOTTED = re.compile(r"\b(\w+)(?=[\"`]?\.[\"`]?(\w+))")
_DBT_CALL = re.compile(r"""\b(?:ref|source)\(\s*(?:['"](\w+)['"]\s*,\s*)?['"](\w+)['"]""")


def entry_from_header(content: bytes, file: str, tables: Collection[str]) -> Entry | None:
    """Return a file's entry, or None if it has no header with a title or a description."""
    path = PurePosixPath(file)
    suffix, text = path.suffix.lower(), decoded(content)
    if suffix == ".ipynb":
        opening, code = _notebook(text)
    else:
        opening = found[0] if (found := _OPENING[suffix].match(text)) else ""
        code = text[len(opening) :]
    header = _settings(opening)
    if not (header.get("title") or header.get("description")):
        return None
    tags = (tag.strip(" '\"") for tag in re.split(r",|(?:^|\s)- ", header.get("tags", "").strip("[]")))
    return Entry(
        header.get("title", "")[:200] or path.stem,
        EntryKind.QUERY if suffix == ".sql" else EntryKind.NOTEBOOK,
        description=header.get("description", ""),
        owner=header.get("owner", ""),
        tags=tuple(filter(None, tags)),
        place=file,
        reads=_tables_named(code, _NOT_SQL.sub(" ", code) if suffix == ".sql" else code, tables),
    )


def decoded(content: bytes) -> str:
    return re.sub(r"\r\n?", "\n", content.decode(json.detect_encoding(content), "replace"))


def with_table_names(sql: str, tables: Collection[str]) -> str:
    """Return a query with the table's name in place of each of dbt's `ref` and `source`."""
    return re.sub(
        r"\{\{[^{}]*\}\}", lambda call: next(iter(_tables_named(call[0], "", tables)), call[0]), sql
    )


def _notebook(text: str) -> tuple[str, str]:
    """Return a notebook's first cell, or only its opening comments if it is code, and all the notebook's code."""
    try:
        cells = [(cell["cell_type"], "".join(cell["source"])) for cell in json.loads(text)["cells"]]
    except json.JSONDecodeError as error:
        raise SyntaxError(f"not JSON: {error.msg}", ("", error.lineno, 0, "")) from None
    except (KeyError, TypeError):
        raise SyntaxError("not a notebook in format 4") from None
    kind, opening = cells[0] if cells else ("", "")
    if kind == "code":
        opening = found[0] if (found := _OPENING[".py"].match(opening)) else ""
    return opening, "\n".join(source for kind, source in cells if kind == "code")


def _settings(opening: str) -> dict[str, str]:
    """Return a header's settings. A value continues over the lines that are indented further than its name."""
    values: dict[str, str] = {}
    name, depth = "", 0
    for line in (_COMMENT_MARKS.sub("", line) for line in opening.split("\n")):
        indent, words = len(line) - len(line.lstrip()), line.strip()
        if found := _SETTING.match(words):
            name, depth = found[1].lower(), indent
            values[name] = found[2].strip().lstrip(">|")
        elif name and words and (indent > depth or (name == "tags" and words.startswith("- "))):
            values[name] += f" {words}"
        else:
            name = ""
    return {name: re.sub(r"""^(["'])([^"']*)\1$""", r"\2", plain(value)) for name, value in values.items()}


def _tables_named(code: str, bare: str, tables: Collection[str]) -> tuple[str, ...]:
    """Return the known tables that code names. `bare` is the code without comments and literals, if it is SQL."""
    names = {f"{schema}.{table}".lower() for schema, table in _DOTTED.findall(bare)}
    for schema, table in _DBT_CALL.findall(code):
        models = (t for t in tables if t.endswith(f".{table}") and not t.startswith(("raw.", "clean.")))
        names.update([f"{schema}.{table}"] if schema else models)
    return tuple(sorted(name for name in names if name in tables))
