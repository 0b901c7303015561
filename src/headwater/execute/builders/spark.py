"""The builder of PySpark jobs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from headwater.execute.builders.builder import Builder, BuildMetrics, EngineRows, own_days
from headwater.execute.independence import check_look_back, days_given
from headwater.lake import duck
from headwater.plan.tasks import Task, inputs_of
from headwater.project.errors import StepError
from headwater.project.tables import DAY, TableKind
from headwater.spark.exchange import exchanging


class SparkBuilder(Builder):
    """Runs a PySpark job on Sail or Apache Spark."""

    @contextmanager
    def rows(self, tasks: Sequence[Task]) -> Iterator[EngineRows]:
        context, draft, table = self.context, self.draft, self.table
        inputs = {
            name: (draft.schema(name, partitions), partitions)
            for name, partitions in inputs_of(tasks).items()
        }
        given = days_given(context.definitions.graph, table)
        with exchanging(context.lake.storage, context.settings.spark_is_remote) as exchange:
            context.engines.jobs.expect_rows(sum(task.expected_rows for task in tasks))
            ran = context.engines.jobs.run(table, inputs, given, tasks[0].day, exchange)
            connection, query, verdict = context.connection, ran.query, ran.verdict
            types = duck.columns_of(connection, query)
            if table.kind is TableKind.DAILY:
                check_look_back(table, given, verdict)
                in_batches = verdict.allows_batches(declared=table.independent_days)
                if len(tasks) > 1 and not in_batches:
                    # The batch was formed from one day's query plan, and this plan differs. The error splits the batch.
                    raise StepError(f"{table.file} does not treat each of these days on its own")
                sees_one_day = not in_batches and not any(source.lookback_days for source in table.inputs)
                if sees_one_day and DAY not in types:
                    query = f"select *, date '{tasks[0].day}' as {DAY} from ({query})"
                    types = duck.columns_of(connection, query)
                query, types = own_days(context.definitions.graph, query, types, table, tasks)
            yield EngineRows(connection, query, types, ran.lineage, BuildMetrics(ran.engine))
