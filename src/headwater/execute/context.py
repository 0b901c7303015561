"""The engines of a run. Each takes seconds to load, so none starts until there is work for it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

import duckdb

from headwater.checks.loading import import_gx
from headwater.execute.dbt_log import DbtLog
from headwater.lake import duck
from headwater.lake.commits.run_lock import RunLock
from headwater.lake.store import Lake
from headwater.lineage import checkout_tags
from headwater.plan.definitions import Definitions, load_definitions
from headwater.project.code import project_imports
from headwater.project.collector import loading
from headwater.project.errors import TransientError
from headwater.project.settings import Settings
from headwater.state.dbt_results import NodeResult
from headwater.state.findings import Finding
from headwater.state.runs import Parent

if TYPE_CHECKING:
    from headwater.checks.gate import Gate
    from headwater.dbt.builder import ModelBuilder
    from headwater.dbt.invocation import Invocation
    from headwater.dbt.released import ReleasedSession
    from headwater.dbt.session import Session
    from headwater.dbt.tester import Tester
    from headwater.spark.runner import JobRunner


class RunContext(ExitStack):
    def __init__(self, settings: Settings, lake: Lake, parent: Parent | None = None) -> None:
        super().__init__()
        self.settings, self.lake, self.parent = settings, lake, parent
        self.enter_context(_machine_faults())
        self.run_lock = self.enter_context(RunLock(lake.database))
        self.dbt_log = DbtLog(self)

    @cached_property
    def definitions(self) -> Definitions:
        definitions = load_definitions(self.settings, lambda: self._dbt.outline())
        checkout_tags.note(self.settings, self.lake.database, definitions.graph.tables.values())
        self.enter_context(project_imports(self.settings.root, definitions.modules))
        return definitions

    @cached_property
    def connection(self) -> duck.Connection:
        connection = self.enter_context(self.lake.connect())
        duck.limit_memory(connection, self.settings.memory)
        return connection

    @cached_property
    def gate(self) -> Gate:
        with loading():
            import_gx()
            from headwater.checks.gate import Gate

        return Gate(self.settings.root, self.connection, self.settings.timezone)

    @cached_property
    def learned(self) -> Callable[..., list[Finding]]:
        with loading():
            from headwater.checks.learned.checks import judge_day

        return judge_day

    @cached_property
    def jobs(self) -> JobRunner:
        with loading():
            from headwater.spark.runner import JobRunner

        runner = JobRunner(self.settings, self.lake, self.connection)
        self.callback(runner.close)
        return runner

    @cached_property
    def models(self) -> ModelBuilder:
        with loading():
            from headwater.dbt.builder import ModelBuilder

        return ModelBuilder(self._dbt, self.definitions.outline, self.definitions.graph)

    @cached_property
    def tester(self) -> Tester:
        with loading():
            from headwater.dbt.tester import Tester

        return Tester(self._dbt)

    @property
    def invocation(self) -> Invocation:
        """The parsed dbt project, for work that must not start its hooks."""
        return self._dbt.invocation

    @property
    def traces(self) -> dict[str, NodeResult]:
        """What dbt's session has noted of the nodes that it ran."""
        return self._dbt.traces

    @contextmanager
    def released_dbt(self, lock: AbstractContextManager[object]) -> Iterator[ReleasedSession]:
        """Yield a dbt session over the latest release, under `lock`. A process can have only one, so the build's ends."""
        with loading():
            from headwater.dbt.released import ReleasedSession

        ended = {name: vars(self).pop(name, None) for name in ("models", "tester", "_dbt")}
        if ended["_dbt"]:
            ended["_dbt"].close()
        # Taken second, or two threads could each wait for what the other has.
        with closing(ReleasedSession(self.settings, self.lake)) as session, lock:
            yield session

    @cached_property
    def _dbt(self) -> Session:
        with loading():
            from headwater.dbt.session import Session

        session = Session(self.settings, self.lake)
        self.callback(session.close)
        return session


@contextmanager
def _machine_faults() -> Iterator[None]:
    """Any query can fail on the lake's files, whichever step it belongs to."""
    try:
        yield
    except duckdb.Error as error:
        if isinstance(fault := duck.explain(error), TransientError):
            raise fault from None
        raise
    except OSError as error:
        raise duck.storage_fault(error) or error from None
