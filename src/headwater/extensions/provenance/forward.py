"""From rows of a table, on to all that they fed, and to each place that dropped them."""

from collections import Counter
from collections.abc import Sequence

from headwater.extensions.provenance.builds import Builds
from headwater.extensions.provenance.makers import program_of
from headwater.extensions.provenance.program import Program, RowWalk
from headwater.extensions.provenance.scratch_database import ScratchDatabase
from headwater.extensions.provenance.trail import Trail
from headwater.lake.drafts import Draft
from headwater.lineage.graph import LineageGraph
from headwater.project.tables import TableKind
from headwater.state.partitions import Partition


class ForwardWalk:
    def __init__(self, scratch: ScratchDatabase, draft: Draft) -> None:
        self._scratch, self._draft, self._builds = scratch, draft, Builds(draft)
        self.trail = Trail(draft)
        self.drops: Counter[tuple[str, str]] = Counter()
        self._reached: dict[str, str] = {}  # sets of stored rows, in any of a table's versions
        self._parts: dict[str, list[Partition]] = {}

    def follow(self, table: str, rows: str) -> None:
        self._add(table, rows)
        self._show(table)
        heads, graph = self._draft.heads, LineageGraph(self._draft.lake.database)
        readers, pending = set[str](), [table]
        while pending:
            found = {
                name
                for name in graph.readers(pending.pop())
                if name in heads and heads[name].materialization != "quarantine"
            }
            pending += found - readers
            readers |= found
        for name in sorted(readers - {table}, key=lambda name: (self._builds.height(name), name)):
            (self._view if heads[name].view_sql else self._stored)(name)

    def _view(self, name: str) -> None:
        """As readers see it. The tables that read it run its SQL for themselves."""
        self._scratch.clear()
        head = self._draft.heads[name]
        inputs = {
            read.table: self._draft.read(read.table)
            for part in self._draft.read(name)[-1:]
            for read in part.reads
        }
        if not inputs.keys() & self._reached.keys():
            return
        program = Program(self._scratch, self._draft, inputs)
        top = program.any_table(name, None)
        walk = program.forward(top, self._reached)
        self._note(name, walk, head.view_inputs)
        self.drops.update(
            {(table, by): rows for (table, by, _), rows in walk.drops.items() if table == name and by}
        )
        if top in walk.rows:
            self.trail[name].note(self._scratch, top.relation, walk.rows[top])

    def _stored(self, name: str) -> None:
        draft, own, others = self._draft, Counter[tuple[str, str]](), Counter[tuple[str, str]]()
        parts = draft.partitions(name, draft.days(name))
        # Each version of a table that reads itself may be reached through the one before.
        reads_itself = any(read.table == name for part in parts for read in part.reads)
        for group in [[part] for part in parts] if reads_itself else [parts]:
            touched = [part for part in group if self._reads_any(part)]
            for build in self._builds.of(touched) if touched else ():
                self._scratch.clear()
                program, top = program_of(self._scratch, build, None)
                walk = program.forward(top, self._reached)
                if top in walk.rows:
                    self._add(name, walk.rows[top])
                self._note(name, walk, build.made.inputs)
                days = {part.day for part in build.parts}
                for (table, by, origin), rows in walk.drops.items():
                    if table == name and by:
                        is_own_day = draft.heads[origin].kind is TableKind.DAILY and any(
                            p.day in days for p in self._parts[origin]
                        )
                        (own if is_own_day or len(parts) == 1 else others)[name, by] += rows
        # That a dimension's row was not wanted on some days is no news if it was on others.
        self.drops.update(own)
        if name in self._reached:
            self._show(name)
        elif not own:
            self.drops.update(dict.fromkeys(others, 1) if len(parts) > 1 else others)

    def _reads_any(self, part: Partition) -> bool:
        for read in (read for read in part.reads if read.table in self._parts):
            days = {found.day for found in self._parts[read.table]}
            if any(seen.day in days for seen in self._draft.seen_by(part.table, read)):
                return True
        return False

    def _add(self, table: str, rows: str) -> None:
        earlier = f" union from {self._reached[table]}" if table in self._reached else ""
        self._reached[table] = self._scratch.table(f"from {rows}{earlier}", lasting=True)
        self._parts[table] = self._scratch.parts_of(self._reached[table])

    def _show(self, table: str) -> None:
        """Of a table with versions, the last that has any of the rows."""
        scratch, parts = self._scratch, self._parts[table]
        if self._draft.heads[table].kind is not TableKind.DAILY:
            parts = parts[-1:]
            if parts[0].day != self._draft.days(table)[-1]:
                later = self._draft.days(table)[self._draft.days(table).index(parts[0].day) + 1]
                self.drops[table, f"its version of {later}, which replaced it"] = scratch.count(
                    f"({scratch.within(self._reached[table], parts)})"
                )
        rows = scratch.table(scratch.within(self._reached[table], parts))
        self.trail[table].note(scratch, f"({scratch.stored(parts, self._builds.schema(table, parts))})", rows)

    def _note(self, name: str, walk: RowWalk, inputs: Sequence[str]) -> None:
        self.trail[name].inputs.update((source, None) for source in inputs if source != name)
        self.trail[name].doubts.update(walk.doubts[name])
