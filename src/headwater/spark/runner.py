"""Runs a job on lake files, and hands its output back as a DuckDB query."""

import glob
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import date
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TypeVar

from pyspark import cloudpickle
from pyspark.sql import DataFrame, SparkSession

from headwater._compat.pyspark.protocol import arrow_schema, plan_of
from headwater._compat.pyspark.recording import RecordedRequest, recording
from headwater._compat.pyspark.sessions import lent
from headwater.lake import duck
from headwater.lake.schemas import Schema, is_number
from headwater.lake.store import Lake
from headwater.lineage.columns import ColumnLineage
from headwater.lineage.tracing.reach import IndependenceVerdict
from headwater.project.code import digest
from headwater.project.errors import HeadwaterError, StepError
from headwater.project.settings import Settings
from headwater.project.tables import Table
from headwater.spark.day_keys import IS_DAILY
from headwater.spark.discovery import DAY_PARAMETER, SESSION_PARAMETER, parameter_name
from headwater.spark.engines import SAIL, SPARK, JobEngine, has_java, how_to_get_java
from headwater.spark.exchange import Exchange, exchanging
from headwater.spark.inputs import InputReader
from headwater.spark.job_errors import job_errors, without_a_second_opinion
from headwater.spark.job_settings import check_applied
from headwater.spark.named_inputs import named_inputs
from headwater.spark.results import frame_of
from headwater.spark.sail.guard import FailedOnSail, SailGuard
from headwater.spark.sail.values import NeedsSpark
from headwater.spark.session_pool import SessionPool
from headwater.spark.tracing.context import TracedJob
from headwater.spark.tracing.jobs import job_lineage, job_verdict
from headwater.state.partitions import Partition

Inputs = Mapping[str, tuple[Schema, Sequence[Partition]]]
T = TypeVar("T")

_ANY_DAY = date(2000, 1, 1)
# The output is read once and deleted, so Sail spends nothing on packing it. DuckDB writes row groups of this size,
# and holds back larger ones in memory. Apache Spark's output may cross a network.
_HANDOVER = {
    SAIL: {
        "compression": "uncompressed",
        "dictionary_enabled": "false",
        "statistics_enabled": "none",
        "max_row_group_size": "122880",
    },
    SPARK: {"compression": "snappy"},
}


@dataclass(frozen=True)
class JobOutput:
    """The result of running a job."""

    query: str  # for the job's rows
    lineage: ColumnLineage
    verdict: IndependenceVerdict
    engine: str


@dataclass(frozen=True)
class _Call:
    """One call of a job's function."""

    job: Table
    inputs: Inputs
    daily: Mapping[str, int]  # how many earlier days each daily input holds
    day: date
    exchange: Exchange


@dataclass(frozen=True)
class _Planned:
    """A job's result before it is computed, with the requests that the job has sent so far."""

    result: DataFrame
    traced: TracedJob
    requests: list[RecordedRequest]
    guard: SailGuard | None  # on Sail

    @property
    def verdict(self) -> IndependenceVerdict:
        return job_verdict(self.traced, self.requests, plan_of(self.result))


class JobRunner:
    """Plans and runs jobs, on Sail where it gives Apache Spark's answer and otherwise on Apache Spark."""

    def __init__(self, settings: Settings, lake: Lake, connection: duck.Connection) -> None:
        self._settings, self._root, self._lake, self._connection = settings, settings.root, lake, connection
        self._sessions, self._inputs = (
            SessionPool(settings.root, settings.timezone),
            InputReader(lake, connection),
        )
        self._refused: dict[str, NeedsSpark] = {}  # the jobs that Sail has been found unable to take
        self._fetching: set[str] = set()
        self._expected_rows = 0

    def verdict(
        self, job: Table, inputs: Inputs, daily: Mapping[str, int], day: date, exchange: Exchange
    ) -> IndependenceVerdict:
        """Return whether the job's plan keeps days apart. Its function is called, but its result is not computed."""
        return self._on_its_engine(_Call(job, inputs, daily, day, exchange), lambda planned: planned.verdict)

    def run(
        self, job: Table, inputs: Inputs, daily: Mapping[str, int], day: date, exchange: Exchange
    ) -> JobOutput:
        """Run a job and write its output. `daily` is how many earlier days each daily input holds."""
        return self._on_its_engine(
            _Call(job, inputs, daily, day, exchange), partial(self._write, job, exchange)
        )

    def engine_for(
        self, job: Table, inputs: Inputs, daily: Mapping[str, int]
    ) -> tuple[JobEngine, dict[str, str]]:
        """Plan a job on Sail. Returns the engine that it gets, and its columns if that is Sail."""
        with exchanging(self._lake.storage, is_remote=False) as exchange:
            try:
                with self._planned(_Call(job, inputs, daily, _ANY_DAY, exchange), "sail") as planned:
                    at_risk = next(iter(planned.guard.corrected if planned.guard else ()), None)
                    if any(request.kind == "fetch" for request in planned.requests):
                        self._fetching.add(job.name)
            except FailedOnSail as failure:
                return JobEngine(
                    job.name, None, f"it fails on empty inputs ({failure.place})", str(failure)
                ), {}
            except NeedsSpark as refusal:
                return JobEngine(job.name, SPARK, f"{refusal} is not listed for Sail", str(refusal)), {}
            except StepError as error:
                return JobEngine(
                    job.name, None, f"on empty inputs, {error.summary}", "a plan that needs rows"
                ), {}
        columns = duck.columns_of(self._connection, "from job_output")
        return JobEngine(job.name, SAIL, "every operation in its plan is listed", at_risk), columns

    def columns_for(self, job: Table, inputs: Inputs, daily: Mapping[str, int]) -> dict[str, str]:
        """Plan a job on the engine that it gets, and return its columns."""
        with exchanging(self._lake.storage, is_remote=False) as exchange:
            self._on_its_engine(_Call(job, inputs, daily, _ANY_DAY, exchange), lambda planned: None)
        return duck.columns_of(self._connection, "from job_output")

    def fetched_rows(self, job: Table) -> bool:
        """Return whether a job fetched rows when `engine_for` planned it. If so, its columns may depend on them."""
        return job.name in self._fetching

    @contextmanager
    def importing(self) -> Iterator[None]:
        """Within the block, jobs' modules import without Java, even those that define UDFs or ask for a session."""
        with lent(self._sessions.get("sail")):
            yield

    def expect_rows(self, rows: int) -> None:
        """Say how many rows the next job may make, to size its shuffles."""
        self._expected_rows = rows

    def close(self) -> None:
        self._sessions.close()

    def _on_its_engine(self, call: _Call, work: Callable[[_Planned], T]) -> T:
        """Plan the job and do `work` with it. If Sail refuses it or fails, start again on Apache Spark."""
        engine, job = self._settings.spark, call.job
        if engine == "sail":
            if not (refusal := self._refused.get(job.name)):
                try:
                    with self._planned(call, engine) as planned:
                        return work(planned)
                except FailedOnSail as failure:
                    if not has_java():
                        raise without_a_second_opinion(job, failure) from None
                except NeedsSpark as unlisted:
                    refusal = self._refused[job.name] = unlisted
                call.exchange.discard_output()
            if refusal and not has_java():
                raise HeadwaterError(
                    f"{refusal.place or job.file}: {refusal.operation} is not shown to give Apache Spark's answer "
                    f"on Sail, so {job.name} must run on Apache Spark. {how_to_get_java()}"
                )
            engine = "local"
        with self._planned(call, engine) as planned:
            return work(planned)

    def _write(self, job: Table, exchange: Exchange, planned: _Planned) -> JobOutput:
        verdict, engine = planned.verdict, SAIL if planned.guard else SPARK
        with job_errors(self._root, job, planning=False):
            planned.result.write.options(**_HANDOVER[engine]).parquet(exchange.output)
        # Each engine writes times and nested types in its own way, so the declared types decide. No number is cast.
        columns = duck.columns_of(self._connection, "from job_output")
        files = ", ".join(duck.literal(glob.escape(str(file))) for file in exchange.collect())
        rows = f"read_parquet([{files}], hive_partitioning = false)" if files else "job_output"
        for name, written in duck.columns_of(self._connection, f"from {rows}").items():
            if written != columns[name] and (is_number(written) or is_number(columns[name])):
                if planned.guard:
                    planned.guard.refuse(f"{name}, which Sail writes as {written}")
                raise StepError(
                    f"{job.file}: the engine declared {name} as {columns[name]}, and wrote {written}"
                )
        typed = ", ".join(
            f"cast({duck.quote(n)} as {kind}) as {duck.quote(n)}" for n, kind in columns.items()
        )
        lineage = job_lineage(planned.traced, planned.requests, list(columns))
        return JobOutput(f"select {typed} from {rows}", lineage, verdict, engine)

    def _call(
        self, spark: SparkSession, call: _Call, frames: Mapping[str, DataFrame]
    ) -> tuple[DataFrame, bool]:
        """Call the job's function. Return its frame, and whether it took the day."""
        job = call.job
        with job_errors(self._root, job, planning=True):
            module = import_module(job.file.removesuffix(".py").replace("/", "."))
        check_applied(self._root, job.file, module)
        with job_errors(self._root, job, planning=True), named_inputs(spark, job.file, frames):
            _ship_with_udfs(job)
            function = getattr(module, Path(job.file).stem)
            offered: dict[str, object] = {parameter_name(name): frame for name, frame in frames.items()}
            offered |= {SESSION_PARAMETER: spark, DAY_PARAMETER: call.day}
            taken = {name: offered[name] for name in inspect.signature(function).parameters}
            result = frame_of(job, function(**taken))
            self._connection.register("job_output", arrow_schema(result.schema).empty_table())
        return result, DAY_PARAMETER in taken

    @contextmanager
    def _planned(self, call: _Call, engine: str) -> Iterator[_Planned]:
        """Plan the job on one engine. Its requests are recorded, and guarded on Sail, until the block ends."""
        job, inputs, spark = call.job, call.inputs, self._sessions.get(engine, _packages(call.job))
        self._sessions.size_shuffles(spark, self._expected_rows)
        paths = {name: self._inputs.paths(name, *given, call.exchange) for name, given in inputs.items()}
        frames = {name: self._inputs.frame(spark, inputs[name][0], paths[name]) for name in inputs}
        IS_DAILY.update({frame: name in call.daily for name, frame in frames.items()})
        if engine.startswith("sc://"):
            for name, (_, partitions) in inputs.items():
                self._inputs.require_rows(
                    job, name, frames[name], sum(partition.rows for partition in partitions)
                )
        files = {self._root / file: file for file in job.code if file.endswith(".py")}
        zone = self._settings.timezone
        guard = (
            SailGuard(list(paths.values()), call.exchange.output, files, zone) if engine == "sail" else None
        )
        with ExitStack() as stack:
            requests: list[RecordedRequest] = []
            stack.callback(lambda: self._sessions.restore_settings(spark, requests))
            stack.enter_context(guard.watching(spark) if guard else nullcontext())
            stack.enter_context(lent(spark))
            requests = stack.enter_context(recording(spark))
            result, takes_day = self._call(spark, call, frames)
            traced = TracedJob(
                schemas={name: schema.types for name, (schema, _) in inputs.items()},
                paths={given: name for name, given in paths.items()},
                packages=_packages(job),
                day=call.day if takes_day else None,
                code=digest(*sorted(job.code.items())),
                daily=call.daily,
                text="\n".join(job.code.values()),
            )
            yield _Planned(result, traced, requests, guard)


def _packages(job: Table) -> set[str]:
    return {Path(file).parts[0].removesuffix(".py") for file in job.code if file.endswith(".py")}


def _ship_with_udfs(job: Table) -> None:
    """Make UDFs pickle the project's modules by value, because a cluster's workers do not have them."""
    for package in _packages(job):
        cloudpickle.register_pickle_by_value(import_module(package))  # type: ignore[no-untyped-call]
