"""What a store must do. It holds bytes by shelf and key, and knows nothing of features."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from headwater.state.locks import Locks

Cell = tuple[str, str]  # a shelf, and a key on it

LOG_LENGTH = 100_000
_CELLS_AT_ONCE = 200


@dataclass(frozen=True)
class Head:
    stamp: str  # new with every write
    manifest: str
    epoch: str  # the log is emptied when this changes


@dataclass(frozen=True)
class Edit:
    shelf: str
    batches: Iterable[Mapping[str, bytes | None]]  # None removes a key
    whole: bool  # all its other keys go


class Store(ABC):
    locks: Locks  # among all who may write to it

    def read(self, stamp: str, cells: Sequence[Cell]) -> Sequence[bytes | None] | None:
        """None unless the store has this stamp throughout, which is why no reader mixes two states."""
        if len(cells) <= _CELLS_AT_ONCE:
            return self._read(stamp, cells)
        values: list[bytes | None] = []
        for start in range(0, len(cells), _CELLS_AT_ONCE):
            if (some := self._read(stamp, cells[start : start + _CELLS_AT_ONCE])) is None:
                return None
            values += some
        return values

    @abstractmethod
    def head(self) -> Head | None: ...

    @abstractmethod
    def write(self, head: Head, edits: Iterable[Edit], shelves: Collection[str]) -> None:
        """All or nothing. Only these shelves remain. Until it ends, `read` answers to the earlier stamp."""

    @abstractmethod
    def scrub(self) -> None:
        """Clear its files of all that has been replaced or removed."""

    @abstractmethod
    def log(self, epoch: str, lines: Sequence[bytes]) -> None:
        """Lines of another epoch are dropped, and so are the oldest beyond LOG_LENGTH."""

    @abstractmethod
    def logged(self) -> list[bytes]: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _read(self, stamp: str, cells: Sequence[Cell]) -> Sequence[bytes | None] | None: ...
