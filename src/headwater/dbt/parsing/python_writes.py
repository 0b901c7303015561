"""Finds where a Python model writes its rows to a file or a database by itself.

Such a write cannot wait for the release, so it would let out the rows of a held day. The search follows variables
by name through the model's own file. Buffers and temporary files are allowed.
"""

import ast
import re
from collections.abc import Iterator

# The methods and functions of pandas, Polars, PyArrow, NumPy and DuckDB that write to the place that they are given.
_WRITER = re.compile(
    r"(to|write|sink)_(csv|parquet|(nd)?json|excel|feather|pickle|orc|hdf|stata|xml|html|markdown|sql|ipc|avro"
    r"|delta|deltalake|database|table|dataset|to_dataset)|savetxt|tofile"
)
_TARGET_KEYWORD = re.compile(r".*(path|file|buf|where|writer|dir|target|dest|sink).*|con(nection)?|fname")
_TARGET_COMES_SECOND = {"write_table", "write_feather", "write_dataset", "write_to_dataset", "to_sql"}
_WRITE_MODE = re.compile(r"[bt]?([wax]|r\+|rb\+)[bt+]*")
_SCRATCH = {
    *("StringIO", "BytesIO", "BufferOutputStream", "stdout", "stderr", "tempfile", "gettempdir"),
    *("TemporaryDirectory", "TemporaryFile", "NamedTemporaryFile", "mkdtemp", "mkstemp"),
}


def writes_of_rows(code: str) -> list[tuple[int, str]]:
    """Return the line and the function of each call in a model's code that writes its rows outside the build."""
    tree = ast.parse(code)
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    scratch = _derived(tree, _SCRATCH)
    parameters = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    returned = (node.value for node in ast.walk(tree) if isinstance(node, ast.Return))
    rows = _derived(tree, parameters | {value.id for value in returned if isinstance(value, ast.Name)})
    opens = {call for call in calls if _opens_to_write(call) and not _names(call) & scratch}
    bindings = list(_bindings(tree))
    files = _derived(tree, {n for names, value in bindings if opens & set(ast.walk(value)) for n in names})

    def writes(call: ast.Call) -> bool:
        name, given = _function(call), [*call.args, *(keyword.value for keyword in call.keywords)]
        if _WRITER.fullmatch(name):
            target = _target(call)
            return target is not None and not _names(target) & scratch
        has_rows = any(_names(value) & (rows - files) for value in given)
        if name in ("write_text", "write_bytes"):
            return has_rows and not _names(call.func) & scratch
        is_to_file = bool(_names(call) & files or opens & set(ast.walk(call)))
        return has_rows and is_to_file and name.startswith(("write", "dump", "print", "save"))

    return sorted({(call.lineno, _function(call)) for call in calls if writes(call)})


def _target(call: ast.Call) -> ast.expr | None:
    """Return the argument that says where a writer writes. Without one, `to_csv()` and the like return text."""
    name = _function(call)
    is_of_module = ast.unparse(call.func).split(".")[-2:-1] in (["csv"], ["pacsv"], ["pc"])
    position = int(name in _TARGET_COMES_SECOND or is_of_module)
    named = (each.value for each in call.keywords if _TARGET_KEYWORD.fullmatch(each.arg or ""))
    target = next(iter(call.args[position:]), None) or next(named, None)
    is_in_database = name == "to_table" or (name == "to_sql" and target and "session" in _names(target))
    is_none = isinstance(target, ast.Constant) and target.value is None
    return None if is_in_database or is_none else target


def _opens_to_write(call: ast.Call) -> bool:
    given = [*call.args[:2], *(keyword.value for keyword in call.keywords if keyword.arg == "mode")]
    modes = (str(value.value) for value in given if isinstance(value, ast.Constant))
    return _function(call) == "open" and any(map(_WRITE_MODE.fullmatch, modes))


def _derived(tree: ast.AST, origins: set[str]) -> set[str]:
    """Return these names, and the variables that are computed from them, however indirectly."""
    found, bindings = set(origins), [(names, _names(value)) for names, value in _bindings(tree)]
    while new := {name for names, used in bindings if used & found for name in names} - found:
        found |= new
    return found


def _bindings(tree: ast.AST) -> Iterator[tuple[set[str], ast.expr]]:
    """Yield the variables that each assignment, loop or `with` sets, and the expression that it sets them from."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign):
            yield from ((_assigned(target), node.value) for target in node.targets)
        elif isinstance(node, ast.AnnAssign | ast.AugAssign | ast.NamedExpr) and node.value:
            yield _assigned(node.target), node.value
        elif isinstance(node, ast.For | ast.comprehension):
            yield _assigned(node.target), node.iter
        elif isinstance(node, ast.withitem) and node.optional_vars:
            yield _assigned(node.optional_vars), node.context_expr


def _assigned(target: ast.expr) -> set[str]:
    return {n.id for n in ast.walk(target) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}


def _names(node: ast.AST) -> set[str]:
    """Return the variables that an expression mentions, and those of its attributes that make scratch space."""
    inner = list(ast.walk(node))
    attributes = {each.attr for each in inner if isinstance(each, ast.Attribute)}
    return {each.id for each in inner if isinstance(each, ast.Name)} | (attributes & _SCRATCH)


def _function(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2]
