"""Saves a frame's graph as one file of arrays and JSON. It holds positions and hashes, and no value of any row."""

import json
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from headwater.tracking.graph import ColumnVersion, FrameStep, Node, OperationKind, Role, RowEdge
from headwater.tracking.maps import Map
from headwater.tracking.walks import ancestry

Keys = NDArray[np.uint64]

ROW_KEY = "hash(*columns(*))"
# This query's result changes if DuckDB's hash function does, which makes stored keys useless.
KEY_PROBE = f"select {ROW_KEY} from (select 1::bigint, 0.5::double, 'more than twelve bytes', date '2000-01-01', null)"
_MAPS: dict[str, Callable[..., Map]] = {kind.__name__: kind for kind in Map.__subclasses__()}


@dataclass(frozen=True)
class Keyed:
    """A tracked frame whose rows are those of a table, with a hash that identifies each row."""

    table: str
    step: FrameStep
    keys: Keys
    types: Mapping[str, str]  # of the columns that the keys were made from


def save(
    file: Path | IO[bytes],
    last: FrameStep,
    keyed: Sequence[Keyed] = (),
    probe: int = 0,
    is_public: Callable[[str], bool] = lambda _: True,
) -> None:
    """Write the graph behind `last`.

    Only public labels are written, since one-hot and pivot turn values into labels.
    """
    found = {node for step in (last, *(each.step for each in keyed)) for node in ancestry(step)}
    numbers = {node: n for n, node in enumerate(sorted(found, key=lambda node: node.number))}
    arrays: dict[str, Any] = {}
    maps: dict[Map, int] = {}

    def stored(value: Any) -> object:
        if not isinstance(value, np.ndarray):
            return int(value)
        arrays[name := f"array{len(arrays)}"] = value
        return name

    def label(name: Hashable) -> str:
        return str(name) if is_public(str(name)) else "?"

    def described(node: Node) -> dict[str, object]:
        edges = [
            [numbers[source], [maps.setdefault(each, len(maps)) for each in chain], role, doubt]
            for source, chain, role, doubt in node.edges
        ]
        own: dict[str, object] = {}
        if isinstance(node, FrameStep):
            columns = [numbers[column] for column in node.columns]
            own = {"kind": node.kind, "name": node.name, "methods": node.methods, "columns": columns}
        elif isinstance(node, ColumnVersion):
            own = {"step": numbers[node.step], "name": label(node.name)}
        return {"size": node.size, "edges": edges, **own}

    document = {
        "probe": probe,
        "nodes": [described(node) for node in numbers],
        "maps": [[type(each).__name__, *map(stored, vars(each).values())] for each in maps],
        "keyed": [[each.table, numbers[each.step], stored(each.keys), dict(each.types)] for each in keyed],
    }
    np.savez(file, graph=np.frombuffer(json.dumps(document).encode(), np.uint8), **arrays)


def restore(file: Path | IO[bytes]) -> tuple[list[Keyed], int]:
    """Read a saved graph, and return what was saved as `keyed` and `probe`."""
    with np.load(file, allow_pickle=False) as arrays:
        document = json.loads(arrays["graph"].tobytes())
        maps = [
            _MAPS[kind](*(arrays[value] if isinstance(value, str) else value for value in values))
            for kind, *values in document["maps"]
        ]
        nodes: list[Any] = []
        for entry in document["nodes"]:
            edges = [
                RowEdge(nodes[source], tuple(maps[n] for n in chain), Role(role), doubt)
                for source, chain, role, doubt in entry["edges"]
            ]
            if "kind" in entry:
                nodes.append(FrameStep(entry["size"], edges, OperationKind(entry["kind"]), entry["name"]))
            elif "step" in entry:
                nodes.append(ColumnVersion(nodes[entry["step"]], entry["name"], edges))
            else:
                nodes.append(Node(entry["size"], edges))
        for node, entry in zip(nodes, document["nodes"], strict=True):
            if isinstance(node, FrameStep):
                node.methods, node.columns = (
                    tuple(entry["methods"]),
                    tuple(nodes[n] for n in entry["columns"]),
                )
        keyed = [Keyed(table, nodes[n], arrays[keys], types) for table, n, keys, types in document["keyed"]]
    return keyed, document["probe"]
