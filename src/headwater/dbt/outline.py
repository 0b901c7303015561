"""What a run needs to know of the dbt project, cached so that planning does not load dbt."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

from headwater.lineage.tracing.version import tracer_version
from headwater.project.code import digest, file_digest
from headwater.project.files import written_whole
from headwater.project.settings import Settings, environment_value
from headwater.project.tables import Table
from headwater.records import codec
from headwater.records.findings import Check

PACKAGE = Path(__file__).with_name("package")  # Headwater's own macros
PACKAGE_NAME = "headwater_macros"
_NOT_CODE = {"target", "logs", "__pycache__"}


@dataclass(frozen=True)
class DataTest:
    id: str
    check: Check  # its table is the one that answers for the test
    tables: tuple[str, ...]  # all that it reads
    code: dict[str, str] = field(repr=False)
    builtin: str | None = None  # one of dbt's four, with its usual way of counting
    where: str | None = None
    sql: str | None = None  # of a test that is no node of dbt's


@dataclass(frozen=True)
class Exposure:
    name: str
    kind: str
    owner: str
    url: str
    tables: tuple[str, ...]
    description: str = ""
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Outline:
    tables: tuple[Table, ...] = ()
    tests: tuple[DataTest, ...] = ()
    exposures: tuple[Exposure, ...] = ()
    node_ids: dict[str, str] = field(default_factory=dict)
    environment: tuple[str, ...] = ()  # the variables that the project reads
    modules: tuple[str, ...] = ()  # the project's Python modules that its models import
    key: str = ""


def cached_outline(settings: Settings, parse: Callable[[], Outline]) -> Outline:
    path = settings.state / "dbt" / "outline.json"
    files = digest(
        *(f"{p.relative_to(settings.root)} {file_digest(p)}" for p in _files(settings.dbt_project))
    )

    def key(outline: Outline) -> str:
        modules = (file_digest(settings.root / module) for module in outline.modules)
        tools = (
            version("dbt-core"),
            version("dbt-duckdb"),
            tracer_version(*sorted(Path(__file__).parent.glob("*.py"))),
            *map(file_digest, _files(PACKAGE)),
        )
        return digest(files, *modules, *tools, *map(environment_value, outline.environment))

    with suppress(FileNotFoundError, ValueError):
        outline = codec.load(Outline, path.read_bytes())
        if outline.key == key(outline):
            return outline
    outline = parse()
    path.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(path) as partial:
        partial.write_text(codec.dump(replace(outline, key=key(outline))), encoding="utf-8")
    return outline


def _files(project: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(project, followlinks=True):
        skipped = _NOT_CODE if folder == str(project) else {"__pycache__"}
        folders[:] = sorted(name for name in folders if name not in skipped and not name.startswith("."))
        paths = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
        yield from (path for path in paths if ".duckdb" not in path.name)
