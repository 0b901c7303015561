"""The sessions that a run's jobs share, one for each engine."""

import sys
from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from headwater._compat.pyspark.recording import RecordedRequest
from headwater._compat.pyspark.sessions import activate
from headwater.project.code import mentions
from headwater.project.errors import TransientError
from headwater.spark.engines import has_java, how_to_get_java
from headwater.spark.faults import summary_of
from headwater.spark.kept.lease import borrowed
from headwater.spark.session import open_session, restore
from headwater.warm.addresses import is_enabled

# SQL that reads the JVM's own variables, of which a kept one has few.
_JVM_VARIABLES = r"\{env:|java\.lang\.System"
_SHUFFLE = "spark.sql.shuffle.partitions"
_FEWEST_PARTITIONS, _ROWS_PER_PARTITION = 8, 250_000


class SessionPool:
    """Opens a session on each engine when it is first needed, and undoes a job's changes to its settings."""

    def __init__(self, root: Path, timezone: str) -> None:
        self._root, self._timezone, self._leases = root, timezone, ExitStack()
        self._sessions: dict[str, SparkSession] = {}
        self._active, self._packages = "", set[str]()  # the engine in use, and the packages imported for it

    def get(self, engine: str, packages: Collection[str] = ()) -> SparkSession:
        """Return an engine's session.

        A module may hold a session, so the job's `packages` are imported again when the engine changes.
        """
        if engine not in self._sessions:
            try:
                self._sessions[engine] = open_session(self._kept(engine) or engine, self._timezone)
            except PySparkException as error:
                if not engine.startswith("sc://"):
                    raise TransientError(
                        f"Spark did not start: {summary_of(error)} {how_to_get_java()}"
                    ) from error
                # The address is left out, because it can hold a token.
                raise TransientError("Spark did not answer at the address in HEADWATER_SPARK.") from error
        self._packages.update(packages)
        if self._active not in ("", engine):
            self._forget_modules()
        self._active = engine
        activate(self._sessions[engine])
        return self._sessions[engine]

    def _kept(self, engine: str) -> str | None:
        """Return the address of a kept Apache Spark that can stand in for a local one."""
        if (
            engine.startswith("local")
            and is_enabled()
            and has_java()
            and not mentions(self._root, _JVM_VARIABLES)
        ):
            return self._leases.enter_context(borrowed(engine))
        return None

    def _forget_modules(self) -> None:
        for name in [name for name in sys.modules if name.partition(".")[0] in self._packages]:
            del sys.modules[name]

    def restore_settings(self, spark: SparkSession, requests: Sequence[RecordedRequest]) -> None:
        """Undo the settings that a job's requests changed.

        A module may have changed them as it was imported, so the job's modules are imported again for the
        next call.
        """
        changes = [request.message for request in requests if request.kind == "config"]
        if keys := {key for c in changes for key in (*(pair.key for pair in c.set.pairs), *c.unset.keys)}:
            self._forget_modules()
            with suppress(PySparkException):
                restore(spark, keys, self._timezone)

    def size_shuffles(self, spark: SparkSession, rows: int) -> None:
        """Set the number of shuffle partitions for so many rows. With 0 rows, the engine's own setting stands."""
        with suppress(PySparkException):  # if the server has gone, the job itself will say so
            if rows:
                spark.conf.set(_SHUFFLE, str(max(_FEWEST_PARTITIONS, rows // _ROWS_PER_PARTITION)))
            else:
                spark.conf.unset(_SHUFFLE)

    def close(self) -> None:
        with self._leases:
            for session in self._sessions.values():
                session.stop()
