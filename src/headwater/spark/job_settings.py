"""A job's @job settings, which are read from its text and checked against what its module really applies."""

import ast
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType

from pydantic import Field, ValidationError

from headwater.project.code import parse_module
from headwater.project.documents import Document
from headwater.project.errors import ProjectError, suggest
from headwater.project.learning import Tuning
from headwater.project.tables import ColumnNote, Share
from headwater.spark import APPLIED

_DECORATOR = "headwater.spark.job"


class JobSettings(Document, frozen=True):
    """The validated arguments of `@job`."""

    independent_days: bool = False
    lookback_days: int = Field(default=0, ge=0)
    whole: bool = False
    quarantine_up_to: Share = 0
    learned: Tuning = Tuning()
    owner: str = ""
    tags: tuple[str, ...] = ()
    columns: dict[str, ColumnNote] = {}


def job_function(module: ast.Module, name: str) -> ast.FunctionDef | None:
    """Return a module's function of this name, if any. Of two definitions the last counts, as in Python."""
    functions = (node for node in reversed(module.body) if isinstance(node, ast.FunctionDef))
    return next((function for function in functions if function.name == name), None)


def read_settings(root: Path, path: Path, function: ast.FunctionDef) -> JobSettings:
    """Return the settings on a job's function, under whatever name its file imports the decorator."""
    where = f"{path.relative_to(root).as_posix()}:{function.lineno}"
    calls = [d for d in function.decorator_list if isinstance(d, ast.Call)]
    given: dict[str, object] = {}
    for call in calls:
        name = ast.unparse(call.func)
        if _DECORATOR in (set(_meanings(root, path, name)) or {f"headwater.spark.{name}"}):
            try:
                for keyword in call.keywords:
                    value = ast.literal_eval(keyword.value)
                    given |= {keyword.arg: value} if keyword.arg else dict(value)
            except (TypeError, ValueError):
                raise ProjectError(f"{where}: give @job literal values, such as lookback_days=6.") from None
    return _validated(where, given)


def check_applied(root: Path, file: str, module: ModuleType) -> None:
    """Raise if a job's module applied other settings than its text shows, as a wrapper of @job can."""
    path = root / file
    function = job_function(parse_module(root, path), path.stem)
    assert function
    where = f"{file}:{function.lineno}"
    # Decorators are applied from the bottom up.
    given = {name: value for each in reversed(vars(module).get(APPLIED, ())) for name, value in each.items()}
    applied, read = _validated(where, given), read_settings(root, path, function)
    if differing := [name for name, value in applied if value != getattr(read, name)]:
        raise ProjectError(
            f"{where}: {differing[0]} is set in a way that cannot be read from the file's text. "
            f"Put @job({differing[0]}=...), from headwater.spark, on {function.name} itself."
        )


def _validated(where: str, given: Mapping[str, object]) -> JobSettings:
    try:
        return JobSettings.model_validate(given)
    except ValidationError as error:
        name, message = ".".join(map(str, error.errors()[0]["loc"])), error.errors()[0]["msg"]
        if name.partition(".")[0] not in JobSettings.model_fields:
            message = f"not a job setting.{suggest(name, JobSettings.model_fields)}"
        raise ProjectError(f"{where}: {name}: {message.removeprefix('Value error, ')}") from None


def _meanings(root: Path, path: Path, name: str, seen: tuple[tuple[Path, str], ...] = ()) -> Iterator[str]:
    """Yield the full names that a dotted name may stand for, following imports through the project's modules."""
    if (path, name) in seen:
        return
    seen = (*seen, (path, name))
    first, dot, rest = name.partition(".")
    package = path.relative_to(root).parent.parts
    for node in ast.walk(parse_module(root, path)):
        match node:
            case ast.FunctionDef() | ast.ClassDef() if node.name == first:
                yield name
            case ast.Import():
                for alias in node.names:
                    if first == (alias.asname or alias.name.partition(".")[0]):
                        yield from _imported(root, alias.name + dot + rest if alias.asname else name, seen)
            case ast.ImportFrom():
                base = package[: len(package) - node.level + 1] if node.level else ()
                for alias in node.names:
                    if alias.name == "*" or first == (alias.asname or alias.name):
                        own = first if alias.name == "*" else alias.name
                        yield from _imported(
                            root, ".".join(filter(None, [*base, node.module, own, rest])), seen
                        )
            case ast.Assign(targets=[ast.Name(id=target)], value=ast.Name() | ast.Attribute()) if (
                target == first
            ):
                if not (value := ast.unparse(node.value)).startswith(f"{first}."):
                    yield from _meanings(root, path, value + dot + rest, seen)


def _imported(root: Path, name: str, seen: tuple[tuple[Path, str], ...]) -> Iterator[str]:
    yield name
    parts = name.split(".")
    for depth in range(1, len(parts)):
        stem = root.joinpath(*parts[:depth])
        for file in (stem.with_suffix(".py"), stem / "__init__.py"):
            if file.is_file():
                yield from _meanings(root, file, ".".join(parts[depth:]), seen)
