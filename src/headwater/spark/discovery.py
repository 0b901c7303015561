"""Finds the jobs in spark_jobs/ by reading their text, so that it needs no Spark."""

import ast
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from headwater.project.code import parse_module, python_code
from headwater.project.errors import ProjectError, suggest
from headwater.project.graph import Graph
from headwater.project.tables import NAME, Grain, Input, Stage, Table
from headwater.spark.job_settings import job_function, read_settings

FOLDER = "spark_jobs"
SESSION_PARAMETER, DAY_PARAMETER = "spark", "day"


def parameter_name(table: str) -> str:
    return table.replace(".", "_")


def load_jobs(root: Path, sources: Iterable[Table]) -> list[Table]:
    """A job is a function with its file's name. Any other module must be one that a job imports."""
    modules = [path for path in sorted((root / FOLDER).rglob("*.py")) if not path.name.startswith(("_", "."))]
    functions = {
        path: function for path in modules if (function := job_function(parse_module(root, path), path.stem))
    }
    tables = list(sources)
    known = {
        parameter_name(n): n for n in [*(t.name for t in tables), *(f"clean.{p.stem}" for p in functions)]
    }
    jobs = [_job(root, path, function, known) for path, function in functions.items()]
    imported = {file for job in jobs for file in job.code}
    for path in modules:
        if (file := path.relative_to(root).as_posix()) not in imported:
            raise ProjectError(
                f"{file}: has no function '{path.stem}', and no job imports it. "
                "Name the job's function after its file, or start the file's name with _."
            )
    graph = Graph([*tables, *jobs])
    daily = {job.name for job in jobs if any(t.grain is Grain.DAILY for t in graph.roots(job.name))}
    for job, function in zip(jobs, functions.values(), strict=True):
        if DAY_PARAMETER in _parameters(function) and (job.independent_days or job.name not in daily):
            raise ProjectError(
                f"{job.file}:{function.lineno}: only a job that runs day by day can take 'day'. "
                "Read the _day column instead."
            )
    return [job if job.name in daily else replace(job, grain=Grain.WHOLE) for job in jobs]


def _parameters(function: ast.FunctionDef) -> list[str]:
    return [argument.arg for argument in (*function.args.args, *function.args.kwonlyargs)]


def _job(root: Path, path: Path, function: ast.FunctionDef, known: dict[str, str]) -> Table:
    file = path.relative_to(root).as_posix()
    where = f"{file}:{function.lineno}"
    if not NAME.fullmatch(path.stem):
        raise ProjectError(f"{where}: name a job in lower-case letters, digits and _.")
    settings = read_settings(root, path, function)
    inputs = []
    for parameter in _parameters(function):
        if parameter in known and parameter != f"clean_{path.stem}":
            inputs.append(Input(known[parameter], settings.lookback_days))
        elif parameter not in (SESSION_PARAMETER, DAY_PARAMETER):
            raise ProjectError(
                f"{where}: '{parameter}' names no other table. "
                f"A job reads raw.x as raw_x and clean.x as clean_x.{suggest(parameter, known)}"
            )
    return Table(
        name=f"clean.{path.stem}",
        stage=Stage.SPARK,
        grain=Grain.DAILY,
        kind="job",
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
