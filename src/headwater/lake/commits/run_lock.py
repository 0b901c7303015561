"""The locks by which a process shows that it is at work on a run."""

from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from uuid import uuid4

from headwater.state import runs
from headwater.state.database import Database
from headwater.state.runs import Run

_WORK = "work"  # shared by all that write to the lake
INTAKE = "intake"  # shared by all that rely on kept deliveries which no record names yet


def lock_of(run_id: str) -> str:
    return f"run-{run_id}"


class RunLock(ExitStack):
    def __init__(self, database: Database) -> None:
        super().__init__()
        self._database, self._is_in, self._joined = database, False, set[str]()

    def arrive(self) -> None:
        """Waits for anyone who has the lake alone."""
        if not self._is_in:
            self.enter_context(self._database.locks.hold(_WORK, shared=True))
            self._is_in = True

    def take_alone(self, seconds: float) -> bool:
        """Before anything else: wait so long for all other work to end, and then keep new work waiting."""
        self._is_in = self.enter_context(self._database.locks.attempt(_WORK, seconds=seconds))
        return self._is_in

    def join(self, run: Run) -> Run:
        """The run to carry on with: a new one like it, if this one has ended meanwhile."""
        self.arrive()
        if run.id not in self._joined:
            self.enter_context(self._database.locks.hold(lock_of(run.id)))
            self._joined.add(run.id)
            if runs.is_finished(self._database, run.id):
                return self.join(replace(run, id=str(uuid4()), started_at=datetime.now(UTC)))
        return run
