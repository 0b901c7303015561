"""Parses OpenLineage events from any producer. The models have only the fields that the graph needs."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from headwater.project.addresses import without_secrets
from headwater.project.code import digest
from headwater.project.errors import HeadwaterError
from headwater.project.tables import TableKind

_LONGEST_NAME = 1200  # two of them make a key, which PostgreSQL limits to 2,704 bytes
# In JSON: all up to the next string that may hold secrets, or else that string.
_STRETCH = re.compile(r'(?:[^"]++|"(?:[^"\\@=]++|\\.)*+")++|"(?:[^"\\]++|\\.)*+"')
Text = Annotated[str, Field(min_length=1, max_length=1000, pattern=r"^[^\x00]*$")]
Timestamp = Annotated[
    datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))
]


class _Model(BaseModel, frozen=True, alias_generator=to_camel, defer_build=True):
    """The base of the models of an event and its facets."""


class Name(_Model, frozen=True):
    """The namespace and name that identify a dataset or a job."""

    namespace: Text
    name: Text

    @model_validator(mode="after")
    def _fits_an_index(self) -> Self:
        if len(f"{self.namespace}{self.name}".encode()) > _LONGEST_NAME:
            raise ValueError(f"its namespace and name are over {_LONGEST_NAME:,} bytes")
        return self


class Transformation(_Model, frozen=True):
    """How an input field is used."""

    type: str
    subtype: str = ""
    description: str = ""


class InputField(Name, frozen=True):
    """An input column in a column lineage facet."""

    field: str
    transformations: tuple[Transformation, ...] = ()


class OutputField(_Model, frozen=True):
    """An output column in a column lineage facet."""

    input_fields: tuple[InputField, ...] = ()
    transformation_type: str = ""


class ColumnLineageFacet(_Model, frozen=True):
    """The inputs of each column of a dataset, and of the dataset as a whole."""

    fields: dict[str, OutputField] = {}
    dataset: tuple[InputField, ...] = ()


class SchemaField(_Model, frozen=True):
    """A column in a schema facet."""

    name: str


class SchemaFacet(_Model, frozen=True):
    """A dataset's columns."""

    fields: tuple[SchemaField, ...] = ()


class SymlinksFacet(_Model, frozen=True):
    """A dataset's other names."""

    identifiers: tuple[Name, ...] = ()


class StoredBuildFacet(_Model, frozen=True):
    """Headwater's facet for staged versions and how they were built. They count only once a release names them."""

    versions: dict[date, Text]
    pipeline: Text
    kind: TableKind = Field(alias="grain")
    materialization: str = Field(alias="kind")
    code: str = ""
    lookback_days: dict[str, int] = {}
    logic: dict[str, str] = {}
    row_logic: str = ""
    ids_lost: dict[str, str] | None = None
    expressions: dict[str, str] = {}
    conditions: tuple[str, ...] = ()


class ReleaseFacet(_Model, frozen=True):
    """Headwater's facet for the versions that a release published."""

    versions: dict[date, Text]
    release: int = Field(gt=0, lt=2**31)
    full_refresh: bool = Field(default=False, alias="afresh")


class DatasetFacets(_Model, frozen=True):
    """The facets that describe a dataset itself."""

    columns: SchemaFacet | None = Field(default=None, alias="schema")
    column_lineage: ColumnLineageFacet | None = None
    symlinks: SymlinksFacet | None = None


class OutputFacets(_Model, frozen=True):
    """The facets that describe one write of a dataset."""

    build: StoredBuildFacet | None = Field(default=None, alias="headwater_build")
    release: ReleaseFacet | None = Field(default=None, alias="headwater_release")


class Dataset(Name, frozen=True):
    """An input or output of an event."""

    facets: DatasetFacets | None = None
    output_facets: OutputFacets | None = None


class NominalTime(_Model, frozen=True):
    """The time that a run was scheduled for."""

    nominal_start_time: Timestamp | None = None


class RunFacets(_Model, frozen=True):
    """The facets of a run."""

    nominal_time: NominalTime | None = None


class EventRun(_Model, frozen=True):
    """The run that an event belongs to."""

    run_id: Annotated[Text, Field(max_length=36)]
    facets: RunFacets | None = None


class Event(_Model, frozen=True):
    """A run event, or a job or dataset event. The last two have no run."""

    event_time: Timestamp
    event_type: Literal["START", "RUNNING", "COMPLETE", "ABORT", "FAIL", "OTHER"] = "OTHER"
    run: EventRun | None = None
    job: Name | None = None
    inputs: tuple[Dataset, ...] = ()
    outputs: tuple[Dataset, ...] = ()
    dataset: Dataset | None = None

    @model_validator(mode="after")
    def _has_a_subject(self) -> Self:
        if not self.job and (self.run or not self.dataset):
            raise ValueError("it names no job")
        return self

    @property
    def order(self) -> tuple[datetime, bool]:
        """The key that sorts the events of one run."""
        return self.event_time, self.event_type != "START"


@dataclass(frozen=True)
class Received:
    """A parsed event, with the JSON text in which it is stored."""

    event: Event
    body: str

    @cached_property
    def key(self) -> str:
        return digest(self.body)

    @property
    def run_id(self) -> str:
        return self.event.run.run_id if self.event.run else self.key


class BadEvent(HeadwaterError):
    """The input is not a valid OpenLineage event."""


def parse_event(body: str) -> Event:
    """Return the event that a stored body holds. Raises ValidationError if it is not one."""
    if ": null" not in body and '"_deleted"' not in body:
        with suppress(ValidationError):
            return Event.model_validate_json(body)
    return Event.model_validate(json.loads(body, object_hook=_without_blanks))


def _without_blanks(fields: dict[str, Any]) -> dict[str, Any]:
    """Drop the fields that are null, and the facets that a producer has withdrawn with `_deleted`."""
    return {
        name: value
        for name, value in fields.items()
        if value is not None and not (isinstance(value, dict) and value.get("_deleted") is True)
    }


def receive(document: object, where: str = "The event", plain: Callable[[Any], object] = str) -> Received:
    """Validate an event and remove the secrets from its addresses.

    `where` names it in an error, and `plain` converts the values that JSON has no form for.
    """
    # With its keys in order, an event that comes again has the same text.
    body = json.dumps(document, sort_keys=True, default=plain)
    if _may_hold_secrets(body):
        body = _STRETCH.sub(_screened, body)
    try:
        event = parse_event(body)
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"{'.'.join(map(str, first['loc']))}: {first['msg'].removeprefix('Value error, ')}"
        raise BadEvent(f"{where} is not an OpenLineage event: {fault.removeprefix(': ')}.") from None
    return Received(event, body)


def _screened(stretch: re.Match[str]) -> str:
    """Return a stretch of JSON without secrets. All strings are screened, since any facet may repeat an address."""
    text = stretch[0]
    return json.dumps(without_secrets(json.loads(text))) if _may_hold_secrets(text) else text


def _may_hold_secrets(text: str) -> bool:
    return "@" in text or "=" in text


def read_events(content: bytes, where: str) -> Iterator[Received]:
    """Yield the events in a file: one event, an array, Marquez's {"events": [...]}, or a sequence of these."""
    decoder, filled = json.JSONDecoder(), re.compile(r"\S")
    try:
        text = content.decode(json.detect_encoding(content))
        at, line = 0, 1
        while found := filled.search(text, at):
            start = found.start()
            line += text.count("\n", at, start)
            document, at = decoder.raw_decode(text, start)
            listed = document.get("events", document) if isinstance(document, dict) else document
            if isinstance(listed, list):
                yield from (receive(item, f"{where}: item {n}") for n, item in enumerate(listed, 1))
            else:
                yield receive(listed, f"{where}:{line}")
            line += text.count("\n", start, at)
    except json.JSONDecodeError as error:
        raise BadEvent(f"{where}:{error.lineno} is not JSON: {error.msg}.") from None
    except UnicodeDecodeError:
        raise BadEvent(f"{where} is not JSON: it is not text in UTF-8 or UTF-16.") from None
    except RecursionError:
        raise BadEvent(f"{where} is nested too deeply to be an event.") from None
