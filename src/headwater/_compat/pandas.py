"""The private APIs of pandas that the tracker uses: the block manager, and a column's own array."""

from typing import Any

import pandas as pd

BLOCK_MANAGER = "_mgr"  # the attribute that pandas sets when it replaces a frame's data in place


class ReadHook:
    """A mixin for a subclass of DataFrame or Series that wraps a plain one and is told of direct reads.

    pandas reaches a frame's data through its block manager, so `_was_read` is called whenever pandas reads the
    wrapper without going through a public method.
    """

    __slots__ = ()
    _plain: Any

    def _was_read(self) -> None:
        raise NotImplementedError

    @property
    def _mgr(self) -> Any:
        self._was_read()
        return self._plain._mgr


def array_at(data: Any, position: int) -> Any:
    """Return the array behind a frame's column or a series. `iloc` takes ten times as long."""
    return data._get_column_array(position) if isinstance(data, pd.DataFrame) else data._values
