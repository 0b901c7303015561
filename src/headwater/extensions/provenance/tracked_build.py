"""Builds a Python model under the pandas tracker, which gives its provenance and its column lineage."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING
from uuid import uuid4

from headwater.dbt.lineage import is_untraceable
from headwater.dbt.model_build import BuildReport, InputColumns, ModelBuild
from headwater.lake import duck
from headwater.lake.schemas import stored_type
from headwater.lake.store import Lake
from headwater.lineage.columns import ColumnLineage, Link, Use, opaque
from headwater.project.tables import Table
from headwater.state.database import Database

if TYPE_CHECKING:
    from headwater.tracking.graph import Node
    from headwater.tracking.inputs import Recording

_IMPORTS_THE_TRACKER = re.compile(r"^\s*(from|import)\s+headwater(\.|\s+import\s.*)tracking\b", re.MULTILINE)
_FRAME, _POSITION = "headwater_tracked", "_headwater_position"


class TrackedBuild(ModelBuild):
    """The build of a Python model that imports the tracker, during which its pandas operations are recorded."""

    allows_batches = False  # days that shared a file of provenance could not be forgotten one by one
    # dbt offers no way to see what a model returns, so its function is wrapped.
    epilogue = "\nfrom headwater.tracking.inputs import recorded as _recorded\nmodel = _recorded(model)\n"
    _tracked: "TrackedModel | None" = None

    @staticmethod
    def fits(table: Table) -> bool:
        return table.file.endswith(".py") and bool(
            _IMPORTS_THE_TRACKER.search(table.code.get(table.file, ""))
        )

    @contextmanager
    def running(self) -> Iterator[None]:
        from headwater.tracking.inputs import recording

        with recording() as found:
            yield
        sealed = _read_only_by_the_tracker(self.table.code[self.table.file])
        found.inputs = [each for each in found.inputs if each.table.partition(".")[2] in sealed]
        if found.last and found.inputs:
            self._tracked = TrackedModel(self.table, found)

    def report(
        self, database: Database, connection: duck.Connection, sql: str, inputs: InputColumns
    ) -> BuildReport:
        table, tracked, columns = self.table, self._tracked, self.columns(connection)
        if tracked and table.materialization == "table" and not is_untraceable(table.dbt, table.code):
            return BuildReport(tracked.lineage(inputs, columns), provenance=tracked)
        return BuildReport(opaque(inputs, columns), provenance=tracked)


def _read_only_by_the_tracker(code: str) -> set[str]:
    """Return the names given to `ref` and `source` whose rows enter the model only through `track`."""
    tree = ast.parse(code)
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    model = next(node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == "model")
    dbt, session = (argument.arg for argument in model.args.args)

    def uses(name: str) -> list[ast.Name]:
        names = (node for node in ast.walk(model) if isinstance(node, ast.Name))
        return [node for node in names if node.id == name and isinstance(node.ctx, ast.Load)]

    def is_sealed(node: ast.AST) -> bool:
        match parents[node]:
            case ast.Call(func=ast.Name(id="track") | ast.Attribute(attr="track")):
                return True
            case ast.Assign(targets=[ast.Name(id=name)]) if isinstance(node, ast.Call):
                return all(map(is_sealed, uses(name)))
        return False

    reads: dict[str, bool] = {}
    for use in uses(dbt):
        match parents[use], parents.get(parents[use]):
            case ast.Attribute(attr="ref" | "source"), ast.Call(
                args=[*_, ast.Constant(value=str(name))]
            ) as call:
                reads[name.lower()] = reads.get(name.lower(), True) and is_sealed(call)
            case ast.Attribute(attr="config" | "is_incremental" | "this"), _:
                pass
            case _:
                return set()
    return set() if uses(session) else {name for name, sealed in reads.items() if sealed}


@dataclass(frozen=True)
class TrackedModel:
    """A Python model, with what the tracker recorded while it ran."""

    table: Table
    recording: "Recording"

    def store(self, lake: Lake, connection: duck.Connection, schema: str) -> str:
        """Write the provenance of rows that are stored under `schema`, and return the file's path."""
        import numpy as np

        from headwater.tracking.storing import KEY_PROBE, ROW_KEY, Keyed, save

        frame, last, inputs = self.recording.frame, self.recording.last, self.recording.inputs
        assert last
        types = lake.schema(schema).types
        connection.register(_FRAME, frame.assign(**{_POSITION: np.arange(len(frame))}))
        try:
            present = {name.lower() for name in duck.columns_of(connection, f"from {_FRAME}")}
            values = ", ".join(
                f"try_cast(try_cast({duck.quote(name) if name.lower() in present else 'null'} "
                f"as {stored_type(kind)}) as {kind})"
                for name, kind in types.items()
            )
            key = ROW_KEY.replace("*columns(*)", values)
            found = connection.sql(f"select {key} as key, {_POSITION} from {_FRAME}").fetchnumpy()
        finally:
            connection.unregister(_FRAME)
        keys = np.empty(len(frame), np.uint64)
        keys[np.asarray(found[_POSITION])] = found["key"]
        ((probe,),) = connection.sql(KEY_PROBE).fetchall()
        public = {*re.findall(r"\w+", self.table.code[self.table.file]), *types}
        public.update(name for each in inputs for name in each.types)
        path = f"{lake.table_folder(self.table.name)}/data/{uuid4().hex[:16]}/provenance.npz"
        with lake.storage.workspace() as workspace:
            output = Keyed(self.table.name, last, keys, types)
            save(workspace / "provenance.npz", last, [output, *inputs], probe, public.__contains__)
            lake.put(workspace / "provenance.npz", path)
        lake.storage.make_durable([path])
        return path

    def lineage(self, inputs: InputColumns, outputs: Sequence[str]) -> ColumnLineage:
        """Return the column lineage. An input that was read without tracking is taken to affect every column."""
        from headwater.tracking import walks
        from headwater.tracking.graph import ColumnVersion, OperationKind, Role

        last, tracked = self.recording.last, self.recording.inputs
        assert last
        made = {str(column.name): column for column in last.columns}
        if set(outputs) - made.keys():
            return opaque(inputs, outputs)
        names: dict[Node, tuple[str, str]] = {
            c: (each.table, str(c.name)) for each in tracked for c in each.step.columns
        }
        unseen = opaque(
            {t: c for t, c in inputs.items() if all(t != each.table for each in tracked)}, outputs
        )

        def reach(node: "Node", roles: frozenset[Role]) -> walks.Reach:
            return walks.back(walks.every_row([node], whole=True), roles, whole=True)

        def sources(found: walks.Reach) -> set[tuple[str, str]]:
            return {names[node] for node in found.marks if node in names}

        deciding = sources(reach(last, walks.INFLUENCES))

        def links(column: ColumnVersion) -> tuple[Link, ...]:
            flow = reach(column, walks.FLOW)
            writers = [n for n in flow.marks if any(edge.role is Role.VALUE for edge in n.edges)]
            use = Use.TRANSFORMATION if writers else Use.IDENTITY
            if any(isinstance(n, ColumnVersion) and n.step.kind is OperationKind.AGGREGATE for n in writers):
                use = Use.AGGREGATION
            direct = sources(flow)
            steering = (
                sources(reach(column, walks.CAUSES)) | sources(reach(column, walks.INFLUENCES)) - deciding
            )
            found = [Link(*source, Use.OPAQUE if flow.doubts else use) for source in direct]
            found += [Link(*source, Use.CONDITIONAL) for source in steering - direct]
            return tuple(sorted([*found, *unseen.rows]))

        rows = tuple(sorted([*(Link(*source, Use.FILTER) for source in deciding), *unseen.rows]))
        return replace(unseen, columns={name: links(made[name]) for name in outputs}, rows=rows)
