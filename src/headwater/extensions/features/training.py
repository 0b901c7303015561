"""Makes training sets, and rebuilds them from their records."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import reduce

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from headwater.extensions.features.fitting import fit
from headwater.extensions.features.joining import beside, features_of
from headwater.extensions.features.requests import Requests
from headwater.extensions.features.timelines import View
from headwater.extensions.features.transform_spec import Transforms
from headwater.extensions.features.transforms import apply
from headwater.extensions.features.views import output_names
from headwater.lake import duck
from headwater.lake.drafts import Draft
from headwater.lake.query import reading
from headwater.lake.tokens import mentions, named_in_strings, tokenize
from headwater.lineage.tags import Tags, revealed
from headwater.project.code import digest
from headwater.project.errors import HeadwaterError, UsageError
from headwater.project.phrases import count
from headwater.project.policies import has_tag
from headwater.project.tables import PII
from headwater.state import erasures
from headwater.state.training_sets import Fitted, TrainingSet

_ENGINE = ".".join(duckdb.__version__.split(".")[:2])


@dataclass(frozen=True)
class Made:
    """A training set's rows, with the record from which they can be rebuilt."""

    record: TrainingSet
    table: pa.Table
    matched: dict[str, int]  # by view, the requests that got any value
    is_exact: bool = True  # False once an erasure has changed what it is made of


def make(
    draft: Draft,
    views: Sequence[View],
    requests: Requests,
    at: str,
    transforms: Transforms | tuple[Fitted, ...],
    tags: Tags,
) -> Made:
    """Join the requests with their features, and apply the transforms. The set's name is a digest of its inputs."""
    with reading(draft.lake) as connection:
        features = features_of(connection, draft, views, requests.table, at)
        asked, given = (_checksum(connection, table) for table in (requests.table, features))
    joined, names = beside(requests.table, features), output_names(views, requests.table.column_names)
    if isinstance(transforms, Transforms):
        personal = _personal(views, names, tags) | _queried(draft, requests, tags) if transforms.root else ()
        transforms = fit(transforms, joined, personal)
    view_names, release = tuple(view.name for view in views), draft.base.release
    record = TrainingSet(
        digest(release, view_names, at, asked, transforms)[:8],
        release,
        view_names,
        at,
        views[0].timezone,
        joined.num_rows,
        tuple(requests.table.column_names),
        asked,
        given,
        _ENGINE,
        datetime.now(UTC),
        transforms,
        requests.file,
        requests.query,
    )
    matched = {
        view.name: _any_value(features.select([names[view.name, f] for f in view.features])) for view in views
    }
    return Made(record, apply(transforms, joined), matched)


def fitted_for(earlier: TrainingSet, requests: Requests) -> tuple[Fitted, ...]:
    """Return an earlier set's transforms, for use on new requests.

    A request column with a feature's name is refused, since it would get the feature's transform.
    """
    for step in earlier.fitted:
        if step.column in requests.table.column_names and step.column not in earlier.columns:
            raise UsageError(
                f"In {earlier.name}, {step.column} is a feature, and these requests have a column of that name. "
                "Rename it, or leave it out."
            )
    return earlier.fitted


def remake(draft: Draft, views: Sequence[View], requests: Requests, record: TrainingSet, tags: Tags) -> Made:
    """Rebuild a recorded training set. Raises if the result differs, unless an erasure explains that."""
    made = make(draft, views, requests, record.at, record.fitted, tags)
    now, was_erased = made.record, any(e.at > record.made_at for e in erasures.listed(draft.lake.database))
    # Another version of DuckDB may hash the same rows otherwise.
    compared = ("columns", "rows", *(("requests", "features") if now.engine == record.engine else ()))
    differing = [name for name in compared if getattr(now, name) != getattr(record, name)]
    if differing and not was_erased:
        if differing != ["features"]:
            raise UsageError(
                f"These are not the requests that {record.name} was made from, which had {count(record.rows, 'row')} of "
                f"{', '.join(record.columns)}. Give the same ones, or make a new set."
            )
        raise HeadwaterError(
            f"{record.name} cannot be rebuilt exactly: one of its feature views is a dbt view that gives "
            "other values each time, as with now() or random(). Make it a table."
        )
    return replace(made, record=record, is_exact=not differing)


def _personal(views: Sequence[View], names: dict[tuple[str, str], str], tags: Tags) -> set[str]:
    return {
        names.get((view.name, column), column)
        for view in views
        for column, found in tags.of_columns(view.name, view.columns).items()
        if has_tag(found, PII)
    }


def _queried(draft: Draft, requests: Requests, tags: Tags) -> set[str]:
    """Return the request columns that their query computes from personal columns."""
    if requests.query is None:
        return set()
    from headwater.dbt.tracer import trace_select

    tokens = tokenize(requests.query)
    tables = {*(name for name, _ in mentions(tokens, draft.heads)), *named_in_strings(tokens, draft.heads)}
    schemas = {name: draft.schema(name, ()).types for name in tables}
    return {
        name
        for name, links in trace_select(requests.query, schemas, requests.table.column_names).columns.items()
        for link in revealed(links)
        if has_tag(tags.of_columns(link.table, [link.column])[link.column], PII)
    }


def _checksum(connection: duck.Connection, table: pa.Table) -> str:
    """Return a checksum of the rows in order, which does not depend on their layout in memory."""
    columns = [pa.arange(0, table.num_rows), *table.columns]
    connection.register("numbered", pa.table(columns, names=[f"c{n}" for n in range(len(columns))]))
    return digest(
        table.column_names, connection.execute("select sum(hash(*columns(*))) from numbered").fetchall()
    )


def _any_value(features: pa.Table) -> int:
    present = reduce(pc.or_, (column.is_valid() for column in features.columns))
    return int(pc.sum(present, min_count=0).as_py())
