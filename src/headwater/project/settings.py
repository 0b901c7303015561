"""Where a project keeps things, and its settings. The environment is read here alone."""

import os
import re
from dataclasses import dataclass, field, replace
from datetime import timedelta
from os import PathLike
from pathlib import Path
from typing import Annotated
from urllib.parse import quote
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BeforeValidator, Field

from headwater.project.calendars import Duration
from headwater.project.documents import Document, read_document
from headwater.project.errors import NoProject, ProjectError
from headwater.project.public_holidays import check_country
from headwater.project.remotes import CrawledDatabase

PROJECT_FILE = "headwater.yml"
_OWN_LAKE = ".headwater/lake"


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"'{name}' is not a time zone. Use a name such as Europe/Berlin.") from None
    return name


def _as_written(country: object) -> object:
    return "NO" if country is False else country  # YAML reads Norway's code as false


TimeZone = Annotated[str, AfterValidator(_known_zone)]


class ProjectFile(Document, frozen=True):
    """The contents of headwater.yml."""

    name: str = Field(default="headwater", pattern=r"^[A-Za-z0-9][\w.-]*$")
    timezone: TimeZone = "UTC"
    country: Annotated[str, BeforeValidator(_as_written), AfterValidator(check_country)] | None = None
    retention: Duration = timedelta(days=30)
    databases: dict[Annotated[str, Field(pattern=r"^[A-Za-z][\w-]*$")], CrawledDatabase] = {}


@dataclass(frozen=True)
class Settings:
    """A project's settings, from headwater.yml and the environment."""

    root: Path
    name: str
    timezone: str
    retention: timedelta  # how long a release is kept once another has followed it
    lake: Path | str  # a folder, or an s3:// address
    database: str = field(repr=False)  # these two can hold secrets
    spark: str = field(repr=False)
    databases: dict[str, CrawledDatabase] = field(default_factory=dict, compare=False)  # to be crawled
    online: str = field(default="", repr=False)  # a Redis address, or nothing for SQLite
    country: str | None = None  # whose public holidays the learned checks know
    memory: str = ""  # for each of a run's DuckDB databases, as 8GB; or nothing, to go by the machine
    workers: int = 0  # the processes that build tables at once; or 0, to go by the machine and the work
    lake_under: Path | str | None = None  # production's, which the lake of a private branch reads through to

    @property
    def state(self) -> Path:
        """The folder of caches and scratch files, which also holds the default lake and database."""
        return self.root / ".headwater"

    @property
    def online_folder(self) -> Path:
        return self.state / "online"

    @property
    def airflow_home(self) -> Path:
        """The folder of the Airflow that `headwater up` starts."""
        return self.state / "airflow"

    @property
    def spark_is_remote(self) -> bool:
        return self.spark.startswith("sc://")

    @property
    def dbt_project(self) -> Path:
        return self.root / "dbt_project"


def find_root(start: str | PathLike[str]) -> Path | None:
    """Return the nearest folder at or above `start` that has a headwater.yml, or None."""
    path = Path(start).resolve()
    return next((folder for folder in (path, *path.parents) if (folder / PROJECT_FILE).is_file()), None)


def load_settings(start: str | PathLike[str]) -> Settings:
    root = find_root(start)
    if root is None:
        raise NoProject(
            f"No {PROJECT_FILE} in {Path(start).resolve()} or above it. "
            "Change to a project's folder, or start one with `headwater init DIR`."
        )
    declared = read_document(root, root / PROJECT_FILE, ProjectFile)
    spark = os.environ.get("HEADWATER_SPARK") or "sail"
    if not re.fullmatch(r"sail|local(\[.+\])?|sc://.+", spark):
        raise ProjectError("HEADWATER_SPARK must be sail, local or sc://host:port.")
    online = os.environ.get("HEADWATER_ONLINE") or "sqlite"
    if not re.fullmatch(r"sqlite|(rediss?|unix)://.+", online):
        raise ProjectError("HEADWATER_ONLINE must be sqlite, or an address such as redis://HOST:6379/0.")
    memory = os.environ.get("HEADWATER_MEMORY") or ""
    if not re.fullmatch(r"(\d+(\.\d+)? ?[MGT]i?B)?", memory, re.IGNORECASE):
        raise ProjectError("HEADWATER_MEMORY must be a size, such as 8GB.")
    workers = os.environ.get("HEADWATER_WORKERS") or ""
    if not re.fullmatch(r"([1-9]\d?)?", workers, re.ASCII):
        raise ProjectError("HEADWATER_WORKERS must be a whole number from 1 to 99.")
    if os.environ.get("HEADWATER_WARM", "") not in ("", "0", "1"):
        raise ProjectError("HEADWATER_WARM must be 0 or 1.")
    return Settings(
        root=root,
        name=declared.name,
        timezone=declared.timezone,
        retention=declared.retention,
        lake=_lake(root, os.environ.get("HEADWATER_LAKE") or _OWN_LAKE),
        database=os.environ.get("HEADWATER_DATABASE") or _own_database(root),
        spark=spark,
        databases=declared.databases,
        online="" if online == "sqlite" else online,
        country=declared.country,
        memory=memory,
        workers=int(workers or 0),
    )


def isolated(settings: Settings) -> Settings:
    """Return the settings with the project's default lake and database, whatever the environment names."""
    spark = "sail" if settings.spark_is_remote else settings.spark  # a cluster could not reach that lake
    return replace(
        settings,
        lake=settings.root / _OWN_LAKE,
        database=_own_database(settings.root),
        spark=spark,
        online="",
    )


def _lake(root: Path, given: str) -> Path | str:
    if "://" not in given:
        return (root / given).resolve()
    if not re.fullmatch(r"s3://[\w.-]+(/[\w.=-]+)*/?", given, re.ASCII):
        raise ProjectError(
            "HEADWATER_LAKE must be a folder, or s3://BUCKET/PREFIX in letters, digits and . _ - =. "
            "The server and credentials go in the AWS_* variables."
        )
    return given.removesuffix("/")


def _own_database(root: Path) -> str:
    return f"sqlite:///{quote(str(root))}/.headwater/catalog.db"


def environment_value(name: str) -> str | None:
    """Return an environment variable that the user's own code or tools ask for."""
    return os.environ.get(name)


def child_environment(**changes: str) -> dict[str, str]:
    return {**os.environ, **changes}


def has_environment(*prefixes: str) -> bool:
    return any(name.startswith(prefixes) and value for name, value in os.environ.items())


def without_credentials(text: str) -> str:
    """Replace AWS credentials in a text with their variables' names. Some S3 servers quote them in errors."""
    for name in ("AWS_SESSION_TOKEN", "AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID"):
        if value := os.environ.get(name):
            text = text.replace(value, f"${name}")
    return text
