"""Named locks across all the processes that share a database. A crash releases its process's locks."""

import fcntl
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError

from headwater.project.code import digest
from headwater.state.engines import explained

_SECONDS_BETWEEN_TRIES = 0.05


class Locks(ABC):
    """Takes named locks, either shared or exclusive."""

    def hold(self, name: str, *, shared: bool = False) -> AbstractContextManager[object]:
        """Hold a lock, waiting for as long as it takes."""
        return self._take(name, shared=shared, wait=True)

    @contextmanager
    def attempt(self, name: str, *, shared: bool = False, seconds: float = 0) -> Iterator[bool]:
        """Try to take a lock for `seconds`, and yield whether it was taken. It polls, so nobody queues behind it."""
        began = time.monotonic()
        while True:
            with self._take(name, shared=shared, wait=False) as taken:
                if taken or time.monotonic() >= began + seconds:
                    yield taken
                    return
            time.sleep(min(0.002 + (time.monotonic() - began) / 10, _SECONDS_BETWEEN_TRIES))

    def is_held(self, name: str) -> bool:
        """Return whether someone holds the lock exclusively."""
        with self._take(name, shared=True, wait=False) as taken:
            return not taken

    @abstractmethod
    def tidy(self) -> None:
        """Clear away what crashes left behind."""

    @abstractmethod
    def _take(self, name: str, *, shared: bool, wait: bool) -> AbstractContextManager[bool]: ...


class FileLocks(Locks):
    """Locks for SQLite, as `flock` on files. The last holder of a lock removes its file."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def tidy(self) -> None:
        for path in self._folder.glob("*"):
            with self._take(path.name, shared=False, wait=False):
                pass

    @contextmanager
    def _take(self, name: str, *, shared: bool, wait: bool) -> Iterator[bool]:
        self._folder.mkdir(exist_ok=True)
        path = self._folder / name
        mode = (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB)
        while True:
            with path.open("a") as file:
                if not _succeeds(lambda: fcntl.flock(file, mode)):
                    break
                if not _has_a_name(file.fileno()):  # it was removed while this waited for it
                    continue
                try:
                    yield True
                finally:
                    alone = _succeeds(lambda: fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB))
                    if alone and _has_a_name(file.fileno()):
                        path.unlink()
                return
        yield False


class AdvisoryLocks(Locks):
    """Locks for PostgreSQL. Each uses a connection of its own, and is lost if that is."""

    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine.execution_options(isolation_level="AUTOCOMMIT")

    def tidy(self) -> None:
        """The server leaves nothing behind."""

    @contextmanager
    def _take(self, name: str, *, shared: bool, wait: bool) -> Iterator[bool]:
        key, kind = int(digest("headwater", name)[:15], 16), "_shared" if shared else ""
        with explained():
            connection = self._engine.connect()
        with connection:
            with explained():
                call = f"select pg_{'' if wait else 'try_'}advisory_lock{kind}({key})"
                taken = connection.exec_driver_sql(call).scalar() is not False
            try:
                yield taken
            finally:
                with suppress(DBAPIError):
                    connection.exec_driver_sql("select pg_advisory_unlock_all()")


def _succeeds(lock: Callable[[], None]) -> bool:
    try:
        lock()
    except BlockingIOError:
        return False
    return True


def _has_a_name(descriptor: int) -> bool:
    return os.fstat(descriptor).st_nlink > 0
