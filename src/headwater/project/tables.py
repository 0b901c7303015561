"""What every table has in common, whichever tool builds it."""

import re
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainSerializer

from headwater.project.days import OPEN_START
from headwater.project.dbt_config import DbtConfig
from headwater.project.documents import Document
from headwater.project.learning import Tuning
from headwater.project.partitioning import ByDay, Partitioning, Unpartitioned

DAY = "_day"
# What a quarantine table adds: why a row is there, and the text of values that could not be read.
REASON = "_reason"
UNPARSED = "_unparsed"
QUARANTINE = "quarantine"
LIVE = "live"
PII = "pii"
REGRESSION = "regression"  # the materialization of a model that is trained in SQL
NAME = re.compile(r"[a-z][a-z0-9_]*")


class Stage(StrEnum):
    """The tool that builds a table. Stages run in this order."""

    INGEST = "ingest"
    SPARK = "spark"
    DBT = "dbt"


class TableKind(StrEnum):
    """How a table is partitioned by day."""

    DAILY = "daily"  # each day holds its own rows, and the table is all of them
    DATED = "dated"  # each version is the whole table as of a day, and the latest is shown
    CUMULATIVE = "cumulative"  # dated, and each version is built on the one before
    WHOLE = "whole"  # one version, built from everything


@dataclass(frozen=True)
class Input:
    """A table that another reads, and how much of its history."""

    table: str
    # How many earlier days of a daily input are read. None means all of them.
    lookback_days: int | None = None


class ColumnNote(Document, frozen=True):
    """A column's declared description and tags."""

    description: str = ""
    tags: tuple[str, ...] = ()
    drop_tags: tuple[str, ...] = ()  # tags of its inputs that it does not inherit


@dataclass(frozen=True)
class Table:
    """The definition of a source, a Spark job or a dbt model."""

    name: str
    stage: Stage
    kind: TableKind
    materialization: str  # "source", "job", or a dbt materialization
    file: str
    # The text of everything that decides its rows or checks, by file or macro name.
    code: dict[str, str] = field(repr=False)
    inputs: tuple[Input, ...] = ()
    pipeline: str | None = None  # sources only; the rest belong to whatever feeds them
    delivered: str = "daily"  # sources only
    independent_days: bool = False  # as declared, which counts only where its plan is opaque
    # Of a daily model: for how many later days a day is built again (dbt's `lookback`), and its first day.
    restated_for_days: int = 0
    begin: date = OPEN_START
    quarantine_up_to: float = 0
    learned: Tuning = field(default_factory=Tuning)
    description: str = ""
    owner: str = ""
    tags: tuple[str, ...] = ()
    notes: dict[str, ColumnNote] = field(default_factory=dict)  # by column, for those that are declared
    meta: dict[str, dict[str, Any]] = field(default_factory=dict)  # extensions' settings, by `MetaKey`
    # Of a dated table that needs no version for each day: the scheduled tables on whose days it has one.
    dated_by: tuple[str, ...] = ()
    timezone: str = "UTC"  # in which a job or a model is built
    reads_clock: bool = False  # in its own code, not counting its inputs or its tests
    dbt: DbtConfig = field(default_factory=DbtConfig)

    @property
    def is_view(self) -> bool:
        return self.materialization == "view"

    @property
    def partitioning(self) -> Partitioning:
        return Unpartitioned() if self.kind is TableKind.WHOLE else ByDay()

    @property
    def has_own_schedule(self) -> bool:
        """Whether its versions follow a schedule of its own, as a trained model's do. Only later days read each."""
        return self.name in self.dated_by

    @property
    def is_merge(self) -> bool:
        """Whether it is a source with `load: merge`."""
        return self.stage is Stage.INGEST and self.kind is TableKind.CUMULATIVE

    @property
    def has_rows_by_day(self) -> bool:
        """Whether each day brings rows of its own, as opposed to a new version of them all."""
        return self.kind is TableKind.DAILY or self.is_merge

    @property
    def reads_itself(self) -> bool:
        return any(source.table == self.name for source in self.inputs)


def quarantine_name(table: str) -> str:
    """Return the name of the table that holds a table's quarantined rows."""
    return f"{QUARANTINE}.{table.replace('.', '_')}"


def parse_share(value: object) -> float:
    """Return a percentage such as '0.5%' as a fraction. A bare number is ambiguous, so only 0 may lack the sign."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?%|0", str(value))
    if match is None or float(match[1] or 0) > 100:
        raise ValueError(f"'{value}' is not a share. Write a percentage, such as 0.5%.")
    return float(match[1] or 0) / 100


Share = Annotated[float, BeforeValidator(parse_share), PlainSerializer(lambda share: f"{share * 100:.10g}%")]
