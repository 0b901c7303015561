"""Tells whether two texts of a table's code differ only in comments, docstrings and layout. In doubt, they differ."""

import ast
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from headwater.project.jinja_sql import Sql, Template, called_by

_READS_ITS_TEXT = re.compile(r"__doc__|\binspect\b|linecache|\b(raw|compiled)_(code|sql)\b|current_query")
_MACRO = re.compile(r"(?:.*: )?macro\.\w+\.(\w+)")  # a test's entries begin with its name
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)

_template = lru_cache(1024)(Template.of)
_sql = lru_cache(1024)(Template.as_sql)


def says_the_same(one: Mapping[str, str], other: Mapping[str, str]) -> bool:
    """Return whether two versions of `Table.code` must give the same rows and verdicts."""
    return one == other or (one.keys() == other.keys() and _meaning(one) == _meaning(other))


def _meaning(code: Mapping[str, str]) -> Mapping[str, object]:
    if any(map(_READS_ITS_TEXT.search, code.values())):
        return code
    written = (key for key in code if key.endswith(".sql") or _MACRO.fullmatch(key))
    templates = {key: found for key in written if (found := _template(code[key]))}
    sql = _only_sql(code, templates)
    return {
        **code,
        **{key: _syntax(text) for key, text in code.items() if key.endswith(".py")},
        **{key: (sql[key].parts if key in sql else each.text, each.tags) for key, each in templates.items()},
    }


def _only_sql(code: Mapping[str, str], templates: Mapping[str, Template]) -> dict[str, Sql]:
    """Return the templates whose text can only be read as SQL. A macro's may also be put in a string, or worked on."""
    sql = {key: found for key, template in templates.items() if (found := _sql(template))}
    others = "\n".join(text for key, text in code.items() if key not in templates)

    def is_sql(macro: str) -> bool:
        uses = [use for key, template in templates.items() for use in _uses(macro, template, sql.get(key))]
        return bool(uses) and all(uses) and not re.search(rf"\b{macro}\s*\(", others)

    while as_text := [key for key in sql if (macro := _MACRO.fullmatch(key)) and not is_sql(macro[1])]:
        sql = {key: found for key, found in sql.items() if key not in as_text}
    return sql


def _uses(macro: str, template: Template, sql: Sql | None) -> Iterator[bool]:
    """Yield, for each mention of a macro, whether what it gives goes straight into SQL."""
    for number, tag in enumerate(template.tags):
        for at, token in enumerate(tag):
            if token == macro and (tag[0], at) != ("macro", 1):
                yield sql is not None and number not in sql.quoted_tags and called_by(tag) == at


@lru_cache(256)
def _syntax(text: str) -> str:
    """Return a Python module's syntax tree, without its docstrings."""
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return text
    for node in ast.walk(tree):
        if isinstance(node, _DOCUMENTED) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.dump(tree)
