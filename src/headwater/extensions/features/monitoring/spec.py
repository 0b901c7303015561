"""monitors/NAME.yml: the settings of a drift monitor on a model's predictions."""

from datetime import date, timedelta
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from headwater.project.calendars import Duration
from headwater.project.code import digest
from headwater.project.documents import Document, Names, listed, read_document
from headwater.project.errors import ProjectError, UsageError, each, suggest
from headwater.project.tables import DAY, NAME

FOLDER = "monitors"
MOST_FEATURES = 100

Drift = Literal["covariate", "label", "concept"]


def _whole_days(span: timedelta) -> timedelta:
    if span.seconds:
        raise ValueError("give whole days, such as 7d.")
    return span


Days = Annotated[Duration, AfterValidator(_whole_days)]
TableName = Annotated[str, AfterValidator(str.lower)]


class DayWindow(Document, frozen=True, populate_by_name=True):
    """A span of days, with both ends included."""

    first: date = Field(alias="from")
    last: date = Field(alias="to")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.first > self.last:
            raise ValueError("'from' is after 'to'.")
        return self


class Labels(Document, frozen=True):
    """A table that the labels arrive in, apart from the predictions."""

    table: TableName
    key: Names
    within: Days = timedelta(days=90)


class Monitor(Document, frozen=True):
    """A drift monitor: which predictions and labels it reads, and the reference days that it compares them with."""

    description: str = ""
    task: Literal["classification", "regression"]
    predictions: TableName
    prediction: str
    label: str
    positive: str | bool | int | None = None
    features: Annotated[Names, Field(max_length=MOST_FEATURES)]
    labels: Labels | None = None
    labels_depend_on: Literal["anything", "features"] = "anything"
    day: str = DAY
    model: TableName | None = None
    reference: Annotated[tuple[DayWindow, ...], BeforeValidator(listed), Field(min_length=1)]
    period: Days = timedelta(days=7)
    tolerance: float = Field(default=0.1, gt=0, le=10)
    sample: int = Field(default=20_000, ge=1000, le=1_000_000)
    retrain_on: Annotated[tuple[Drift, ...], BeforeValidator(listed)] = ("label", "concept")
    retrain_after: int = Field(default=1, ge=1)

    @model_validator(mode="after")
    def _sound(self) -> Self:
        names = [name.lower() for name in self.features]
        if not self.period:
            raise ValueError("period: it must be a day or more.")
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"features: '{twice[0]}' is given twice.")
        if self.label.lower() in names:
            raise ValueError(f"features: '{self.label}' is the label.")
        if self.positive is not None and self.task == "regression":
            raise ValueError("positive: only a classifier has a positive class.")
        return self

    @property
    def tables(self) -> list[str]:
        """The tables that its verdicts are computed from."""
        return list(dict.fromkeys([self.predictions, self.label_table]))

    @property
    def subject(self) -> str:
        """A digest of the tables and columns that it reads."""
        return digest(self.columns)

    @property
    def label_table(self) -> str:
        return self.labels.table if self.labels else self.predictions

    @property
    def columns(self) -> dict[str, list[str]]:
        """The columns that it reads, by table."""
        key = self.labels.key if self.labels else ()
        found = {self.predictions: [self.day, self.prediction, *self.features, *key]}
        found.setdefault(self.label_table, []).extend([self.label, *key])
        return found


def monitor_file(name: str) -> str:
    return f"{FOLDER}/{name}.yml"


def monitor_names(root: Path) -> list[str]:
    return sorted(path.stem for path in (root / FOLDER).glob("*.yml") if not path.name.startswith("."))


def load_monitor(root: Path, name: str) -> Monitor:
    if name not in (known := monitor_names(root)):
        raise UsageError(f"There is no monitor '{name}' in {FOLDER}/.{suggest(name, known)}")
    if not NAME.fullmatch(name):
        raise ProjectError(f"{monitor_file(name)}: name it in lower-case letters, digits and underscores.")
    return read_document(root, root / monitor_file(name), Monitor)


def load_monitors(root: Path) -> dict[str, Monitor]:
    for path in (root / FOLDER).glob("*.yaml"):
        raise ProjectError(f"{FOLDER}/{path.name}: a monitor's file ends in .yml.")
    return dict(each(lambda name: (name, load_monitor(root, name)), monitor_names(root)))
