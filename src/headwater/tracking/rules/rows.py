"""Rules for operations that choose or reorder rows."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from headwater.tracking.calls import PandasCall, listed, origin, positions, require, rule
from headwater.tracking.formulas import NOTHING, Formula, FrameState, computed, decided, union
from headwater.tracking.graph import OperationKind, Role
from headwater.tracking.maps import Everything, Groups, Maps, back_through, mask_of, taking
from headwater.tracking.proxy import labels_of
from headwater.tracking.sessions import current

_BY_LABEL = ("drop", "sort_index", "truncate", "reindex", "filter")
_REORDER = ("sort_values", "sort_index", "sample", "take", "reindex", "nlargest", "nsmallest", "explode")
# Whether these keep a row depends on the others, and on their order.
_BY_RANK = ("head", "tail", "take", "sample", "nlargest", "nsmallest", "drop_duplicates")
# The position and name of the argument that gives each method the columns to decide by.
_DECIDING = {
    "dropna": (None, "subset"),
    "drop_duplicates": (0, "subset"),
    "sort_values": (0, "by"),
    "nlargest": (1, "columns"),
    "nsmallest": (1, "columns"),
}
_CALLS_A_METHOD = re.compile(
    r"(?<!\.str)(?<!\.dt)\.(?!isna|isnull|notna|notnull|between|abs|round)[a-z_]\w*\s*\("
)
_TESTS_AGAINST_A_COLUMN = re.compile(r"(\bin\s+|\.str\.cat\()(?![\s\[(@])")


@rule("dropna drop_duplicates sort_values nlargest nsmallest head tail sample take explode query")
@rule("drop sort_index truncate reindex filter select_dtypes")
def selecting(call: PandasCall) -> FrameState:
    data, result = call.data, call.result
    require(not (call.name == "reindex" and call.kwargs.keys() & {"method", "level"}))
    columns = call.kept_columns()
    if call.name == "explode":
        exploded = listed(call.get(0, "column")) if data.ndim == 2 else [data.name]
        columns = [
            computed(c) if n in exploded else c for c, n in zip(columns, labels_of(result), strict=True)
        ]
    keeps_all = call.is_across() or (call.name not in _REORDER and len(result) == len(data))
    maps = () if keeps_all or not len(data) else taking(_kept(call), len(data))
    is_of_columns = not maps and (call.name in (*_BY_LABEL, "select_dtypes") or call.is_across())
    kind = (
        OperationKind.SORT
        if call.name.startswith("sort")
        else OperationKind.SELECT_COLUMNS
        if is_of_columns
        else OperationKind.SELECT_ROWS
    )
    state = call.state.having(columns, kind)
    if call.name == "dropna" and call.is_across():
        current().choose_columns(decided(union(call.state.columns).whole(state.size), state.extent()))
    elif is_of_columns:
        for labels in call.arguments:
            current().choose_columns_by(labels)
    if call.is_across() or (
        is_of_columns and (call.name in ("filter", "select_dtypes") or "columns" in call.kwargs)
    ):
        state = state if is_of_columns else state.controlled(_deciding(call))
    elif kind is OperationKind.SORT:
        keys = _deciding(call)
        state = state.noting(Role.ORDER, keys.whole(state.size)).controlled(keys).through(maps, len(result))
    else:
        deciding = _deciding(call)
        if call.name in _BY_RANK:
            state = state.noting(
                Role.ABSENCE, union([deciding.whole(state.size), state.extent(ordered=True)])
            )
        state = keeping(state, deciding, maps, len(result))
    if call.name == "reindex" and call.get(None, "fill_value") is not None:
        filler = origin(call.kwargs["fill_value"]).repeated(state.size)
        state = state.having((union([column, filler]) for column in state.columns), kind)
    return state._replace(levels=(NOTHING,)) if call.get(None, "ignore_index") else state


def keeping(state: FrameState, deciding: Formula, maps: Maps, size: int) -> FrameState:
    """Return the `size` rows that a filter keeps, where `deciding` is what it read for each row."""
    if not deciding.edges:
        return state.through(maps, size)
    dropped = ~mask_of(back_through(maps, np.arange(size)), state.size)
    state = state.controlled(deciding).noting(Role.ABSENCE, deciding.where(dropped).whole(state.size))
    # A row that was picked by other rows' values, as the largest few are, owes its cells to those too.
    if any(isinstance(each, Everything | Groups) for edge in deciding.edges for each in edge.maps):
        state = state.having((decided(column, deciding) for column in state.columns), state.kind)
    return state.through(maps, size)


def _kept(call: PandasCall) -> Any:
    """Return the positions of the rows that a call kept, in the result's order."""
    data, result = call.data, call.result
    is_renumbered = call.get(None, "ignore_index")
    if not is_renumbered and data.index.is_unique:
        return data.index.get_indexer(result.index)
    require(call.name != "sample")  # a second draw would differ
    if call.name == "query":
        found = positions(data.index)[replace(call, name="eval").on(data)]
    elif call.name in _BY_LABEL:
        found = call.on(positions(data.index), without=["ignore_index"])
    else:
        found = call.on(data.reset_index(drop=True), without=["ignore_index"]).index
    require(is_renumbered or data.index.take(found).equals(result.index))
    return found


def _deciding(call: PandasCall) -> Formula:
    if call.name == "query":
        return expression(call, call.get(0, "expr"))
    if call.name not in _DECIDING:
        return decided(call.settings(call.state.size), *(call.state.levels if call.name in _BY_LABEL else ()))
    labels = listed(call.get(*_DECIDING[call.name])) if call.data.ndim == 2 else []
    count = origin(call.get(0, "n")).repeated(call.state.size) if call.name.startswith("n") else NOTHING
    return union([*(map(call.column, labels) if labels else call.state.columns), count])


def expression(call: PandasCall, text: str) -> Formula:
    """Return the formula of what the text given to `query` or `eval` reads."""
    code = re.sub(r"""(`[^`]*`)|'[^']*'|"[^"]*\"""", lambda found: found[1] or "''", text)
    words = {quoted or bare for quoted, bare in re.findall(r"`([^`]*)`|(?<![@.\w])(\w+)", code)}
    size, named = call.state.size, [*call.data.columns, *call.data.index.names]
    read = [call.column(label) for label in named if label in words]
    found = computed(*read, *(call.state.levels if "index" in words else ()))
    if _CALLS_A_METHOD.search(code) or _TESTS_AGAINST_A_COLUMN.search(code):
        found = decided(found.whole(size), call.state.extent(ordered=True)).repeated(size)
        found = found.doubted(f"an expression in {call.name} may read other rows")
    variables = [*call.kwargs["local_dict"].values(), call.kwargs.get("resolvers")]
    return computed(found, *(origin(value).repeated(size) for value in variables))


@rule("eval")
def evaluating(call: PandasCall) -> FrameState:
    text = call.get(0, "expr").strip()
    require("\n" not in text)
    if call.result.ndim == 1:
        require(call.result.index.equals(call.data.index))
        return call.state.having([expression(call, text)])
    left, _, right = text.partition("=")
    require((target := left.strip(" `")) in call.result.columns)
    pairs = zip(call.result.columns, call.kept_columns(), strict=True)
    kind = OperationKind.TRANSFORM if target in call.data.columns else OperationKind.DERIVE
    return call.state.having((expression(call, right) if n == target else c for n, c in pairs), kind)
