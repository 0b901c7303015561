"""Writes the facets from which the graph can be rebuilt. `events.py` reads them back."""

from collections.abc import Iterable, Mapping
from itertools import groupby

import attr
from openlineage.client.generated import column_lineage_dataset as spec
from openlineage.client.generated.base import OutputDatasetFacet

from headwater.lineage.columns import ColumnLineage, Link, Use

PRODUCER = "urn:headwater"
# An opaque step on wide tables has a link for every pair of columns.
_MOST_LINKS = 5_000


@attr.define
class BuildFacet(OutputDatasetFacet):
    """The `headwater_build` facet: staged versions and how they were built. Its fields are the stored keys.

    `grain` is the table's kind, and `kind` is its materialization.
    """

    versions: dict[str, str]
    pipeline: str
    grain: str
    kind: str
    code: str = ""
    lookbackDays: dict[str, int] = attr.Factory(dict)
    logic: dict[str, str] = attr.Factory(dict)
    rowLogic: str = ""
    idsLost: dict[str, str] | None = None
    expressions: dict[str, str] = attr.Factory(dict)
    conditions: list[str] = attr.Factory(list)
    reused: bool | None = None  # the versions have the files of earlier ones, and no engine ran


@attr.define
class Released(OutputDatasetFacet):
    """The `headwater_release` facet: the versions that a release published."""

    versions: dict[str, str]
    release: int
    afresh: bool  # a full refresh, under its name in stored events


def column_lineage(
    lineage: ColumnLineage, names: Mapping[str, tuple[str, str]]
) -> spec.ColumnLineageDatasetFacet:
    """Return a lineage as OpenLineage's facet. `names` has the namespace and name of each linked table."""
    columns, rows = lineage.columns, set(lineage.rows)
    if sum(map(len, columns.values())) > _MOST_LINKS:
        # List the opaque links once, for the dataset, where they still apply to every column.
        rows |= {link for links in columns.values() for link in links if link.use is Use.OPAQUE}
        columns = {name: tuple(link for link in links if link not in rows) for name, links in columns.items()}

    def fields(links: Iterable[Link]) -> list[spec.InputField]:
        grouped = groupby(sorted(links), lambda link: (link.table, link.column))
        return [
            spec.InputField(*names[table], column, [_transformation(link.use) for link in found])
            for (table, column), found in grouped
            if table in names
        ]

    outputs = {name: spec.Fields(fields(links)) for name, links in columns.items()}
    return spec.ColumnLineageDatasetFacet(outputs, fields(rows), producer=PRODUCER)


def _transformation(use: Use) -> spec.Transformation:
    if use is Use.OPAQUE:
        return spec.Transformation("DIRECT", Use.TRANSFORMATION.name, use.value)
    return spec.Transformation("DIRECT" if use.is_direct else "INDIRECT", use.name)
