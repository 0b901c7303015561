"""Links a Spark job's rows to its inputs, by the record ids in `_row_id` or `_row_ids`."""

from collections.abc import Iterator, Mapping

from headwater.extensions.provenance.builds import TableBuild
from headwater.extensions.provenance.nodes import EVERY_ROW, QueryNode, RowFilter, RowLink
from headwater.extensions.provenance.program import Program
from headwater.extensions.provenance.scratch_database import ROW, ScratchDatabase, among
from headwater.lake import duck
from headwater.lineage.tracing.values import Untraceable
from headwater.project.row_ids import ROW_ID, ROW_IDS
from headwater.project.tables import quarantine_name


def job_node(program: Program, build: TableBuild, stored: str) -> QueryNode:
    """Return the node for a job's stored rows. Raises Untraceable if the job does not carry record ids."""
    scratch, lineage = program.scratch, build.derivation.lineage
    if lineage.ids_lost is None or not (own := _ids(scratch, stored)):
        raise Untraceable(f"its job does not carry {ROW_ID} or {ROW_IDS}")
    name, set_aside = quarantine_name(build.table), build.quarantined()
    links, row_filters = [], {}
    for table in build.inputs:
        source = program.table(table, None)
        theirs = _ids(scratch, source.relation)
        if table in lineage.ids_lost or not theirs:
            reason = lineage.ids_lost.get(table, "it has no ids")
            links.append(
                RowLink(
                    source,
                    EVERY_ROW,
                    EVERY_ROW,
                    f"all rows that it read of {table} are counted, since {reason}",
                )
            )
            continue
        has_none = f"coalesce(len({ROW_IDS}), 0) = 0" if ROW_IDS in theirs else f"{ROW_ID} is null"
        unnamed = f"some rows of {table} have no ids, and all of those are counted"
        links += [
            RowLink(source, own, theirs),
            RowLink(source, EVERY_ROW, f"if({has_none}, 0, null)", unnamed),
        ]
        if set_aside:
            rejected = f"select {own} from ({set_aside})"
            passed = f"select {ROW} from (select {ROW}, {theirs} as id from {source.relation}) where id not in ({rejected})"
            row_filters[source] = [RowFilter(f"its gate, which moved it to {name}", passed)]
    conditions = " or ".join(lineage.conditions)
    return _Job(stored, build.table, links, row_filters=row_filters, otherwise=conditions or "its job")


class _Job(QueryNode):
    """A job's rows. An input row with several ids feeds only the rows that hold all of them."""

    def back(self, scratch: ScratchDatabase, rows: str) -> Iterator[tuple[QueryNode, str, str]]:
        for link, plain in zip(self.links, super().back(scratch, rows), strict=True):
            if link.doubt or ROW_IDS not in link.source_key:
                yield plain
                continue
            ours = f"select {link.key} from {self.relation} where {among(rows)}"
            theirs = f"select {ROW}, {link.source_key} as id from {link.source.relation}"
            yield link.source, f"select {ROW} from ({theirs}) group by 1 having bool_and(id in ({ours}))", ""

    def forward(
        self, scratch: ScratchDatabase, reached: Mapping[QueryNode, str]
    ) -> Iterator[tuple[str, str]]:
        links = [link for link in self.links if link.source in reached]
        for link, plain in zip(links, super().forward(scratch, reached), strict=True):
            if link.doubt or ROW_IDS not in link.source_key:
                yield plain
                continue
            theirs = f"select {ROW}, len({ROW_IDS}) as size, {link.source_key} as id from {link.source.relation} where {among(reached[link.source])}"
            ours = f"select {ROW}, {link.key} as id from {self.relation}"
            pairs = f"({ours}) as ours join ({theirs}) as theirs using (id)"
            yield (
                f"select ours.{ROW} from {pairs} group by ours.{ROW}, theirs.{ROW}, size having count(distinct id) = size",
                "",
            )


def _ids(scratch: ScratchDatabase, relation: str) -> str:
    """Return an expression for the record ids of a relation's rows, or "" if it has none."""
    columns = duck.columns_of(scratch.connection, f"from {relation}")
    if ROW_IDS in columns:
        return f"unnest({ROW_IDS} || [{ROW_ID}])" if ROW_ID in columns else f"unnest({ROW_IDS})"
    return ROW_ID if ROW_ID in columns else ""
