"""Runs a job on lake files, and hands its output back as a DuckDB query."""

import inspect
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from importlib import import_module
from pathlib import Path

from pyspark import cloudpickle
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from headwater.lake import duck
from headwater.lake.schemas import Schema, stored_type
from headwater.lake.store import Lake
from headwater.lineage.columns import ColumnLineage
from headwater.lineage.tracing.reach import Verdict
from headwater.project.code import digest
from headwater.project.errors import StepError, TransientError
from headwater.project.settings import Settings
from headwater.project.tables import Table
from headwater.records.table_days import TableDay
from headwater.spark.day_keys import IS_DAILY
from headwater.spark.discovery import DAY_PARAMETER, SESSION_PARAMETER, parameter_name
from headwater.spark.exchange import Exchange
from headwater.spark.faults import out_of_reach, summary_of, transient
from headwater.spark.job_settings import check_applied
from headwater.spark.lineage import job_lineage, job_verdict
from headwater.spark.plan_context import Job
from headwater.spark.recorder import Request, plan_of, recording
from headwater.spark.row_ids import MissingIds
from headwater.spark.session import open_session

Inputs = Mapping[str, tuple[Schema, Sequence[TableDay]]]

_SHUFFLE = "spark.sql.shuffle.partitions"
_FEWEST_PARTITIONS, _ROWS_PER_PARTITION = 8, 250_000
# The output is read once and deleted. Sail's defaults, zstd and dictionaries, are slow on row ids.
_HANDOVER = {"compression": "snappy", "dictionary_enabled": "false"}
_MISTAKES_IN_CODE = (AnalysisException, AttributeError, ImportError, MissingIds, NameError, SyntaxError)


class JobRunner:
    def __init__(self, settings: Settings, lake: Lake, connection: duck.Connection) -> None:
        self._root, self._lake, self._connection = settings.root, lake, connection
        self._is_remote = settings.spark_is_remote
        try:
            self._spark: SparkSession = open_session(settings.spark)
        except PySparkException as error:
            # The address is left out, because it can hold a token.
            raise TransientError("Spark did not answer at the address in HEADWATER_SPARK.") from error

    def verdict(
        self, job: Table, inputs: Inputs, daily: Mapping[str, int], day: date, exchange: Exchange
    ) -> Verdict:
        """How the job's plan treats days. Its function is called, but its result is not computed."""
        with self._planned(job, inputs, daily, day, exchange) as (result, traced, requests):
            return job_verdict(traced, requests, plan_of(result))

    def run(
        self, job: Table, inputs: Inputs, daily: Mapping[str, int], day: date, exchange: Exchange
    ) -> tuple[str, ColumnLineage, Verdict]:
        """`daily` is how many earlier days each daily input holds."""
        with self._planned(job, inputs, daily, day, exchange) as (result, traced, requests):
            verdict = job_verdict(traced, requests, plan_of(result))
            with self._errors(job, planning=False):
                result.write.options(**_HANDOVER).parquet(exchange.output)
        # The declared types decide, because each engine writes Parquet in its own way.
        columns = duck.columns_of(self._connection, "from job_output")
        typed = ", ".join(
            f"cast({duck.quote(n)} as {kind}) as {duck.quote(n)}" for n, kind in columns.items()
        )
        files = ", ".join(map(duck.literal, exchange.collect()))
        rows = f"read_parquet([{files}], hive_partitioning = false)" if files else "job_output"
        return f"select {typed} from {rows}", job_lineage(traced, requests, list(columns)), verdict

    def expect_rows(self, rows: int) -> None:
        """Size the next job's shuffles. With no estimate, the engine's own setting stands."""
        with suppress(PySparkException):  # if the server has gone, the job itself will say so
            if rows:
                self._spark.conf.set(_SHUFFLE, str(max(_FEWEST_PARTITIONS, rows // _ROWS_PER_PARTITION)))
            else:
                self._spark.conf.unset(_SHUFFLE)

    def close(self) -> None:
        self._spark.stop()

    def _call(self, job: Table, frames: Mapping[str, DataFrame], day: date) -> tuple[DataFrame, bool]:
        """The frame that the job's function returns, and whether it took the day."""
        with self._errors(job, planning=True):
            module = import_module(job.file.removesuffix(".py").replace("/", "."))
        check_applied(self._root, job.file, module)
        with self._errors(job, planning=True):
            _ship_with_udfs(job)
            function = getattr(module, Path(job.file).stem)
            offered = {**frames, SESSION_PARAMETER: self._spark, DAY_PARAMETER: day}
            taken = {name: offered[name] for name in inspect.signature(function).parameters}
            result = _checked(job, function(**taken))
            self._connection.register("job_output", to_arrow_schema(result.schema).empty_table())
        return result, DAY_PARAMETER in taken

    @contextmanager
    def _planned(
        self, job: Table, inputs: Inputs, daily: Mapping[str, int], day: date, exchange: Exchange
    ) -> Iterator[tuple[DataFrame, Job, list[Request]]]:
        """The job's result, not yet computed, and the requests that are sent from its start."""
        paths = {name: self._paths(name, *given, exchange) for name, given in inputs.items()}
        frames = {parameter_name(name): self._frame(inputs[name][0], paths[name]) for name in inputs}
        IS_DAILY.update({frames[parameter_name(name)]: name in daily for name in inputs})
        if self._is_remote:
            for name, (_, parts) in inputs.items():
                self._require_rows(job, name, frames[parameter_name(name)], sum(part.rows for part in parts))
        with recording(self._spark) as requests:
            result, takes_day = self._call(job, frames, day)
            traced = Job(
                schemas={name: schema.types for name, (schema, _) in inputs.items()},
                paths={given: name for name, given in paths.items()},
                packages=_packages(job),
                day=day if takes_day else None,
                code=digest(*sorted(job.code.items())),
                daily=daily,
                text="\n".join(job.code.values()),
            )
            yield result, traced, requests

    def _require_rows(self, job: Table, name: str, frame: DataFrame, rows: int) -> None:
        """A server that cannot reach the lake must not pass for a job that fails, or that returns nothing."""
        try:
            seen = frame.count()
        except PySparkException as error:
            raise transient(error, job.file) or out_of_reach(job.file, summary_of(error)) from None
        if seen != rows:
            raise out_of_reach(job.file, f"It sees {seen:,} of the {rows:,} rows of {name}.")

    def _paths(
        self, name: str, schema: Schema, parts: Sequence[TableDay], exchange: Exchange
    ) -> tuple[str, ...]:
        paths = [file.path for part in parts for file in part.files]
        if paths and all(self._lake.schema(part.schema) == schema for part in parts if part.files):
            return exchange.stored(paths)
        # Sail matches columns by name alone, so files of an earlier schema are rewritten for it.
        copy = exchange.workspace / f"{name}.parquet"
        self._connection.execute(f"copy ({self._stored(schema, parts)}) to {duck.literal(copy)}")
        return exchange.offer(copy)

    def _frame(self, schema: Schema, paths: Sequence[str]) -> DataFrame:
        empty = self._connection.sql(self._stored(schema, [])).to_arrow_table()
        declared = from_arrow_schema(empty.schema, prefer_timestamp_ntz=True)
        return self._spark.read.schema(declared).parquet(*paths)

    def _stored(self, schema: Schema, parts: Sequence[TableDay]) -> str:
        columns = ", ".join(
            f"cast({duck.quote(f.name)} as {stored_type(f.type)}) as {duck.quote(f.name)}"
            for f in schema.fields
        )
        return f"select {columns} from ({self._lake.select(parts, schema)})"

    @contextmanager
    def _errors(self, job: Table, *, planning: bool) -> Iterator[None]:
        try:
            yield
        except StepError:
            raise
        except (Exception, SystemExit) as error:
            if fault := transient(error, job.file):
                raise fault from None
            text = summary_of(error)
            frames = [(Path(f.filename), f.lineno) for f in traceback.extract_tb(error.__traceback__)]
            own = [
                f"{file}:{line}" for path, line in frames for file in job.code if path == self._root / file
            ]
            summary = f"{own[-1] if own else job.file} raised {type(error).__name__}"
            if planning and isinstance(error, _MISTAKES_IN_CODE):
                raise StepError(f"{summary}: {text}".splitlines()[0], structural=True) from error
            raise StepError(summary, detail=text) from error


def _checked(job: Table, result: object) -> DataFrame:
    if not isinstance(result, DataFrame):
        raise StepError(f"{job.file} returned {type(result).__name__}, not a DataFrame", structural=True)
    names = [name.lower() for name in result.columns]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise StepError(f"{job.file} returned two columns named {repeated[0]}", structural=True)
    return result


def _packages(job: Table) -> set[str]:
    return {Path(file).parts[0].removesuffix(".py") for file in job.code if file.endswith(".py")}


def _ship_with_udfs(job: Table) -> None:
    """A cluster's workers do not have the project's modules, so UDFs carry the ones they use."""
    for package in _packages(job):
        cloudpickle.register_pickle_by_value(import_module(package))  # type: ignore[no-untyped-call]
