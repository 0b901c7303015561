"""What a run needs to know of the dbt project, cached so that planning does not load dbt."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

from headwater.dbt.files_read import files_matching
from headwater.dbt.plain.compiled import CompiledNode
from headwater.lineage.tracing.version import tracer_version
from headwater.project.code import digest, file_digest
from headwater.project.exposures import Exposure
from headwater.project.extension_points import registered
from headwater.project.files import written_whole
from headwater.project.settings import Settings, environment_value
from headwater.project.tables import Table
from headwater.state import codec
from headwater.state.findings import Check

PACKAGE = Path(__file__).with_name("package")  # Headwater's own macros
PACKAGE_NAME = "headwater_macros"
# dbt's flags that change what a parse finds, or that a run refuses.
_FLAGS = (
    *("WARN_ERROR", "WARN_ERROR_OPTIONS", "STORE_FAILURES", "PROFILE", "PROFILES_DIR", "INDIRECT_SELECTION"),
    *("EMPTY", "SAMPLE", "FULL_REFRESH", "EVENT_TIME_START", "EVENT_TIME_END", "DEFER", "DEFER_TO_STATE"),
    *("RESOURCE_TYPES", "EXCLUDE_RESOURCE_TYPES"),
)
# A run leaves these in the target path, whatever that is called.
_ARTIFACTS = {"manifest.json", "run_results.json"}
_LIBRARIES = ("dbt-core", "dbt-common", "dbt-adapters", "dbt-duckdb", "jinja2", "mashumaro")
_OWN_CODE = (Path(__file__).parent, Path(__file__).parents[1] / "_compat" / "dbt")
_LARGE = 2**20
_NOT_CODE = {"target", "logs", "__pycache__"}


@dataclass(frozen=True)
class DataTest:
    """A dbt data test, or a test that stands in for a constraint."""

    id: str
    check: Check  # its table is the one that a failure holds
    tables: tuple[str, ...]  # all the tables that it reads
    code: dict[str, str] = field(repr=False)
    builtin: str | None = None  # its name, if it is one of dbt's four generic tests, unchanged
    where: str | None = None
    sql: str | None = None  # set if it stands in for a constraint, and so is no node of dbt's
    lacks: tuple[str, ...] = ()  # the missing nodes that it names, for which dbt skips it
    hidden_columns: dict[str, tuple[str, ...]] = field(default_factory=dict)  # as in DbtConfig


@dataclass(frozen=True)
class UnitTest:
    """A dbt unit test of one version of a model."""

    id: str
    check: Check
    file: str
    answering: tuple[str, ...]  # the tables that are built with the model's code
    inputs: tuple[str, ...]  # the tables from which its fixtures take their column types
    code: str  # a digest of the test, its fixtures and its model's code
    unnamed: tuple[str, ...]  # those of `_day` and `_row_id` that none of that code mentions


@dataclass(frozen=True)
class Outline:
    """The tables, tests and exposures of a dbt project, and what was read to find them."""

    tables: tuple[Table, ...] = ()
    tests: tuple[DataTest, ...] = ()
    unit_tests: tuple[UnitTest, ...] = ()
    exposures: tuple[Exposure, ...] = ()
    node_ids: dict[str, str] = field(default_factory=dict)
    environment: tuple[str, ...] = ()  # the variables that the project reads
    modules: tuple[str, ...] = ()  # the project's Python modules that its models import
    files: tuple[str, ...] = ()  # the paths and patterns of the data files that its models read
    name: str = ""  # the project's
    target_path: str = "target"  # relative to the dbt project
    has_on_run_start: bool = False
    has_on_run_end: bool = False
    warnings_are_errors: bool = False
    compiled: dict[str, CompiledNode] = field(default_factory=dict)  # the plain models and tests, by id
    # The name of dbt's database. It is empty if the profile or on-run-start sets that up, which only dbt can do.
    plain_database: str = ""
    key: str = ""  # a digest of all that it was made from


def cached_outline(settings: Settings, parse: Callable[[], Outline]) -> Outline:
    """Return the stored outline, or call `parse` for a new one if anything that it depends on has changed."""
    path = settings.state / "dbt" / "outline.json"
    files = digest(*(f"{p.relative_to(settings.root)} {_mark(p)}" for p in _files(settings.dbt_project)))

    def key(outline: Outline) -> str:
        modules = (file_digest(settings.root / module) for module in outline.modules)
        tools = (
            dbt_versions(),
            tracer_version(*sorted(file for folder in _OWN_CODE for file in folder.rglob("*.py"))),
            *map(file_digest, _files(PACKAGE)),
            *(meta_key.name for meta_key in registered().meta_keys),
        )
        data = (
            f"{p} {_mark(p)}" for name in outline.files for p in files_matching(settings.dbt_project, name)
        )
        flags = [f"{prefix}_{name}" for prefix in ("DBT", "DBT_ENGINE") for name in _FLAGS]
        environment = map(environment_value, [*flags, *outline.environment])
        # With the SQL in it, a file whose SQL is damaged does not match its key.
        return digest(files, *modules, *data, *tools, *environment, settings.timezone, outline.compiled)

    with suppress(OSError, ValueError):
        outline = codec.load(Outline, path.read_bytes())
        if outline.key == key(outline):
            return outline
    outline = parse()
    outline = replace(outline, key=key(outline))
    with suppress(OSError):  # the next command will parse again
        path.parent.mkdir(parents=True, exist_ok=True)
        with written_whole(path) as partial:
            partial.write_text(codec.dump(outline), encoding="utf-8")
    return outline


def dbt_versions() -> str:
    """Return a digest of the versions of the libraries that parse and compile a project."""
    return digest(*map(version, _LIBRARIES))[:12]


def _mark(path: Path) -> object:
    """Return a value that changes when a file does: its digest or, for a large data file, its size and times."""
    found = path.stat()
    return (
        file_digest(path) if found.st_size < _LARGE else (found.st_size, found.st_mtime_ns, found.st_ctime_ns)
    )


def _files(project: Path) -> Iterator[Path]:
    """Yield every file of a project and its packages. A local package is a link, which may lead back to the project."""
    seen = {project.resolve()}
    for folder, folders, names in os.walk(project, followlinks=True):
        skipped = _NOT_CODE if "dbt_project.yml" in names else {"__pycache__"}
        wanted = (name for name in sorted(folders) if name not in skipped and not name.startswith("."))
        folders[:] = [name for name in wanted if Path(folder, name).resolve() not in seen]
        seen.update(Path(folder, name).resolve() for name in folders)
        paths = (Path(folder, name) for name in sorted(set(names) - _ARTIFACTS) if not name.startswith("."))
        yield from (path for path in paths if ".duckdb" not in path.name and path.is_file())
