"""The entry points of this package: `why` and `why_forward`."""

from dataclasses import replace
from functools import cache

from headwater.extensions.provenance.answers import Drop, ProvenanceStep, Why
from headwater.extensions.provenance.backward import BackwardWalk
from headwater.extensions.provenance.forward import ForwardWalk
from headwater.extensions.provenance.program import Program
from headwater.extensions.provenance.records import FoundRecords, paged
from headwater.extensions.provenance.scratch_database import ScratchDatabase
from headwater.extensions.provenance.starts import chosen_rows, days_asked, start_from
from headwater.extensions.provenance.trail import Trail
from headwater.lake.drafts import Draft
from headwater.lineage.graph import column_named
from headwater.project.errors import UsageError, not_published


def why(draft: Draft, table: str, where: str, column: str | None, offset: int, limit: int | None) -> Why:
    """Return the records behind the rows of `table` that match `where`, or behind one column of them."""
    _require(draft, table)
    names = draft.schema(table, draft.read(table)[-1:] if draft.heads[table].view_sql is None else []).names
    column = column and column_named(table, column, names)
    with ScratchDatabase.open(draft.lake) as scratch:
        backward = BackwardWalk(scratch, draft)
        visit = backward.trail[table]
        visit.feeds, visit.needs = ({column}, frozenset([column.lower()])) if column else (set(names), None)
        program = Program(scratch, draft, days_asked(scratch, draft, table, where))
        top = program.any_table(table, visit.needs)
        rows = chosen_rows(scratch, top.relation, table, where)
        asked = scratch.count(rows)
        backward.follow(program, program.back(top, rows))
        files, records = paged(scratch, backward.found, offset, limit)
    steps = _steps(backward.trail, table, forward=False)
    total = sum(file.records for file in files)
    return Why(
        table, column, draft.base.release, False, asked, steps, total, tuple(files), tuple(records), offset
    )


def why_forward(draft: Draft, table: str, where: str, offset: int, limit: int | None) -> Why:
    """Return the rows that the matching rows of `table` fed, and where they were dropped."""
    with ScratchDatabase.open(draft.lake) as scratch:
        start, forward = start_from(scratch, draft, table, where), ForwardWalk(scratch, draft)
        if start.rows:
            forward.follow(table, start.rows)
        files, records = paged(
            scratch, {table: FoundRecords(start.ids, ())} if start.ids else {}, offset, limit
        )
    dropped = (*start.dropped, *(Drop(name, by, rows) for (name, by), rows in forward.drops.items()))
    total, steps = sum(file.records for file in files), _steps(forward.trail, table, forward=True)
    asked = total or forward.trail[table].rows
    return Why(
        table,
        None,
        draft.base.release,
        True,
        asked,
        steps,
        total,
        tuple(files),
        tuple(records),
        offset,
        dropped,
    )


def _require(draft: Draft, table: str) -> None:
    if table not in draft.heads:
        raise not_published(table, draft.heads)
    if draft.heads[table].materialization == "quarantine":
        raise UsageError(f"The rows of {table} name their own place, in `_file` and `_record`.")


def _steps(trail: Trail, first: str, *, forward: bool) -> tuple[ProvenanceStep, ...]:
    """Return the steps in order of distance from `first`. Those whose values flow into it come first."""
    steps = {name: visit.step() for name, visit in trail.items() if visit.rows}
    inputs = {
        name: tuple(source for source in step.inputs if source in steps) for name, step in steps.items()
    }

    @cache
    def depth(name: str) -> int:
        return 1 + max(map(depth, inputs[name]), default=0)

    order = sorted(
        steps,
        key=lambda name: (
            name != first,
            not (forward or steps[name].columns),
            depth(name) if forward else -depth(name),
            name,
        ),
    )
    return tuple(replace(steps[name], inputs=inputs[name]) for name in order)
