"""A source's contract: where its deliveries come from and what they must hold."""

import codecs
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PositiveFloat, field_validator, model_validator

from headwater.project.calendars import Duration, check_calendar
from headwater.project.column_range import positions_in
from headwater.project.columns import Column, header_key, spellings, walk
from headwater.project.documents import Document, listed, read_document
from headwater.project.errors import ProjectError, each, suggest
from headwater.project.learning import Tuning
from headwater.project.paths import PathPattern
from headwater.project.remotes import Http, Sql, no_secrets, without_secret
from headwater.project.settings import Settings
from headwater.project.sheet_choice import SheetChoice, wanted
from headwater.project.tables import NAME, PII, ColumnNote, Input, Share, Stage, Table, TableKind

_TABLE_KINDS = {"daily": TableKind.DAILY, "snapshot": TableKind.DATED, "merge": TableKind.CUMULATIVE}


# The settings that say which records a file has.
LAYOUT_SETTINGS = (
    *("format", "encoding", "records", "sheet", "sheet_column", "merged_numbers", "header", "header_rows"),
    *("stacked_tables", "column_range", "skip_rows", "footer", "separator", "quoting", "short_rows"),
)


class Contract(Document, frozen=True):
    """A file in sources/: where a source is read from, how its files are laid out, and which columns they have."""

    description: str = ""
    owner: str = ""
    tags: tuple[str, ...] = ()

    path: str | None = None
    options: Annotated[dict[str, Any], AfterValidator(no_secrets)] = {}
    sql: Sql | None = None
    http: Http | None = None
    push: bool = False
    max_backlog_mb: PositiveFloat = 1024

    load: Literal["daily", "snapshot", "merge"] = "daily"
    delivered: Annotated[str, AfterValidator(check_calendar)] = "daily"
    fresh_within: Duration | None = None
    optional: bool = False
    day_from: str | None = None
    late_days: int | None = Field(default=None, ge=0, le=366)

    format: Literal["csv", "json", "parquet", "xlsx"] | None = None
    encoding: str | None = None
    records: str | None = None
    sheet: SheetChoice | None = None
    sheet_column: str | None = None
    merged_numbers: Literal["repeat", "once"] | None = None
    header: bool = True
    header_rows: int | None = Field(default=None, ge=1, le=10)
    stacked_tables: Literal["first", "join", "none"] | None = None
    column_range: str | None = None
    skip_rows: int | None = Field(default=None, ge=0, le=10_000)
    footer: int | tuple[str, ...] | None = None
    separator: str | None = None
    quoting: Literal["standard", "backslash", "escaped", "none"] | None = None
    short_rows: Literal["pad"] | None = None
    null_values: tuple[str, ...] = ("",)
    non_text_null_values: tuple[str, ...] = ()
    decimal: Literal[".", ","] | None = None
    dates: Literal["day_first", "month_first"] | None = None

    key: tuple[str, ...] = ()
    allow_empty: bool = False
    quarantine_up_to: Share = 0
    erasures_from: tuple[str, ...] | None = None
    learned: Tuning = Tuning()
    columns: dict[str, Column] = Field(min_length=1)

    @field_validator("path")
    @classmethod
    def _valid_pattern(cls, value: str) -> str:
        return PathPattern(without_secret(value)).text

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str) -> str:
        try:
            return codecs.lookup(value).name
        except LookupError:
            raise ValueError(f"'{value}' is not an encoding. Use a name such as windows-1252.") from None

    @field_validator("footer", mode="before")
    @classmethod
    def _rows_or_labels(cls, value: Any) -> Any:
        labels = listed(value)
        if type(value) is int and 0 <= value <= 10_000:
            return value
        if isinstance(labels, list | tuple) and all(
            isinstance(text, str) and text.strip() for text in labels
        ):
            return labels
        raise ValueError("give the words that its rows start with, such as Total, or how many rows it has.")

    @field_validator("sheet", mode="before")
    @classmethod
    def _names_or_patterns(cls, value: Any) -> Any:
        is_list = isinstance(value, list | tuple) and all(isinstance(entry, str) for entry in value)
        if value is None or isinstance(value, str) or (is_list and wanted(value)):
            return value
        raise ValueError(
            'give a name or a pattern, or a list such as ["*", "!Notes"]. Put a number in quotes.'
        )

    @field_validator("column_range")
    @classmethod
    def _column_letters(cls, value: str | None) -> str | None:
        if value is not None:
            positions_in(value)
        return value

    @field_validator("separator")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        value = "\t" if value in ("\\t", "tab") else value
        if value is not None and (len(value) != 1 or value in '"\r\n\0'):
            raise ValueError('give one character that is not a quote or a line break, such as ";" or "\\t".')
        return value

    @field_validator("columns")
    @classmethod
    def _distinct_names(cls, columns: dict[str, Column]) -> dict[str, Column]:
        for name in columns:
            if name.startswith("_") or not name.strip():
                raise ValueError(f"'{name}': names that start with _ are Headwater's. Bind it by 'aliases'.")
        spellings(columns)
        return columns

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if [self.path, self.sql, self.http, self.push or None].count(None) != 3:
            raise ValueError("'path' is required, or else one of 'sql', 'http' and 'push'.")
        if self.push and self.load != "daily":
            raise ValueError("load: pushed rows are daily. For the latest row of each key, add a dbt model.")
        for setting, name in (
            *(("key", name) for name in self.key),
            *(("learned", name) for name in self.learned.columns),
            ("day_from", self.day_from),
            ("sheet_column", self.sheet_column),
        ):
            if name is not None and name not in self.columns:
                raise ValueError(f"{setting}: '{name}' is not a column.{suggest(name, self.columns)}")
        if self.header_rows and not self.header:
            raise ValueError("header_rows: a file with 'header: false' has none. Use 'skip_rows'.")
        if self.load == "merge" and not self.key:
            raise ValueError("load: a merge needs a 'key' to match rows by.")
        if self.day_from:
            if not self.columns[self.day_from].is_temporal or self.load == "snapshot":
                raise ValueError("day_from: name a date or timestamp column of a daily or merge source.")
            if self.is_dated and not self.is_listed:
                raise ValueError(
                    "day_from: this source is asked for one day at a time, so needs no splitting."
                )
        elif self.load != "snapshot" and not (self.pattern.names_a_day if self.path else self.is_dated):
            needs = "{date} in its path, with year, month and day" if self.path else "{date} in its request"
            raise ValueError(
                f"a {self.load} source needs {':date in its query' if self.sql else needs}. If one delivery holds "
                "the whole table, set 'load: snapshot'; if it holds many days, name their column in 'day_from'."
            )
        return self

    @property
    def required(self) -> list[str]:
        return [name for name, column in self.columns.items() if column.required or name in self.key]

    @property
    def notes(self) -> dict[str, ColumnNote]:
        """Each column's description and tags, including the tags of its nested columns.

        If the table is tagged pii and no column is, every column gets the tag, since any of them may be meant.
        """
        own = {tag.casefold() for _, nested in walk(self.columns) for tag in nested.tags}
        everywhere = [PII] if PII in {tag.casefold() for tag in self.tags} - own else []
        return {
            name: ColumnNote(
                description=column.description,
                tags=(
                    *dict.fromkeys(tag for _, nested in walk({name: column}) for tag in nested.tags),
                    *everywhere,
                ),
            )
            for name, column in self.columns.items()
        }

    @property
    def recent_days(self) -> int:
        """How many earlier days a run reads again, whether or not a listing shows a change."""
        return 7 if self.late_days is None else self.late_days

    def column_named(self, spelling: str) -> str | None:
        """Return the name of the column that has this name or alias, or None."""
        return spellings(self.columns).get(header_key(spelling))

    def without_needing(self, columns: Collection[str]) -> Self:
        """Return a copy of the contract in which these columns are optional."""
        relaxed = {name: self.columns[name].model_copy(update={"optional": True}) for name in columns}
        return self.model_copy(update={"columns": self.columns | relaxed})

    @property
    def pattern(self) -> PathPattern:
        return PathPattern(self.path or "")

    @property
    def is_dated(self) -> bool:
        """Whether its path or its request names a day. Pushed rows always have one."""
        return self.push or (self.sql or self.http or self.pattern).is_dated

    @property
    def tells_days(self) -> bool:
        """Whether a delivery says which days it is for, by its path, its request or its rows."""
        return self.is_dated or bool(self.split_by)

    @property
    def split_by(self) -> str | None:
        """The column by which a delivery is split into days. It is None for pushed rows, which are split on arrival."""
        return None if self.push else self.day_from

    @property
    def is_listed(self) -> bool:
        """Whether its deliveries can be listed. If not, they must be asked for one by one."""
        return self.push or (self.path is not None and not self.path.startswith(("http://", "https://")))


@dataclass(frozen=True)
class Source:
    """A contract, with the table that it is loaded into."""

    table: Table
    contract: Contract


def lacks(column: str) -> str:
    """Return the message for a delivery that lacks a required column."""
    return f"{column} is missing, and the contract requires it"


def contract_files(root: Path) -> list[Path]:
    return sorted(path for path in (root / "sources").rglob("*") if path.suffix in (".yml", ".yaml"))


def source_of(settings: Settings, table: str) -> Source | None:
    """Return one table's source, or None. It parses only that contract, and only if the file has changed."""
    return next((_load_cached(settings, p, p.read_bytes()) for p in _files_of(settings.root, table)), None)


def _files_of(root: Path, table: str) -> Iterator[Path]:
    schema, _, name = table.partition(".")
    if schema == "raw" and NAME.fullmatch(name) and len(name) < 200:
        for folder in (root / "sources").glob("*"):
            yield from filter(Path.is_file, (folder / f"{name}.yml", folder / f"{name}.yaml"))


@lru_cache(2048)
def _load_cached(settings: Settings, path: Path, content: bytes) -> Source:
    """Load a contract. The file's content is an argument only so that an edit misses the cache."""
    return _load(settings, path)


def load_sources(settings: Settings) -> list[Source]:
    return each(lambda path: _load_cached(settings, path, path.read_bytes()), contract_files(settings.root))


def _load(settings: Settings, path: Path) -> Source:
    file = path.relative_to(settings.root)
    if len(file.parts) != 3 or not NAME.fullmatch(path.stem) or not NAME.fullmatch(path.parent.name):
        raise ProjectError(
            f"{file.as_posix()}: a contract goes in sources/<pipeline>/<name>.yml, "
            "with both names in lower-case letters, digits and _."
        )
    contract = read_document(settings.root, path, Contract)
    # The table's code leaves out the settings that cannot change which rows given bytes become.
    excluded: Any = dict.fromkeys(
        ("description", "owner", "path", "options", "sql", "http", "late_days"), True
    )
    excluded |= {
        "tags": True,
        "push": True,
        "erasures_from": True,
        "max_backlog_mb": True,
        "learned": True,
        "fresh_within": True,
        "delivered": True,
        "optional": True,
        "columns": {"__all__": {"description", "tags"}},
    }
    code = {file.as_posix(): contract.model_dump_json(exclude=excluded, exclude_unset=True, indent=1)}
    if any(
        c.type == "timestamp" and (contract.day_from or not c.timezone) for _, c in walk(contract.columns)
    ):
        code["timezone"] = settings.timezone
    name = f"raw.{path.stem}"
    table = Table(
        name=name,
        stage=Stage.INGEST,
        kind=_TABLE_KINDS[contract.load],
        materialization="source",
        file=file.as_posix(),
        code=code,
        inputs=(Input(name),) if contract.load == "merge" else (),
        pipeline=path.parent.name,
        delivered=contract.delivered,
        independent_days=True,
        quarantine_up_to=contract.quarantine_up_to,
        learned=contract.learned,
        description=contract.description,
        owner=contract.owner,
        tags=contract.tags,
        notes=contract.notes,
    )
    return Source(table, contract)


def contract_of(root: Path, table: str) -> Contract | None:
    """Return one table's contract, or None, without reading the others."""
    return next((read_document(root, path, Contract) for path in _files_of(root, table)), None)


def contract_text(code: Mapping[str, str]) -> str:
    """Return the contract, as JSON, from a source's code. A release keeps no other record of its contracts."""
    return next(text for file, text in code.items() if file.startswith("sources/"))
