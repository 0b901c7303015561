"""Rules for operations that rename, move or encode columns, and leave the rows alone."""

import pandas as pd

from headwater.tracking.calls import PandasCall, by_row, listed, require, rule
from headwater.tracking.dispatch import COPIES
from headwater.tracking.formulas import NOTHING, Formula, FrameState, computed, decided, union
from headwater.tracking.graph import OperationKind
from headwater.tracking.proxy import is_data, labels_of, plain, width
from headwater.tracking.sessions import current


@rule(" ".join(COPIES))
def copying(call: PandasCall) -> FrameState:
    return call.state


@rule("rename rename_axis add_prefix add_suffix to_frame set.columns set_flags")
def renaming(call: PandasCall) -> FrameState:
    return call.state._replace(kind=OperationKind.RELABEL)


@rule("set_axis set.index")
def relabelling(call: PandasCall) -> FrameState:
    if call.is_across():
        return call.state._replace(kind=OperationKind.RELABEL)
    labels = call.get(0, "labels")
    is_numbering = isinstance(labels, range | pd.RangeIndex)
    level = NOTHING if is_numbering else by_row(call, labels, call.data.index, align=False)
    return call.state._replace(levels=(level,) * call.result.index.nlevels, kind=OperationKind.RELABEL)


@rule("__delitem__")
def deleting(call: PandasCall) -> FrameState:
    return call.state.having(call.kept_columns(), OperationKind.SELECT_COLUMNS)


@rule("set_index")
def indexing_by(call: PandasCall) -> FrameState:
    keys = call.get(0, "keys")
    levels = [
        by_row(call, key, call.data.index, align=False)
        if pd.api.types.is_array_like(key)
        else call.column(key)
        for key in (keys if isinstance(keys, list) else [keys])
    ]
    kept = call.state.levels if call.get(None, "append") else ()
    return call.state.having(call.kept_columns(), OperationKind.RELABEL)._replace(levels=(*kept, *levels))


@rule("reset_index")
def numbering(call: PandasCall) -> FrameState:
    state, names = call.state, call.data.index.names
    asked = listed(call.get(0, "level")) or range(len(names))
    moved = sorted(level if isinstance(level, int) else names.index(level) for level in asked)
    added = [_as_column(state, n) for n in moved] if width(call.result) > width(call.data) else []
    left = tuple(level for n, level in enumerate(state.levels) if n not in moved)
    return state.having([*added, *state.columns], OperationKind.RELABEL)._replace(levels=left or (NOTHING,))


def _as_column(state: FrameState, level: int) -> Formula:
    """Return the formula of an index level that becomes a column. A label that holds no data may be a position."""
    own = state.levels[level]
    return own if own.edges else state.unseen(ordered=True).repeated(state.size).deciding()


@rule("pandas.get_dummies")
def encoding(call: PandasCall) -> FrameState:
    data, state, made = call.data, call.state, call.result.columns.tolist()
    require(is_data(call.get(0, "data")) and plain(call.get(0, "data")) is data)
    if call.get(6, "drop_first"):  # the least value is the one that gets no column
        gone = (c for c, label in zip(state.columns, labels_of(data), strict=True) if label not in made)
        current().choose_columns(decided(union(gone).whole(state.size), state.extent()))
    if data.ndim == 1:
        return state.having([computed(state.columns[0])] * len(made), OperationKind.ONE_HOT)
    encoded = listed(call.get(4, "columns")) or [label for label in data.columns if label not in made]
    columns = [call.column(label) for label in data.columns if label not in encoded]
    require(made[: len(columns)] == [label for label in data.columns if label not in encoded])
    stems = _stems(call, encoded)
    sources = [computed(call.column(label)) for label in encoded]
    rest = made[len(columns) :]
    fitting = [[n for n, stem in enumerate(stems) if label.startswith(stem)] for label in rest]
    if all(len(found) == 1 for found in fitting):
        return state.having([*columns, *(sources[n] for (n,) in fitting)], OperationKind.ONE_HOT)
    # The labels do not tell, so each column is encoded again to see how many it gives.
    options = {"dummy_na": call.get(3, "dummy_na", False), "drop_first": call.get(6, "drop_first", False)}
    for label, source in zip(encoded, sources, strict=True):
        columns += [source] * width(pd.get_dummies(data[label].drop_duplicates(), **options))
    return state.having(columns, OperationKind.ONE_HOT)


def _stems(call: PandasCall, encoded: list[str]) -> list[str]:
    def each(setting: object, n: int) -> object:
        if isinstance(setting, dict):
            return setting[encoded[n]]
        return setting if isinstance(setting, str) else listed(setting)[n]

    prefix, separator = call.get(1, "prefix"), call.get(2, "prefix_sep", "_")
    return [
        f"{each(encoded if prefix is None else prefix, n)}{each(separator, n)}" for n in range(len(encoded))
    ]
