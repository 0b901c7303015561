"""Collects a run's many small writes, so that they share statements and transactions."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from threading import RLock, get_ident
from typing import Any, TypeVar

import sqlalchemy as sa

from headwater.project.errors import HeadwaterError

T = TypeVar("T")
# Stores items in a transaction. The items of equal writers are joined into one list.
Writer = Callable[[sa.Connection, list[T]], object]

_SECONDS = 1.0


class WriteBuffer:
    """Writes that are made together, in one transaction. Outside `batching`, each is made at once.

    What is stored is always all the writes up to some moment. So after a crash, the build cache has no partition whose
    schema, profile or lineage is missing.
    """

    def __init__(self, transaction: Callable[[], AbstractContextManager[sa.Connection]]) -> None:
        self._transaction = transaction
        self._pending: dict[Writer[Any], list[Any]] = {}
        self._lock = RLock()
        self._batching: list[int] = []  # the threads that are in a batch
        self._due = 0.0

    @contextmanager
    def batching(self) -> Iterator[None]:
        """Hold this thread's writes until the block ends, or until one comes a second or more after the last flush."""
        self._batching.append(get_ident())
        self._due = time.monotonic() + _SECONDS
        try:
            yield
        except BaseException:
            with suppress(HeadwaterError):  # the database may be what failed
                self.flush()
            raise
        else:
            self.flush()
        finally:
            self._batching.remove(get_ident())

    def add(self, writer: Writer[T], items: Iterable[T]) -> None:
        with self._lock:
            if listed := list(items):
                self._pending.setdefault(writer, []).extend(listed)
            if get_ident() not in self._batching or time.monotonic() >= self._due:
                self.flush()

    def waiting(self, writer: Writer[T]) -> list[T]:
        with self._lock:
            return list(self._pending.get(writer, ()))

    def flush(self) -> None:
        """Make the writes that wait. If that fails they still wait, so that no later write overtakes them."""
        with self._lock:
            if self._pending:
                with self._transaction() as connection:
                    for writer, items in self._pending.items():
                        writer(connection, items)
                self._pending.clear()
                self._due = time.monotonic() + _SECONDS
