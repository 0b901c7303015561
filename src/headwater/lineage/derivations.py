"""Reads from a run's events how each of its outputs was derived."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field, with_config

from headwater.lineage.columns import ColumnLineage, Link, Use
from headwater.lineage.events import Dataset, DatasetFacets, InputField, Name, StoredBuildFacet
from headwater.project.tables import TableKind

ANY_COLUMN = "*"
_USES = {use.name: use for use in Use}


@with_config(serialize_by_alias=True)
@dataclass(frozen=True)
class Derivation:
    """How a job built one dataset: its inputs and column lineage."""

    job: str
    inputs: tuple[str, ...]
    lineage: ColumnLineage
    # The rest is known only for Headwater's own steps. The aliases are the names in stored derivations.
    pipeline: str = ""
    kind: Annotated[TableKind | None, Field(alias="grain")] = None
    materialization: Annotated[str, Field(alias="kind")] = ""
    code: str = ""  # the key of its code in the document store
    lookback_days: dict[str, int] = field(default_factory=dict)  # an input that is not here is read whole

    @property
    def has_rows_by_day(self) -> bool:
        """Whether a day's profile describes only that day's rows. For a merged source, those are the delivered rows."""
        return self.kind is TableKind.DAILY or (
            self.kind is TableKind.CUMULATIVE and self.materialization == "source"
        )


@dataclass(frozen=True)
class DatasetNaming:
    """Turns datasets' names into keys: `schema.table` for this project's tables, and with a colon for others."""

    namespace: str

    @classmethod
    def of_project(cls, name: str) -> "DatasetNaming":
        return cls(f"headwater://{name}")

    def key(self, dataset: Name) -> str:
        if dataset.namespace == self.namespace:
            return dataset.name
        if "://" in dataset.namespace:
            return f"{dataset.namespace.rstrip('/')}/{dataset.name.lstrip('/')}"
        return f"{dataset.namespace}:{dataset.name}"


def is_own(key: str) -> bool:
    """Return whether a dataset's key names one of this project's tables."""
    return ":" not in key


def derive(
    naming: DatasetNaming,
    job: str,
    inputs: Iterable[Dataset],
    mentions: Sequence[Dataset],
    build: StoredBuildFacet | None,
) -> Derivation:
    """Return the derivation of one output.

    `mentions` has the output as each of the run's events gave it, in order. A later facet replaces an earlier
    one.
    """
    facets: list[DatasetFacets] = [mention.facets for mention in reversed(mentions) if mention.facets]
    schema = next((f.columns for f in facets if f.columns), None)
    traced = next((f.column_lineage for f in facets if f.column_lineage), None)
    columns: dict[str, tuple[Link, ...]] = {column.name: () for column in (schema.fields if schema else ())}
    for name, output in traced.fields.items() if traced else ():
        plain = Use.IDENTITY if output.transformation_type == "IDENTITY" else Use.TRANSFORMATION
        columns[name] = tuple(sorted(set(_links(naming, output.input_fields, plain))))
    rows = set(_links(naming, traced.dataset if traced else (), Use.FILTER))
    linked = {link.table for links in (rows, *columns.values()) for link in links}
    read = {naming.key(dataset) for dataset in inputs}
    # Only Headwater's own tracing is known to be complete.
    if not (build and traced):
        rows |= {Link(key, ANY_COLUMN, Use.OPAQUE) for key in read - linked}
    everything = tuple(sorted(read | linked))
    if build is None:
        return Derivation(job, everything, ColumnLineage(columns, tuple(sorted(rows))))
    lineage = ColumnLineage(
        columns,
        tuple(sorted(rows)),
        build.logic,
        build.row_logic,
        build.ids_lost,
        build.expressions,
        build.conditions,
    )
    return Derivation(
        job,
        everything,
        lineage,
        build.pipeline,
        build.kind,
        build.materialization,
        build.code,
        build.lookback_days,
    )


def _links(naming: DatasetNaming, fields: Iterable[InputField], unstated: Use) -> Iterator[Link]:
    for source in fields:
        uses = [
            Use.OPAQUE
            if how.description == Use.OPAQUE
            else _USES.get(how.subtype, Use.TRANSFORMATION if how.type == "DIRECT" else Use.CONDITIONAL)
            for how in source.transformations
        ]
        yield from (Link(naming.key(source), source.field, use) for use in uses or [unstated])
