"""The interface of an online store.

It holds bytes, and knows nothing of features. Keys are grouped in shelves: one for each view's released values, and
one for its provisional values.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from headwater.state.locks import Locks

Cell = tuple[str, str]  # a shelf, and a key on it

LOG_LENGTH = 100_000
_CELLS_AT_ONCE = 200


@dataclass(frozen=True)
class StoreHead:
    """A store's metadata, which is written together with its values."""

    stamp: str  # identifies a state of the store; a reader that holds another must bind again
    manifest: str
    epoch: str  # the log is emptied when this changes


@dataclass(frozen=True)
class StoreEdit:
    """Changes to the keys of one shelf."""

    shelf: str
    batches: Iterable[Mapping[str, bytes | None]]  # None removes a key
    whole: bool  # whether the shelf's other keys are removed


class OnlineStore(ABC):
    """A key-value store with atomic writes, and a bounded log of served values."""

    locks: Locks  # shared by every process that may write to the store

    def read(self, stamp: str, cells: Sequence[Cell]) -> Sequence[bytes | None] | None:
        """Return the cells' values, or None unless the store had this stamp throughout.

        So no read mixes two states.
        """
        if len(cells) <= _CELLS_AT_ONCE:
            return self._read(stamp, cells)
        values: list[bytes | None] = []
        for start in range(0, len(cells), _CELLS_AT_ONCE):
            if (some := self._read(stamp, cells[start : start + _CELLS_AT_ONCE])) is None:
                return None
            values += some
        return values

    @abstractmethod
    def head(self) -> StoreHead | None: ...

    @abstractmethod
    def write(self, head: StoreHead, edits: Iterable[StoreEdit], shelves: Collection[str]) -> None:
        """Apply the edits atomically, and drop all but these shelves.

        Until it ends, reads under the old stamp succeed.
        """

    @abstractmethod
    def scrub(self) -> None:
        """Clear the store's files of all replaced and removed values."""

    @abstractmethod
    def log(self, epoch: str, lines: Sequence[bytes]) -> None:
        """Append lines to the log, unless the store has another epoch. Only the last LOG_LENGTH lines are kept."""

    @abstractmethod
    def logged(self) -> list[bytes]: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _read(self, stamp: str, cells: Sequence[Cell]) -> Sequence[bytes | None] | None: ...
