"""Finds the jobs in spark_jobs/ by reading their text, so that it needs no Spark."""

import ast
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from headwater.project.code import parse_module, python_code
from headwater.project.errors import ProjectError, suggest
from headwater.project.graph import Graph
from headwater.project.tables import NAME, Input, Stage, Table, TableKind
from headwater.spark.job_settings import job_function, read_settings

FOLDER = "spark_jobs"
SESSION_PARAMETER, DAY_PARAMETER = "spark", "day"


def parameter_name(table: str) -> str:
    """Return the parameter through which a job reads a table: raw_orders for raw.orders."""
    return table.replace(".", "_")


def load_jobs(root: Path, sources: Iterable[Table]) -> list[Table]:
    """Return the tables that the project's jobs build.

    A job is a function with its file's name. Any other module must be imported by a job.
    """
    modules = [path for path in sorted((root / FOLDER).rglob("*.py")) if not path.name.startswith(("_", "."))]
    functions = {
        path: function for path in modules if (function := job_function(parse_module(root, path), path.stem))
    }
    tables = list(sources)
    outputs = {path: _outputs(root, path, function) for path, function in functions.items()}
    names = [*(table.name for table in tables), *(name for made in outputs.values() for name in made)]
    known = {parameter_name(name): name for name in names}
    defined = [
        (job, function)
        for path, function in functions.items()
        for job in _jobs(root, path, function, outputs[path], known)
    ]
    jobs = [job for job, _ in defined]
    imported = {file for job in jobs for file in job.code}
    for path in modules:
        if (file := path.relative_to(root).as_posix()) not in imported:
            raise ProjectError(
                f"{file}: has no function '{path.stem}', and no job imports it. "
                "Name the job's function after its file, or start the file's name with _."
            )
    daily = {table.name for table in tables if table.kind is TableKind.DAILY}
    declared = {job.name: job for job in jobs}
    for name in Graph.of([*tables, *jobs]).tables:
        if (
            (job := declared.get(name))
            and job.kind is TableKind.DAILY
            and any(s.table in daily for s in job.inputs)
        ):
            daily.add(name)
    for job, function in defined:
        if DAY_PARAMETER in _parameters(function) and (job.independent_days or job.name not in daily):
            raise ProjectError(
                f"{job.file}:{function.lineno}: only a job that runs day by day can take 'day'. "
                "Read the _day column instead."
            )
    return [job if job.name in daily else replace(job, kind=TableKind.WHOLE) for job in jobs]


def _parameters(function: ast.FunctionDef) -> list[str]:
    return [argument.arg for argument in (*function.args.args, *function.args.kwonlyargs)]


def _outputs(root: Path, path: Path, function: ast.FunctionDef) -> list[str]:
    """Return the tables that a job builds: one for each key of the dict that it returns, or else its own name."""
    match function.body[-1]:
        case ast.Return(value=ast.Dict(keys=keys)):
            names = [key.value if isinstance(key, ast.Constant) else None for key in keys]
        case _:
            names = [path.stem]
    if not names or not all(isinstance(name, str) and NAME.fullmatch(name) for name in (path.stem, *names)):
        where = f"{path.relative_to(root).as_posix()}:{function.lineno}"
        raise ProjectError(
            f"{where}: name a job, and each table that it returns, in lower-case letters, digits and _."
        )
    return [f"clean.{name!s}" for name in names]


def _jobs(
    root: Path, path: Path, function: ast.FunctionDef, outputs: list[str], known: dict[str, str]
) -> list[Table]:
    file = path.relative_to(root).as_posix()
    where = f"{file}:{function.lineno}"
    settings = read_settings(root, path, function)
    if settings.whole and settings.lookback_days:
        raise ProjectError(f"{where}: a whole job reads every day, so it takes no lookback_days.")
    inputs = []
    for parameter in _parameters(function):
        if parameter in known and known[parameter] not in outputs:
            inputs.append(Input(known[parameter], None if settings.whole else settings.lookback_days))
        elif parameter not in (SESSION_PARAMETER, DAY_PARAMETER):
            raise ProjectError(
                f"{where}: '{parameter}' names no other table. "
                f"A job reads raw.x as raw_x and clean.x as clean_x.{suggest(parameter, known)}"
            )
    job = Table(
        name="",
        stage=Stage.SPARK,
        kind=TableKind.WHOLE if settings.whole else TableKind.DAILY,
        materialization="job",
        file=file,
        code=python_code(root, path),
        inputs=tuple(inputs),
        independent_days=settings.independent_days,
        quarantine_up_to=settings.quarantine_up_to,
        learned=settings.learned,
        description=ast.get_docstring(function) or "",
        owner=settings.owner,
        tags=settings.tags,
        notes=settings.columns,
    )
    return [replace(job, name=name) for name in outputs]
