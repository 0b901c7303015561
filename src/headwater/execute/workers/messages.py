"""What a run and its workers send each other."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from enum import Enum, auto
from typing import Literal

from headwater.project.extension_points import ExtensionPoints
from headwater.project.settings import Settings
from headwater.state.runs import Parent, Run


@dataclass(frozen=True)
class Start:
    """The first message to a worker: what it needs to open the project and check out what the run did."""

    settings: Settings
    parent: Parent | None
    extensions: Callable[[], ExtensionPoints]
    run: Run
    release: int
    most_cells: int | None = (
        None  # the size of the largest batch that it takes on; None if it has all the memory
    )


@dataclass(frozen=True)
class AttemptState:
    """How an attempt begins: its days, those still in question, and the schemas that earlier attempts made."""

    days: tuple[date, ...]
    pending: tuple[date, ...]
    schemas: Mapping[tuple[str, str], tuple[int, str]]
    tested_as_built: frozenset[str]  # the tables whose tests are run by the job that builds them


@dataclass(frozen=True)
class Job:
    """A table to build or, with `is_test`, to run the dbt tests of."""

    table: str
    is_test: bool = False


@dataclass(frozen=True)
class Assignment:
    """A job, with all that the worker does not know yet."""

    job: Job
    attempt: AttemptState | None  # None if it is the same as before
    entries: Mapping[str, str]  # of the build cache
    crashes: Mapping[tuple[date, ...], str]  # the table's batches that have ended a worker, and how
    sharing: int = 1  # how many jobs, this among them, have the cores between them


@dataclass(frozen=True)
class Building:
    """A worker is starting on a batch of its table's days."""

    days: tuple[date, ...]


@dataclass(frozen=True)
class Output:
    """A line of progress, or text that a worker has printed."""

    stream: Literal["progress", "stdout", "stderr"]
    text: str


class Ending(Enum):
    """How a worker's job ended."""

    STARTED = auto()  # it has had none yet
    DONE = auto()
    NEEDS_MEMORY = auto()  # the job should be run alone
    GAVE_UP = auto()  # the run's own process must do the job, and will meet any error there


@dataclass(frozen=True)
class Idle:
    """A worker is free for a job. It brings what its last one put in the build cache."""

    ending: Ending
    entries: Mapping[str, str]


Reply = Building | Output | Idle
