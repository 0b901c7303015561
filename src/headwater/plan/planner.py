"""Plans a run: which partitions to build, in what order, and why."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from headwater.lake.drafts import Draft, Published
from headwater.plan.custom_kinds import custom_kind
from headwater.plan.derived_strategies import Cumulative, Daily, DailyView, Unsourced, Versioned
from headwater.plan.scope import Deliveries, Scope
from headwater.plan.source_strategies import LoadedSource, MergedSource
from headwater.plan.strategy import Strategy
from headwater.plan.tasks import Plan, Step
from headwater.project.graph import Graph
from headwater.project.tables import Stage, Table
from headwater.state.partitions import Partition, TableHead
from headwater.state.runs import Run

# A table is planned by the first of these that fits it, unless it is of a kind that an extension adds.
STRATEGIES: list[type[Strategy]] = [
    MergedSource,
    LoadedSource,
    DailyView,
    Daily,
    Unsourced,
    Cumulative,
    Versioned,
]


@dataclass(frozen=True)
class Planner:
    """Plans days of a run over one release. It reads which partitions exist, never their rows, and builds nothing."""

    graph: Graph
    run: Run
    base: Published
    deliveries: Deliveries

    def plan(self, days: Sequence[date], through: Stage = Stage.DBT) -> Plan:
        """Return the plan for these days, for the tables of the stages up to `through`."""
        scope, stages = self.scope(days), list(Stage)[: list(Stage).index(through) + 1]
        tables = [table for table in self.graph.tables.values() if days and table.stage in stages]
        return Plan(tuple(days), {table.name: tuple(_assumed_steps(table, scope)) for table in tables})

    def scope(self, days: Sequence[date]) -> Scope:
        """Return the scope of an attempt at these days, with nothing staged yet."""
        return Scope(self.graph, self.run, Draft(self.base), self.deliveries, days)


def steps_of(table: Table, scope: Scope, after: date | None = None) -> Iterator[Step]:
    """Yield a table's steps, each planned on the scope as it then stands."""
    kind = custom_kind(table)
    strategy = next(each for each in (kind.strategies if kind else STRATEGIES) if each.fits(table, scope))
    return strategy(table, scope).steps(after)


def _assumed_steps(table: Table, scope: Scope) -> Iterator[Step]:
    """Yield a table's steps, and stage each one's partitions, without files, as if it had been built."""
    view_sql = "" if table.is_view else None
    for step in steps_of(table, scope):
        scope.begin(step)
        if step.tasks:
            head = TableHead(table.name, table.kind, table.materialization, "", step.tasks[0].code, view_sql)
            planned = (
                Partition(table.name, t.day, "", version=t.version, origin=t.origin) for t in step.tasks
            )
            scope.draft.stage(head, planned)
        yield step
