"""The code behind a table, and the digests that tell whether anything changed."""

import ast
import hashlib
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import invalidate_caches
from importlib.util import decode_source
from pathlib import Path

from headwater.project.errors import ProjectError
from headwater.project.exits import no_silent_exit


def digest(*parts: object) -> str:
    """Return a short hash of the arguments' text. Stored fingerprints depend on it, so it must not change."""
    return hashlib.blake2b("\x1f".join(map(str, parts)).encode(), digest_size=12).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def parse_module(root: Path, path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise ProjectError(f"{path.relative_to(root).as_posix()}:{error.lineno}: {error.msg}.") from None


def python_code(root: Path, path: Path) -> dict[str, str]:
    """Return, by file, the text of a module and of every project module that it imports, however indirectly."""
    code: dict[str, str] = {}
    pending = [path]
    while pending:
        module = pending.pop()
        name = module.relative_to(root).as_posix()
        if name not in code:
            pending += _imported_files(root, module)
            code[name] = decode_source(module.read_bytes())
    return code


def mentions(root: Path, pattern: str) -> bool:
    """Return whether a pattern is in the project's jobs or dbt's Python, or in a module that they import."""
    files = (*root.glob("spark_jobs/**/*.py"), *root.glob("dbt_project/**/*.py"))
    try:
        return any(re.search(pattern, text) for file in files for text in python_code(root, file).values())
    except (ProjectError, OSError, ValueError):
        return True  # a file that cannot be read may have it


def _imported_files(root: Path, module: Path) -> Iterator[Path]:
    for node in ast.walk(parse_module(root, module)):
        if isinstance(node, ast.Import):
            base, names = root, [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = module.parents[node.level - 1] if node.level else root
            names = [f"{node.module or ''}.{alias.name}".strip(".") for alias in node.names]
        else:
            continue
        for name in names:
            parts = name.split(".")
            for depth in range(len(parts) + 1):
                stem = base.joinpath(*parts[:depth])
                files = (stem.with_name(f"{stem.name}.py"), stem / "__init__.py")
                yield from (file for file in files if file.is_file() and file.is_relative_to(root))


@contextmanager
def project_imports(root: Path, modules: set[str]) -> Iterator[None]:
    """Make the project's modules importable, as they are on disk now.

    A long-lived process would otherwise run a module that it imported earlier, or another
    project's module of the same name, under the digest of today's text.
    """
    packages = {Path(module).parts[0].removesuffix(".py") for module in modules}
    for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
        del sys.modules[name]
    # Cached bytecode is trusted by size and whole seconds, so it can miss a quick edit.
    for module in map(root.joinpath, modules):
        for cached in module.parent.glob(f"__pycache__/{module.stem}.*.pyc"):
            cached.unlink(missing_ok=True)
    invalidate_caches()
    sys.path.insert(0, str(root))
    try:
        with no_silent_exit():
            yield
    finally:
        sys.path.remove(str(root))
