"""The builder of sources."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date

import duckdb

from headwater.execute.builders.builder import Builder, BuildMetrics, EngineRows
from headwater.ingest.answers import latest_rows
from headwater.ingest.delivery_store import DeliveryStore
from headwater.lake import duck
from headwater.lake.schemas import Schema
from headwater.plan.tasks import Task
from headwater.project.tables import DAY, TableKind, quarantine_name
from headwater.state.partitions import Partition


class IngestBuilder(Builder):
    """Loads a source's kept deliveries under its contract."""

    @contextmanager
    def rows(self, tasks: Sequence[Task]) -> Iterator[EngineRows]:
        from headwater.ingest.lineage import source_lineage
        from headwater.ingest.load import Load

        settings, lake, connection = self.context.settings, self.context.lake, self.context.connection
        source = self.context.definitions.sources[self.table.name]
        DeliveryStore(settings, lake, source).vouch_for({f for task in tasks for f in task.arrival.files})
        files = {task.day: task.arrival.files for task in tasks}
        lenient = replace(source, contract=source.contract.without_needing(tasks[0].arrival.may_lack))
        load = Load(lake, lenient, settings.timezone, files)
        query = latest_rows(load.query(connection), source.contract.key, files)
        rows = EngineRows(
            connection, query, duck.columns_of(connection, query), source_lineage(source.contract)
        )
        try:
            yield rows
        except duckdb.Error as error:
            raise (load.failure or error) from None
        finally:
            connection.unregister("delivered")
        # The deliveries are read as the rows are written, so only now is it known what was wrong with them.
        rows.findings, rows.metrics = load.findings, BuildMetrics(erased=dict(load.erased))
        if rejected := load.rejected_rows(connection):
            rows.rejected = self._write_rejected(rejected, list(files))

    def _write_rejected(self, query: str, days: Sequence[date]) -> tuple[Partition, ...]:
        lake, connection, name = self.context.lake, self.context.connection, quarantine_name(self.table.name)
        if self.table.kind is TableKind.DAILY:
            query = f"from ({query}) where {DAY} in {duck.day_list(days)}"
        schema = lake.documents.keep(Schema().evolve(duck.columns_of(connection, query)))
        files = lake.write(connection, query, name, schema, days, self.table.kind)
        return tuple(Partition(name, day, schema, files.get(day, ())) for day in days)
