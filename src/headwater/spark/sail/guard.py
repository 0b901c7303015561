"""Intercepts a job's requests, so that Sail receives only translated plans."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from headwater._compat.pyspark.intercepting import intercepting, noting_call_sites
from headwater._compat.pyspark.protocol import Message
from headwater.spark.faults import transient
from headwater.spark.sail.frames import Frame
from headwater.spark.sail.operations import SupportedOperation
from headwater.spark.sail.relations import Translation
from headwater.spark.sail.values import NeedsSpark

# Questions whose answers hold no data, and hints about caching, which change no row.
_HARMLESS = ("ddl_parse", "json_to_ddl", "spark_version", "get_storage_level")
_CACHING = ("persist", "unpersist")
_ABOUT_A_PLAN = ("schema", "tree_string", "is_streaming")
_COMMANDS = {
    "sql_command": "spark.sql",
    "create_dataframe_view": "a view for spark.sql",
    "ml_command": "MLlib",
}
_HARMLESS_SETTINGS = ("spark.sql.shuffle.partitions", "spark.sql.autoBroadcastJoinThreshold")


class FailedOnSail(NeedsSpark):
    """Sail ran a listed plan and failed. It may fail where Spark does not, so Spark has the last word."""

    def __init__(self, error: PySparkException) -> None:
        super().__init__("an error on Sail")
        self.error = error


class SailGuard:
    """Translates each plan that a job sends to Sail, and raises NeedsSpark for one that is not supported."""

    def __init__(
        self, inputs: Sequence[tuple[str, ...]], output: str, files: Mapping[Path, str], timezone: str = "UTC"
    ) -> None:
        """`inputs` and `output` are the job's paths, and `files` the short name of each file of its code."""
        self._inputs, self._output, self._timezone = inputs, output, timezone
        self._files = {str(path): name for path, name in files.items()}
        self._places: dict[int, str] = {}
        self.used: set[SupportedOperation | str] = set()  # operations and steps
        self.corrected: list[str] = []
        self.refusal: NeedsSpark | None = None

    @contextmanager
    def watching(self, spark: SparkSession) -> Iterator[None]:
        """Guard the session within the block. A refusal is raised again at the end, even if the job caught it."""
        requests = intercepting(
            spark,
            analyze=self._analyzing,
            execute=self._executing,
            fetch=self._fetching,
            configure=self._configuring,
        )
        with requests, noting_call_sites(self._line, self._places):
            try:
                yield
            except Exception:
                if not self.refusal:
                    raise
        if self.refusal:
            raise self.refusal

    def translate(self, plan: Message) -> Frame:
        translation = Translation(self._inputs, self._places, self._timezone)
        with self._noting():
            try:
                frame = translation.result(plan)
            except RecursionError:
                raise NeedsSpark("a plan of this depth") from None
        self.used |= {*translation.operations.used, *translation.steps}
        self.corrected += translation.operations.corrected
        return frame

    @contextmanager
    def _noting(self) -> Iterator[None]:
        """Record the first refusal that is raised in the block, with the job's line."""
        try:
            yield
        except NeedsSpark as refusal:
            refusal.place = refusal.place or self._line()
            self.refusal = self.refusal or refusal
            raise

    @contextmanager
    def _on_sail(self) -> Iterator[None]:
        """Turn an error from Sail into FailedOnSail, unless it is transient."""
        with self._noting():
            try:
                yield
            except PySparkException as error:
                if transient(error, ""):
                    raise
                raise FailedOnSail(error) from None

    def refuse(self, operation: str) -> NoReturn:
        with self._noting():
            raise NeedsSpark(operation)

    def _analyzing(self, send: Callable[..., Any]) -> Callable[..., Any]:
        def analyze(method: str, **arguments: Any) -> Any:
            if method in _CACHING:
                return None
            if method in _ABOUT_A_PLAN:
                frame = self.translate(arguments["plan"].root)
                arguments["plan"].root.CopyFrom(frame.plan)
            elif method not in _HARMLESS:
                self.refuse(method)
            with self._on_sail():
                answer = send(method, **arguments)
            for column, field in zip(frame.columns, answer.schema, strict=True) if method == "schema" else ():
                if column.type != field.dataType.simpleString():
                    self.refuse(f"{column.name}, to which Sail gives another type than {column.type}")
            return answer

        return analyze

    def _executing(self, send: Callable[..., Any]) -> Callable[..., Any]:
        def execute(request: Message) -> None:
            self._rewrite(request.plan)
            with self._on_sail():
                send(request)

        return execute

    def _fetching(self, send: Callable[..., Any]) -> Callable[..., Any]:
        def fetch(request: Message, *arguments: Any, **options: Any) -> Iterator[Any]:
            self._rewrite(request.plan)
            with self._on_sail():
                yield from send(request, *arguments, **options)

        return fetch

    def _configuring(self, send: Callable[..., Any]) -> Callable[..., Any]:
        def configure(operation: Message) -> Any:
            for key in (*(pair.key for pair in operation.set.pairs), *operation.unset.keys):
                if key not in _HARMLESS_SETTINGS:
                    self.refuse(f"setting {key}")
            return send(operation)

        return configure

    def _rewrite(self, plan: Message) -> None:
        """Replace a request's plan, in place, with its translation."""
        if plan.root.HasField("show_string"):  # what is printed is no part of the answer
            relation = plan.root.show_string.input
        elif plan.HasField("root"):
            relation = plan.root
        elif plan.command.HasField("write_operation") and plan.command.write_operation.path == self._output:
            relation = plan.command.write_operation.input
        else:
            command = plan.command.WhichOneof("command_type")
            self.refuse(_COMMANDS.get(command, command))
        relation.CopyFrom(self.translate(relation).plan)

    def _line(self) -> str:
        """Return the file and line of the job's own code that is running, or an empty string."""
        frame: FrameType | None = sys._getframe(1)
        while frame and frame.f_code.co_filename not in self._files:
            frame = frame.f_back
        return f"{self._files[frame.f_code.co_filename]}:{frame.f_lineno}" if frame else ""
