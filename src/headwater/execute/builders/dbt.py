"""The builder of dbt models."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from headwater.dbt.builder import Earlier
from headwater.execute.batching import cells_in
from headwater.execute.builders.builder import Builder, EngineRows, own_days
from headwater.execute.independence import check_model
from headwater.lake import duck
from headwater.lake.collations import collations_of
from headwater.lake.encodings import encodings_for
from headwater.plan.tasks import Task, inputs_of, parents_of
from headwater.project.tables import TableKind
from headwater.state.findings import Check, Finding, Severity

STREAMED_FROM = 1_000_000  # values read; below it, a table in memory costs less than binding the SQL again


class DbtBuilder(Builder):
    """Builds a dbt model, seed or snapshot in the run's dbt session."""

    @contextmanager
    def rows(self, tasks: Sequence[Task]) -> Iterator[EngineRows]:
        context, draft, table = self.context, self.draft, self.table
        inputs, earlier = inputs_of(tasks), None
        if table.name in draft.heads and (own := inputs.get(table.name)):
            files = [file for partition in own for file in partition.files]
            earlier = Earlier(context.lake.select(own, draft.schema(table.name, own), collated=True), files)
        relations = draft.relations(parents_of(table), inputs)
        days, is_large = [task.day for task in tasks], cells_in(draft, tasks) > STREAMED_FROM
        with context.engines.models.build(table, days, relations, earlier, streamed=is_large) as built:
            query, types = built.query, duck.columns_of(built.connection, built.query)
            check_model(context, draft, table, inputs, built.sql)
            if table.is_view:
                # Readers will run its SQL with nothing of dbt's session, such as a hook's macros.
                duck.bind(context.connection, {**relations, table.name: built.sql})
            elif table.kind is TableKind.DAILY:
                query, types = own_days(context.definitions.graph, query, types, table, tasks)
            read = {*relations.keys() & parents_of(table), *([table.name] if earlier else ())}
            schemas = {name: draft.schema(name, inputs.get(name, ())).types for name in sorted(read)}
            report = built.build.report(context.lake.database, built.connection, built.sql, schemas)
            rows = EngineRows(
                built.connection, query, types, report.lineage, sql=built.sql, changes=built.changes
            )
            rows.findings, rows.is_blank, rows.tracked = (
                list(report.findings),
                report.is_blank,
                report.provenance,
            )
            rows.is_computed = not is_large
            if not table.is_view:
                rows.encodings = encodings_for(built.connection, query, types)
                sources = (built.sql, *table.code.values(), *relations.values())
                if any("collat" in text.lower() for text in sources):
                    rows.collations = collations_of(built.connection, query, types)
            early = Check(table.name, None, "begin", Severity.WARNING)
            rows.findings += [
                Finding(early, f"it has no rows before its begin, {table.begin}", task.day)
                for task in tasks
                if task.day < table.begin
            ]
            yield rows
