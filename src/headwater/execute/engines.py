"""Starts DuckDB, Great Expectations, Spark and dbt, each when it is first needed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from headwater.checks.loading import import_gx
from headwater.dbt.builder import ModelBuilder
from headwater.dbt.sessions import Sessions
from headwater.dbt.tester import Tester
from headwater.lake import duck
from headwater.lake.small_batches import MEMORY_SHARE
from headwater.lake.store import Lake
from headwater.plan.definitions import Definitions
from headwater.project.settings import Settings

if TYPE_CHECKING:
    from headwater.checks.gate import Gate
    from headwater.dbt.released import ReleasedSession
    from headwater.dbt.session import DbtSession
    from headwater.spark.runner import JobRunner


class Engines:
    """The engines of one command. Most take seconds to load, so none starts until it is asked for.

    They stop when `exits` is closed. `definitions` is a function, because loading them may itself need dbt.
    """

    def __init__(
        self, settings: Settings, lake: Lake, definitions: Callable[[], Definitions], exits: ExitStack
    ) -> None:
        self._settings, self._lake, self._definitions, self._exits = settings, lake, definitions, exits
        self._threads: dict[duck.Connection, tuple[int, int]] = {}  # those that each had at first, and has

    @cached_property
    def connection(self) -> duck.Connection:
        """A DuckDB connection that can read and write the lake's files."""
        connection = self._exits.enter_context(self._lake.connect())
        duck.limit_memory(connection, self._settings.memory)
        self._exits.enter_context(self._lake.recent.keeping(int(duck.limits(connection)[1] * MEMORY_SHARE)))
        return connection

    @cached_property
    def gate(self) -> Gate:
        """Great Expectations, set up to check rows on `connection`."""
        import_gx()
        from headwater.checks.gate import Gate

        return Gate(self._settings.root, self.connection, self._settings.timezone, self._lake)

    @cached_property
    def jobs(self) -> JobRunner:
        """The runner of PySpark jobs."""
        from headwater.spark.runner import JobRunner

        return self._exits.enter_context(closing(JobRunner(self._settings, self._lake, self.connection)))

    @cached_property
    def dbt(self) -> DbtSession:
        """The session that has dbt loaded and the project parsed."""
        from headwater.dbt.session import DbtSession

        return self._exits.enter_context(closing(DbtSession.open(self._settings, self._lake)))

    @cached_property
    def sessions(self) -> Sessions:
        """The sessions in which dbt's models are built and tested. They load dbt only if a node needs it."""
        sessions = Sessions(self._settings, self._lake, self._definitions().outline, lambda: self.dbt)
        return self._exits.enter_context(closing(sessions))

    @cached_property
    def models(self) -> ModelBuilder:
        """The builder of dbt models."""
        return ModelBuilder(self.sessions, self._definitions().graph)

    @cached_property
    def tester(self) -> Tester:
        """The runner of dbt's data tests and unit tests."""
        return Tester(self.sessions)

    def share_cores(self, ways: int) -> None:
        """Have each DuckDB database that is open use its threads divided by `ways`."""
        started = vars(self)
        of_models = self.sessions.open_connection if "sessions" in started else None
        for connection in filter(None, (started.get("connection"), of_models)):
            whole, now = self._threads.get(connection) or (duck.limits(connection)[0],) * 2
            if (share := max(whole // ways, 1)) != now:
                connection.execute(f"set global threads = {share}")
            self._threads[connection] = whole, share

    @contextmanager
    def released_dbt(self, lock: AbstractContextManager[object]) -> Iterator[ReleasedSession]:
        """Yield a dbt session over the latest release, while holding `lock`.

        A process can have only one dbt session, so the one that built the models is closed first.
        """
        from headwater.dbt.released import ReleasedSession

        ended = {name: vars(self).pop(name, None) for name in ("models", "tester", "sessions", "dbt")}
        for name in filter(ended.get, ("sessions", "dbt")):
            ended[name].close()
        # The lock is taken second, or two threads could each wait for what the other has.
        with closing(ReleasedSession.open(self._settings, self._lake)) as session, lock:
            yield session
