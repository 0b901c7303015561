"""Works out which row ids an expression holds. An expression that is not known to keep them loses them."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from headwater._compat.pyspark.protocol import Message
from headwater.lineage.tracing.trail import Ids, pooled
from headwater.lineage.tracing.values import TracedValue
from headwater.spark.row_ids import GATHERED

NULL = Ids(frozenset(), None)
_LOSSLESS_CASTS = ("bigint", "long", "array<bigint>", "array<long>")
# The functions that keep ids, and the levels of nesting that each adds. concat and array_union are left out,
# because one null argument makes their result null.
_KEEPING = {
    **dict.fromkeys(("array_agg", "collect_list", "collect_set"), 1),
    **dict.fromkeys(("array_compact", "array_distinct", "array_sort", "sort_array"), 0),
    "flatten": -1,
}


def held_ids(expression: Message, resolve: Callable[[Message], TracedValue]) -> Ids | None:
    kind = expression.WhichOneof("expr_type")
    node = getattr(expression, kind)
    match kind:
        case "unresolved_attribute":
            return resolve(node).ids
        case "literal" if node.HasField("null"):
            return NULL
        case "alias" if list(node.name) == [GATHERED]:
            return pooled((resolve(attribute).ids for attribute in _attributes(node.expr)), 1)
        case "alias":
            return held_ids(node.expr, resolve)
        case "cast" if node.type_str.lower() in _LOSSLESS_CASTS or node.type.HasField("long"):
            return held_ids(node.expr, resolve)
        case "unresolved_function" if node.function_name == "array":
            items = [held_ids(argument, resolve) for argument in node.arguments]
            return None if any(item and item.depth for item in items) else pooled(items, 1)
        case "unresolved_function" if node.function_name in _KEEPING and node.arguments:
            if (held := held_ids(node.arguments[0], resolve)) and held.depth is not None:
                return replace(held, depth=held.depth + _KEEPING[node.function_name])
    return None


def _attributes(message: Message) -> Iterator[Message]:
    for field, value in message.ListFields():
        if field.name == "unresolved_attribute":
            yield value
        elif field.message_type:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from _attributes(inner)
