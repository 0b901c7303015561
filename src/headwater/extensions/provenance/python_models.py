"""Links a dbt Python model's rows to its inputs, by the provenance that the pandas tracker stored."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from headwater.extensions.provenance import tracked
from headwater.extensions.provenance.builds import TableBuild
from headwater.extensions.provenance.nodes import EVERY_ROW, QueryNode, RowLink
from headwater.extensions.provenance.program import Program
from headwater.extensions.provenance.scratch_database import ROW, ScratchDatabase, among
from headwater.extensions.provenance.sql.needs import Names
from headwater.lineage.tracing.values import Untraceable
from headwater.tracking.storing import Keys


def python_node(program: Program, build: TableBuild, stored: str, needs: Names) -> QueryNode:
    """Return the node for a Python model's stored rows. Raises Untraceable if it was not tracked."""
    if not (record := tracked.load(program.scratch.lake, build.partitions[0])):
        raise Untraceable("it is a Python model that returns no tracked frame")
    links = [
        RowLink(program.any_table(name, None), EVERY_ROW, EVERY_ROW, f"it reads {name} without tracking it")
        for name in build.derivation.inputs
        if name not in record.inputs
    ]
    node = _PythonModel(stored, build.table, links)
    node.record, node.needs, node.program = record, needs, program
    node.inputs = {program.any_table(name, None): name for name in record.inputs}
    return node


class _PythonModel(QueryNode):
    """A Python model's rows. Tracked inputs are followed through the stored graph, and others through `links`."""

    record: tracked.Tracked
    needs: Names
    program: Program
    inputs: dict[QueryNode, str]  # the tracked ones

    @property
    def sources(self) -> list[QueryNode]:
        return [*super().sources, *self.inputs]

    def back(self, scratch: ScratchDatabase, rows: str) -> Iterator[tuple[QueryNode, str, str]]:
        yield from super().back(scratch, rows)
        found = self.record.back(self._keys(scratch, self, self.table, rows), self.needs)
        self.program.operations[self.table] = found.operations
        for source, name in self.inputs.items():
            yield source, self._rows(scratch, source, name, found.keys[name]), found.doubt

    def forward(
        self, scratch: ScratchDatabase, reached: Mapping[QueryNode, str]
    ) -> Iterator[tuple[str, str]]:
        yield from super().forward(scratch, reached)
        if keys := {
            n: self._keys(scratch, source, n, reached[source])
            for source, n in self.inputs.items()
            if source in reached
        }:
            found = self.record.forward(keys)
            yield self._rows(scratch, self, self.table, found.keys), found.doubt

    def dropped(
        self, scratch: ScratchDatabase, source: QueryNode, rows: str, fed: str | None
    ) -> Iterator[tuple[str, int]]:
        if name := self.inputs.get(source):
            yield from self.record.forward({name: self._keys(scratch, source, name, rows)}).dropped

    def _keys(self, scratch: ScratchDatabase, node: QueryNode, table: str, rows: str) -> Keys:
        query = f"select distinct {self.record.key(table)} as key from {node.relation} where {among(rows)}"
        return np.asarray(scratch.connection.execute(query).fetchnumpy()["key"], np.uint64)

    def _rows(self, scratch: ScratchDatabase, node: QueryNode, table: str, keys: Keys) -> str:
        scratch.connection.register(name := scratch.name(), pa.table({"key": keys}))
        return f"select {ROW} from {node.relation} where {self.record.key(table)} in (from {name})"
