"""How trained models, and the tables that only they read, are planned."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date

from headwater.extensions.models.schedule import training_days
from headwater.extensions.models.spec import MODEL
from headwater.lake.drafts import Draft
from headwater.plan.availability import delivered_days
from headwater.plan.custom_kinds import CustomKind
from headwater.plan.derived_strategies import Versioned, versions_for
from headwater.plan.scope import Scope
from headwater.plan.tasks import Task
from headwater.project.code import digest
from headwater.project.days import UNTRAINED, is_day, shift
from headwater.project.graph import Graph
from headwater.project.partitioning import Unpartitioned
from headwater.project.tables import Input, Table, TableKind


class TrainedModel(Versioned):
    """A model that is trained again on a schedule."""

    @staticmethod
    def fits(table: Table, scope: Scope) -> bool:
        return table.has_own_schedule

    def asked(self) -> set[date]:
        # A day is predicted by the version before its own, and readers are shown the latest.
        days = self.scope.days_of(self.table)
        read = [*days, *(shift(day, -1) for day in days), Unpartitioned.KEY] if days else []
        return versions_for(read, self.versions())


class TrainingInput(Versioned):
    """A whole table that needs a version only for each day on which a model is trained on it."""

    def asked(self) -> set[date]:
        if not self.scope.days_of(self.table):
            return set()
        trained = (TrainedModel(self.graph[model], self.scope).asked() for model in self.table.dated_by)
        return {Unpartitioned.KEY}.union(*trained).intersection(self.versions())


class TrainedModels(CustomKind):
    """Models that learn from daily data, and the whole tables that only such models read.

    Both have a version for each day on which a model is trained. A model also has an untrained first version.
    """

    strategies = (TrainedModel, TrainingInput)

    def prepare(self, graph: Graph) -> None:
        models = {name: spec for name, table in graph.tables.items() if (spec := MODEL.of(table))}
        for name, spec in models.items():
            table = graph[name]
            if any(root.has_rows_by_day for root in graph.roots(name)):
                inputs = (*table.inputs, Input(name)) if spec.warm_start else table.inputs
                graph.tables[name] = replace(table, kind=TableKind.DATED, dated_by=(name,), inputs=inputs)
            # A new version may rightly change every weight, and every prediction.
            for changing in (graph[name], *graph.descendants(name)):
                graph.default_learned_checks(changing.name, "off" if changing.name in models else "warn")

    def fits(self, table: Table) -> bool:
        return bool(table.dated_by)

    def possible_days(
        self, graph: Graph, draft: Draft, table: Table, requested: Mapping[str, Sequence[date]]
    ) -> set[date]:
        versions = {UNTRAINED if table.has_own_schedule else Unpartitioned.KEY}
        for model in (graph[name] for name in table.dated_by):
            kept = set(filter(is_day, [*draft.days(model.name), *requested.get(model.name, ())]))
            versions.update(training_days(model, delivered_days(graph, draft, model), kept))
        return versions

    def inputs(self, table: Table, day: date) -> Sequence[Input]:
        """Leave out the model itself for its untrained version, which has no earlier one to warm-start from."""
        if table.has_own_schedule and day == UNTRAINED:
            return [source for source in table.inputs if source.table != table.name]
        return table.inputs

    def adjust(self, table: Table, task: Task) -> Task:
        """Keep the clock out of a model's version, and its inputs out of its untrained version's origin."""
        if not table.has_own_schedule:
            return task
        origin = digest(task.day) if task.day == UNTRAINED else task.origin
        return replace(task, clock=None, version=task.fingerprint, origin=origin)
