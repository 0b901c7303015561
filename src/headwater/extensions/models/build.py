"""The build of a regression model, which trains it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import date

from headwater.dbt.lineage import model_lineage
from headwater.dbt.model_build import BuildReport, InputColumns, ModelBuild
from headwater.extensions.models.lineage import through_training
from headwater.extensions.models.spec import MODEL
from headwater.extensions.models.stored import describe
from headwater.lake import duck
from headwater.project.tables import Table
from headwater.state.database import Database
from headwater.state.findings import Check, Finding, Severity

# The version that a run is training. It is None under plain dbt, and for a model that has no dated versions.
version_in_training: ContextVar[date | None] = ContextVar("version_in_training", default=None)


class TrainingBuild(ModelBuild):
    """Tells the adapter which version to train, and reports how the training went."""

    @staticmethod
    def fits(table: Table) -> bool:
        return MODEL.of(table) is not None

    @contextmanager
    def running(self) -> Iterator[None]:
        token = version_in_training.set(self.day if self.table.has_own_schedule else None)
        try:
            yield
        finally:
            version_in_training.reset(token)

    def report(
        self, database: Database, connection: duck.Connection, sql: str, inputs: InputColumns
    ) -> BuildReport:
        model = describe(connection, duck.quote_table(self.table.name))
        query = model_lineage(database, self.table, sql, inputs, list(duck.columns_of(connection, sql)))
        check = Check(self.table.name, None, "training", Severity.WARNING)
        findings = (Finding(check, model.warning, self.day),) if model.warning else ()
        return BuildReport(through_training(query, model.roles), findings, is_blank=not model.is_trained)
