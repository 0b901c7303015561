"""Validates a project without building anything, for `headwater check`."""

import ast
import importlib.util
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from traceback import extract_tb

from headwater.checks.suites import Rule
from headwater.execute.context import RunContext
from headwater.execute.job_engines import job_engines
from headwater.lake.drafts import Draft, Published
from headwater.plan.definitions import Definitions
from headwater.project.code import parse_module
from headwater.project.contracts import load_sources
from headwater.project.errors import ProjectError, StepError, each, suggest
from headwater.project.known_columns import KnownColumns, source_columns
from headwater.project.settings import child_environment
from headwater.project.tables import Stage, Table
from headwater.spark.engines import JobEngine
from headwater.spark.job_settings import check_applied

# Airflow is slow to import and keeps global state, so DAG files are loaded in a process of their own.
_LOAD_DAGS = """
import runpy, sys, traceback
for path in sys.argv[1:]:
    try:
        runpy.run_path(path)
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        print(f"\\0{path}:{lines[-1] if lines else 1}: {type(error).__name__}:", *str(error).split())
"""


@dataclass(frozen=True)
class Problem:
    """A mistake in the project, with its file and line where they are known."""

    file: str | None
    line: int | None
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line or 1}: {self.message}" if self.file else self.message


@dataclass(frozen=True)
class Checked:
    """The result of checking a project: how many tables it has, its mistakes, and each job's engine."""

    tables: int
    problems: tuple[Problem, ...]
    engines: tuple[JobEngine, ...] = ()
    unchecked: tuple[str, ...] = ()  # the models whose columns only a run can check


def check_project(context: RunContext, also: Sequence[Callable[[RunContext], object]] = ()) -> Checked:
    """Check the contracts, jobs, dbt models, suites and DAGs, and return all the mistakes found.

    `also` holds further checks, which raise ProjectError. They run only if the project's definitions load.
    """
    root = context.settings.root
    dags = sorted((root / "dags").rglob("*.py"))
    loading = _start_loading(root, dags)
    problems: list[Problem] = []

    def attempt(work: Callable[[], object]) -> bool:
        try:
            work()
        except ProjectError as error:
            problems.extend(_parse(str(error)))
            return False
        return True

    pipelines = [path.name for path in (root / "sources").glob("*") if path.is_dir()]
    tables, engines, unchecked = 0, list[JobEngine](), list[str]()
    if attempt(lambda: load_sources(context.settings)) and attempt(lambda: context.definitions):
        definitions = context.definitions
        tables = len(definitions.graph.tables)
        jobs = [table for table in definitions.graph.tables.values() if table.stage is Stage.SPARK]
        published = Draft(Published(context.lake))
        known = _known_before_jobs(definitions, published)
        if jobs and attempt(lambda: _import_jobs(context, jobs)):
            engines = job_engines(context, published, known)
        mistakes, unchecked = _bind_models(context, known)
        attempt(lambda: _check_suites(root, definitions, known))
        problems += (problem for mistake in mistakes for problem in _parse(mistake))
        attempt(lambda: each(lambda check: check(context), also))
    attempt(lambda: each(lambda path: _check_dag(root, path, pipelines), dags))
    if loading:
        reported = {problem.file for problem in problems}
        found = [line for line in loading.communicate()[0].splitlines() if line.startswith("\0")]
        problems += (p for line in found for p in _parse(line[1:]) if p.file not in reported)
    return Checked(tables, tuple(problems), tuple(engines), tuple(unchecked))


def _parse(text: str) -> Iterator[Problem]:
    """Split an error's text into problems. Each begins with `file:` or `file:line:`."""
    for part in re.split(r"\n(?=[\w./-]+\.\w+:)", text):
        match = re.fullmatch(r"([\w./-]+\.\w+):(?:(\d+):)? (.*)", part, re.DOTALL)
        yield Problem(match[1], int(match[2] or 1), match[3]) if match else Problem(None, None, part)


def _import_jobs(context: RunContext, jobs: Sequence[Table]) -> None:
    with context.engines.jobs.importing():
        each(lambda job: _import_job(context.settings.root, job), {job.file: job for job in jobs}.values())


def _import_job(root: Path, job: Table) -> None:
    """Import a job's module. A failure is reported at the last line of the project's own code that ran."""
    try:
        module = import_module(job.file.removesuffix(".py").replace("/", "."))
    except (Exception, SystemExit) as error:
        own = [
            f
            for f in extract_tb(error.__traceback__)
            if any(Path(f.filename) == root / file for file in job.code)
        ]
        where = f"{Path(own[-1].filename).relative_to(root).as_posix()}:{own[-1].lineno}" if own else job.file
        raise ProjectError(f"{where}: {type(error).__name__}: {error}") from None
    check_applied(root, job.file, module)


def _check_suites(root: Path, definitions: Definitions, known: KnownColumns) -> None:
    """Check that each expectation can be built, and that it fits its table's columns where those are known."""
    rules = [
        (table, rule) for table, found in definitions.rules.items() for rule in found if rule.name is None
    ]
    if not rules:
        return
    from headwater.checks.expectations import build_expectation, import_custom_expectations
    from headwater.checks.plans import plan_for

    def check(table: str, rule: Rule) -> None:
        expectation = build_expectation(table, rule)
        names = known.get(table)
        for column in expectation.columns if names else ():
            if column.lower() not in map(str.lower, names or ()):
                raise ProjectError(
                    f"{rule.file}: {table} has no column '{column}'.{suggest(column, names or ())}"
                )
        try:
            if names:
                plan_for(expectation, names, "UTC")  # whether it fits does not depend on the time zone
        except StepError as error:
            raise ProjectError(f"{rule.file}: {expectation.kind}: {error.summary}") from None

    import_custom_expectations(root)
    each(lambda pair: check(*pair), rules)


def _known_before_jobs(definitions: Definitions, published: Draft) -> KnownColumns:
    """Return the columns that are known without planning a job: the contracts', and the published tables'."""
    graph, heads = definitions.graph, published.heads
    columns = {name: published.schema(name, ()).types for name in graph.tables if name in heads}
    same = {name for name in columns if heads[name].code == graph.code(name)}
    known = KnownColumns(columns, {name: columns[name] for name in same if graph.ancestors[name] <= same})
    for name, source in definitions.sources.items():
        known.note(name, source_columns(source))
    return known


def _bind_models(context: RunContext, known: KnownColumns) -> tuple[list[str], list[str]]:
    """Return the mistakes in the dbt project, and the models that could not be checked."""
    definitions = context.definitions
    if not (definitions.outline.tables or definitions.outline.tests):
        return [], []
    from headwater.dbt.checking.binding import bind_project

    bound = bind_project(
        context.engines.dbt.invocation, context.lake, definitions.outline, definitions.graph, known
    )
    return bound.mistakes, bound.unchecked


def _check_dag(root: Path, path: Path, pipelines: list[str]) -> None:
    """Check that each pipeline that a DAG file names exists."""
    for node in ast.walk(parse_module(root, path)):
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("pipeline_tasks") and node.args:
            named = node.args[0]
            if isinstance(named, ast.Constant) and named.value not in pipelines:
                where = f"{path.relative_to(root).as_posix()}:{node.lineno}"
                raise ProjectError(
                    f"{where}: there is no pipeline {named.value!r}.{suggest(str(named.value), pipelines)}"
                )


def _start_loading(root: Path, dags: list[Path]) -> "subprocess.Popen[str] | None":
    """Start a process that loads the DAG files and prints their errors. Return None with no DAGs or no Airflow."""
    if not dags or importlib.util.find_spec("airflow") is None:
        return None
    command = [sys.executable, "-c", _LOAD_DAGS, *(path.relative_to(root).as_posix() for path in dags)]
    # As Airflow does, let DAG files import their neighbours.
    environment = child_environment(
        AIRFLOW_HOME=str(root / ".headwater/airflow"), PYTHONPATH=str(root / "dags")
    )
    return subprocess.Popen(
        command, cwd=root, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    )
