"""Writes a new project for `headwater init`. Its template is the repository's own folders, which the wheel carries."""

import json
import re
import runpy
import shutil
from collections.abc import Iterable, Iterator
from importlib.metadata import distribution
from pathlib import Path

import headwater
from headwater.dbt.sources import GENERATED
from headwater.project.errors import HeadwaterError, UsageError
from headwater.project.settings import PROJECT_FILE

_FOLDERS = (
    "sources",
    "spark_jobs",
    "dbt_project",
    "expectations",
    "dags",
    "infra",
    "examples",
    "tests/pipeline",
)
# The files that every project gets, along with infra/. The other files in those folders belong to the example.
_BASE = (
    "dags/maintenance.py",
    "dbt_project/dbt_project.yml",
    "dbt_project/profiles.yml",
    "dbt_project/macros/generate_schema_name.sql",
    "tests/pipeline/conftest.py",
    "tests/pipeline/test_project.py",
)
_EMPTY_FOLDERS = ("sources", "spark_jobs", "dbt_project/models", "expectations")
_BY_PRODUCTS = re.compile(rf"(^|/)(__pycache__|target|logs|\..*|.*\.duckdb.*|{GENERATED})(/|$)")
_EXAMPLE_SCRIPT = "infra/example_deliveries.py"
_OWN_FILES = Path(__file__).with_name("new_project")
_PLACES = {"dot-gitignore.txt": ".gitignore", "workflow.yml.txt": ".github/workflows/headwater.yml"}


def write_project(target: Path, *, example: bool) -> None:
    """Write a project into `target`, empty or with the example and its deliveries. No file is overwritten."""
    source = _template_root()
    if example and not (source / _EXAMPLE_SCRIPT).is_file():
        raise HeadwaterError(f"This copy of Headwater has no example: {_EXAMPLE_SCRIPT} was removed.")
    base = {*_BASE, *_template_files(source, ["infra"])} - {_EXAMPLE_SCRIPT}
    copied = {
        name: source / name for name in (_template_files(source, _FOLDERS) if example else sorted(base))
    }
    name = re.sub(r"[^a-z0-9]+", "_", target.resolve().name.lower()).strip("_") or "project"
    written = {
        _PLACES.get(file.name, file.name.removesuffix(".txt")): file.read_text(encoding="utf-8")
        .replace("$name", name)
        .replace("$country", "country" if example else "# country")
        .replace("$requirement", json.dumps(f"headwater[airflow] @ {_installed_from()}"))
        for file in _OWN_FILES.iterdir()
    }
    if target.exists() and not target.is_dir():
        raise UsageError(f"{target} is a file. Name a folder for the project.")
    if taken := [path for path in (PROJECT_FILE, *copied, *written) if (target / path).exists()]:
        raise UsageError(f"{target} already has {taken[0]}, and init overwrites nothing. Name a new folder.")
    for folder in _EMPTY_FOLDERS:
        (target / folder).mkdir(parents=True, exist_ok=True)
    for path, original in copied.items():
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(original, target / path)
    for path, text in written.items():
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        (target / path).write_text(text, encoding="utf-8")
    if example:
        deliver_example(target)


def deliver_example(project: Path) -> None:
    """Write the example's daily files into the project's landing folder."""
    runpy.run_path(str(project / _EXAMPLE_SCRIPT))["deliver"](project)


def _template_root() -> Path:
    """Return the folder that holds the template: one inside an installed wheel, or else the repository."""
    package = Path(headwater.__file__).parent
    return package / "template" if (package / "template").is_dir() else package.parents[1]


def _template_files(source: Path, folders: Iterable[str]) -> Iterator[str]:
    for folder in folders:
        names = (
            path.relative_to(source).as_posix() for path in (source / folder).rglob("*") if path.is_file()
        )
        yield from (name for name in names if not _BY_PRODUCTS.search(name))


def _installed_from() -> str:
    """Return the URL that Headwater was installed from. Its bare name would install someone else's package."""
    recorded = distribution("headwater").read_text("direct_url.json")
    if recorded is None:
        raise HeadwaterError(
            "Headwater was installed by name, so a project cannot say where to get it. "
            "Install it from its folder, its wheel file or its git URL."
        )
    origin = json.loads(recorded)
    if vcs := origin.get("vcs_info"):
        return f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return str(origin["url"])
