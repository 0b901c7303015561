"""Finds the DAGs in a file by its syntax. Nothing is imported, so one whose id is computed is not found."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from headwater.extensions.search.catalog.texts import plain
from headwater.state.entries import Entry, EntryKind


def dags_in(content: bytes, file: str) -> Iterator[Entry]:
    module = ast.parse(content)
    constants: dict[str, ast.expr] = {"__doc__": ast.Constant(ast.get_docstring(module))}
    for statement in module.body:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                constants[name] = value
    for call, body, function in _definitions(module):
        given = {keyword.arg: _value(keyword.value, constants) for keyword in call.keywords}
        if call.args:
            given["dag_id"] = _value(call.args[0], constants)
        if name := plain(given.get("dag_id", function and function.name)):
            defaults, tags = given.get("default_args"), given.get("tags")
            described = given.get("description") or given.get("doc_md")
            yield Entry(
                name,
                EntryKind.DAG,
                description=plain(described or ast.get_docstring(function or module)),
                owner=plain(defaults.get("owner")) if isinstance(defaults, dict) else "",
                tags=tuple(sorted(filter(None, map(plain, tags))))
                if isinstance(tags, list | tuple | set)
                else (),
                place=file,
                pipeline=min(_first_arguments(body, "pipeline_tasks", constants), default=""),
                reads=tuple(sorted({n for n in _first_arguments(call, "asset", constants) if "." in n})),
            )


def _definitions(module: ast.Module) -> Iterator[tuple[ast.Call, ast.AST, ast.FunctionDef | None]]:
    """Yield each call that makes a DAG, with the code that adds its tasks, and the function that it decorates."""
    blocks: dict[ast.AST, ast.AST] = {}
    for node in ast.walk(module):
        if isinstance(node, ast.With):
            blocks |= {item.context_expr: node for item in node.items}
        elif isinstance(node, ast.Call) and _name(node) == "DAG":
            yield node, blocks.get(node, module), None
        elif isinstance(node, ast.FunctionDef):
            for found in (decorator for decorator in node.decorator_list if _name(decorator) == "dag"):
                yield found if isinstance(found, ast.Call) else ast.Call(found, [], []), node, node


def _first_arguments(within: ast.AST, function: str, constants: dict[str, ast.expr]) -> list[str]:
    calls = (node for node in ast.walk(within) if isinstance(node, ast.Call) and _name(node) == function)
    firsts = (
        call.args or [k.value for k in call.keywords if k.arg in ("pipeline", "name")] for call in calls
    )
    return [text for found in firsts if found and (text := plain(_value(found[0], constants)))]


def _name(node: ast.expr) -> str:
    node = node.func if isinstance(node, ast.Call) else node
    return getattr(node, "id", "") or getattr(node, "attr", "")


def _value(node: ast.expr, constants: dict[str, ast.expr]) -> Any:
    """Return the value of a literal or a module constant, or None if it is computed."""
    if isinstance(node, ast.Name) and node.id in constants:
        return _value(constants[node.id], {name: v for name, v in constants.items() if name != node.id})
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        return {key.value: _value(value, constants) for key, value in pairs if isinstance(key, ast.Constant)}
    with suppress(ValueError, TypeError):
        return ast.literal_eval(node)
    return None
