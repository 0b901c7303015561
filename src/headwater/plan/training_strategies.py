"""The strategies that plan a trained model, and the tables that only trained models read."""

from datetime import date

from headwater.plan.derived_strategies import Versioned, versions_for
from headwater.plan.scope import Scope
from headwater.project.days import ALL_DAYS, shift
from headwater.project.tables import Table


class TrainedModel(Versioned):
    """A model with versions on a schedule of its own."""

    @staticmethod
    def fits(table: Table, scope: Scope) -> bool:
        return table.is_retrained

    def asked(self) -> set[date]:
        # A day is predicted by the version before its own, and readers are shown the latest.
        days = self.scope.days_of(self.table)
        read = [*days, *(shift(day, -1) for day in days), ALL_DAYS] if days else []
        return versions_for(read, self.versions())


class TrainingInput(Versioned):
    """A whole table that needs a version only for each day on which a model is trained on it."""

    @staticmethod
    def fits(table: Table, scope: Scope) -> bool:
        return bool(table.dated_by)

    def asked(self) -> set[date]:
        if not self.scope.days_of(self.table):
            return set()
        trained = (TrainedModel(self.graph[model], self.scope).asked() for model in self.table.dated_by)
        return {ALL_DAYS}.union(*trained).intersection(self.versions())
