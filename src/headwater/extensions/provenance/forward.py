"""Follows rows of a table forward, to the rows that they fed and the filters that dropped them."""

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
    """A walk from some rows through all their readers. It fills `trail`, and counts `drops` by table and cause."""

    def __init__(self, scratch: ScratchDatabase, draft: Draft) -> None:
        self._scratch, self._draft, self._builds = scratch, draft, Builds(draft)
        self.trail = Trail(draft)
        self.drops: Counter[tuple[str, str]] = Counter()
        self._reached: dict[str, str] = {}  # sets of stored rows, in any of a table's versions
        self._partitions: dict[str, list[Partition]] = {}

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
        """Follow the rows into a view, as a query would see it. Tables that read the view run its SQL again."""
        self._scratch.clear()
        head = self._draft.heads[name]
        inputs = {
            read.table: self._draft.read(read.table)
            for partition in self._draft.read(name)[-1:]
            for read in partition.reads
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
        """Follow the rows into a stored table, through each build that read any of them."""
        draft, own, others = self._draft, Counter[tuple[str, str]](), Counter[tuple[str, str]]()
        partitions = draft.partitions(name, draft.days(name))
        # Each version of a table that reads itself may be reached through the one before.
        reads_itself = any(read.table == name for partition in partitions for read in partition.reads)
        for group in [[partition] for partition in partitions] if reads_itself else [partitions]:
            touched = [partition for partition in group if self._reads_any(partition)]
            for build in self._builds.of(touched) if touched else ():
                self._scratch.clear()
                program, top = program_of(self._scratch, build, None)
                walk = program.forward(top, self._reached)
                if top in walk.rows:
                    self._add(name, walk.rows[top])
                self._note(name, walk, build.derivation.inputs)
                days = {partition.day for partition in build.partitions}
                for (table, by, origin), rows in walk.drops.items():
                    if table == name and by:
                        is_own_day = draft.heads[origin].kind is TableKind.DAILY and any(
                            p.day in days for p in self._partitions[origin]
                        )
                        (own if is_own_day or len(partitions) == 1 else others)[name, by] += rows
        # A dimension's row that is used on some days is not reported as dropped on the others.
        self.drops.update(own)
        if name in self._reached:
            self._show(name)
        elif not own:
            self.drops.update(dict.fromkeys(others, 1) if len(partitions) > 1 else others)

    def _reads_any(self, partition: Partition) -> bool:
        for read in (read for read in partition.reads if read.table in self._partitions):
            days = {found.day for found in self._partitions[read.table]}
            if any(seen.day in days for seen in self._draft.seen_by(partition.table, read)):
                return True
        return False

    def _add(self, table: str, rows: str) -> None:
        earlier = f" union from {self._reached[table]}" if table in self._reached else ""
        self._reached[table] = self._scratch.table(f"from {rows}{earlier}", lasting=True)
        self._partitions[table] = self._scratch.partitions_of(self._reached[table])

    def _show(self, table: str) -> None:
        """Record the rows reached in a table. Of a table with versions, only the last version that has any counts."""
        scratch, partitions = self._scratch, self._partitions[table]
        if self._draft.heads[table].kind is not TableKind.DAILY:
            partitions = partitions[-1:]
            if partitions[0].day != self._draft.days(table)[-1]:
                later = self._draft.days(table)[self._draft.days(table).index(partitions[0].day) + 1]
                self.drops[table, f"its version of {later}, which replaced it"] = scratch.count(
                    f"({scratch.within(self._reached[table], partitions)})"
                )
        rows = scratch.table(scratch.within(self._reached[table], partitions))
        self.trail[table].note(
            scratch, f"({scratch.stored(partitions, self._builds.schema(table, partitions))})", rows
        )

    def _note(self, name: str, walk: RowWalk, inputs: Sequence[str]) -> None:
        self.trail[name].inputs.update((source, None) for source in inputs if source != name)
        self.trail[name].doubts.update(walk.doubts[name])
