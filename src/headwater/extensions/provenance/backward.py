"""Follows rows of a table back to the delivered records behind them."""

from collections import defaultdict

from headwater.extensions.provenance.builds import Builds
from headwater.extensions.provenance.makers import program_of
from headwater.extensions.provenance.program import Program, RowWalk, united
from headwater.extensions.provenance.records import FoundRecords
from headwater.extensions.provenance.scratch_database import ScratchDatabase, among
from headwater.extensions.provenance.sql.needs import formulas
from headwater.extensions.provenance.trail import Trail, feeding
from headwater.lake.drafts import Draft
from headwater.lineage.derivations import Derivation
from headwater.project.row_ids import ROW_ID


class BackwardWalk:
    """A walk from some rows towards the sources. It fills `trail` with the tables met, and `found` with records."""

    def __init__(self, scratch: ScratchDatabase, draft: Draft) -> None:
        self._scratch, self._builds = scratch, Builds(draft)
        self.trail = Trail(draft)
        self.found: dict[str, FoundRecords] = {}
        self._pending: dict[str, list[str]] = defaultdict(list)  # sets of stored rows
        self._done: dict[str, list[str]] = defaultdict(list)

    def follow(self, program: Program, walk: RowWalk) -> None:
        """Follow rows back to the sources.

        `walk` starts at the rows that were asked about. Set `feeds` and `needs` on their table's entry in `trail`
        first.
        """
        self._take(program, walk, self._builds.draft)
        while self._pending:
            table = max(self._pending, key=lambda name: (self._builds.height(name), name))
            sets = " union ".join(f"from {rows}" for rows in self._pending.pop(table))
            new = " except ".join([f"({sets})", *(f"from {rows}" for rows in self._done[table])])
            if rows := self._scratch.rows([new], lasting=True):
                self._step(table, rows)
                self._done[table].append(rows)

    def _step(self, table: str, rows: str) -> None:
        """Follow some stored rows of one table back through the builds that wrote them."""
        scratch, visit, partitions = self._scratch, self.trail[table], self._scratch.partitions_of(rows)
        shown = scratch.stored(partitions, self._builds.schema(table, partitions))
        visit.note(scratch, f"({shown})", rows)
        if visit.kind == "source":
            earlier = f" union from {self.found[table].ids}" if table in self.found else ""
            ids = scratch.table(f"select {ROW_ID} from ({shown}) where {among(rows)}{earlier}", lasting=True)
            self.found[table] = FoundRecords(
                ids, tuple(name for name in visit.step().columns if not name.startswith("_"))
            )
            return
        for build in self._builds.of(partitions):
            if build.inputs:
                program, top = program_of(scratch, build, visit.needs)
                walk = program.back(top, scratch.table(scratch.within(rows, build.partitions)))
                self._pass_on(table, build.derivation, program)
                self._take(program, walk, build.draft)

    def _take(self, program: Program, walk: RowWalk, draft: Draft) -> None:
        """Record a walk's views and doubts, and queue the stored rows that it reached."""
        for node in reversed(program.views):
            self._pass_on(node.table, self._builds.derivation(draft, node.table), program)
            if node in walk.rows:
                self.trail[node.table].note(self._scratch, node.relation, walk.rows[node])
        for table, doubts in walk.doubts.items():
            self.trail[table].doubts.update(doubts)
        for table, node in program.stored.items():
            if node in walk.rows:
                self.trail[table].needs = united(self.trail[table].needs, program.needs[table])
                self._pending[table].append(self._scratch.table(f"from {walk.rows[node]}", lasting=True))
        self._scratch.clear()

    def _pass_on(self, table: str, derivation: Derivation, program: Program) -> None:
        """Record a table's inputs and expressions, and mark the input columns that feed it."""
        visit = self.trail[table]
        visit.inputs.update((name, None) for name in derivation.inputs if name != table)
        visit.expressions.update(dict.fromkeys(program.operations.get(table, ())))
        if table in program.statements:
            visit.expressions.update(dict.fromkeys(formulas(program.statements[table], visit.feeds)))
        visit.expressions.update(
            (f"{name} = {text}", None)
            for name, text in derivation.lineage.expressions.items()
            if name in visit.feeds
        )
        for name, column in feeding(derivation, sorted(visit.feeds)):
            self.trail[name].feeds.add(column)
