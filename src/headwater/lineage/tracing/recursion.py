"""Traces a relation that is defined in terms of itself."""

from collections.abc import Callable
from dataclasses import replace

from headwater.lineage.columns import Use
from headwater.lineage.tracing.relations import Relation
from headwater.lineage.tracing.values import TracedValue, merge, unordered
from headwater.project.code import digest


def recursive(name: str, anchor: Relation, step: Callable[[Relation], Relation]) -> Relation:
    """Trace a recursive CTE.

    `step` returns the whole union from the rows so far. It is traced once, over placeholders for those rows,
    which are then replaced by what they depend on.
    """
    table = f"recursive {name}"
    stand_ins = [
        replace(
            c,
            value=TracedValue({Use.IDENTITY: frozenset([(table, str(n))])}, digest("so far", c.name.lower())),
        )
        for n, c in enumerate(anchor.positions)
    ]
    result = step(anchor.with_columns(stand_ins))
    columns = [column.value for column in result.positions]

    def closed(value: TracedValue) -> TracedValue:
        reached: dict[tuple[int, Use], TracedValue] = {}
        pending = [value]
        while pending:
            for use, sources in pending.pop().sources.items():
                for n in [int(column) for source, column in sources if source == table]:
                    if (n, use) not in reached:
                        reached[n, use] = columns[n].used(use)
                        pending.append(reached[n, use])
        whole = merge("recursive", [value, unordered("", reached.values(), Use.IDENTITY)])
        real = {use: frozenset(s for s in sources if s[0] != table) for use, sources in whole.sources.items()}
        return TracedValue(real, whole.logic, reach=whole.reach)

    made = [replace(c, value=closed(c.value)) for c in result.visible]
    return Relation(made, closed(result.rows), result.scans, day=result.day).over_all_days()
