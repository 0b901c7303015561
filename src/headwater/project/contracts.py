"""A source's contract: where its files land and what they must hold."""

import codecs
import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from headwater.project.documents import Document, read_document
from headwater.project.errors import ProjectError, suggest
from headwater.project.paths import PathPattern
from headwater.project.settings import Settings, TimeZone
from headwater.project.tables import NAME, Grain, Share, Stage, Table

SQL_TYPES = {
    "text": "VARCHAR",
    "integer": "INTEGER",
    "bigint": "BIGINT",
    "double": "DOUBLE",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "timestamp": "TIMESTAMP WITH TIME ZONE",
}
_DECIMAL = re.compile(r"decimal\((\d+),(\d+)\)")
_OTHER_NAMES = {"string": "text", "varchar": "text", "int": "bigint", "float": "double", "bool": "boolean"}


def header_key(name: str) -> str:
    """What is left of a column's name once case, padding and word separators are set aside."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


class Column(Document, frozen=True):
    type: str
    required: bool = False
    description: str = ""
    aliases: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    format: tuple[str, ...] = ()
    timezone: TimeZone | None = None
    since: date | None = None

    @model_validator(mode="before")
    @classmethod
    def _allow_bare_type(cls, value: Any) -> Any:
        if isinstance(value, dict) and re.fullmatch(r"decimal\(\d+", str(value.get("type"))):
            raise ValueError('quote a decimal type inside braces: {type: "decimal(12,2)"}.')
        return {"type": value} if isinstance(value, str) else value

    @field_validator("format", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("type")
    @classmethod
    def _known_type(cls, value: str) -> str:
        name = value.lower().replace(" ", "")
        if match := _DECIMAL.fullmatch(name):
            if not max(int(match[2]), 1) <= int(match[1]) <= 38:
                raise ValueError("a decimal has 1 to 38 digits, and no more than that after the point.")
        elif name not in SQL_TYPES:
            hint = suggest(_OTHER_NAMES.get(name, name), SQL_TYPES)
            raise ValueError(f"'{value}' is not one of {', '.join(SQL_TYPES)}, decimal(p,s).{hint}")
        return name

    @model_validator(mode="after")
    def _settings_fit_type(self) -> Self:
        if self.format and self.type not in ("date", "timestamp"):
            raise ValueError("'format' applies to date and timestamp columns.")
        if self.timezone and self.type != "timestamp":
            raise ValueError("'timezone' applies to timestamp columns.")
        return self

    @property
    def sql_type(self) -> str:
        return SQL_TYPES.get(self.type) or self.type.upper()

    @property
    def is_number(self) -> bool:
        return self.type in ("integer", "bigint", "double") or self.type.startswith("decimal")


class Contract(Document, frozen=True):
    path: str
    columns: dict[str, Column] = Field(min_length=1)
    description: str = ""
    owner: str = ""
    load: Literal["daily", "snapshot"] = "daily"
    delivered: Literal["daily"] = "daily"
    optional: bool = False
    key: tuple[str, ...] = ()
    null_values: tuple[str, ...] = ("",)
    allow_empty: bool = False
    quarantine_up_to: Share = 0
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None

    @field_validator("path")
    @classmethod
    def _valid_pattern(cls, value: str) -> str:
        if "://" in value:
            raise ValueError("must be a path on this machine.")
        return PathPattern(value).text

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str) -> str:
        try:
            return codecs.lookup(value).name
        except LookupError:
            raise ValueError(f"'{value}' is not an encoding. Use a name such as windows-1252.") from None

    @field_validator("columns")
    @classmethod
    def _distinct_names(cls, columns: dict[str, Column]) -> dict[str, Column]:
        owners: dict[str, str] = {}
        for name, column in columns.items():
            if name.startswith("_") or not name.strip():
                raise ValueError(f"'{name}': names that start with _ are Headwater's. Bind it by 'aliases'.")
            for spelling in (name, *column.aliases):
                if (owner := owners.setdefault(header_key(spelling), name)) != name:
                    raise ValueError(f"'{spelling}' would match both '{owner}' and '{name}'.")
        return columns

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name in self.key:
            if name not in self.columns:
                raise ValueError(f"key: '{name}' is not a column.{suggest(name, self.columns)}")
        if self.load == "daily" and not self.pattern.names_a_day:
            raise ValueError(
                "path: a daily source needs {date} in its path, with year, month and day. "
                "For a file that holds the whole table, set 'load: snapshot'."
            )
        return self

    @property
    def pattern(self) -> PathPattern:
        return PathPattern(self.path)


@dataclass(frozen=True)
class Source:
    table: Table
    contract: Contract


def contract_files(root: Path) -> list[Path]:
    return sorted(path for path in (root / "sources").rglob("*") if path.suffix in (".yml", ".yaml"))


def load_sources(settings: Settings) -> list[Source]:
    return [_load(settings, path) for path in contract_files(settings.root)]


def _load(settings: Settings, path: Path) -> Source:
    file = path.relative_to(settings.root)
    if len(file.parts) != 3 or not NAME.fullmatch(path.stem) or not NAME.fullmatch(path.parent.name):
        raise ProjectError(
            f"{file.as_posix()}: a contract goes in sources/<pipeline>/<name>.yml, "
            "with both names in lower-case letters, digits and _."
        )
    contract = read_document(settings.root, path, Contract)
    prose: Any = {"description": True, "owner": True, "columns": {"__all__": {"description", "tags"}}}
    code = {file.as_posix(): contract.model_dump_json(exclude=prose, exclude_defaults=True, indent=1)}
    if any(column.type == "timestamp" and not column.timezone for column in contract.columns.values()):
        code["timezone"] = settings.timezone
    table = Table(
        name=f"raw.{path.stem}",
        stage=Stage.INGEST,
        grain=Grain.DAILY if contract.load == "daily" else Grain.DATED,
        kind="source",
        file=file.as_posix(),
        code=code,
        pipeline=path.parent.name,
        independent_days=True,
        quarantine_up_to=contract.quarantine_up_to,
        description=contract.description,
        owner=contract.owner,
    )
    return Source(table, contract)
