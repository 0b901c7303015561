"""The locks by which a process shows that it is at work on a run."""

from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from uuid import uuid4

from headwater.state import runs
from headwater.state.database import Database
from headwater.state.runs import Run

_WORK = "work"  # shared by all that write to the lake
INTAKE = "intake"  # shared by all that rely on kept deliveries which the database does not refer to yet


def lock_of(run_id: str) -> str:
    """Return the name of the lock that a process holds while it works on a run."""
    return f"run-{run_id}"


class RunLock(ExitStack):
    """The locks that a process holds while it writes to the lake. Closing it releases them.

    Others use them to tell a live run from a killed one, and to get the lake to themselves for an erasure.
    """

    def __init__(self, database: Database) -> None:
        super().__init__()
        self._database, self._holds_lake, self._joined = database, False, set[str]()

    def lock_shared(self) -> None:
        """Take the shared lock on the lake, waiting for any process that has it exclusively."""
        if not self._holds_lake:
            self.enter_context(self._database.locks.hold(_WORK, shared=True))
            self._holds_lake = True

    def lock_exclusive(self, seconds: float) -> bool:
        """Try for `seconds` to lock the lake exclusively, and return whether that worked.

        New work then waits until this is closed. Call it before any other method.
        """
        self._holds_lake = self.enter_context(self._database.locks.attempt(_WORK, seconds=seconds))
        return self._holds_lake

    def join(self, run: Run) -> Run:
        """Lock a run and return it. If it has finished meanwhile, return a copy with a new id."""
        self.lock_shared()
        if run.id not in self._joined:
            self.enter_context(self._database.locks.hold(lock_of(run.id)))
            self._joined.add(run.id)
            if runs.is_finished(self._database, run.id):
                return self.join(replace(run, id=str(uuid4()), started_at=datetime.now(UTC)))
        return run
