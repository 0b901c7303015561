"""Writes docs/python.md from the docstrings of what `import headwater` exports.

Run it after changing one of them: python scripts/python_reference.py
"""

import ast
import inspect
import re
from collections.abc import Iterator
from pathlib import Path

import headwater

PAGE = Path(__file__).parents[1] / "docs" / "python.md"
_NOTE = "<!-- Written by scripts/python_reference.py. Edit the docstrings, and run it again. -->"


def reference() -> str:
    """Return the text of the page."""
    classes = [getattr(headwater, name) for name in sorted(headwater.__all__) if name != "open"]
    errors = [each for each in classes if issubclass(each, Exception)]
    blocks = ["# Python reference", _NOTE, inspect.cleandoc(headwater.__doc__ or "").split("\n\n", 1)[1]]
    blocks += ["## headwater.open", *_function(ast.parse(inspect.getsource(headwater.open)).body[0])]
    blocks += ["## Project", *_project(), "## Types"]
    for each in classes:
        if each not in (headwater.Project, *errors):
            blocks += _type(each)
    rows = [f"| `{e.__name__}` | `{e.__base__.__name__}` | {' '.join(e.__doc__.split())} |" for e in errors]
    blocks += ["## Errors", "\n".join(["| Error | Is a | Means |", "|---|---|---|", *rows])]
    return "\n\n".join(blocks) + "\n"


def _project() -> Iterator[str]:
    """Yield the methods of `Project`, under the headings that its `# ---` comments give."""
    lines, node = _parsed(headwater.Project)
    yield ast.get_docstring(node)
    for member in node.body:
        if heading := re.match(r"\s*# --- (.*)", lines[member.lineno - 3]):
            yield f"### {heading[1]}"
        if _is_public_method(member):
            yield from (f"#### project.{member.name}", *_function(member))


def _function(node: ast.FunctionDef) -> list[str]:
    return [f"`{_signature(node)}`", ast.get_docstring(node)]


def _type(exported: type) -> Iterator[str]:
    """Yield a class's docstring, and a list of its fields, with their comments, and its documented methods."""
    lines, node = _parsed(exported)
    yield from (f"### {node.name}", ast.get_docstring(node) or "")
    items = []
    for member in node.body:
        if isinstance(member, ast.AnnAssign | ast.Assign):
            written = (
                f"{member.target.id}: {ast.unparse(member.annotation)}"
                if isinstance(member, ast.AnnAssign)
                else ast.unparse(member)
            )
            if not written.startswith("_"):
                items.append((written, _comment(lines, member)))
        elif _is_public_method(member) and (text := ast.get_docstring(member)):
            is_property = any("property" in ast.unparse(each) for each in member.decorator_list)
            items.append((member.name if is_property else _signature(member), " ".join(text.split())))
    if items:
        yield "\n".join(f"- `{written}`{text and ': '}{text}" for written, text in items)


def _comment(lines: list[str], field: ast.stmt) -> str:
    """Return the comment at the end of a field's line, or else the one above it."""
    above = re.search(r"(^ *#.*\n)*\Z", "".join(lines[: field.lineno - 1]), re.MULTILINE)[0]
    comment = lines[field.end_lineno - 1].partition("  # ")[2] or above.replace("# ", "")
    return " ".join(comment.split())


def _signature(node: ast.FunctionDef) -> str:
    arguments = re.sub(r"^(self|cls)(, )?", "", ast.unparse(node.args)).replace("=", " = ")
    return f"{node.name}({arguments}) -> {ast.unparse(node.returns)}"


def _is_public_method(node: ast.stmt) -> bool:
    return isinstance(node, ast.FunctionDef) and not node.name.startswith("_")


def _parsed(exported: type) -> tuple[list[str], ast.ClassDef]:
    lines = inspect.getsourcelines(exported)[0]
    return lines, ast.parse("".join(lines)).body[0]


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
